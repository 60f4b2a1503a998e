"""What the recorder notes of each open descriptor."""

from typing import NamedTuple


class Descriptor(NamedTuple):
    """It holds from the last syscall before `time` that changed the descriptor, up to the next."""

    time: int  # may lie just outside the trace, if nothing changed the descriptor in between
    pid: int
    fd: int
    path: str = ""  # a file's, or the one that a Unix socket is bound to; for the rest, as in "pipe:[4711]"
    protocol: str = ""  # "tcp", "udp" or "unix"
    local: str = ""  # as in "10.0.3.7:5432" or "[::1]:80"
    peer: str = ""
    is_listening: bool = False
    is_accepted: bool = False  # a connection whose own address has a listener
    inode: int = 0  # a file's is known from Linux 5.14

    @property
    def name(self) -> str:
        own = self.local.removeprefix("0.0.0.0").removeprefix("[::]")
        return self.path or self.peer or own or "a Unix socket"

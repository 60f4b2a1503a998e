"""Where symbols may be found, and how files there are opened."""

import os
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from analyses.base.frozen import frozen
from analyses.base.limits import Limit

if TYPE_CHECKING:
    from analyses.symbols.kallsyms import Kallsyms

_INODE_BITS = (1 << 48) - 1


@frozen
class SearchPath:
    kallsyms: Path | None = None  # as the user gave them
    symfs: Path | None = None
    folders: tuple[Path, ...] = ()  # what lies in these is beside the trace; nearest first
    written_ns: int = 0  # when the trace's files were last changed
    owner: int = 0  # of the trace's files
    servers: tuple[str, ...] = ()  # of debuginfod, which the user asked for
    running: "Kallsyms | None" = None  # already read, for a trace that is known to be of the running kernel

    def beside(self, name: str) -> list[Path]:
        """In a folder such as /tmp, anyone can put a file beside a trace."""
        found = []
        for folder in self.folders:
            with suppress(OSError):
                (folder / name).stat()
                is_open_to_all = folder.stat().st_mode & stat.S_IWOTH
                if not is_open_to_all or (folder / Path(name).parts[0]).lstat().st_uid in self.trusted_users:
                    found.append(folder / name)
        return found

    @property
    def trusted_users(self) -> set[int]:
        return {0, os.geteuid(), self.owner}

    @property
    def roots(self) -> list[Path]:
        """Folders that stand for the traced machine's `/`."""
        return list(dict.fromkeys(filter(None, [self.symfs, *self.beside("symfs")[:1]])))


@frozen
class Host:
    """The traced machine."""

    name: str | None
    kernel: str | None
    recorded_ns: int | None  # from the Unix epoch

    @property
    def is_this_one(self) -> bool:
        return (self.name, self.kernel) == (os.uname().nodename, os.uname().release)

    @property
    def is_this_boot(self) -> bool | None:
        """None if the trace has no date to tell by."""
        if not self.is_this_one:
            return False
        if self.recorded_ns is None:
            return None
        return booted_ns() <= self.recorded_ns <= time.time_ns()


def booted_ns() -> int:
    """From the Unix epoch."""
    return time.time_ns() - time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def is_same_inode(status: os.stat_result, inode: int) -> bool:
    """Overlayfs puts the number of a layer in the highest bits."""
    return inode > 0 and not (status.st_ino ^ inode) & _INODE_BITS


def read_list(file: BinaryIO) -> bytes:
    """Closes it."""
    with file:
        content = file.read(Limit.SYMBOL_FILE_BYTES + 1)
    if len(content) > Limit.SYMBOL_FILE_BYTES:
        raise OSError(0, f"larger than lttui's limit of {Limit.SYMBOL_FILE_BYTES >> 20} MiB")
    return content

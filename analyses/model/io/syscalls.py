"""What each syscall means: one table, by name."""

import re
from enum import IntEnum
from functools import lru_cache

from analyses.native.struct import Struct


class Waits(IntEnum):
    """What a thread that sleeps in the call is waiting for."""

    UNTOLD = 0  # the call has no name, or can be anything
    PAUSE = 1  # a time of its own choosing
    EVENT = 2  # a child's end, or a signal
    WORK = 3  # new connections, or any of many: how servers rest
    READY = 4  # any of a few descriptors: a daemon at rest, or a client with a time limit
    INPUT = 5  # data on one descriptor
    FUTEX = 6  # a lock, an answer or new work: the kernel cannot tell
    NOTHING = 7  # the call would return at once, if nothing were in its way


class Use(IntEnum):
    """What the call does with its arguments."""

    NONE = 0
    TOUCHES = 1  # its first argument is a descriptor
    READS = 2
    WRITES = 3
    SYNCS = 4
    SENDS_FILE = 5  # to its first descriptor, from its second
    TEES = 6  # from its first to its second
    SPLICES = 7  # from its first to its third argument
    NAMES = 8  # it takes a path, perhaps relative to a descriptor
    OPENS = 9
    MAKES = 10  # a descriptor of a kind that its name tells
    PAIRS = 11
    ACCEPTS = 12
    CONNECTS = 13
    DUPLICATES = 14
    CONTROLS = 15
    CLOSES = 16
    CLOSES_RANGE = 17
    CHANGES_FOLDER = 18
    EXECUTES = 19
    EXITS = 20
    FUTEX = 21
    LOCKS_FILE = 22
    YIELDS = 23
    COMMANDS = 24  # a descriptor, with its second argument
    FENCES = 25
    SUBMITS = 26  # to a ring, which may read and write any descriptor


class Sends(IntEnum):
    """Whether the call puts something on its way that may be answered."""

    NO = 0
    MAYBE = 1  # receiving opens a TCP window and closing ends a stream, so these send packets too
    YES = 2


class Target(IntEnum):
    """What a call that reads or writes works on."""

    FILE = 0  # or it does neither
    ANY = 1
    SOCKET = 2


class Syscall(Struct):
    waits: int = Waits.NOTHING
    use: int = Use.NONE
    sends: int = Sends.NO
    target: int = Target.FILE
    flags_at: int = 0  # which argument, from 1, may say MSG_PEEK


_TABLE = {  # the first that matches
    r"(?:clock_)?nanosleep.*": Syscall(Waits.PAUSE),
    r"(?:sched_)?yield": Syscall(Waits.PAUSE, Use.YIELDS),
    r"wait(?:4|id|pid)|(?:rt_)?sig(?:suspend|timedwait.*)|pause|v?fork|clone3?": Syscall(Waits.EVENT),
    r"epoll_p?wait.*": Syscall(Waits.WORK, Use.TOUCHES),
    r"io_uring_enter": Syscall(Waits.WORK, Use.SUBMITS, Sends.YES),
    r"accept4?": Syscall(Waits.WORK, Use.ACCEPTS),
    r"p?poll.*|.*select.*": Syscall(Waits.READY),
    r"futex(?:_time64)?": Syscall(Waits.FUTEX, Use.FUTEX),
    r"futex.*|sem(?:timed)?op.*": Syscall(Waits.FUTEX),
    r"readv?": Syscall(Waits.INPUT, Use.READS, Sends.MAYBE, Target.ANY),
    r"recvmsg": Syscall(Waits.INPUT, Use.READS, Sends.MAYBE, Target.SOCKET, flags_at=3),
    r"recv.*": Syscall(Waits.INPUT, Use.READS, Sends.MAYBE, Target.SOCKET, flags_at=4),
    r"pread(?:v2?|64)?": Syscall(Waits.INPUT, Use.READS),
    r"msgrcv|mq_timedreceive.*|io_p?getevents.*": Syscall(Waits.INPUT),
    r"writev?": Syscall(use=Use.WRITES, sends=Sends.YES, target=Target.ANY),
    r"send(?:to|m?msg)?": Syscall(use=Use.WRITES, sends=Sends.YES, target=Target.SOCKET),
    r"pwrite(?:v2?|64)?": Syscall(use=Use.WRITES, sends=Sends.YES),
    r"sendfile(?:64)?": Syscall(use=Use.SENDS_FILE, sends=Sends.YES, target=Target.ANY),
    r"connect": Syscall(use=Use.CONNECTS, sends=Sends.YES),
    r"io_submit|msgsnd|mq_timedsend.*": Syscall(sends=Sends.YES),
    r"copy_file_range": Syscall(use=Use.SPLICES),
    # These may wait at either end, or be anything. A ptraced or restarted call keeps no name of its own.
    r"splice": Syscall(Waits.UNTOLD, Use.SPLICES, Sends.YES),
    r"vmsplice": Syscall(Waits.UNTOLD, Use.WRITES),
    r"tee": Syscall(Waits.UNTOLD, Use.TEES),
    r"ioctl": Syscall(Waits.UNTOLD, Use.COMMANDS, Sends.MAYBE),
    r"membarrier": Syscall(use=Use.FENCES),
    r"socketcall": Syscall(Waits.UNTOLD, sends=Sends.YES),
    r"restart_syscall|ipc|syslog|ptrace|unknown|syscall .*": Syscall(Waits.UNTOLD),
    r"f(?:data)?sync|sync_file_range2?|syncfs": Syscall(use=Use.SYNCS),
    r"open(?:at2?|_by_handle_at)?|creat": Syscall(use=Use.OPENS),
    r"socket|epoll_create1?|eventfd2?|signalfd4?|inotify_init1?|(?:timerfd|memfd)_create|pidfd_open": Syscall(
        use=Use.MAKES
    ),
    r"pipe2?|socketpair": Syscall(use=Use.PAIRS),
    r"dup[23]?": Syscall(use=Use.DUPLICATES),
    r"fcntl(?:64)?": Syscall(use=Use.CONTROLS),
    r"flock": Syscall(use=Use.LOCKS_FILE),
    r"close": Syscall(use=Use.CLOSES, sends=Sends.MAYBE),
    r"close_range": Syscall(use=Use.CLOSES_RANGE),
    r"f?chdir": Syscall(use=Use.CHANGES_FOLDER),
    r"execve(?:at)?": Syscall(use=Use.EXECUTES),
    r"exit(?:_group)?": Syscall(use=Use.EXITS, sends=Sends.MAYBE),
    r"shutdown|setsockopt": Syscall(use=Use.TOUCHES, sends=Sends.MAYBE, target=Target.SOCKET),
    r"(?:new)?fstat(?:fs)?(?:64)?|_?l?lseek|getdents(?:64)?|f(?:advise|truncate).*|fallocate|readahead|bind|listen"
    r"|fch(?:mod|own(?:32)?)|f(?:get|set|list|remove)xattr|getsockopt|get(?:sock|peer)name|epoll_ctl"
    r"|timerfd_[gs]ettime": Syscall(use=Use.TOUCHES),
    r"(?:new)?l?stat(?:fs|x)?(?:64)?|(?:new)?fstatat(?:64)?|f?access(?:at2?)?|rmdir|truncate(?:64)?|chmod|l?chown"
    r"|(?:unlink|mkdir|rename|readlink)(?:at2?)?|fch(?:mod|own)at|utimensat": Syscall(use=Use.NAMES),
}
_ANY = re.compile("|".join(f"({names})" for names in _TABLE))
ORDINARY, UNNAMED = 0, 1
SYSCALLS = [Syscall(), Syscall(Waits.UNTOLD, sends=Sends.MAYBE), *_TABLE.values()]
COPIES = (Use.SENDS_FILE, Use.TEES, Use.SPLICES)
COUNTS_MESSAGES = re.compile("(send|recv)mmsg.*")  # and not bytes, in its result


@lru_cache(maxsize=2048)
def row_of(name: str) -> int:
    """Its place in SYSCALLS."""
    match = _ANY.fullmatch(name)
    return UNNAMED + match.lastindex if match and match.lastindex else ORDINARY


def meaning(name: str | None) -> Syscall:
    return SYSCALLS[UNNAMED if name is None else row_of(name)]


def names_of_calls(*uses: Use) -> str:
    """A pattern."""
    return "|".join(names for names, syscall in _TABLE.items() if syscall.use in uses)


def writes_file(name: str | None) -> bool:
    call = meaning(name)
    return call.use in (Use.WRITES, Use.SENDS_FILE, Use.SPLICES) and call.target != Target.SOCKET

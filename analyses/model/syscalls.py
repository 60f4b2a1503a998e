"""What a syscall's name tells about the waits in it."""

import re
from enum import IntEnum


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


_NAMES = {
    Waits.PAUSE: r"(clock_)?nanosleep.*|(sched_)?yield",
    Waits.EVENT: r"wait(4|id|pid)|(rt_)?sig(suspend|timedwait.*)|pause|v?fork|clone3?",
    Waits.WORK: r"epoll_p?wait.*|accept4?|io_uring_enter",
    Waits.READY: r"p?poll.*|.*select.*",
    Waits.INPUT: r"p?read(v2?|64)?|recv.*|msgrcv|mq_timedreceive.*|io_p?getevents.*",
    Waits.FUTEX: r"futex.*|sem(timed)?op.*",
    # sendfile, splice and tee may wait at either end. A ptraced or restarted call keeps no name of its own.
    Waits.UNTOLD: r"ioctl|(vm)?splice|tee|restart_syscall|socketcall|ipc|syslog|ptrace|unknown|syscall .*",
}
_PATTERNS = {waits: re.compile(names) for waits, names in _NAMES.items()}

PAUSES = _NAMES[Waits.PAUSE]
SENDS = r"p?write(v2?|64)?|send.*|connect|socketcall|splice|io_uring_enter|io_submit|msgsnd|mq_timedsend.*"
# Receiving opens a TCP window and closing ends a stream, so these put packets on their way too.
MAY_SEND = rf"{SENDS}|readv?|recv.*|close|shutdown|setsockopt|exit.*|ioctl"
LOCKS_FILE = r"fcntl(?:64)?|flock"
FUTEX = r"futex(?:_time64)?"
YIELDS = r"(sched_)?yield"
WRITES = re.compile(r"p?write(v2?|64)?|sendfile.*|splice|copy_file_range")


def waits_in(syscall: str | None) -> Waits:
    if syscall is None:
        return Waits.UNTOLD
    return next((waits for waits, pattern in _PATTERNS.items() if pattern.fullmatch(syscall)), Waits.NOTHING)

"""Syscalls as the table of calls keeps them, and what each does with descriptors."""

import re
from enum import IntEnum

from analyses.native.struct import Struct


class CallState(IntEnum):
    DONE = 0
    UNFINISHED = 1  # it had not returned when the trace ended
    UNCERTAIN = 2  # its own return may be among lost events


class CallSpan(Struct):
    """From a syscall's entry to its return. Spans of one syscall overlap."""

    call: int  # the number of its name
    begin: int
    end: int
    state: int
    thread: int
    ret: int
    idle: int  # the time that it slept waiting for input, a child or its own timer
    file: int  # that it worked on or opened, or 0
    target: int  # the file that it copied to, or 0
    piece: int  # where its entry is, among the raw events
    row: int


class File(Struct):
    """What a descriptor stands for. One with no name is a descriptor of one process."""

    name: int
    descriptor: int
    process: int  # its first thread


class Ending(Struct):
    """How a process ended."""

    process: int
    code: int  # that it gave to exit, or Missing.VALUE
    signal: int  # the last that was sent to it, or 0


class Use(IntEnum):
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
    LOCKS = 21  # a futex call


class Move(IntEnum):
    """What an event is to the tracker of calls."""

    ENTRY = 1
    EXIT = 2
    SWITCH = 3
    WAKE = 4
    FORK = 5
    SIGNAL = 6
    DUMP_TABLE = 7
    DUMP_DESCRIPTOR = 8


class CallStep(Struct):
    """An event, for the tracker of calls."""

    time: int
    move: int
    thread: int  # that it is about
    call: int
    first: int  # its arguments, or its result
    second: int
    third: int
    name: int
    piece: int
    row: int
    losses: int  # how many losses have begun or ended by its time, on any CPU
    own_losses: int  # and on its own; odd inside one


class OpenCall(CallSpan):
    use: int
    first: int
    second: int
    third: int
    name: int
    may_idle: int
    asleep_since: int  # or -1
    has_left: int  # its CPU
    losses: int
    own_losses: int


_NAMES = {
    Use.READS: r"p?read(v2?|64)?|recv(from|m?msg)?",
    Use.WRITES: r"p?write(v2?|64)?|send(to|m?msg)?|vmsplice",
    Use.SYNCS: r"f(data)?sync|sync_file_range2?|syncfs",
    Use.SENDS_FILE: r"sendfile(64)?",
    Use.TEES: r"tee",
    Use.SPLICES: r"splice|copy_file_range",
    Use.OPENS: r"open(at2?|_by_handle_at)?|creat",
    Use.MAKES: r"socket|epoll_create1?|eventfd2?|signalfd4?|inotify_init1?|(timerfd|memfd)_create|pidfd_open",
    Use.PAIRS: r"pipe2?|socketpair",
    Use.ACCEPTS: r"accept4?",
    Use.CONNECTS: r"connect",
    Use.DUPLICATES: r"dup[23]?",
    Use.CONTROLS: r"fcntl(64)?",
    Use.CLOSES: r"close",
    Use.CLOSES_RANGE: r"close_range",
    Use.CHANGES_FOLDER: r"f?chdir",
    Use.EXECUTES: r"execve(at)?",
    Use.EXITS: r"exit(_group)?",
    Use.LOCKS: r"futex(_time64)?",
    Use.TOUCHES: r"(new)?fstat(fs)?(64)?|ioctl|_?l?lseek|getdents(64)?|f(advise|truncate).*|fallocate|flock|readahead"
    r"|fch(mod|own(32)?)|f(get|set|list|remove)xattr|bind|listen|shutdown|[gs]etsockopt|get(sock|peer)name"
    r"|epoll_(ctl|p?wait2?)|timerfd_[gs]ettime|io_uring_enter",
    Use.NAMES: r"(new)?l?stat(fs|x)?(64)?|(new)?fstatat(64)?|f?access(at2?)?|(unlink|mkdir|rename|readlink)(at2?)?"
    r"|rmdir|truncate(64)?|chmod|l?chown|fch(mod|own)at|utimensat",
}
DESCRIPTOR_DUMP = "lttng_statedump_file_descriptor"
COPIES = (Use.SENDS_FILE, Use.TEES, Use.SPLICES)
COUNTS_MESSAGES = re.compile("(send|recv)mmsg")  # and not bytes, in its result


def use_of(syscall: str) -> Use:
    return next((use for use, names in _NAMES.items() if re.fullmatch(names, syscall)), Use.NONE)

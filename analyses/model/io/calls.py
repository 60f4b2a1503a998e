"""Syscalls as the table of calls keeps them."""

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


class Move(IntEnum):
    """What an event is to the tracker of calls."""

    NONE = 0
    ENTRY = 1
    EXIT = 2
    SWITCH = 3
    WAKE = 4
    FORK = 5
    SIGNAL = 6
    DUMP_TABLE = 7
    DUMP_DESCRIPTOR = 8
    NOTE = 9  # of a descriptor, by the recorder


class Unnamed(IntEnum):
    CALL = -1  # in place of a syscall, where the event gives its number. Each Abi after the first is one lower


class CallKind(Struct):
    """What one kind of event is to the tracker of calls."""

    move: int
    call: int = 0
    is_read_whole: int = 0  # what matters is in an array


class Holder(Struct):
    """A thread, as the holder of its tid."""

    tid: int
    born: int
    successor: int  # the next thread that has the tid, or 0


class CallStep(Struct):
    """An event, for the tracker of calls."""

    time: int
    move: int
    thread: int  # that it is about
    call: int
    first: int  # its arguments, or its result
    second: int
    third: int
    name: int  # of its path or its peer; for an unnamed call, the syscall's number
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


DESCRIPTOR_DUMP = "lttng_statedump_file_descriptor"

"""What the numbers in the tables stand for: threads, their names, interrupt lines, syscalls and disks."""

from enum import IntEnum

from analyses.native.struct import Struct


class ThreadFacts(Struct):
    """What is known of a thread for its whole life."""

    tid: int
    process: int
    name: int
    parent: int
    born: int
    died: int
    is_kernel: int
    made_syscall: int
    runs_softirqs: int


class Rename(Struct):
    thread: int
    time: int
    name: int


class Line(Struct):
    kind: int
    number: int
    name: int


class Label(Struct):
    """A syscall or a disk."""

    number: int
    name: int


class Softirq(IntEnum):
    BLOCK = 4
    VECTORS = 16  # Linux uses ten
    UNNAMED_DISK = -1  # in a `disk` column: the BLOCK softirq ran, but no completion was recorded

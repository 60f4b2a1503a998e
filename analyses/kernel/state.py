"""What the trackers remember between events. A row that extends a span starts with its open span."""

from enum import IntEnum

from analyses.model.tables import CpuSpan, FrameSpan, ThreadSpan
from analyses.native.struct import Struct


class Cpu(CpuSpan):
    is_listed: int  # the trace has a stream for it
    is_named: int  # some event spoke of it
    is_covered: int
    current: int
    mode: int
    depth: int  # of the interrupt stack
    went_idle: int  # when it last switched to its idle thread
    had_room: int  # the last time at which it seemed to have nobody waiting, or is known to have lost a switch
    last_line: int  # the interrupt that has just returned, if nothing else has happened since
    wakes_handler: int  # that interrupt asked for its handler thread


class Thread(ThreadSpan):
    tid: int
    process: int
    name: int
    parent: int
    born: int
    died: int  # or -1
    is_kernel: int
    made_syscall: int
    runs_softirqs: int
    is_exiting: int
    mode: int
    queue: int  # the CPU whose run queue counts it, or -1
    is_waking: int  # sched_waking was seen, and its sched_wakeup was not yet
    delay_begin: int  # or -1
    lull_begin: int  # the last stretch in which its critical path was asleep
    lull_end: int


class Frame(FrameSpan):
    kind: int
    key: int  # what its exit will carry: the number, or the timer's address
    cpu_state: int
    innermost_since: int
    disk: int
    timer_owner: int
    deadline: int


class Waker(Struct):
    thread: int
    line: int
    cpu: int
    deadline: int  # of the woken thread's own timer, or -1
    disk: int
    flags: int


class Timer(Struct):
    owner: int
    started: int
    expires: int


class Chain(IntEnum):
    LENGTH = 8  # wakers remembered per thread
    REQUEST_NS = 5_000_000  # how long before it blocks a thread may have made its request


class Grace(IntEnum):
    WAKE_NS = 1_000_000  # wake-ups and idle CPUs that take longer than this are believed only if no event is missing


class Page(Struct):
    """Some spans of one track, on their way to the index. It is followed by room for them."""

    count: int  # set when it is finished


class Tail(Struct):
    """A track's unfinished page. The count is kept here, since the start of the page has left the CPU's cache."""

    page: int  # its address, or 0
    count: int
    capacity: int


class Paging(IntEnum):
    ROWS = 512

"""Records: the plain values that a reader hands to the trackers, in batches sorted by time.

Names are numbers from `analyses.base.names`, and stacks from `analyses.model.stacks`. Priorities are on the kernel's
scale (0 to 139, lower is more urgent). A value that the trace does not hold is `Missing.VALUE`.
"""

from enum import IntEnum

from analyses.native.struct import Struct


class Missing(IntEnum):
    VALUE = -2  # -1 is a real priority: the deadline class


class Time(IntEnum):
    NEVER = (1 << 63) - 1


class Kind(IntEnum):
    SWITCH = 1
    WAKING = 2
    WAKEUP = 3
    WAKEUP_NEW = 4
    MIGRATE = 5
    SET_PRIORITY = 6
    FORK = 7
    EXEC = 8
    EXIT = 9
    DUMP_THREAD = 10
    DUMP_DISK = 11
    INTERRUPT_ENTRY = 12
    INTERRUPT_EXIT = 13
    SOFTIRQ_RAISE = 14
    TIMER_START = 15
    SYSCALL_ENTRY = 16
    SYSCALL_EXIT = 17
    DISK_INSERT = 18
    DISK_ISSUE = 19
    DISK_REQUEUE = 20
    DISK_DONE = 21
    PAGE_FAULT = 22
    CPU_IDLE = 23
    CPU_FREQUENCY = 24
    RECLAIM_BEGIN = 25
    RECLAIM_END = 26
    SIGNAL = 27
    PACKET = 28
    LOCK_BEGIN = 29
    LOCK_END = 30
    RETRANSMISSION = 31
    THAW = 32
    WORK_BEGIN = 33
    WORK_END = 34
    CLOCK_SAMPLE = 35
    CYCLES_SAMPLE = 36
    KERNEL_STACK = 37  # of the event before it
    USER_STACK = 38
    SWITCH_STACK = 39  # of a switch just before or after it
    SOCKET_STATE = 40
    SOCKET_READY = 41  # data has reached it
    SOCKET_READ = 42
    SOCKET_WRITE = 43
    SEGMENT = 44  # TCP has received one
    TCP_READ = 45  # in the reader
    BIO_QUEUE = 46  # a thread asks a block device for some sectors
    BIO_REMAP = 47  # and that device passes them to the one below
    FILE_DIRTIED = 48
    FILE_WRITEBACK = 49
    # The rest come from the reader, and are not events.
    COVERAGE_BEGIN = 50  # laid out as the CPU's next Switch, whose `prev` is therefore running now
    COVERAGE_END = 51
    CHANNEL_GAP = 52  # a channel other than the scheduler's has no data from here on
    LOSS = 53
    DESCRIPTION = 54  # a Birth, after the last event: what the file says of a thread, as of no particular time
    SLEEPS_ON = 55  # a Task, that is known to sleep through the coming gap in coverage
    # One side of a switch, as perf's own records give it, or as a latency tracer's report implies it.
    SWITCH_IN = 60
    SWITCH_OUT = 61
    TIMER_DUE = 62  # the thread is asleep, and should be woken now


SCHEDULING = (Kind.SWITCH, Kind.WAKING, Kind.WAKEUP, Kind.WAKEUP_NEW, Kind.MIGRATE)


class Record(Struct):
    time: int
    kind: int
    cpu: int


class Switch(Record):
    prev_tid: int  # if it is missing, the thread that the CPU last switched to
    prev_name: int
    prev_prio: int
    prev_state: int
    prev_process: int
    next_tid: int
    next_name: int
    next_prio: int
    stack: int  # of `prev`


class Task(Record):
    """An event about one thread: a migration, priority change, exec or exit."""

    tid: int
    name: int
    prio: int
    target_cpu: int
    origin_cpu: int
    old_tid: int
    filename: int


class Wake(Record):
    tid: int
    name: int
    prio: int
    target_cpu: int
    success: int
    context: int  # the kernel's `common_flags`


class Sighting(Record):
    """A thread takes or leaves a CPU, or its timer falls due."""

    tid: int
    name: int
    prio: int
    number: int  # the Status in which it leaves


class Context(IntEnum):
    NEEDS_SWITCH = 0x04  # TRACE_FLAG_NEED_RESCHED
    INTERRUPT = 0x08 | 0x10 | 0x40  # TRACE_FLAG_HARDIRQ, TRACE_FLAG_SOFTIRQ and TRACE_FLAG_NMI


class Signal(Record):
    tid: int  # of its target
    number: int


class Birth(Record):
    """A fork, or a thread in the state dump."""

    tid: int
    name: int
    process: int
    parent_tid: int
    parent_process: int
    is_kernel: int
    status: int
    last_cpu: int


class DumpStatus(IntEnum):
    """The other values mean "runnable or running", which settles nothing."""

    ZOMBIE = 4
    WAITING = 5


class Interrupt(Record):
    """An entry, exit or raise; also the start of an hrtimer."""

    line_kind: int
    number: int  # for an hrtimer, its callback's address
    name: int
    timer: int
    timer_time: int  # on the timer's own clock: the deadline at its start, the present at its expiry
    ret: int


class Named(Record):
    """A disk, a network device, a function, or a kind of reclaim or of lock."""

    number: int
    name: int


class Work(Named):
    """A work item begins or ends."""

    context: int  # the kernel's `common_flags`


class Power(Record):
    target_cpu: int
    level: int  # kHz, or an idle state


class Idle(IntEnum):
    LEFT = (1 << 32) - 1  # PWR_EVENT_EXIT, in an unsigned field


class Contention(IntEnum):
    """LCB_F_* in include/trace/events/lock.h. A mutex spins before it sleeps, with one end event for both."""

    SPINS = 1
    MUTEX = 32


class Call(Record):
    """A syscall's entry. The tracer gives either its number or its name."""

    number: int
    name: int
    first: int  # its arguments
    second: int
    third: int
    fourth: int
    fifth: int  # where the call has a number, the six are its registers, whatever it takes
    sixth: int
    process: int


class Return(Record):
    """A syscall's exit. Only the calls whose result matters need give it."""

    ret: int
    number: int


class SocketEvent(Record):
    socket: int  # a pointer
    cookie: int
    family: int
    protocol: int
    state: int  # the new one
    port: int
    peer_port: int
    length: int
    flags: int


class BlockEvent(Record):
    device: int
    sector: int
    sectors: int
    rwbs: int  # what the request does: as bits from LTTng,
    name: int  # or as letters from the kernel's own tracepoints


class Bio(Record):
    device: int
    sector: int
    old_sector: int  # of a remap


class Inode(Record):
    device: int  # of its filesystem, where the event tells it
    number: int


class Sample(Record):
    """A CPU sample, or a stack that is recorded apart from its event."""

    tid: int
    stack: int
    period: int  # the nanoseconds or cycles that a sample stands for


class StackForm(IntEnum):
    """How a trace lists the frames of a stack. All put the innermost first."""

    CHAIN = 1  # perf's, with a marker before the kernel's frames and before the user's
    SAMPLE = 2  # the same, or else just the sampled address
    KERNEL = 3
    USER = 4


class LossMark(Record):
    end: int


RECORD_WIDTH = Switch.width


class Listed(Record):
    """An event of which few fields have been read. Its `kind` is that of its rule, or else -1.

    What the event does not have is Missing.VALUE.
    """

    class_id: int  # stands for its name
    place: int  # of its fields, for the format's own use
    tid: int  # of the thread that was running, perhaps in a PID namespace
    first_tid: int  # the threads that its fields name
    second_tid: int
    first: int  # the fields that its rule names
    second: int
    third: int
    text_or_number: int  # a text is a number in the projection's names

"""The rows that the trackers produce and the index stores.

Every table starts with the same five columns: track, begin, end, state and one more that block summaries
take a majority vote on. Times are nanoseconds from the trace's first event. Threads, lines and syscalls
are indexes into the lists of `analyses.model.lists`.
"""

from enum import IntEnum

from analyses.model.records import Missing
from analyses.native.struct import Struct


class ThreadId(IntEnum):
    UNKNOWN = 0
    IDLE = 1  # stands for the idle thread of whichever CPU it is seen on
    FIRST = 2


class Mode(IntEnum):
    """What a syscall column holds when it holds no syscall."""

    UNKNOWN = 0
    USER = 1
    FIRST_SYSCALL = 2


class Priority(IntEnum):
    DEADLINE = -1
    FIRST_NORMAL = 100  # nice -20; those below are real-time


class CpuState(IntEnum):
    UNKNOWN = 0
    IDLE = 1
    USER = 2
    SYSCALL = 3
    RUNNING = 4  # a kernel thread, or the mode is not known
    SOFTIRQ = 5
    INTERRUPT = 6


class CpuSpan(Struct):
    """Tiles each CPU's time."""

    cpu: int
    begin: int
    end: int
    state: int
    thread: int
    detail: int  # the innermost line in SOFTIRQ and INTERRUPT, else the syscall


class Status(IntEnum):
    UNKNOWN = 0
    RUNNING = 1  # on a CPU; that CPU's spans tell user from syscall from interrupted
    WOKEN = 2
    PREEMPTED = 3
    SLEEPING = 4
    UNINTERRUPTIBLE = 5
    KERNEL_IDLE = 6
    STOPPED = 7
    DEAD = 8


class Flag(IntEnum):
    SWITCHED_IN = 1  # a RUNNING span that began with a recorded switch
    SERVED = 2  # a wait that ended with a recorded switch-in
    STRAYED = 4  # it ran on another CPU than it queued on, and the move was not recorded
    MOVED = 8  # a wait during which it changed run queues
    PASSED_OVER = 16  # a preemption during which the CPU went idle
    UNSEEN_WAIT = 32  # an UNKNOWN span that began as a wait for a CPU, whose end is not in the trace
    SENT = 64  # a sleep before which, since the last one, the thread wrote, sent or woke something
    LOCK = 128  # a sleep in a futex call that takes a mutex, or a pause after a file lock was refused
    EXECED = 256  # a RUNNING span in which it began a new program
    KERNEL_LOCK = 512  # a sleep on a mutex or a semaphore of the kernel's own


class WakerFlag(IntEnum):
    GUESSED = 1  # an interrupt that was not recorded may be the real waker
    DEFERRED = 2  # the wake-up came from a softirq or an IRQ thread, which had to get a CPU first
    EXITING = 4
    ANSWER = 8  # the waker's work began with a wake-up by this thread


class Reason(IntEnum):
    """Why a thread was woken. Each comment says what the `subject` beside it is; 0 is unknown."""

    UNKNOWN = 0
    THREAD = 1  # that thread
    RELAYED = 2  # a thread on this machine, whose packet a softirq delivered
    TIMER = 3  # the timer's line
    DISK = 4  # the disk
    NETWORK = 5  # the line of the device's IRQ
    PACKET = 6  # the name of the device that received it
    RETRANSMISSION = 7  # none: a packet that a timer of the network stack sent to this machine
    INTERRUPT = 8  # its line
    CONTINUED = 9  # the thread that had stopped it with a signal
    SHAPED = 10  # none: a packet that a queueing discipline of this machine had held back


class ThreadSpan(Struct):
    """Tiles each thread's life. The waker columns hold on a WOKEN span and on the span before it."""

    thread: int
    begin: int
    end: int
    state: int
    cpu: int  # where it ran; for a wait, the last run queue; for a sleep, where it last ran; or -1
    prio: int
    syscall: int
    flags: int
    stolen: int  # of a RUNNING span, the time that interrupts took
    waker: int  # the thread that woke it, if no interrupt did
    waker_line: int
    waker_cpu: int
    waker_flags: int
    overdue: int  # to the wake-up, from its own timer's deadline or from when its input reached this machine
    reason: int
    subject: int


class LineKind(IntEnum):
    HARD = 0
    VECTOR = 1
    SOFTIRQ = 2
    HRTIMER = 3


class FrameState(IntEnum):
    COMPLETE = 0
    CUT = 1  # its exit is not in the trace
    RAISED = 2  # not a frame: from a softirq's raise to its entry


class FrameSpan(Struct):
    """One run of an interrupt handler. Spans of a line overlap when it is busy on several CPUs."""

    line: int
    begin: int
    end: int
    state: int
    cpu: int
    self_time: int
    thread: int  # the one it landed on
    depth: int
    ret: int
    raise_latency: int  # or -1
    timer: int  # which of the hrtimers with this callback, counting from 1; 0 if that is unknown


class DelayEnd(IntEnum):
    RAN = 0
    UNSEEN = 1  # still delayed when the CPU's events end


class DelaySpan(Struct):
    """An unbroken stretch in which a thread was overdue, waiting for a CPU or interrupted."""

    thread: int
    begin: int
    end: int
    state: int
    cpu: int
    prio: int


class BlockState(IntEnum):
    DONE = 0
    START_UNSEEN = 1  # only its completion is in the trace
    OPEN = 2  # its completion is not


class BlockSpan(Struct):
    """A block request, from when it was queued or else issued. Spans of a disk overlap."""

    disk: int
    begin: int
    end: int
    state: int
    thread: int  # that asked for it, on this device or on one above
    issued: int  # when the device was given it, or -1
    sectors: int  # of 512 bytes
    rwbs: int  # what it does, in the tracer's encoding
    sector: int  # its first
    upper: int  # the device that it was asked of, if that passed it down to this one
    completer: int  # the thread that reported it done, if no interrupt did


class Direction(IntEnum):
    IN = 1
    OUT = 2
    UNREAD = 3  # it has come in, and lies there at the end of the trace


class MessageFlag(IntEnum):
    AFTER_SLEEP = 1  # its thread has slept since this end's last message
    FROM_NETWORK = 2  # and a network device ended that sleep
    PAUSED = 4  # its thread slept between two of its parts, which may then be messages of their own
    REPEATED = 8  # a part was written again after a time limit ran out
    BY_RING = 16  # io_uring read it, whose writes leave no event before Linux 6.3


class MessageSpan(Struct):
    """All that one end of a channel reads, or writes, until it does the other."""

    track: int  # 0
    begin: int  # when the first read returned, or the first write began
    end: int  # of no meaning
    state: int  # a Direction
    thread: int
    channel_end: int
    queued: int  # from its arrival until it was read, or -1
    size: int
    woke: int  # the thread that writing it woke
    parts: int  # the reads or writes that it took
    lasted: int  # from the first of them to the last
    flags: int


class Reclaim(IntEnum):
    DIRECT = 0
    GROUP = 1  # to keep a cgroup under its limit
    COMPACTION = 2


class ReclaimSpan(Struct):
    """A thread that needs memory has to free some first."""

    thread: int
    begin: int
    end: int
    state: int
    cpu: int  # where it began


class QueueChange(IntEnum):
    JOINED = 0
    LEFT = 1


class QueueSpan(Struct):
    """A thread joins or leaves a CPU's run queue, which then has `depth` waiters until `end`."""

    cpu: int
    begin: int
    end: int
    state: int
    depth: int
    thread: int


class Change(IntEnum):
    WAKE_MOVE = 0  # a wake-up chose another CPU
    MOVE = 1
    PRIORITY = 2
    PAGE_FAULT = 3
    EXEC = 4
    THAW = 5  # it thawed a cgroup
    RETRANSMISSION = 6  # of no thread: TCP sent a segment again, on the CPU in `new`
    WORK = 7  # it began a work item, whose function has the name `old` or the address `new`; with neither, it ended one
    STRAY = 8  # it was given CPU `new`, and no event had moved it from the queue of `old`


class ChangeSpan(Struct):
    """Something that happened to a thread at one instant."""

    thread: int
    begin: int
    end: int
    state: int
    old: int
    new: int


class Mark(IntEnum):
    WROTE = 0  # `number` more bytes, to what seem to be files
    DIRTIED = 1  # a file that was clean, whose inode has that number
    WRITEBACK = 2  # it began to write that inode back
    THAWED_FILES = 3  # it called FITHAW
    FILE_LOCK = 4  # it took or released one
    BARRIER = 5  # it called membarrier, as a runtime does to stop its other threads
    # Of the idle thread, whoever ran: only flags show that CPU `device` was in an interrupt at both ends, with threads
    # waiting for it. `number` has the later event's flags.
    FLAGGED = 6


class MarkSpan(Struct):
    """Something that a thread did, and that may be why another waited."""

    thread: int
    begin: int
    end: int
    state: int
    number: int
    device: int  # of an inode that it dirtied


class OffCpuSpan(Struct):
    """From a switch that has a stack until the thread runs again, or is lost sight of."""

    thread: int
    begin: int
    end: int
    state: int  # the Status that it left in
    stack: int
    user_stack: int  # where a tracer records that apart


class Counted(IntEnum):
    NANOSECONDS = 0
    CYCLES = 1


class SampleSpan(Struct):
    """Where a CPU was at one instant."""

    thread: int
    begin: int
    end: int
    state: int  # what `period` counts
    cpu: int
    stack: int
    period: int
    line: int  # the interrupt that it was in
    syscall: int


class PowerSpan(Struct):
    """A CPU's frequency, or its stay in an idle state."""

    cpu: int
    begin: int
    end: int
    state: int  # 0
    level: int  # kHz, or the idle state's number


class Anomaly(IntEnum):
    EXIT_WITHOUT_ENTRY = 0
    ENTRY_WITHOUT_EXIT = 1
    SWITCH_FROM_WRONG_THREAD = 2
    ON_TWO_CPUS = 3
    MISSED_RUN = 4  # a waiting thread turned out to have run
    SYSCALL_WHILE_IDLE = 5


class AnomalySpan(Struct):
    """An event that contradicts the ones before it."""

    cpu: int
    begin: int
    end: int
    state: int
    number: int  # the interrupt's number or the thread's tid


TABLES: dict[str, type[Struct]] = {
    "cpu": CpuSpan,
    "thread": ThreadSpan,
    "frame": FrameSpan,
    "delay": DelaySpan,
    "request": BlockSpan,
    "message": MessageSpan,
    "reclaim": ReclaimSpan,
    "queue": QueueSpan,
    "change": ChangeSpan,
    "mark": MarkSpan,
    "anomaly": AnomalySpan,
    "off_cpu": OffCpuSpan,
    "sample": SampleSpan,
    "frequency": PowerSpan,
    "idle": PowerSpan,
}


def is_real_time(prio: int) -> bool:
    return Missing.VALUE < prio < Priority.FIRST_NORMAL


def describe_priority(prio: int) -> str | None:
    """A kernel priority as `chrt` and `nice` would put it."""
    if prio == Missing.VALUE:
        return None
    if prio < 0:
        return "deadline"
    return f"real-time {99 - prio}" if prio < Priority.FIRST_NORMAL else f"nice {prio - 120}"

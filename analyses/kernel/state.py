"""What the trackers remember between events. A row that extends a span starts with its open span."""

from enum import IntEnum

from analyses.model.lists import ChannelEnd
from analyses.model.tables import BlockSpan, CpuSpan, FrameSpan, ThreadSpan
from analyses.native.struct import Struct


class Cpu(CpuSpan):
    is_listed: int  # the trace has a stream for it
    is_needed: int  # its events must be in the trace, or else they are missing
    needed_since: int
    is_covered: int
    has_switched: int
    switched_at: int  # when a recorded switch brought its current thread, or -1
    announced: int  # a thread that a sched_switch has brought, before perf's own record of that
    gap: int  # how many gaps the machine had after this CPU's last
    current: int
    mode: int
    depth: int  # of the interrupt stack
    went_idle: int  # when it last switched to its idle thread
    had_room: int  # the last time at which it seemed to have nobody waiting, or is known to have lost a switch
    last_line: int  # the interrupt that has just returned, if nothing else has happened since
    wakes_handler: int  # that interrupt asked for its handler thread
    reason: int  # a completion or a packet outside any frame, since the last switch or syscall
    subject: int
    delivered_at: int
    flagged_at: int  # its last wake-up, if that had the flag of an interrupt which left no event; else 0
    spins: int  # spinlocks that it is waiting for, one inside another


class Thread(ThreadSpan):
    tid: int
    process: int
    name: int
    parent: int
    parent_process: int
    born: int
    died: int  # or -1
    is_kernel: int
    made_syscall: int
    runs_softirqs: int
    unseen_waits: int
    is_exiting: int
    sleeps_on: int  # the `begin` of a sleep that outlasts a gap in coverage, plus 1
    mode: int
    queue: int  # the CPU whose run queue counts it, or -1
    is_waking: int  # sched_waking was seen, and its sched_wakeup was not yet
    delay_begin: int  # or -1
    is_due: int  # a tracer says that its timer has been due since `due`
    due: int
    awake_since: int  # its last wake-up from an interruptible sleep
    last_waker_line: int
    has_sent: int  # since its last interruptible sleep
    takes_lock: int  # its current syscall takes a mutex, or is a pause before it tries a file lock again
    futex_counter: int  # the address of the last futex that it waited on and that cannot be a mutex
    last_reason: int  # for its last wake-up
    descriptor: int  # that its current syscall may use as a channel, or -1
    call_begin: int
    just_closed: int  # the end that its last syscall closed
    woke: int  # the first thread that this syscall woke
    sent_to: int  # the Unix socket that it has just made ready
    awaits_kernel_lock: int
    written: int  # bytes that no Change has told of yet
    locks_file: int  # or unlocks one, in its current syscall
    was_refused: int  # a file lock, since it last slept
    stopper: int  # who last sent it a signal that stops it
    program: int  # or 0
    has_execed: int  # and has not yet returned from that
    exec_at: int  # of an exec since its name was last seen, or 0
    reclaim_begin: int  # or -1
    reclaim_kind: int
    reclaim_cpu: int
    left_at: int  # its last switch-out, or -1 if it has run or been lost sight of since
    left_as: int
    stack: int  # at that switch
    user_stack: int
    early_stack: int  # for a switch that is about to come
    early_at: int


class Frame(FrameSpan):
    kind: int
    key: int  # what its exit will carry: the number, or the timer's address
    cpu_state: int
    innermost_since: int
    reason: int  # for the wake-ups in it
    subject: int
    due: int  # its timer's deadline, or when its news reached this machine
    origin: int  # of a softirq: the reason and subject of its raise
    origin_subject: int
    timer_owner: int
    timer_cpu: int  # where its timer fell due


class Raise(Struct):
    """A softirq vector on one CPU."""

    line: int  # if it is pending, else 0
    since: int
    reason: int  # what raised it
    subject: int
    due: int


class Waker(Struct):
    thread: int
    line: int
    cpu: int
    due: int  # when the wake-up should have come, or -1
    reason: int
    subject: int
    flags: int


class Timer(Struct):
    owner: int
    started: int
    expires: int
    cpu: int  # where it was started
    was_moved: int
    expired: int  # when it last did, or 0


class Hole(Struct):
    """Some of a CPU's events are missing here, as later ones show."""

    cpu: int
    begin: int
    end: int


class Holes(IntEnum):
    EXCUSED = 16  # contradictions between CPUs, in a trace that says that nothing was lost
    MOST = 10_000  # then each CPU's last one grows


class Batch(Struct):
    """The timers that one interrupt runs."""

    now: int
    first_seen: int


class ClockOffset(Struct):
    offset: int
    since: int


class Clocks(IntEnum):
    OFFSETS = 16  # remembered at once; the kernel has four clocks for timers
    JUMP_NS = 10_000_000  # a smaller change may be a stale `now`
    SAME_EPOCH_NS = 10 * 365 * 86400 * 10**9  # tells clocks that count from 1970 from those that count from boot


class OpenBlockRequest(BlockSpan):
    next_sector: int  # the first that is not yet done
    is_requeued: int
    completed: int  # of its sectors


class LastBio(Struct):
    """Who last asked for the I/O that starts at a sector."""

    sector: int
    thread: int
    disk: int  # that it asked
    time: int
    remaps: int  # that led here, and that the device below has not yet been handed


class Requests(IntEnum):
    BUCKETS = 2048
    PER_BUCKET = 8
    QUEUED = 4096
    BIOS = 1 << 14
    MIXER = 0x1E3779B97F4A7C15


class OpenEnd(ChannelEnd):
    number: int
    socket: int  # its pointer
    cookie: int
    arrival: int  # of the first data since it was last read, or -1
    is_hung_up: int
    has_turned: int  # from reading to writing, or back
    last: int  # when it was last read or written, and how much
    last_size: int
    # For the flight recorder, which clears them: the longest from a message that came in, or went out, to the next.
    longest_in: int
    longest_out: int
    # The message under way:
    direction: int
    begin: int
    first_thread: int
    queued: int
    size: int
    woke: int
    parts: int
    lasted: int
    flags: int


class Socket(IntEnum):
    """From include/linux/socket.h and include/net/tcp_states.h."""

    DESCRIPTORS = 1 << 30  # the most that fs.nr_open allows
    NOT_THE_DATA = 0x2 | 0x2000  # MSG_PEEK and MSG_ERRQUEUE
    UNIX = 1
    INET = 2
    INET6 = 10
    ESTABLISHED = 1
    SYN_SENT = 2
    SYN_RECV = 3
    FIN_WAIT1 = 4
    CLOSE = 7
    CLOSE_WAIT = 8
    LAST_ACK = 9


class Link(Struct):
    """A wake-up by a thread."""

    thread: int
    time: int


class Chain(IntEnum):
    LENGTH = 8  # wakers remembered per thread


class ProgramSigns(Struct):
    abi: int  # as an earlier pass has found it
    has_wide_value: int  # one of its syscalls had more than 32 bits in a register
    has_compat_address: int
    compat_signs: int  # how often it did what only a 32-bit program does


class CallRole(IntEnum):
    """What a syscall's number shows of its caller."""

    EXEC = 1
    COMPAT_EXEC = 2
    COMPAT_ONLY = 3


class AddressSpace(IntEnum):
    """A 64-bit kernel puts a 32-bit program's stack at the end of its space, and its libraries just under that."""

    COMPAT_LIBRARIES = 0xF000_0000
    COMPAT_END = 0xFFFF_E000  # IA32_PAGE_OFFSET; what lies above is a small negative int
    PAST_32_BITS = 1 << 32


class Trait(IntEnum):
    """What a name implies."""

    NONE = 0
    RUNS_SOFTIRQS = 1  # a thread
    LOOPBACK = 2  # a network device
    IPI = 3  # a handler
    IDLES = 4  # a kernel thread that sleeps in TASK_IDLE
    CLOCK = 5  # a handler


class Errno(IntEnum):
    AGAIN = -11  # when another process holds a file lock, fcntl(2) allows this or the next
    ACCESS = -13
    NO_SUCH_CALL = -38


class Futex(IntEnum):
    """From include/uapi/linux/futex.h."""

    COMMAND_MASK = 0x7F
    WALL_CLOCK = 0x100  # FUTEX_CLOCK_REALTIME
    WAIT = 0
    LOCK_PI = 6
    WAIT_BITSET = 9
    LOCK_PI2 = 13
    CONTENDED = 2  # what a mutex of glibc, Rust or Go holds while a thread waits for it


class Command(IntEnum):
    """From include/uapi/linux/fs.h and include/uapi/asm-generic/fcntl.h."""

    THAW = 0xC0045878 - (1 << 32)  # FITHAW, as an int
    SET_LOCK = 6
    SET_LOCK_64 = 13
    SET_OPEN_FILE_LOCK = 37  # after each of the three comes the same, which waits


class Writes(IntEnum):
    NOTED_BYTES = 1 << 16  # at once


class Stops(IntEnum):
    """SIGSTOP, SIGTSTP, SIGTTIN and SIGTTOU, on x86, ARM, PowerPC, RISC-V and s390."""

    FIRST = 19
    LAST = 22


class Grace(IntEnum):
    WAKE_NS = 1_000_000  # wake-ups and idle CPUs that take longer than this are believed only if no event is missing
    STACK_NS = 1_000_000  # between a switch and a stack of it that is recorded apart


class Run(IntEnum):
    RECORDS = 64  # that are merged before the first is tracked, so that waits for their memory overlap


class Page(Struct):
    """Some spans of one track, on their way to the index. It is followed by room for them."""

    count: int  # set when it is finished


class Tail(Struct):
    """A track's unfinished page. This is kept apart, since the start of the page has left the CPU's cache."""

    page: int  # its address, or 0
    capacity: int
    next: int  # the addresses of its next span, and of its end
    end: int


class Paging(IntEnum):
    FIRST_ROWS = 4  # a thread that runs once has as many
    ROWS = 512

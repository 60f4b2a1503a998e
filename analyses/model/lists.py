"""What the numbers in the tables stand for: threads, their names, interrupt lines, syscalls and disks."""

from enum import IntEnum

from analyses.native.struct import Struct


class ThreadFacts(Struct):
    """What is known of a thread for its whole life."""

    tid: int
    process: int
    name: int
    parent: int
    parent_process: int  # a pid, where no fork tells its parent
    born: int
    died: int
    is_kernel: int
    made_syscall: int
    runs_softirqs: int
    unseen_waits: int  # how many of its spans have Flag.UNSEEN_WAIT


class Rename(Struct):
    thread: int
    time: int
    name: int


class Line(Struct):
    kind: int
    number: int
    name: int
    wakeups: int  # of threads, from inside its frames
    shortest_period: int  # between two expiries of one hrtimer with this callback, or 0


# From Linux 5.10, ARM and later RISC-V handle these as numbered IRQs, where x86 has vectors. Each CPU has its own.
IPI = "IPI"
NMI, HARDWARE_NOISE = "NMI", "hardware noise"  # vectors that only osnoise tells of
# Handlers of the devices that timers run on, as drivers/clocksource names them. x86's vector is local_timer.
CLOCK = r"(?i:.*(?:timer|clockevent|clkevt).*|(?:.*[ _-])?tick\d*|twd|hpet\d*)"
PER_CPU_IRQS = (IPI, "arch_timer", "riscv-timer", "arm-pmu")


class Label(Struct):
    """A syscall or a disk."""

    number: int
    name: int


class Abi(IntEnum):
    """Whose numbers a program's syscalls have."""

    NATIVE = 0
    COMPAT = 1  # it is 32-bit, on a 64-bit kernel
    UNKNOWN = 2


class ProgramRun(Struct):
    thread: int
    since: int  # 0 for the thread's first
    program: int


class AbiChange(Struct):
    thread: int
    since: int
    abi: int


class Opened(IntEnum):
    UNSEEN = 0
    ACCEPTED = 1
    CONNECTED = 2


class Protocol(IntEnum):
    TCP = 6
    UDP = 17


class ChannelEnd(Struct):
    """One end of a connection; or a descriptor that may be one. A time that is not known is -1."""

    thread: int  # that used it last
    descriptor: int
    is_socket: int  # for sure
    has_events: int  # of its own for what passes through it
    protocol: int
    how: int  # it was Opened
    opened: int  # when accept returned it, or connect began
    established: int
    closed: int
    port: int  # or 0
    peer_port: int
    named_at: int  # the time and the CPU of an event that has its addresses
    named_on: int
    peer: int  # of a Unix socket
    successor: int  # the end that this one turned out to be


class Softirq(IntEnum):
    TIMER = 1
    NET_TX = 2
    NET_RX = 3
    BLOCK = 4
    SCHED = 7
    HRTIMER = 8
    RCU = 9
    VECTORS = 16  # Linux uses ten

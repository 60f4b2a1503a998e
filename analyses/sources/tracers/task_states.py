"""Decodes `sched_switch.prev_state`, whose values depend on both the kernel and the tracer.

Sources: include/linux/sched.h and include/trace/events/sched.h in Linux; events/sched.h in lttng-modules.
"""

from collections.abc import Collection

from analyses.model.tables import Status

COMMON = {0: Status.PREEMPTED, 1: Status.SLEEPING, 2: Status.UNINTERRUPTIBLE, 4: Status.STOPPED, 8: Status.STOPPED}

# The task's own state bits, before Linux 4.14. TASK_STATE_MAX, which marks a preemption, kept growing.
RAW_OLD = {
    **COMMON,
    **dict.fromkeys((1024, 2048, 4096), Status.PREEMPTED),
    **dict.fromkeys((16, 32, 64), Status.DEAD),
    **dict.fromkeys((132, 136), Status.STOPPED),
    130: Status.UNINTERRUPTIBLE,
    512: Status.SLEEPING,  # parked
    1026: Status.KERNEL_IDLE,
}

# From 4.14 the kernel reports one bit per state. Older tracers went on writing the raw bits, renumbered.
# Only 0x80 means two things, so vendor kernels that mix the encodings still decode.
REPORT = {
    **COMMON,
    **dict.fromkeys((0x100, 0x1000), Status.PREEMPTED),
    **dict.fromkeys((0x10, 0x20), Status.DEAD),
    **dict.fromkeys((0x80, 0x402), Status.KERNEL_IDLE),
    **dict.fromkeys((0x104, 0x108), Status.STOPPED),
    0x40: Status.SLEEPING,  # parked
    0x102: Status.UNINTERRUPTIBLE,
}
RAW_NEW = {**REPORT, 0x80: Status.DEAD}

# Two faulty encodings of the kernel's own tracepoint, which perf passes on.
_IN_ORDER = [0, 1, 2, 4, 8, 0x10, 0x20, 0x40, 0x80]
INDEX = {**{index: REPORT[bit] for index, bit in enumerate(_IN_ORDER)}, 0x1000: Status.PREEMPTED}
SHIFTED = {1 << index: REPORT[bit] for index, bit in enumerate(_IN_ORDER[:-1])}  # 0x100 is ambiguous

# With no version to go by. Only 64 is left out: a dead thread before 4.14, and a parked one since.
EITHER = {state: status for state, status in (RAW_OLD | REPORT).items() if state != 64}
# Text reads a preemption of such a kernel as R, and a zombie as P.
_SURELY_SHIFTED = {**SHIFTED, 0: Status.PREEMPTED, 0x1000: Status.PREEMPTED, 512: Status.DEAD}
BY_NAME = {"old": RAW_OLD, "shifted": _SURELY_SHIFTED, "either": EITHER}
_ONLY_OLD = {130, 1024, 2048, 4096}


def name_encoding(states: Collection[int], idle_states: list[int]) -> str:
    """The key in `BY_NAME` that fits these values. The idle thread is always runnable, but for a stray value."""
    if 2 * idle_states.count(1) > len(idle_states):
        return "shifted"
    return "either" if _ONLY_OLD.isdisjoint(states) else "old"


def before_4_14(kernel: tuple[int, ...]) -> dict[int, Status]:
    return {**RAW_OLD, 512: Status.PREEMPTED} if kernel < (3, 9) else RAW_OLD

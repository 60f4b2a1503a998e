"""Decodes `sched_switch.prev_state`, whose values depend on both the kernel and the tracer.

Sources: include/linux/sched.h and include/trace/events/sched.h in Linux; events/sched.h in lttng-modules.
"""

import numpy as np

from analyses.kernel.recording import Recording
from analyses.kernel.tables import Status
from analyses.native.arrays import Ints

_COMMON = {0: Status.PREEMPTED, 1: Status.SLEEPING, 2: Status.UNINTERRUPTIBLE, 4: Status.STOPPED, 8: Status.STOPPED}

# The task's own state bits, before Linux 4.14. TASK_STATE_MAX, which marks a preemption, kept growing.
_RAW_OLD = {
    **_COMMON,
    **dict.fromkeys((1024, 2048, 4096), Status.PREEMPTED),
    **dict.fromkeys((16, 32, 64), Status.DEAD),
    **dict.fromkeys((132, 136), Status.STOPPED),
    130: Status.UNINTERRUPTIBLE,
    512: Status.SLEEPING,  # parked
    1026: Status.KERNEL_IDLE,
}

# From 4.14 the kernel reports one bit per state. Older tracers went on writing the raw bits, renumbered.
# Only 0x80 means two things, so vendor kernels that mix the encodings still decode.
_REPORT = {
    **_COMMON,
    **dict.fromkeys((0x100, 0x1000), Status.PREEMPTED),
    **dict.fromkeys((0x10, 0x20), Status.DEAD),
    **dict.fromkeys((0x80, 0x402), Status.KERNEL_IDLE),
    **dict.fromkeys((0x104, 0x108), Status.STOPPED),
    0x40: Status.SLEEPING,  # parked
    0x102: Status.UNINTERRUPTIBLE,
}
_RAW_NEW = {**_REPORT, 0x80: Status.DEAD}

# Two faulty encodings of the kernel's own tracepoint, which perf passes on.
_IN_ORDER = [0, 1, 2, 4, 8, 0x10, 0x20, 0x40, 0x80]
_INDEX = {**{index: _REPORT[bit] for index, bit in enumerate(_IN_ORDER)}, 0x1000: Status.PREEMPTED}
_SHIFTED = {1 << index: _REPORT[bit] for index, bit in enumerate(_IN_ORDER[:-1])}  # 0x100 is ambiguous


def encoding(recording: Recording) -> dict[int, Status]:
    kernel, tracer = recording.kernel_version, recording.tracer_version
    if not kernel:  # LTTng 2.0 names no kernel; an unknown tracer gets only what all encodings share
        return _RAW_OLD if (2,) <= tracer < (2, 9) and not recording.is_perf else _COMMON
    if kernel < (3, 9):
        return {**_RAW_OLD, 512: Status.PREEMPTED}
    if kernel < (4, 14):
        return _RAW_OLD
    if recording.is_perf:
        if kernel < (4, 14, 64):
            return _INDEX
        return _SHIFTED if kernel < (4, 14, 102) or (4, 15) <= kernel < (4, 19, 9) else _REPORT
    return _RAW_NEW if (2,) <= tracer < (2, 9, 15) or (2, 10) <= tracer < (2, 10, 12) else _REPORT


def status_table(recording: Recording) -> Ints:
    """The status for each value of `prev_state`, as a column. Values with no meaning are unknown."""
    statuses = encoding(recording)
    table = np.zeros((max(statuses) + 1, 1), np.int64)
    table[list(statuses), 0] = list(statuses.values())
    return table

"""Numbers that the compiled reader of lines shares with Python."""

from enum import IntEnum

from analyses.sources.formats.tracepoints.rows import PerfSwitch


class LineClass(IntEnum):
    """The classes that there are before any event's name is seen."""

    MESSAGE = 0  # an event with no name
    FUNCTION = 1
    PERF_LOSS = 2
    PERF_RECORD = 3  # of a task, a mapping and so on, which is no event
    # The latency tracers' own lines have no name either.
    TIMERLAT = 4
    HWLAT = 5
    OSNOISE = 6
    WAKEUP = 7
    CONTEXT_SWITCH = 8
    FIRST_PERF_SWITCH = 9


class LineLimit(IntEnum):
    SECONDS = 1 << 32
    NAME_COLUMNS = 16  # a thread's name is shorter, and is padded to this
    LATENCY_NAME_COLUMNS = 8


FIRST_NAMES: dict[int, str] = {
    LineClass.FUNCTION: "function",
    LineClass.PERF_LOSS: "PERF_RECORD_LOST",
    LineClass.PERF_RECORD: "PERF_RECORD",
    **{one: one.name.lower() for one in LineClass if LineClass.TIMERLAT <= one <= LineClass.CONTEXT_SWITCH},
    **{LineClass.FIRST_PERF_SWITCH + one: f"PERF_RECORD_{one.name}" for one in PerfSwitch},
}

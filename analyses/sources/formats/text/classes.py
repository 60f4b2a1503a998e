"""Numbers that the compiled reader of lines shares with Python."""

from enum import IntEnum


class LineClass(IntEnum):
    """The classes that there are before any event's name is seen."""

    MESSAGE = 0  # an event with no name
    FUNCTION = 1
    PERF_LOSS = 2
    PERF_RECORD = 3  # of a task, a mapping and so on, which is no event


class LineLimit(IntEnum):
    SECONDS = 1 << 32
    NAME_COLUMNS = 16  # a thread's name is shorter, and is padded to this
    LATENCY_NAME_COLUMNS = 8


FIRST_NAMES = {
    LineClass.FUNCTION: "function",
    LineClass.PERF_LOSS: "PERF_RECORD_LOST",
    LineClass.PERF_RECORD: "PERF_RECORD",
}

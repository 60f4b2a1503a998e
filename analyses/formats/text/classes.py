"""Numbers that the compiled reader of lines shares with Python."""

from enum import IntEnum


class LineClass(IntEnum):
    """The classes that there are before any event's name is seen."""

    MESSAGE = 0  # an event with no name
    FUNCTION = 1
    PERF_LOSS = 2


class LineLimit(IntEnum):
    SECONDS = 1 << 32


FIRST_NAMES = {LineClass.FUNCTION: "function", LineClass.PERF_LOSS: "PERF_RECORD_LOST"}

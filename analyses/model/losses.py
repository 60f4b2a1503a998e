"""Stretches of time for which events are missing."""

from enum import Enum, StrEnum, auto
from typing import Self

from analyses.base.frozen import frozen


class LossReason(StrEnum):
    DISCARDED = "events discarded"
    MISSING = "packets missing"
    DAMAGED = "file damaged"
    UNREAD = "events not understood"
    REMOVED = "lines missing"
    STOPPED = "tracing stopped"
    NO_STREAM = "no stream"
    SKIPPED = "events not read"
    OMITTED = "left out by the recorder"  # the middle of a long stall. A sleep that spans it is known to have lasted
    CONTRADICTED = "events missing"  # nothing counts them, but those that follow cannot do without them


@frozen
class Loss:
    """A window in which some or all of a CPU's events are not in the trace."""

    cpu: int
    begin_ns: int
    end_ns: int
    reason: str
    events: int = 0
    packets: int = 0


class Where(Enum):
    """Where the events that were not read may belong."""

    AT_END = auto()  # after each CPU's last
    AT_EDGES = auto()  # or before its first. A hole between the two shows, and is a loss of its own
    THROUGHOUT = auto()


class Unread(str):
    """A warning that scheduler events may have been passed over. It becomes a loss on every CPU."""

    where: Where

    def __new__(cls, text: str, where: Where = Where.AT_EDGES) -> Self:
        warning = super().__new__(cls, text)
        warning.where = where
        return warning


def unread_places(warnings: list[str]) -> set[Where]:
    return {warning.where for warning in warnings if isinstance(warning, Unread)}


def usual_stagger(duration_ns: int) -> int:
    """CPUs start and stop a little apart in every trace."""
    return max(duration_ns // 50, 1_000_000)

"""Stretches of time for which events are missing."""

from dataclasses import dataclass
from enum import StrEnum


class LossReason(StrEnum):
    DISCARDED = "events discarded"
    MISSING = "packets missing"
    DAMAGED = "file damaged"
    UNREAD = "events not understood"
    REMOVED = "lines missing"
    STOPPED = "tracing stopped"
    NO_STREAM = "no stream"


@dataclass(frozen=True)
class Loss:
    """A window in which some or all of a CPU's events are not in the trace."""

    cpu: int
    begin_ns: int
    end_ns: int
    reason: str
    events: int = 0
    packets: int = 0

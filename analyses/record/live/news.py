"""What the live view hears from its recorder. Times are on CLOCK_MONOTONIC."""

from typing import NamedTuple

from analyses.record.live.evidence import Evidence
from analyses.record.live.overview import Overview
from analyses.record.progress import Seen


class Started(NamedTuple):
    warnings: tuple[str, ...]
    has_requests: bool  # the level records what shows them


class Pulse(NamedTuple):
    """The counts are from the start."""

    now: int
    events: int = 0
    lost: int = 0
    cpu_ns: int = 0  # of all of lttui's processes
    memory_bytes: int = 0  # theirs, and the kernel's buffers
    caution: str = ""  # about now: what is shed
    problems: tuple[str, ...] = ()  # so far
    overview: Overview | None = None


class Found(NamedTuple):
    """An incident is told of again whenever it changes."""

    number: int
    seen: Seen | None  # None for the last seconds, which the user asked for
    is_going_on: bool = False
    evidence: Evidence | None = None  # if there is a new file
    lack: str = ""  # why a file could not be made
    is_withdrawn: bool = False  # with its end in view, it was no stall after all
    is_outdated: bool = False  # it has ended since its last file, and a whole one is to come


class Ended(NamedTuple):
    reason: str


News = Started | Pulse | Found | Ended

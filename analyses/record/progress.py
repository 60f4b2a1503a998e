"""How a recording is going, and what asks it to end."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from analyses.model.delays.waits import Evidence
from analyses.record.notes.descriptors import Census
from analyses.record.perf_events.tap import Round

if TYPE_CHECKING:
    from analyses.detect.order.rows import FindingRow

WORST_KEPT = 3
PAUSE_S = 0.25  # between looks at the buffers, unless one fills up sooner


class Seen(NamedTuple):
    """A delay. Times are on CLOCK_MONOTONIC."""

    length: int
    begin: int
    tid: int
    sentence: str
    is_going_on: bool = False
    subject: str = ""  # its service, or else its program
    evidence: Evidence = Evidence.WANTED_CPU
    usual_ns: int = 0

    @property
    def end(self) -> int:
        return self.begin + self.length

    @property
    def key(self) -> tuple[int, int]:
        """The same in each look that sees it."""
        return self.tid, self.begin


@dataclass(frozen=True)
class Incident:
    """As it stands."""

    number: int
    seen: Seen | None  # None for a signal
    is_going_on: bool
    path: Path | None  # once it is saved
    is_update: bool = False  # its file has been written a second time, with its end
    is_withdrawn: bool = False  # with its end in view, it was no stall after all
    is_given_up: bool = False  # its file stays without its end
    is_repeat: bool = False  # of one that was just saved, so it gets no file


@dataclass
class Progress:
    started: int = 0
    now: int = 0
    events: int = 0
    lost: int = 0
    bytes: int = 0  # written, or held in memory
    unchecked_ns: int = 0  # dropped from memory before it was looked at
    cpu_ns: int = 0  # that the flight recorder and its helpers have used
    saving_cpu_ns: int = 0  # the part of that which went into saving, and is outside its budget
    shed: str = ""  # the evidence that it does without for now
    overview: object = None  # of the latest look
    worst: list[Seen] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # that did not end it

    def add(self, taken: Round) -> None:
        self.now, self.events, self.lost = taken.time, self.events + taken.events, self.lost + taken.lost

    def note(self, census: Census) -> None:
        problem = "noting every open descriptor would take too long, so some files and sockets have no names"
        if census.is_partial and problem not in self.problems:
            self.problems.append(problem)

    @property
    def elapsed_ns(self) -> int:
        return self.now - self.started


@dataclass
class Controls:
    """Signal handlers set its flags."""

    most_ns: int | None = None
    is_stopped: bool = False
    is_fired: bool = False
    bell: int | None = None  # an eventfd that they write to, which ends a long wait
    on_start: Callable[[], None] = lambda: None
    on_round: Callable[[Progress], None] = lambda _: None
    on_incident: Callable[[Incident], None] = lambda _: None  # at each change
    # With what its file opens on: the headline, and the first row.
    on_saved: Callable[[Incident, str, "FindingRow | None"], None] = lambda *_: None

    def wait_s(self, progress: Progress, most_s: float = PAUSE_S) -> float:
        """Until the next look; 0 when it is time to end."""
        left_s = most_s if self.most_ns is None else (self.most_ns - progress.elapsed_ns) / 1e9
        return 0 if self.is_stopped else min(max(left_s, 0), most_s)

"""How a recording is going, and what asks it to end."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from analyses.record.notes.descriptors import Census
from analyses.record.tap import Round

PAUSE_S = 0.25  # between looks at the buffers, unless one fills up sooner


class Seen(NamedTuple):
    """A delay. Times are on CLOCK_MONOTONIC."""

    length: int
    begin: int
    tid: int
    sentence: str


@dataclass
class Progress:
    started: int = 0
    now: int = 0
    events: int = 0
    lost: int = 0
    bytes: int = 0  # written, or held in memory
    unchecked_ns: int = 0  # dropped from memory before it was looked at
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
    on_start: Callable[[], None] = lambda: None
    on_round: Callable[[Progress], None] = lambda _: None

    def wait_s(self, progress: Progress) -> float:
        """Until the next look; 0 when it is time to end."""
        left_s = PAUSE_S if self.most_ns is None else (self.most_ns - progress.elapsed_ns) / 1e9
        return 0 if self.is_stopped else min(max(left_s, 0), PAUSE_S)

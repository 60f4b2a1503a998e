"""Decides whether a blocked wait mattered. A sleep is harmless until the trace shows otherwise."""

from enum import Enum

import numpy as np

from analyses.model.tables import StallSpan, Status, Suspicion, ThreadSpan
from analyses.trace import Trace
from analyses.triage.charging import CauseKind
from analyses.triage.delay import Delay, is_real_time

_IDLE_SHARE = 0.2
_UNUSUAL_FACTOR = 10
_FEWEST_SAMPLES = 5
_MOST_SAMPLES = 500
SPANS_PER_LOOKUP = 2000


class Verdict(Enum):
    """The value says why the wait ranks low."""

    HARMLESS = "a sleep with no sign of harm"
    HABIT = "usual for this thread"  # it waited for work that it had asked for, as it always does
    MATTERED = None


def is_mostly_blocked(sleep: ThreadSpan, ran_at: int) -> bool:
    """If not, the wait for a CPU that followed the sleep is the story."""
    return sleep.end - sleep.begin > ran_at - sleep.end


class Judge:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._medians: dict[tuple[int, int], float] = {}
        self.lookups = 0

    def verdict(self, delay: Delay, suspicion: int) -> Verdict:
        span = delay.wait.blocked
        assert span is not None
        if delay.is_inversion:
            return Verdict.MATTERED
        if delay.share(CauseKind.SLEEP, CauseKind.UNKNOWN) > _IDLE_SHARE:
            return Verdict.HARMLESS
        if span.state == Status.UNINTERRUPTIBLE:  # for a disk or a kernel lock: never for news
            return Verdict.MATTERED
        if suspicion != Suspicion.ROUND_TRIP:
            return Verdict.HARMLESS
        return Verdict.MATTERED if self.is_unusual(span) else Verdict.HABIT

    def is_at_most_habit(self, stall: StallSpan) -> bool:
        """Whether the verdict cannot be that it mattered, whatever its path turns out to be."""
        return stall.status == Status.SLEEPING and not is_real_time(stall.prio) and not self.is_unusual(stall)

    def is_unusual(self, span: ThreadSpan | StallSpan) -> bool:
        """Far longer than this thread's other sleeps in the same syscall."""
        key = span.thread, span.syscall
        if key not in self._medians:
            lengths = self._first_sleeps(*key)
            self._medians[key] = sorted(lengths)[len(lengths) // 2] if len(lengths) >= _FEWEST_SAMPLES else np.inf
        return span.end - span.begin >= _UNUSUAL_FACTOR * self._medians[key]

    def _first_sleeps(self, thread: int, syscall: int) -> list[int]:
        """Neither these nor their cost may depend on where the index's blocks end, which varies between builds."""
        lengths: list[int] = []
        read = 0
        for spans in self._trace.thread_spans.scan(thread, 0, self._trace.whole.end):
            is_alike = (spans["state"] == Status.SLEEPING) & (spans["syscall"] == syscall) & (spans["waker"] > 0)
            places = np.flatnonzero(is_alike)[: _MOST_SAMPLES - len(lengths)]
            lengths += (spans["end"] - spans["begin"])[places].tolist()
            read += int(places[-1]) if len(lengths) == _MOST_SAMPLES else len(spans)
            if len(lengths) == _MOST_SAMPLES:
                break
        self.lookups += 1 + read // SPANS_PER_LOOKUP
        return lengths

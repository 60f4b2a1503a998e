"""Decides whether a blocked wait mattered. A sleep is harmless until the trace shows otherwise."""

from enum import Enum

import numpy as np

from analyses.kernel.tables import Status, Suspicion, ThreadSpan
from analyses.trace import Trace
from analyses.triage.charging import CauseKind
from analyses.triage.delay import Delay

_IDLE_SHARE = 0.2
_UNUSUAL_FACTOR = 10
_FEWEST_SAMPLES = 5
_MOST_SAMPLES = 2000


class Verdict(Enum):
    """The value says why the wait ranks low."""

    HARMLESS = "a sleep with no sign of harm"
    HABIT = "usual for this thread"  # it waited for work that it had asked for, as it always does
    MATTERED = None


class Judge:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._medians: dict[tuple[int, int], float] = {}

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

    def is_unusual(self, span: ThreadSpan) -> bool:
        """Far longer than this thread's other sleeps in the same syscall."""
        key = span.thread, span.syscall
        if key not in self._medians:
            lengths: list[int] = []
            for spans in self._trace.thread_spans.scan(span.thread, 0, self._trace.whole.end):
                alike = (spans["state"] == Status.SLEEPING) & (spans["syscall"] == span.syscall) & (spans["waker"] > 0)
                lengths += (spans["end"] - spans["begin"])[alike].tolist()
                if len(lengths) > _MOST_SAMPLES:
                    break
            self._medians[key] = sorted(lengths)[len(lengths) // 2] if len(lengths) >= _FEWEST_SAMPLES else np.inf
        return span.end - span.begin >= _UNUSUAL_FACTOR * self._medians[key]

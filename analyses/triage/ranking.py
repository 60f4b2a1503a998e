"""Chooses which delays to explain, groups the repeats, and ranks the groups."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from analyses.index.table import Filter
from analyses.kernel.tables import StallSpan, Status, Suspicion, ThreadId
from analyses.native.arrays import Mask, Table
from analyses.times import Range
from analyses.trace import Trace
from analyses.triage.background import Background
from analyses.triage.charging import Culprit
from analyses.triage.delay import Delay, Wait, blocked_wait, plain_wait
from analyses.triage.judging import Judge, Verdict

NOTABLE_NS = 10_000_000  # a few time slices: more than fair sharing costs on a CPU that is not overloaded
_FLOOR_NS = 1_000_000
_OUTLIER_FACTOR = 5
_CANDIDATES = 1000
# Explaining costs about one unit, or 0.1 ms, per table look-up. Counting units, not time, keeps results stable.
_BUDGET = 1500
_SPANS_PER_UNIT = 2000
_LEGS_PER_UNIT = 20


@dataclass(frozen=True)
class Selection:
    within: Range
    threads: list[int] | None = None
    cpu: int | None = None
    min_ns: int | None = None  # None: chosen from the trace's longest delay


@dataclass
class Finding:
    """The delays of one thread that have the same largest cause."""

    worst: Delay
    background: str | None  # why it ranks low, if it does
    waits: list[Wait] = field(default_factory=list)

    @property
    def rank(self) -> tuple[bool, bool, int, int]:
        return self.worst.is_uncertain, self.background is not None, -self.worst.wait.length, self.worst.wait.begin


@dataclass(frozen=True)
class Triage:
    findings: list[Finding]  # at least the best `limit`
    counted_over_ns: int  # no delay shorter than this is sure to be in a finding's count

    @property
    def longest(self) -> Finding | None:
        """Among those that are not background."""
        foreground = (finding for finding in self.findings if finding.background is None)
        return max(foreground, key=lambda finding: finding.worst.wait.length, default=None)

    @property
    def stands_out(self) -> bool:
        """Whether a delay is long in itself, or far longer than any at another time."""
        if self.longest is None:
            return False
        top = self.longest.worst.wait
        others = (wait for finding in self.findings if finding.background is None for wait in finding.waits)
        second = max((w.length for w in others if w.end <= top.begin or w.begin >= top.end), default=0)
        return top.length >= min(NOTABLE_NS, max(_FLOOR_NS, _OUTLIER_FACTOR * second))


def triage(trace: Trace, selection: Selection, limit: int) -> Triage:
    return _Ranking(trace, selection, limit).run()


def _is_suspect(keep: Filter, suspicion: int, spans: Table) -> Mask:
    is_suspect: Mask = spans["state"] == suspicion
    return is_suspect & keep(spans)


def _cost(delay: Delay) -> float:
    path = delay.path
    return (
        2
        + path.steps
        + path.ledger.spans_read / _SPANS_PER_UNIT
        + (len(path.legs) + len(delay.totals)) / _LEGS_PER_UNIT
    )


class _Ranking:
    def __init__(self, trace: Trace, selection: Selection, limit: int) -> None:
        self._trace = trace
        self._selection = selection
        self._limit = limit
        self._background = Background(trace)
        self._judge = Judge(trace)
        self._groups: dict[tuple[int, Culprit], Finding] = {}
        self._counted: set[tuple[int, int]] = set()  # thread and end of each delay that is in a group
        self._chosen = np.zeros(len(trace.threads), np.bool_)
        self._chosen[slice(ThreadId.FIRST, None) if selection.threads is None else selection.threads] = True
        self._in_background = self._background.threads & (selection.threads is None)
        self._counted_over = self._floor = max(
            self._default_floor() if selection.min_ns is None else selection.min_ns, 1
        )

    def run(self) -> Triage:
        for is_uncertain in (False, True) if self._trace.facts.losses else (False,):
            for threads, share in (
                (self._chosen & ~self._in_background, 1.0),
                (self._chosen & self._in_background, 0.2),
            ):
                budget = share * _BUDGET * max(self._limit, 20) / 20
                self._add_stalls(threads, is_uncertain, budget / 2)
                self._add_delays(threads, is_uncertain, budget / 2, max(int(share * self._limit), 1))
        return Triage(sorted(self._groups.values(), key=lambda finding: finding.rank), self._counted_over)

    def _default_floor(self) -> int:
        """1 ms, or less in a trace so calm that this would leave little to show."""
        within = self._selection.within
        threads = self._chosen & ~self._in_background
        longest = self._trace.delays.longest(threads, within.begin, within.end, 1, keep=self._filter(None))
        return min(_FLOOR_NS, int(longest["end"][0] - longest["begin"][0]) // 4) if len(longest) else _FLOOR_NS

    def _filter(self, is_uncertain: bool | None, by_cpu: bool = True) -> Filter:
        def keep(spans: Table) -> Mask:
            kept: Mask = spans["begin"] < self._trace.whole.end
            if by_cpu and self._selection.cpu is not None:
                kept &= spans["cpu"] == self._selection.cpu
            return kept if is_uncertain is None else kept & (self._trace.overlaps_loss(spans) == is_uncertain)

        return keep

    def _add_stalls(self, threads: Mask, is_uncertain: bool, budget: float) -> None:
        """Each kind of suspicion has its own budget, so that a flood of one cannot hide the others."""
        within, keep = self._selection.within, self._filter(is_uncertain, by_cpu=False)
        for suspicion in Suspicion:
            stalls = self._trace.stalls.longest(
                threads,
                within.begin,
                within.end,
                _CANDIDATES,
                self._floor // 2,
                partial(_is_suspect, keep, suspicion),
            )
            left = budget / len(Suspicion) * (1 if len(self._groups) >= self._limit else 3)
            for stall in map(StallSpan.of, stalls):
                if left < 0:
                    self._counted_over = max(self._counted_over, stall.end - stall.begin + 1)
                    break
                left -= self._add_stall(stall)

    def _add_stall(self, stall: StallSpan) -> float:
        """Returns what it cost."""
        span = self._trace.thread_spans.at(stall.thread, stall.begin)
        if span is None or span.state not in (Status.SLEEPING, Status.UNINTERRUPTIBLE):
            return 1
        wait = blocked_wait(self._trace, span)
        is_mostly_blocked = 2 * (span.end - span.begin) > wait.length  # else the wait for a CPU is the story
        if not is_mostly_blocked or wait.length < self._floor or self._selection.cpu not in (None, wait.cpu):
            return 1
        delay = Delay(self._trace, wait)
        verdict = self._judge.verdict(delay, stall.state)
        if verdict is not Verdict.HARMLESS:
            self._group(delay, verdict.value)
        return _cost(delay)

    def _add_delays(self, threads: Mask, is_uncertain: bool, budget: float, victims: int) -> None:
        """The longest delays, while the budget lasts; then the worst of enough threads to fill the list."""
        trace, within, keep = self._trace, self._selection.within, self._filter(is_uncertain)
        spans = trace.delays.longest(threads, within.begin, within.end, _CANDIDATES, self._floor, keep)
        seen: set[int] = set()
        while len(spans):
            for values in spans.tolist():
                wait = plain_wait(trace, *values)
                if budget < 0:
                    self._counted_over = max(self._counted_over, wait.length + 1)
                    if len(seen) >= victims:
                        return
                if (budget >= 0 or wait.thread not in seen) and wait.length >= self._floor:
                    if (wait.thread, wait.end) not in self._counted:
                        delay = Delay(trace, wait)
                        self._group(delay, None)
                        budget -= _cost(delay)
                    seen.add(wait.thread)
            if len(spans) < _CANDIDATES:
                return
            budget, threads = -1, threads.copy()
            self._counted_over = max(self._counted_over, wait.length + 1)
            threads[spans["thread"]] = False
            spans = trace.delays.longest(threads, within.begin, within.end, _CANDIDATES, self._floor, keep)

    def _group(self, delay: Delay, habit: str | None) -> None:
        wait = delay.wait
        is_asked_for = self._selection.threads is not None
        reason = habit or self._background.reason(ThreadId.UNKNOWN if is_asked_for else wait.thread, wait.blocked)
        if reason is None or self._in_background[wait.thread]:
            self._counted.add((wait.thread, wait.end))
        new = Finding(delay, reason)
        group = self._groups.setdefault((wait.thread, delay.main), new)
        if new.rank < group.rank:
            group.worst, group.background = delay, reason
        group.waits.append(wait)

"""Finds the delays that matter most, at a cost that does not grow with the trace."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analyses.base.times import Range
from analyses.index.table import Filter, Row, SpanTable
from analyses.model.tables import StallSpan, ThreadId
from analyses.native.arrays import Mask, Table
from analyses.queries.choosing import Criteria
from analyses.trace import Trace
from analyses.triage.background import Background
from analyses.triage.delay import Delay, blocked_wait, plain_wait
from analyses.triage.findings import FLOOR_NS, Groups, Triage
from analyses.triage.judging import SPANS_PER_LOOKUP, Judge, Verdict, is_mostly_blocked
from analyses.triage.shortlist import Shortlist, gather, namesakes

# Costs are counted in table look-ups, of about 0.1 ms each. Counting them, and not time, keeps results stable.
_BUDGET_PER_ROW = 14  # for blocked waits, and as much again for the others
_FEWEST_ROWS = 20
_BACKGROUND_SHARE = 0.25
_CANDIDATES_PER_ROW = 20
_LEGS_PER_LOOKUP = 20
_PATH_SPANS_PER_LOOKUP = 20


@dataclass(frozen=True)
class Selection:
    within: Range
    threads: list[int] | None = None
    cpus: tuple[int, ...] = ()  # any of these
    min_ns: int | None = None  # None: chosen from the trace's longest delay

    @classmethod
    def of(cls, within: Range, criteria: Criteria) -> Self:
        return cls(within, list(criteria.threads) or None, criteria.cpus, criteria.min_ns)


def triage(trace: Trace, selection: Selection, limit: int) -> Triage:
    return _Ranking(trace, selection, limit).run()


def _cost(delay: Delay) -> float:
    path = delay.path
    in_python = (len(path.legs) + len(delay.totals)) / _LEGS_PER_LOOKUP
    return 2 + path.steps + path.ledger.spans_read / SPANS_PER_LOOKUP + in_python


class _Ranking:
    def __init__(self, trace: Trace, selection: Selection, limit: int) -> None:
        self._trace = trace
        self._selection = selection
        self._limit = limit
        self._rows = max(limit, _FEWEST_ROWS)
        self._background = Background(trace)
        self._judge = Judge(trace)
        count = len(trace.threads)
        self._chosen = np.zeros(count, np.bool_)
        if selection.threads is None:
            self._chosen[ThreadId.FIRST :] = True
            self._foreground, self._crowds = self._chosen & ~self._background.threads, namesakes(trace)
        else:  # threads that were asked for are neither background nor one of a crowd
            self._chosen[selection.threads] = True
            self._foreground, self._crowds = self._chosen, np.arange(count)
        self._floor = max(self._default_floor() if selection.min_ns is None else selection.min_ns, 1)
        self._groups = Groups(self._crowds)
        self._counted: set[tuple[int, int]] = set()  # thread and end of each delay that a blocked wait includes
        self._habits: list[tuple[int, ...]] = []
        # Per thread, the longest delay that was not explained: in the foreground, and in the background.
        self._left_out = np.zeros((2, count), np.int64)

    def run(self) -> Triage:
        for is_background in (False, True):
            self._add_stalls(is_background)
            self._add_delays(False, is_background)
        if self._trace.facts.losses:  # a sleep that overlaps a loss is never explained, so it cannot matter
            self._add_delays(True, False)
            self._add_delays(True, True)
        findings = self._groups.ranked()
        for finding in findings:
            left_out = self._left_out[: 1 + (finding.background is not None), finding.worst.wait.thread]
            finding.counted_over_ns = max(self._floor, int(left_out.max()) + 1)
        best = findings[: self._limit]
        best = [finding for finding in best if finding.background is None] or best
        return Triage(findings, max((finding.counted_over_ns for finding in best), default=self._floor))

    def _default_floor(self) -> int:
        """1 ms, or less in a trace so calm that this would leave little to show."""
        within = self._selection.within
        longest = self._trace.delays.longest(self._foreground, within.begin, within.end, 1, keep=self._is_selected)
        return min(FLOOR_NS, int(longest["end"][0] - longest["begin"][0]) // 4) if len(longest) else FLOOR_NS

    def _is_selected(self, delays: Table) -> Mask:
        cpus = self._selection.cpus
        selected: Mask = delays["begin"] < self._trace.whole.end
        return selected & np.isin(delays["cpu"], cpus) if cpus else selected

    def _budget(self, is_background: bool) -> float:
        return _BUDGET_PER_ROW * self._rows * (_BACKGROUND_SHARE if is_background else 1)

    def _gather(
        self, table: SpanTable[Row], threads: Mask, keep: Filter, is_background: bool, stretch: int
    ) -> list[tuple[int, ...]]:
        """A delay can be up to `stretch` times as long as its row in this table."""
        within, page = self._selection.within, _CANDIDATES_PER_ROW * self._rows
        spans, left_out = gather(table, threads, self._crowds, within, self._floor // stretch, keep, page)
        self._left_out[int(is_background)] = np.maximum(self._left_out[int(is_background)], stretch * left_out)
        rows: list[tuple[int, ...]] = spans.tolist()
        return rows

    def _leave_out(self, thread: int, length: int, is_background: bool) -> None:
        self._left_out[int(is_background), thread] = max(self._left_out[int(is_background), thread], length)

    def _add_stalls(self, is_background: bool) -> None:
        def keep(stalls: Table) -> Mask:
            is_foreground = self._foreground[stalls["thread"]] & ~self._background.waits_for_others(stalls)
            kept: Mask = (stalls["begin"] < self._trace.whole.end) & (is_foreground != is_background)
            return kept & ~self._background.waits_for_work(stalls)

        threads = self._chosen if is_background else self._foreground
        rows = self._gather(self._trace.stalls, threads, keep, is_background, stretch=2)
        shortlist, budget = Shortlist(rows + self._habits, self._crowds), self._budget(is_background)
        for row in shortlist:
            stall, lookups = StallSpan(*row), self._judge.lookups
            if shortlist.spent > budget:
                self._leave_out(stall.thread, 2 * (stall.end - stall.begin), is_background)
                continue
            if not is_background and self._judge.is_at_most_habit(stall):
                self._habits.append(row)
            else:
                shortlist.spend(stall.thread, self._add_stall(stall, int(_PATH_SPANS_PER_LOOKUP * budget)))
            shortlist.spend(stall.thread, self._judge.lookups - lookups)

    def _add_stall(self, stall: StallSpan, max_spans: int) -> float:
        """Returns what it cost."""
        span = self._trace.thread_spans.at(stall.thread, stall.begin)
        if span is None or span.state != stall.status:
            return 1
        wait = blocked_wait(self._trace, span)
        if not is_mostly_blocked(span, wait.end) or wait.length < self._floor:
            return 2
        if self._selection.cpus and wait.cpu not in self._selection.cpus:
            return 2
        delay = Delay(self._trace, wait, max_spans, max_idle_ns=wait.length // 2)
        verdict = self._judge.verdict(delay, stall.state)
        if verdict is not Verdict.HARMLESS:
            self._add(delay, verdict.value)
            if verdict is Verdict.MATTERED or not self._foreground[wait.thread]:
                self._counted.add((wait.thread, wait.end))
        return 2 + _cost(delay)

    def _add_delays(self, is_uncertain: bool, is_background: bool) -> None:
        """While the budget lasts, all of them; after that, each thread's worst if it would make the list."""

        def keep(delays: Table) -> Mask:
            kept: Mask = self._is_selected(delays) & (self._trace.overlaps_loss(delays) == is_uncertain)
            return kept

        threads = self._chosen & (self._foreground != is_background)
        shortlist = Shortlist(self._gather(self._trace.delays, threads, keep, is_background, stretch=1), self._crowds)
        seen: set[int] = set()
        for row in shortlist:
            wait = plain_wait(self._trace, *row)
            if wait.length < self._floor or (wait.thread, wait.end) in self._counted:
                continue
            if shortlist.spent <= self._budget(is_background) or (
                wait.thread not in seen and self._groups.place_of(wait, (is_uncertain, is_background)) < self._limit
            ):
                delay = Delay(self._trace, wait)
                self._add(delay, None)
                shortlist.spend(wait.thread, _cost(delay))
            else:
                self._leave_out(wait.thread, wait.length, is_background)
            seen.add(wait.thread)

    def _add(self, delay: Delay, habit: str | None) -> None:
        wait = delay.wait
        victim = ThreadId.UNKNOWN if self._foreground[wait.thread] else wait.thread
        self._groups.add(delay, self._background.reason(victim, wait.blocked) or habit)

"""Finds the delays that matter most, at a cost that does not grow with the trace."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from analyses.base.times import Range
from analyses.detect.candidates import ALWAYS_MATTERS, NEVER_MATTERS, Candidate, plain_wait
from analyses.detect.fired import fired_waits
from analyses.detect.gate import blind_spot, measured
from analyses.detect.judging import Verdict, verdict, wait_of
from analyses.detect.order import budget
from analyses.detect.order.findings import Finding, Findings, Standing, Triage
from analyses.detect.order.incidents import into_incidents
from analyses.detect.order.shortlist import Shortlist, longest_delays, trimmed
from analyses.detect.victims import Victims
from analyses.explain.causes.on_cpu import worked
from analyses.explain.delay import Delay
from analyses.explain.path import MAX_SPANS
from analyses.model.delays.causes import Culprit
from analyses.model.delays.thresholds import CALM_FLOOR_SHARE, FLOOR_NS, NOTABLE_NS
from analyses.model.delays.waits import Evidence, Wait
from analyses.model.tables import DelaySpan
from analyses.native.arrays import Ints, Mask, Table, among
from analyses.queries.criteria import Criteria
from analyses.trace import Trace

# Costs are counted in table look-ups. Counting them, and not time, keeps results stable.
LOOKUP_BUDGET = 800
FIRST_ROWS = 20  # these rows, and every count, are the same whatever the limit
_BACKGROUND_SHARE = 0.25
_TRACERS_DELAYS = 16  # that are passed over in search of the longest real one
_LEGS_PER_LOOKUP = 20
_SPANS_PER_LOOKUP = 2000
_PATH_SPANS_IN_LIST = MAX_SPANS // 4  # while ranking; `explain --at` follows a path for longer


def triage(trace: Trace, within: Range, criteria: Criteria, limit: int) -> Triage:
    standings = [Standing(is_uncertain=False, is_background=False), Standing(is_uncertain=False, is_background=True)]
    if trace.facts.losses:
        standings += [standing._replace(is_uncertain=True) for standing in standings]
    return _Ranking(trace, within, criteria, effort=1).run(standings, limit)


def triage_foreground(trace: Trace, within: Range, criteria: Criteria, effort: float) -> Triage:
    """It seeks no delay in the background or in a loss. With less `effort`, it reads less of a large pool's spans."""
    foreground = Standing(is_uncertain=False, is_background=False)
    return _Ranking(trace, within, criteria, effort).run([foreground], FIRST_ROWS)


def _floor_under(longest_ns: int) -> int:
    return min(FLOOR_NS, int(CALM_FLOOR_SHARE * longest_ns))


def _cost(delay: Delay) -> float:
    path = delay.path
    in_python = (len(path.legs) + len(delay.totals)) / _LEGS_PER_LOOKUP
    return 2 + path.steps + path.ledger.spans_read / _SPANS_PER_LOOKUP + in_python


class _Ranking:
    def __init__(self, trace: Trace, within: Range, criteria: Criteria, effort: float) -> None:
        self._trace, self._effort = trace, effort
        self._within, self._criteria = within, criteria
        self._victims = Victims(trace, within, criteria)
        self._pools = trace.owners.pools
        self._floor = max(self._default_floor() if criteria.min_ns is None else criteria.min_ns, 1)
        # Threads that were asked for are not one of a pool.
        self._findings = Findings(np.arange(len(trace.threads)) if criteria.threads else self._pools)
        self._listed: dict[int, list[Wait]] = defaultdict(list)  # by thread: waits that include their shorter parts
        self._excused = Counter[int]()  # by thread: its delays that turned out to be background
        self._runners_up: list[tuple[Candidate, Standing]] = []  # the worst of threads that missed the first rows
        # Per thread, the longest delay that was not explained: in the foreground, and in the background.
        self._left_out = {False: np.zeros(len(trace.threads), np.int64), True: np.zeros(len(trace.threads), np.int64)}

    def run(self, standings: list[Standing], limit: int) -> Triage:
        for wait in fired_waits(self._trace, self._victims):
            if wait.length >= (self._criteria.min_ns or 0):
                self._findings.add(Delay(self._trace, wait), None, is_extra=False)
                self._listed[wait.thread].append(wait)
        departures = self._departures()
        for standing in standings:
            self._explain_all(self._candidates(departures, standing), standing)
        first_threads = self._findings.threads()
        for candidate, standing in self._runners_up if limit > FIRST_ROWS else ():
            if candidate.thread not in first_threads and self._would_rank(candidate, standing, limit):
                self._explain(candidate, is_extra=True)
        findings = into_incidents(self._over_floor(self._findings.ranked()))
        for finding in findings:
            thread = finding.worst.wait.thread
            left_out = max(self._left_out[False][thread], self._left_out[finding.background is not None][thread])
            finding.counted_over_ns = max(self._floor, int(left_out) + 1)
            finding.is_count_whole = finding.counted_over_ns == self._floor
        best = [finding for finding in findings[:limit] if finding.background is None] or findings[:limit]
        counted_over_ns = max((finding.counted_over_ns for finding in best), default=self._floor)
        longest = max((finding.worst.wait.length for finding in findings if finding.background is None), default=0)
        unseen = blind_spot(self._trace, self._within, self._criteria, max(min(longest, NOTABLE_NS), FLOOR_NS))
        told = measured(self._trace, self._within, self._criteria)
        result = Triage(findings, unseen, self._floor, counted_over_ns, told)
        if not self._criteria.threads:
            return result
        from analyses.explain.breakdown import leading_life

        return replace(result, named=tuple(leading_life(self._trace, self._within, self._criteria)))

    def _over_floor(self, findings: list[Finding]) -> list[Finding]:
        """The floor was set by the waits for a CPU alone. A longer delay of another kind raises it."""
        longest = max((finding.worst.wait.length for finding in findings if finding.background is None), default=0)
        if self._criteria.min_ns is not None or _floor_under(longest) <= self._floor:
            return findings
        self._floor = _floor_under(longest)
        for finding in findings:
            finding.waits = [wait for wait in finding.waits if wait.length >= self._floor or wait.has_fired]
        return [finding for finding in findings if finding.waits]

    def _default_floor(self) -> int:
        """1 ms, or less in a trace so calm that this would leave little to show."""
        within, victims = self._within, self._victims

        def keep(delays: Table) -> Mask:
            return victims.take(delays) & ~victims.background.holds(delays)

        trace = self._trace
        count = _TRACERS_DELAYS if victims.background.tracer.any() else 1
        longest = trace.delays.longest(victims.maybe_foreground, within.begin, within.end, count, keep=keep)
        floors = list(map(_floor_under, (longest["end"] - longest["begin"]).tolist()))
        for row, floor in zip(longest, floors, strict=True):
            if floor == floors[-1] or not victims.background.reason(Delay(trace, plain_wait(trace, DelaySpan.of(row)))):
                return floor
        return FLOOR_NS

    def _departures(self) -> Table:
        plan = budget.within_budget(
            self._trace, self._victims.chosen, self._pools, self._within, self._floor, self._effort
        )
        self._left_out[False] = plan.unread_ns
        parts = [np.empty(0, Candidate.dtype)]
        for found in budget.candidates(self._trace, plan, self._floor):
            is_wanted = self._victims.take(found, by_cpu=False) & ~self._trace.overlaps_loss(found)
            if not self._criteria.threads:  # a daemon's rest looks the same, so only a user's choice lists these
                is_wanted &= (found["evidence"] != Evidence.ASKED_ONCE) | (found["may_be_rest"] == 0)
            parts.append(found[is_wanted])
        return np.concatenate(parts)

    def _candidates(self, departures: Table, standing: Standing) -> Table:
        trace, victims = self._trace, self._victims

        def keep(delays: Table) -> Mask:
            is_alike = victims.background.holds(delays) == standing.is_background
            kept: Mask = victims.take(delays) & is_alike & (trace.overlaps_loss(delays) == standing.is_uncertain)
            return kept

        threads = victims.chosen & victims.background.threads if standing.is_background else victims.maybe_foreground
        delays, left_out = longest_delays(trace, threads, self._pools, self._within, self._floor, keep)
        np.maximum(self._left_out[standing.is_background], left_out, out=self._left_out[standing.is_background])
        if standing.is_uncertain:  # a sleep that overlaps a loss is never explained, so it cannot matter
            return delays
        is_background = victims.background.holds(departures) | among(departures["evidence"], *NEVER_MATTERS)
        is_background &= ~self._are_asked_about(departures["evidence"], departures["may_be_rest"])
        kept, rest = trimmed(departures[is_background == standing.is_background], self._pools)
        np.maximum.at(self._left_out[standing.is_background], rest["thread"], rest["end"] - rest["begin"])
        return np.concatenate([delays, kept])

    def _are_asked_about(self, evidence: Ints, may_be_rest: Ints) -> Mask:
        """Whoever names a program wants to know what it waited for, even if nothing says that this is unusual."""
        is_for_answer = among(evidence, Evidence.UNJUDGED_REQUEST, Evidence.ASKED_ONCE) & (may_be_rest == 0)
        found: Mask = is_for_answer & bool(self._criteria.threads)
        return found

    def _explain_all(self, candidates: Table, standing: Standing) -> None:
        """While the budget lasts, all of them; after that, each thread's worst if it would make the list."""
        shortlist, left_out = Shortlist(candidates, self._pools), self._left_out[standing.is_background]
        most = LOOKUP_BUDGET * (_BACKGROUND_SHARE if standing.is_background else 1)
        seen: set[int] = set()
        for candidate in shortlist:
            if self._is_part_of_listed(candidate):
                continue
            is_new = candidate.thread not in seen and candidate.evidence in ALWAYS_MATTERS
            if shortlist.spent <= most or (is_new and self._would_rank(candidate, standing, FIRST_ROWS)):
                shortlist.spend(candidate.thread, self._explain(candidate))
            else:
                left_out[candidate.thread] = max(left_out[candidate.thread], candidate.end - candidate.begin)
                if is_new:
                    self._runners_up.append((candidate, standing))
                    seen.add(candidate.thread)
            if self._findings.has(candidate.thread, standing) or self._excused[candidate.thread] > _TRACERS_DELAYS:
                seen.add(candidate.thread)

    def _is_part_of_listed(self, candidate: Candidate) -> bool:
        listed = self._listed.get(candidate.thread, ())
        return any(wait.begin <= (candidate.begin + candidate.end) // 2 < wait.end for wait in listed)

    def _would_rank(self, candidate: Candidate, standing: Standing, rows: int) -> bool:
        return self._findings.place_of(candidate.thread, candidate.end - candidate.begin, standing) < rows

    def _explain(self, candidate: Candidate, is_extra: bool = False) -> float:
        """Returns what it cost."""
        wait = wait_of(self._trace, candidate)
        if wait is None or wait.length < self._floor or not self._victims.takes_cpu(wait.cpu):
            return 2
        delay = Delay(self._trace, wait, _PATH_SPANS_IN_LIST)
        judged = verdict(delay)
        if judged is Verdict.NO_HISTORY and self._criteria.threads and not candidate.may_be_rest:
            judged = Verdict.MATTERED
        if judged is not Verdict.HARMLESS:
            reason = self._victims.background.reason(delay)
            self._excused[wait.thread] += reason is not None
            self._findings.add(delay, reason or judged.value, is_extra)
        is_own_work = delay.main == Culprit(worked, wait.thread)
        if judged is Verdict.MATTERED and not is_own_work:
            self._listed[wait.thread].append(wait)
        return _cost(delay)

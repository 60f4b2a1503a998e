"""Finds the delays that matter most, at a cost that does not grow with the trace."""

from collections import defaultdict

import numpy as np

from analyses.native.arrays import Mask, Table
from analyses.trace import Trace
from analyses.triage import survey
from analyses.triage.causes.entry import Culprit
from analyses.triage.causes.on_cpu import worked
from analyses.triage.crowds import namesakes
from analyses.triage.delay import Delay
from analyses.triage.evidence import ALWAYS_MATTERS, FLOOR_NS, NEVER_MATTERS, NOTABLE_NS, Candidate, Evidence
from analyses.triage.findings import Groups, Standing, Triage
from analyses.triage.gate import blind_spot
from analyses.triage.incidents import into_incidents
from analyses.triage.judging import Verdict, verdict, wait_of
from analyses.triage.path import MAX_SPANS
from analyses.triage.selection import Selection, Victims
from analyses.triage.shortlist import Shortlist, longest_delays, trimmed
from analyses.triage.waits import Wait

# Costs are counted in table look-ups. Counting them, and not time, keeps results stable.
LOOKUP_BUDGET = 800
FIRST_ROWS = 20  # these rows, and every count, are the same whatever the limit
_BACKGROUND_SHARE = 0.25
_LEGS_PER_LOOKUP = 20
_SPANS_PER_LOOKUP = 2000
_PATH_SPANS_IN_LIST = MAX_SPANS // 4  # while ranking; `explain --at` follows a path for longer


def triage(trace: Trace, selection: Selection, limit: int) -> Triage:
    return _Ranking(trace, selection).run(limit)


def _cost(delay: Delay) -> float:
    path = delay.path
    in_python = (len(path.legs) + len(delay.totals)) / _LEGS_PER_LOOKUP
    return 2 + path.steps + path.ledger.spans_read / _SPANS_PER_LOOKUP + in_python


class _Ranking:
    def __init__(self, trace: Trace, selection: Selection) -> None:
        self._trace = trace
        self._selection = selection
        self._victims = Victims(trace, selection)
        self._crowds = namesakes(trace)
        self._floor = max(self._default_floor() if selection.min_ns is None else selection.min_ns, 1)
        # Threads that were asked for are not one of a crowd.
        self._groups = Groups(self._crowds if selection.threads is None else np.arange(len(trace.threads)))
        self._listed: dict[int, list[Wait]] = defaultdict(list)  # by thread: waits that include their shorter parts
        self._runners_up: list[tuple[Candidate, Standing]] = []  # the worst of threads that missed the first rows
        # Per thread, the longest delay that was not explained: in the foreground, and in the background.
        self._left_out = {False: np.zeros(len(trace.threads), np.int64), True: np.zeros(len(trace.threads), np.int64)}

    def run(self, limit: int) -> Triage:
        surveyed = self._survey()
        for is_uncertain in (False, True) if self._trace.facts.losses else (False,):
            for is_background in (False, True):
                standing = Standing(is_uncertain, is_background)
                self._explain_all(self._candidates(surveyed, standing), standing)
        first_threads = self._groups.threads()
        for candidate, standing in self._runners_up if limit > FIRST_ROWS else ():
            if candidate.thread not in first_threads and self._would_rank(candidate, standing, limit):
                self._explain(candidate, is_extra=True)
        findings = into_incidents(self._groups.ranked())
        for finding in findings:
            thread = finding.worst.wait.thread
            left_out = max(self._left_out[False][thread], self._left_out[finding.background is not None][thread])
            finding.counted_over_ns = max(self._floor, int(left_out) + 1)
            finding.is_count_whole = finding.counted_over_ns == self._floor
        best = [finding for finding in findings[:limit] if finding.background is None] or findings[:limit]
        counted_over_ns = max((finding.counted_over_ns for finding in best), default=self._floor)
        longest = max((finding.worst.wait.length for finding in findings if finding.background is None), default=0)
        unseen = blind_spot(self._trace, self._selection, max(min(longest, NOTABLE_NS), FLOOR_NS))
        return Triage(findings, unseen, self._floor, counted_over_ns)

    def _default_floor(self) -> int:
        """1 ms, or less in a trace so calm that this would leave little to show."""
        within, victims = self._selection.within, self._victims

        def keep(delays: Table) -> Mask:
            return victims.take(delays) & ~victims.background.holds(delays)

        longest = self._trace.delays.longest(victims.maybe_foreground, within.begin, within.end, 1, keep=keep)
        return min(FLOOR_NS, int(longest["end"][0] - longest["begin"][0]) // 4) if len(longest) else FLOOR_NS

    def _survey(self) -> Table:
        plan = survey.within_budget(
            self._trace, self._victims.chosen, self._crowds, self._selection.within, self._floor
        )
        self._left_out[False] = plan.unread_ns
        parts = [np.empty(0, Candidate.dtype)]
        for found in survey.survey(self._trace, plan, self._floor):
            is_wanted = self._victims.take(found, by_cpu=False) & ~self._trace.overlaps_loss(found)
            if self._selection.threads is None:  # a daemon's rest looks the same, so only a user's choice lists these
                is_wanted &= (found["evidence"] != Evidence.ASKED_ONCE) | (found["may_be_rest"] == 0)
            parts.append(found[is_wanted])
        return np.concatenate(parts)

    def _candidates(self, surveyed: Table, standing: Standing) -> Table:
        trace, victims = self._trace, self._victims

        def keep(delays: Table) -> Mask:
            is_alike = victims.background.holds(delays) == standing.is_background
            kept: Mask = victims.take(delays) & is_alike & (trace.overlaps_loss(delays) == standing.is_uncertain)
            return kept

        threads = victims.chosen & victims.background.threads if standing.is_background else victims.maybe_foreground
        delays, left_out = longest_delays(trace, threads, self._crowds, self._selection.within, self._floor, keep)
        np.maximum(self._left_out[standing.is_background], left_out, out=self._left_out[standing.is_background])
        if standing.is_uncertain:  # a sleep that overlaps a loss is never explained, so it cannot matter
            return delays
        is_background = victims.background.holds(surveyed) | np.isin(surveyed["evidence"], NEVER_MATTERS)
        kept, rest = trimmed(surveyed[is_background == standing.is_background], self._crowds)
        np.maximum.at(self._left_out[standing.is_background], rest["thread"], rest["end"] - rest["begin"])
        return np.concatenate([delays, kept])

    def _explain_all(self, candidates: Table, standing: Standing) -> None:
        """While the budget lasts, all of them; after that, each thread's worst if it would make the list."""
        shortlist, left_out = Shortlist(candidates, self._crowds), self._left_out[standing.is_background]
        budget = LOOKUP_BUDGET * (_BACKGROUND_SHARE if standing.is_background else 1)
        seen: set[int] = set()
        for candidate in shortlist:
            if self._is_part_of_listed(candidate):
                continue
            is_new = candidate.thread not in seen and candidate.evidence in ALWAYS_MATTERS
            if shortlist.spent <= budget or (is_new and self._would_rank(candidate, standing, FIRST_ROWS)):
                shortlist.spend(candidate.thread, self._explain(candidate))
            else:
                left_out[candidate.thread] = max(left_out[candidate.thread], candidate.end - candidate.begin)
                if is_new:
                    self._runners_up.append((candidate, standing))
                    seen.add(candidate.thread)
            if self._groups.has(candidate.thread, standing):
                seen.add(candidate.thread)

    def _is_part_of_listed(self, candidate: Candidate) -> bool:
        listed = self._listed.get(candidate.thread, ())
        return any(wait.begin <= (candidate.begin + candidate.end) // 2 < wait.end for wait in listed)

    def _would_rank(self, candidate: Candidate, standing: Standing, rows: int) -> bool:
        return self._groups.place_of(candidate.thread, candidate.end - candidate.begin, standing) < rows

    def _explain(self, candidate: Candidate, is_extra: bool = False) -> float:
        """Returns what it cost."""
        wait = wait_of(self._trace, candidate)
        if wait is None or wait.length < self._floor or not self._victims.takes_cpu(wait.cpu):
            return 2
        delay = Delay(self._trace, wait, MAX_SPANS if wait.is_for_cpu else _PATH_SPANS_IN_LIST)
        judged = verdict(delay)
        if judged is not Verdict.HARMLESS:
            self._groups.add(delay, self._victims.background.reason(wait.thread, wait.prio) or judged.value, is_extra)
        is_own_work = delay.main == Culprit(worked, wait.thread)
        if judged is Verdict.MATTERED and not wait.is_for_cpu and not is_own_work:
            self._listed[wait.thread].append(wait)
        return _cost(delay)

"""Hands the history's rounds to the watcher, each once, and gives it new trackers when the old ones will not do."""

from itertools import takewhile

from analyses.base.times import GIGA
from analyses.record.flight.budget import EVERYTHING, shed_events
from analyses.record.flight.helper import Helper
from analyses.record.flight.history import Held, History, weight_of
from analyses.record.flight.incidents import Incidents
from analyses.record.flight.trigger import Trigger
from analyses.record.flight.watcher import LEAD_NS, Asking, Report, Start
from analyses.record.perf_events.tap import Flow
from analyses.record.progress import WORST_KEPT, Progress

_FEED_NS, _FEED_BYTES = GIGA, 2 << 20  # it waits for either
_CALM_FEED_NS = 3 * GIGA
_PROMPT_ANSWER_S = 0.05  # a later one wakes the recorder, and so costs a round
_UNLOOKED_SHARE = 3  # of the memory: then a look is due, while the history still has what it may find
_WEAR_IN_A_STALL = 4  # new trackers would lose sight of it


class Feeder:
    def __init__(
        self, helper: Helper, flow: Flow, history: History, trigger: Trigger, incidents: Incidents, progress: Progress
    ) -> None:
        self._helper, self._flow, self._history = helper, flow, history
        self._trigger, self._incidents, self._progress = trigger, incidents, progress
        self._fed_until = self.looked_until = history.since
        self._unlooked_bytes, self._wear = 0, 0.0
        self._tracked: tuple[int, int] | None = None  # the plan's version and the step of shedding, of the trackers
        self._has_finished = False
        self.events_ns = 0  # of the watcher's CPU time, what grows with the events' rate

    def feed(self, may_hurry: bool, is_last: bool = False, is_calm: bool = False) -> None:
        """Unless the watcher is busy, or too little has come."""
        history = self._history
        if self._helper.is_busy or self._has_finished:
            return
        pending = history.after(self._fed_until)
        every_ns = _CALM_FEED_NS if is_calm else _FEED_NS
        is_due = history.until - self._fed_until >= every_ns or sum(one.size for one in pending) >= _FEED_BYTES
        if not is_due and not is_last:
            return
        if pending and self._tracked and pending[0].shed > self._tracked[1] and self._unlooked_bytes:
            self._ask(None, [], may_hurry, must_look=True)  # while it has all its evidence
        elif pending and pending[0].shed == EVERYTHING:
            self._skip_to([*takewhile(lambda one: one.shed == EVERYTHING, pending)][-1].time)
        else:
            self._hand_over(self._start() if pending and self._needs_start(pending[0]) else None, may_hurry, is_last)
        if is_calm:
            self._helper.collect(within_s=_PROMPT_ANSWER_S)

    def _hand_over(self, start: Start | None, may_hurry: bool, is_last: bool) -> None:
        history = self._history
        if self._tracked is None:
            return
        rounds = self._next(history.after(self._fed_until), self._tracked[1])
        self._fed_until = rounds[-1].time if rounds else self._fed_until
        self._unlooked_bytes += weight_of(one for one in rounds if one.time > self.looked_until)
        self._has_finished = is_last and self._fed_until == history.until
        is_full = self._unlooked_bytes > history.most_bytes // _UNLOOKED_SHARE
        self._ask(start, rounds, may_hurry, must_look=self._has_finished or is_full or self._is_worn)

    def _ask(self, start: Start | None, rounds: list[Held], may_hurry: bool, must_look: bool) -> None:
        worst, incidents = self._progress.worst, self._incidents
        self._unlooked_bytes *= not must_look
        asking = Asking(
            must_look=must_look,
            is_behind=self._fed_until < self._history.until,
            may_hurry=may_hurry,
            is_last=self._has_finished,
            following_since=incidents.following_since,
            ignored=incidents.ignored,
            shown_over_ns=worst[-1].length if len(worst) == WORST_KEPT else 0,
        )
        self._helper.ask(self._on_report, "feed", start, rounds, asking)

    @property
    def _is_worn(self) -> bool:
        return self._wear >= (_WEAR_IN_A_STALL if self._incidents.following_since else 1)

    @property
    def is_finished(self) -> bool:
        is_fed = self._has_finished or (self._tracked is None and self._fed_until == self._history.until)
        return is_fed and not self._helper.is_busy

    def _next(self, pending: list[Held], shed: int) -> list[Held]:
        rounds, size = list[Held](), 0
        for one in takewhile(lambda one: one.shed <= shed, pending):
            if size < _FEED_BYTES:
                rounds.append(one)
                size += one.size
        return rounds

    def _skip_to(self, time: int) -> None:
        self._progress.unchecked_ns += max(time - self.looked_until, 0)
        self._fed_until, self.looked_until, self._tracked = time, max(self.looked_until, time), None

    @property
    def _replay_from(self) -> int:
        """New trackers begin before all that has not been judged, or is still going on."""
        unjudged = self.looked_until - self._trigger.over_ns
        return min(unjudged, self._incidents.following_since or unjudged) - LEAD_NS

    def _needs_start(self, first: Held) -> bool:
        """The trackers take an event to be recorded throughout, or not at all."""
        if self._tracked is None or first.since > self._fed_until:
            return True
        version, shed = self._tracked
        if version != self._flow.plan.version or first.shed > shed:
            return True
        if self._unlooked_bytes:
            return False
        may_gain = first.shed < shed and not self._incidents.following_since
        return self._is_worn or (may_gain and max(one.shed for one in self._replayed()) < shed)

    def _replayed(self) -> list[Held]:
        """A watcher that has fallen behind the history skips ahead."""
        history = self._history
        is_behind = history.since > self._fed_until
        begin = history.until - self._trigger.over_ns - LEAD_NS if is_behind else self._replay_from
        if history.full_at > history.since:  # its oldest rounds would be gone before their turn
            begin = max(begin, (history.since + history.until) // 2)
        rounds = history.after(begin)
        paused = [one.time for one in rounds if one.shed == EVERYTHING and one.time <= self._fed_until]
        rounds = [one for one in rounds if one.time > max(paused, default=0)]
        return [*takewhile(lambda one: one.shed < EVERYTHING, rounds)]

    def _start(self) -> Start | None:
        rounds, plan = self._replayed(), self._flow.plan
        self._skip_to(rounds[0].since if rounds else self._history.until)
        self._incidents.ignored.intersection_update(
            [key for key in self._incidents.ignored if key[1] > self._fed_until]
        )
        if not rounds:
            return None
        since, shed = rounds[0].since, max(one.shed for one in rounds)
        self._tracked, self._unlooked_bytes, self._wear = (plan.version, shed), 0, 0
        return Start(plan, self._flow.cpus, since + 1, shed_events(plan, shed), self._history.notes_before(since))

    def _on_report(self, report: Report) -> None:
        self._wear, look, progress = report.wear, report.look, self._progress
        self.events_ns += report.events_ns
        if look is None:
            return
        self.looked_until, self._unlooked_bytes, progress.overview = look.time, 0, look.overview
        distinct = {seen.key: seen for seen in (*progress.worst, *look.worst)}
        progress.worst = sorted(distinct.values(), reverse=True)[:WORST_KEPT]
        self._incidents.see(look)

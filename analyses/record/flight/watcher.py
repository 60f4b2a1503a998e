"""Feeds the running kernel's events to the trackers, and now and then takes a look: a triage of what is new.

Every delay is judged in some look. How often they come depends on their cost, and a suspect brings the next forward.
"""

import os
from collections import deque
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.times import GIGA, Range
from analyses.detect.baselines.lasting import Learner
from analyses.index.rolling import RollingIndex
from analyses.model.delays.flight import Baselines
from analyses.native.memory import give_memory_back, reuse_memory_for_long
from analyses.native.slack import Slack
from analyses.record.flight import helper
from analyses.record.flight.history import Held, windows_of
from analyses.record.flight.stalls import Roles, has_suspect, long_sleeps, roles_in, stalls_in
from analyses.record.flight.trigger import Trigger
from analyses.record.perf_events.events import EventPlan
from analyses.record.perf_file import PerfFile
from analyses.record.progress import Seen
from analyses.sources.formats.listing import EventReader, OpenPiece
from analyses.sources.formats.perfdata.flight import pack_baselines
from analyses.sources.formats.perfdata.running import RunningKernel
from analyses.sources.formats.source import FOR_EVER
from analyses.symbols.kernel import running_symbols
from analyses.symbols.search_path import SearchPath
from analyses.trace import Trace

LEAD_NS = GIGA  # a look has so much from before the shortest stall that is new to it
LONGEST_PAUSE_NS = 60 * GIGA
_LEAD_BYTES, _SHORTEST_LEAD_NS = 4 << 20, GIGA // 5  # of the index: a busy machine shows its habits sooner
_MOST_STALL_BYTES = 16 << 20  # of the index, that are kept to explain a long stall
_SHOWN_SHARE = 50  # of the trigger's length: shorter delays are not even shown


class _Pace(NamedTuple):
    """The pause between looks is so many times what the last one cost, within two bounds."""

    times_cost: int
    least_ns: int
    most_ns: int


_USUAL = _Pace(200, 3 * GIGA, LONGEST_PAUSE_NS)
_FOR_A_SCREEN = _Pace(10, 2 * GIGA, 10 * GIGA)
_IN_A_STALL_ON_A_SCREEN = _Pace(4, GIGA // 2, 3 * GIGA)
_IN_A_STALL = _Pace(4, GIGA // 2, 10 * GIGA)
_OVER_BUDGET = _Pace(15, 2 * GIGA, 30 * GIGA)
_SPARED_LOOKS = 3  # so many of those may come in a burst: enough for a stall's beginning and its end


class Start(NamedTuple):
    """New trackers take over from this time."""

    plan: EventPlan
    cpus: list[int]
    since: int
    shed: tuple[str, ...]
    notes: bytes


class Asking(NamedTuple):
    must_look: bool
    is_behind: bool  # more rounds are waiting
    may_hurry: bool  # the budget allows an early look
    is_last: bool
    following_since: int | None  # the beginning of a stall that is going on
    ignored: Collection[tuple[int, int]]  # the keys of stalls that are going on, and done with
    shown_over_ns: int


class Look(NamedTuple):
    """Times are on CLOCK_MONOTONIC."""

    time: int
    kept_since: int
    incidents: list[list[Seen]]  # the stalls that are long enough. Only the first of each has a sentence
    worst: list[Seen]
    sleeps: list[tuple[int, int, int]]  # while a stall is followed: the tid, begin and end of each long one
    overview: object


class Report(NamedTuple):
    look: Look | None
    wear: float
    events_ns: int  # of CPU time, for new events and for a look that they forced


class _NoEvents(EventReader):
    def __init__(self, baselines: Baselines) -> None:
        self._baselines = baselines

    def open(self, *_: object) -> OpenPiece:
        raise TraceError("only a saved file has the events themselves")

    def baselines(self) -> Baselines:
        return self._baselines


class Watcher:
    """It runs in a Helper."""

    def __init__(self, trigger: Trigger) -> None:
        self._trigger, self._learner = trigger, Learner()
        self._index: RollingIndex | None = None
        self._fed_until = self._looked_at = self._settled_until = self._cost_ns = 0
        self._roles, self._search_path = Roles(), SearchPath()
        self._is_suspicious, self._checked_after_ns = False, 0
        self._urgent_looks = deque([-FOR_EVER] * _SPARED_LOOKS, _SPARED_LOOKS)  # the times of the last ones

    def prepare(self) -> None:
        """While the recorder starts. Each of these takes several times as long as a look."""
        import numpy.ma  # noqa: F401 (np.unique would, at its first call)

        self._search_path = SearchPath(running=running_symbols())
        reuse_memory_for_long()

    def baselines(self) -> bytes:
        return pack_baselines(self._learner.baselines)

    def feed(self, start: Start | None, rounds: Sequence[Held], asking: Asking) -> Report:
        index = self._start(start) if start else self._index
        assert index
        began = helper.cpu_ns()
        if rounds or asking.is_last:
            index.feed(windows_of(rounds), FOR_EVER if asking.is_last else max(rounds[-1].since, rounds[-1].settled))
        events_ns = (helper.cpu_ns() - began) * any(one.time > self._fed_until for one in rounds)
        self._fed_until = max([self._fed_until, *(one.time for one in rounds)])
        pause_ns = index.origin + index.now - self._looked_at
        if has_news := pause_ns > 0 and index.now > 0:
            index.start_wearing()
        is_due = has_news and (asking.must_look or self._is_due(index, pause_ns, asking))
        look = self._look(index, asking) if is_due else None
        return Report(look, index.wear, events_ns + self._cost_ns * (is_due and asking.must_look and bool(rounds)))

    def _start(self, start: Start) -> RollingIndex:
        if self._index:
            self._index.close()
        self._index, self._roles = None, Roles()
        self._looked_at = max(self._looked_at, start.since)
        give_memory_back()
        with os.fdopen(os.memfd_create("header"), "rb") as header:
            PerfFile(header.fileno(), start.plan)
            path = Path(f"/proc/self/fd/{header.fileno()}")
            notes = np.frombuffer(start.notes + bytes(Slack.BYTES), np.uint8)
            source = RunningKernel(path, start.cpus, start.since, start.shed, notes, len(start.notes))
        self._index = RollingIndex(source)
        return self._index

    def _is_due(self, index: RollingIndex, pause_ns: int, asking: Asking) -> bool:
        if pause_ns >= self._checked_after_ns + _IN_A_STALL.least_ns and not self._is_suspicious:
            self._is_suspicious = has_suspect(index, self._roles, self._looked_at - index.origin, self._trigger.over_ns)
            self._checked_after_ns = pause_ns
        pace = self._pace(asking)
        return pause_ns >= min(max(pace.times_cost * self._cost_ns, pace.least_ns), pace.most_ns)

    def _pace(self, asking: Asking) -> _Pace:
        """A screen that fell silent would be of no use, so the budget does not slow its looks."""
        is_urgent = self._is_urgent(asking)
        if self._trigger.overview:
            return _IN_A_STALL_ON_A_SCREEN if is_urgent else _FOR_A_SCREEN
        if not is_urgent:
            return _USUAL
        have_been_few = self._fed_until - self._urgent_looks[0] >= _SPARED_LOOKS * _OVER_BUDGET.most_ns
        return _IN_A_STALL if asking.may_hurry or have_been_few else _OVER_BUDGET

    def _is_urgent(self, asking: Asking) -> bool:
        return bool(self._is_suspicious or asking.following_since) and not asking.is_behind

    def _look(self, index: RollingIndex, asking: Asking) -> Look:
        began = helper.cpu_ns()
        if self._is_urgent(asking):
            self._urgent_looks.append(self._fed_until)
        look = self._triage(index, asking)
        needed = self._settled_until - self._trigger.over_ns
        if asking.following_since and index.size < _MOST_STALL_BYTES:
            needed = min(needed, asking.following_since)
        index.forget_before(needed - index.origin - _lead_ns(index))
        self._cost_ns = helper.cpu_ns() - began
        return look

    def _triage(self, index: RollingIndex, asking: Asking) -> Look:
        trigger, reader = self._trigger, _NoEvents(self._learner.baselines)
        trace = Trace("recording", index.seal(), lambda: reader, [], self._search_path)
        close = trace.closer()
        fresh = Range(min(self._looked_at - index.origin, trace.whole.end), trace.whole.end)
        least_ns = min(max(asking.shown_over_ns, trigger.over_ns // _SHOWN_SHARE), trigger.over_ns)
        least_ns = trigger.over_ns if trigger.overview else least_ns  # a screen lists no shorter ones
        unsettled = Range(min(max(self._settled_until - index.origin, 0), fresh.begin), fresh.end)
        incidents, worst, settled_until = stalls_in(
            trace, unsettled, trigger, least_ns, asking.ignored, index.misnamed.tolist()
        )
        sleeps = long_sleeps(trace, index.kept_since, trigger.keep_ns // 2) if asking.following_since else []
        overview = trigger.overview(trace, fresh) if trigger.overview else None
        look = Look(index.origin + fresh.end, index.origin + index.kept_since, incidents, worst, sleeps, overview)
        self._learner.learn(trace, fresh)
        self._roles, self._looked_at = roles_in(trace), look.time
        self._is_suspicious, self._checked_after_ns = False, 0
        self._settled_until = index.origin + settled_until
        close()
        return look


def _lead_ns(index: RollingIndex) -> int:
    filling_ns = _LEAD_BYTES * (index.now - index.kept_since) // max(index.size, 1)
    return min(max(filling_ns, _SHORTEST_LEAD_NS), LEAD_NS)


def start_watcher(trigger: Trigger) -> helper.Helper:
    """Fork it before any event is open, so that it holds none."""
    watcher = Watcher(trigger)
    return helper.Helper(watcher, watcher.prepare)

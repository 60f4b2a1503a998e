"""Builds the table of the application's events: which to read, whose they are, and which handler each has."""

import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from analyses.base.errors import LimitError
from analyses.base.limits import Limit
from analyses.derived.application import handlers
from analyses.derived.application.callees import BUILD_ID_EVENTS, MAPPING_EVENTS, LoadedFiles
from analyses.derived.projected import projected_events
from analyses.index.facts import Facts
from analyses.model.application import MARKERS, Actor, AppSpan, Callee, Doubt, Pair, TrackEventName
from analyses.model.records import Listed, Missing
from analyses.model.tables import ThreadId
from analyses.native.arrays import Ints, Table, as_rows
from analyses.sources.formats.listing import OpenPiece, Projection
from analyses.sources.tracers.tracer import Rule
from analyses.trace import Trace

_FUNCTION = re.compile(r"lttng_ust_cyg_profile(?:_fast)?:func_(entry|exit)")
_HOUSEKEEPING = ("lttng_ust_statedump:", "lttng_ust_lib:")
_TRACK_HANDLERS = {TrackEventName.BEGIN: handlers.TrackBegin, TrackEventName.END: handlers.TrackEnd}
_LARGEST = np.iinfo(np.int64).max
_NOBODY = 0  # the actor of events whose thread is not known


def _process_of(trace: Trace, actors: list[Actor], actor: int) -> int:
    return int(trace.owners.main_threads[actors[actor].thread])


class _SpanBuilding:
    def __init__(self, trace: Trace, own_names: list[str], pairs: tuple[Pair, ...]) -> None:
        self._trace = trace
        self._rules: dict[str, Rule] = {}
        self.projection = Projection(self._rules.get)
        self._names = self.projection.names
        self._actor_rows = [Actor(ThreadId.UNKNOWN, Missing.VALUE, 0)]
        self._process = cache(partial(_process_of, trace, self._actor_rows))  # a method would put the trace in a cycle
        self._found, self._files = handlers.Findings(self._names, self._process), LoadedFiles()
        self._handlers = [handlers.Handler(self._found)]
        self._actors: dict[tuple[int, int], int] = {(ThreadId.UNKNOWN, Missing.VALUE): _NOBODY}
        self._file_kinds: list[int] = []
        for name in own_names:
            self._plan(name)
        for name in {name for pair in pairs for name in (pair.begin, pair.end)}:
            own = [pair for pair in pairs if name in (pair.begin, pair.end)]
            self._add(name, handlers.Paired(self._found, name, own), first=own[0].field, text_or_number=own[0].field)

    @property
    def event_names(self) -> list[str]:
        return list(self._rules)

    def _add(self, name: str, handler: handlers.Handler, **columns: str) -> None:
        self._rules[name] = Rule(name, len(self._handlers), Listed, columns)
        self._handlers.append(handler)

    def _plan(self, name: str) -> None:
        found = self._found
        if name in MARKERS:
            self._add(name, handlers.Marked(found), text_or_number="buf")
        elif name in list(TrackEventName):
            handler = _TRACK_HANDLERS.get(TrackEventName(name), handlers.TrackSingle)
            self._add(name, handler(found), first="track", text_or_number="name")
        elif function := _FUNCTION.fullmatch(name):
            handler = handlers.FunctionEntry if function[1] == "entry" else handlers.FunctionExit
            self._add(name, handler(found), first="addr")
        elif name in (*MAPPING_EVENTS, *BUILD_ID_EVENTS):
            self._file_kinds.append(len(self._handlers))
            self._add(name, handlers.Handler(found))
        elif not name.startswith(_HOUSEKEEPING):
            self._add(name, handlers.Single(found, name))

    def complete(self, opened: OpenPiece, events: Table) -> None:
        """Each event's actor takes the place of its thread."""
        trace = self._trace
        threads, times = events["thread"].copy(), events["time"]
        if (is_outside := (times < 0) | (times > trace.whole.end)).any():
            threads[is_outside] = trace.holders(events["tid"][is_outside], times[is_outside])
        threads[threads < ThreadId.FIRST] = ThreadId.UNKNOWN
        tids = np.where((threads == ThreadId.UNKNOWN) & (events["tid"] > 0), events["tid"], Missing.VALUE)
        # One number that sorts as the two do: a tid stands only beside an unknown thread.
        keys = np.where(threads == ThreadId.UNKNOWN, tids.clip(0) - _LARGEST, threads)
        _, firsts, places = np.unique(keys, True, True)
        chosen = zip(threads[firsts].tolist(), tids[firsts].tolist(), events["row"][firsts].tolist(), strict=True)
        events["thread"] = np.array([self._actor(thread, tid, opened, row) for thread, tid, row in chosen], np.int64)[
            places
        ]
        for event in events[np.isin(events["kind"], self._file_kinds)]:
            self._files.note(self._process(int(event["thread"])), opened.fields(int(event["row"]))[1])

    def _actor(self, thread: int, tid: int, opened: OpenPiece, row: int) -> int:
        if (thread, tid) not in self._actors:
            name = "" if thread else str(opened.fields(row)[0].get("procname", ""))
            self._actors[thread, tid] = len(self._actor_rows)
            self._actor_rows.append(Actor(thread, tid, self._names.number(name)))
        return self._actors[thread, tid]

    def feed(self, events: Table) -> None:
        sightings = np.column_stack(
            [events[column] for column in ("kind", "thread", "time", "first", "text_or_number")]
        )
        first, end = events["time"].searchsorted((0, self._trace.whole.end + 1))
        handlers.handle(self._handlers, sightings[first:end])

    def _last_time(self, actor: int) -> int:
        died = int(self._trace.threads["died"][self._actor_rows[actor].thread])
        return died if self._actor_rows[actor].thread and died >= 0 else self._trace.whole.end

    def arrays(self) -> dict[str, Ints]:
        pairing = self._found.pairing
        pairing.finish(self._last_time)
        spans, events = _in_order(pairing.rows.take()), _in_order(self._found.events.take())
        table, facts = spans.view(AppSpan.dtype)[:, 0], self._trace.facts
        is_uncertain = table["actor"] == _NOBODY
        has_markers = any(name in MARKERS for name in self._rules)
        for loss in facts.user_losses + (facts.losses if has_markers or not facts.user_pieces else []):
            is_uncertain |= (table["begin"] <= loss.end_ns) & (table["end"] >= loss.begin_ns)
        table["doubts"][is_uncertain] |= Doubt.UNCERTAIN
        callees = [
            Callee(name, self._names.number(found[0]), self._names.number(found[1]), found[2])
            for process, address, name in (self._found.functions if self._file_kinds else ())
            if (found := self._files.find(process, address)) and found[2] < 1 << 63
        ]
        return {
            "spans": spans,
            "events": events,
            "actors": as_rows(self._actor_rows, Actor),
            "callees": as_rows(callees, Callee),
        }


def _in_order(rows: Ints) -> Ints:
    """By their first two columns."""
    found: Ints = rows.take(np.lexsort((rows[:, 1], rows[:, 0])), axis=0)
    return found


def build_spans(
    trace: Trace, own_names: list[str], pairs: tuple[Pair, ...], on_progress: Callable[[float], None]
) -> tuple[Facts, dict[str, Ints]]:
    building, facts = _SpanBuilding(trace, own_names, pairs), trace.facts
    names = building.event_names
    if (count := sum(facts.event_counts.get(name, 0) for name in names)) > Limit.APPLICATION_EVENTS:
        raise LimitError(
            f"the application has {count:,} events, and lttui pairs at most {Limit.APPLICATION_EVENTS:,}; record fewer"
        )
    first = 0 if set(names) - set(facts.user_names) else len(trace.kernel_pieces)
    for events in projected_events(
        trace, range(first, len(trace.pieces)), building.projection, on_progress, building.complete
    ):
        building.feed(events)
    arrays = building.arrays()
    return facts.for_derived(building.projection.names.texts), arrays

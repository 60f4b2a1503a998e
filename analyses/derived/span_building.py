"""Builds the table of the application's events: what each kind of event begins or ends."""

import re
from array import array
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from analyses.base.errors import LimitError
from analyses.base.limits import Limit
from analyses.derived.callees import BUILD_ID_EVENTS, MAPPING_EVENTS, LoadedFiles
from analyses.derived.projected import projected_events
from analyses.derived.span_pairing import Pairing
from analyses.index.facts import Facts
from analyses.model.application import MARKERS, Actor, AppEvent, AppSpan, Callee, Doubt, Pair, TrackEventName
from analyses.model.records import Missing
from analyses.model.tables import ThreadId
from analyses.native.arrays import Ints, Table, as_rows
from analyses.native.struct import Struct
from analyses.sources.formats.listing import Listed, OpenPiece, Projection
from analyses.sources.tracers.tracer import Rule
from analyses.trace import Trace

_FUNCTION = re.compile(r"lttng_ust_cyg_profile(?:_fast)?:func_(entry|exit)")
_HOUSEKEEPING = ("lttng_ust_statedump:", "lttng_ust_lib:")
_ESCAPED_NEWLINE = "\\n"  # the kernel ends each marker with one
_NOBODY = 0  # the actor of events whose thread is not known


class _Sighting(NamedTuple):
    actor: int
    time: int
    number: int  # the picked fields
    text: int


class _SpanBuilding:
    def __init__(self, trace: Trace, own_names: list[str], pairs: tuple[Pair, ...]) -> None:
        self._trace = trace
        self._rules: dict[str, Rule] = {}
        self.projection = Projection(self._rules.get)
        self._names = self.projection.names
        self._handlers: list[Callable[[_Sighting], None] | None] = [None]
        self._pairing, self._files, self._events = Pairing(), LoadedFiles(), array("q")
        self._actors: dict[tuple[int, int], int] = {(ThreadId.UNKNOWN, Missing.VALUE): _NOBODY}
        self._actor_rows = [Actor(ThreadId.UNKNOWN, Missing.VALUE, 0)]
        self._functions: dict[tuple[int, int], int] = {}  # by process and address, the number of its name
        self._file_kinds: list[int] = []
        for name in own_names:
            self._plan(name)
        for name in {name for pair in pairs for name in (pair.begin, pair.end)}:
            own = [pair for pair in pairs if name in (pair.begin, pair.end)]
            self._add(name, partial(self._paired, name, own), first=own[0].field, text_or_number=own[0].field)

    @property
    def event_names(self) -> list[str]:
        return list(self._rules)

    def _add(self, name: str, handler: Callable[[_Sighting], None] | None, **columns: str) -> None:
        self._rules[name] = Rule(name, len(self._handlers), Listed, columns)
        self._handlers.append(handler)

    def _plan(self, name: str) -> None:
        if name in MARKERS:
            self._add(name, self._marker, text_or_number="buf")
        elif name in list(TrackEventName):
            self._add(name, partial(self._track_event, name), first="track", text_or_number="name")
        elif function := _FUNCTION.fullmatch(name):
            self._add(name, self._entry if function[1] == "entry" else self._exit, first="addr")
        elif name in (*MAPPING_EVENTS, *BUILD_ID_EVENTS):
            self._file_kinds.append(len(self._handlers))
            self._add(name, None)
        elif not name.startswith(_HOUSEKEEPING):
            self._add(name, partial(self._note, self._names.number(name)))

    def _note(self, name: int, seen: _Sighting) -> None:
        self._events.extend((seen.actor, seen.time, name))

    def _marker(self, seen: _Sighting) -> None:
        """atrace's forms. Source: libcutils/trace-dev.inc in Android."""
        text = self._names.texts[max(seen.text, 0)].removesuffix(_ESCAPED_NEWLINE)
        pairing, number, (actor, time, *_) = self._pairing, self._names.number, seen
        match text.split("|"):
            case ["B", pid, *name] if pid.isdecimal() and name:
                pairing.begin(("marker", actor), actor, time, number("|".join(name)))
            case ["E", *_]:
                pairing.end(("marker", actor), actor, time)
            case ["S", pid, *name, cookie] if name:
                pairing.begin((pid, *name, cookie), actor, time, number("|".join(name)))
            case ["F", pid, *name, cookie] if name:
                pairing.end((pid, *name, cookie), actor, time)
            case ["G", pid, track, *name, cookie] if name:
                pairing.begin(("track", pid, track, cookie), actor, time, number("|".join(name)))
            case ["H", pid, track, *_, cookie]:
                pairing.end(("track", pid, track, cookie), actor, time)
            case _:
                self._note(number(text), seen)

    def _track_event(self, name: str, seen: _Sighting) -> None:
        key = "track", seen.number
        if name == TrackEventName.BEGIN:
            self._pairing.begin(key, seen.actor, seen.time, max(seen.text, 0))
        elif name == TrackEventName.END:
            self._pairing.end(key, seen.actor, seen.time)
        else:
            self._note(max(seen.text, 0), seen)

    def _process(self, actor: int) -> int:
        return int(self._trace.owners.main_threads[self._actor_rows[actor].thread])

    def _entry(self, seen: _Sighting) -> None:
        function = self._process(seen.actor), seen.number % (1 << 64)
        if function not in self._functions:  # its text is its own, so that each process's can be named apart
            self._functions[function] = len(self._names.texts)
            self._names.texts.append(f"{function[1]:#x}")
        self._pairing.begin(("function", seen.actor), seen.actor, seen.time, self._functions[function], seen.number)

    def _exit(self, seen: _Sighting) -> None:
        """The fast variant does not say which function returns."""
        address = None if seen.number == Missing.VALUE else seen.number
        self._pairing.end(("function", seen.actor), seen.actor, seen.time, address)

    def _paired(self, name: str, pairs: list[Pair], seen: _Sighting) -> None:
        """An event that ends and begins, as when a pair names it twice, does so in that order."""
        value = self._names.texts[seen.text] if seen.text > 0 else seen.number
        for pair in pairs if value != Missing.VALUE or not pairs[0].field else ():
            key = pair, value if pair.field else seen.actor
            if name == pair.end:
                self._pairing.end(key, seen.actor, seen.time)
            if name == pair.begin:
                label = self._names.number(f"{name} {pair.field}={value}" if pair.field else name)
                self._pairing.begin(key, seen.actor, seen.time, label)

    def complete(self, opened: OpenPiece, events: Table) -> None:
        """Each event's actor takes the place of its thread."""
        trace = self._trace
        is_outside = (events["time"] < 0) | (events["time"] > trace.whole.end)
        threads = np.where(is_outside, trace.holders(events["tid"], events["time"]), events["thread"])
        threads[threads < ThreadId.FIRST] = ThreadId.UNKNOWN
        tids = np.where((threads == ThreadId.UNKNOWN) & (events["tid"] > 0), events["tid"], Missing.VALUE)
        keys, firsts, places = np.unique(np.column_stack([threads, tids]), True, True, axis=0)
        actors = [
            self._actor(thread, tid, opened, row)
            for (thread, tid), row in zip(keys.tolist(), events["row"][firsts].tolist(), strict=True)
        ]
        events["thread"] = np.array(actors, np.int64)[places.reshape(-1)]
        for event in events[np.isin(events["kind"], self._file_kinds)]:
            self._files.note(self._process(int(event["thread"])), opened.fields(int(event["row"]))[1])

    def _actor(self, thread: int, tid: int, opened: OpenPiece, row: int) -> int:
        if (thread, tid) not in self._actors:
            name = "" if thread else str(opened.fields(row)[0].get("procname", ""))
            self._actors[thread, tid] = len(self._actor_rows)
            self._actor_rows.append(Actor(thread, tid, self._names.number(name)))
        return self._actors[thread, tid]

    def feed(self, events: Table) -> None:
        events = events[(events["time"] >= 0) & (events["time"] <= self._trace.whole.end)]
        for kind, *seen in events[["kind", "thread", "time", "first", "text_or_number"]].tolist():
            if handler := self._handlers[kind]:
                handler(_Sighting(*seen))

    def _last_time(self, actor: int) -> int:
        died = int(self._trace.threads["died"][self._actor_rows[actor].thread])
        return died if self._actor_rows[actor].thread and died >= 0 else self._trace.whole.end

    def arrays(self) -> dict[str, Ints]:
        self._pairing.finish(self._last_time)
        spans, events = _in_order(self._pairing.rows, AppSpan), _in_order(self._events, AppEvent)
        table, facts = spans.view(AppSpan.dtype)[:, 0], self._trace.facts
        is_uncertain = table["actor"] == _NOBODY
        has_markers = any(name in MARKERS for name in self._rules)
        for loss in facts.user_losses + (facts.losses if has_markers or not facts.user_pieces else []):
            is_uncertain |= (table["begin"] <= loss.end_ns) & (table["end"] >= loss.begin_ns)
        table["doubts"][is_uncertain] |= Doubt.UNCERTAIN
        callees = [
            Callee(name, self._names.number(found[0]), self._names.number(found[1]), found[2])
            for function, name in self._functions.items()
            if (found := self._files.find(*function)) and found[2] < 1 << 63
        ]
        return {
            "spans": spans,
            "events": events,
            "actors": as_rows(self._actor_rows, Actor),
            "callees": as_rows(callees, Callee),
        }


def _in_order(words: "array[int]", row: type[Struct]) -> Ints:
    """By their first two columns."""
    rows = np.frombuffer(words, np.int64).reshape(-1, row.width)
    found: Ints = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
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

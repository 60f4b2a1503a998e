"""The raw events, from any time onwards or backwards. Finding a place costs the same anywhere in a trace."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import field
from functools import partial
from typing import NamedTuple

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.frozen import frozen
from analyses.base.times import Range
from analyses.model.lists import Abi
from analyses.model.tables import Status, ThreadId
from analyses.native.arrays import Ints, Mask, Table
from analyses.queries.criteria import Criteria
from analyses.queries.events.pieces import read_pieces
from analyses.queries.events.wanted import Wanted, abis_in
from analyses.queries.events.wording import Wording, call_event, is_numbered
from analyses.queries.sched.threads import ALWAYS
from analyses.sources.formats.listing import OpenPiece
from analyses.sources.formats.shapes import CallLimit, Noted, Search, unsigned
from analyses.sources.formats.values import CODE_FIELDS, Function, Value, format_members
from analyses.trace import Trace


class Place(NamedTuple):
    """Orders all events: by time, then as they are stored."""

    time: int
    piece: int = 0
    row: int = 0


@frozen
class Event:
    place: Place
    cpu: int | None  # None if it names a thread only, and that was not seen to run
    name: str
    context: dict[str, Value]
    fields: dict[str, Value]
    wording: Wording = field(compare=False, repr=False)
    abi: int = Abi.NATIVE

    @property
    def time_ns(self) -> int:
        return self.place.time

    @property
    def shown_fields(self) -> dict[str, Value]:
        return self._shown(self.name, self.fields)

    @property
    def shown_context(self) -> dict[str, Value]:
        return self._shown("", self.context)

    def _shown(self, event: str, members: dict[str, Value]) -> dict[str, Value]:
        shown = dict(members)
        for key, value in members.items():
            if style := self.wording.style(event, key):
                shown[key] = list(map(style.shown, value)) if isinstance(value, list) else style.shown(value)
        return shown

    def _noted(self, what: Noted) -> list[int]:
        """As the speller notes them."""
        styles = ((self.wording.style(self.name, key), value) for key, value in self.fields.items())
        values = (value if isinstance(value, list) else [value] for one, value in styles if one and one.noted == what)
        return [int(one) for own in values for one in own if isinstance(one, int)]

    @property
    def _number(self) -> int:
        numbers = self._noted(Noted.NUMBER) if is_numbered(self.name) else []
        return unsigned(numbers[-1]) if numbers else -1

    @property
    def syscall(self) -> str | None:
        """The one that it enters or leaves."""
        found = call_event(self.name)
        return found and (found.call or self.wording.call_name(self.name, self._number, self.abi))

    @property
    def call(self) -> str:
        """For an event that gives just a syscall's number: its name, with its arguments or its result."""
        if (number := self._number) < 0:
            return ""
        values = self._noted(Noted.ARGUMENT)[: CallLimit.ARGUMENTS]
        form = self.wording.call_form(self.name, number, self.abi, len(values))
        return form.text(values) if form else ""

    @property
    def text(self) -> str:
        context = self.context and f"[{format_members(self.shown_context)}]"
        return " ".join(filter(None, (self.call, format_members(self.shown_fields), context or "")))


def name_patterns(lists: Iterable[str]) -> tuple[str, ...]:
    """Each list has commas between its patterns."""
    return tuple(pattern.strip() for patterns in lists for pattern in patterns.split(","))


def wording_of(trace: Trace) -> Wording:
    return Wording(trace.recording.machine, partial(function_at, trace))


def unmatched(trace: Trace, patterns: Iterable[str]) -> list[str]:
    """The patterns that fit the name of no event in the trace, nor of a syscall that it may have."""
    wording = wording_of(trace)
    return [pattern for pattern in patterns if not Wanted(trace, wording, (pattern,)).is_possible]


def events(trace: Trace, within: Range, chosen: Criteria) -> Iterator[Event]:
    end = trace.instance_end(within)
    for event in events_from(trace, Place(within.begin), chosen, until=end):
        if event.place.time >= end:
            return
        yield event


def events_from(
    trace: Trace, start: Place, chosen: Criteria, backwards: bool = False, until: int | None = None
) -> Iterator[Event]:
    """Events at and after `start`, or those before it, latest first. Pieces past `until` are not read."""
    names = Wanted(trace, wording_of(trace), chosen.names)
    if trace.facts.is_complete and not names.is_possible:
        return
    pieces, origin, sign = trace.pieces, trace.facts.start_clock_ns, -1 if backwards else 1
    first, last = pieces["first_time"] - origin, pieces["last_time"] - origin
    wanted = first <= start.time if backwards else last >= start.time
    if until is not None:
        wanted &= last >= until if backwards else first < until
    # A piece waits in the heap under its nearest time, and is decoded only when the merge gets there.
    nearest = -last if backwards else first
    waiting = np.flatnonzero(wanted)
    waiting = waiting[np.argsort(-nearest[waiting], kind="stable")].tolist()
    search = Search(chosen.words, names.wording) if chosen.words else None
    is_search = bool(chosen.words or chosen.names or chosen.threads or chosen.cpus)
    read = partial(_read_piece, trace, start, chosen, names, search, backwards)
    heap: list[tuple[tuple[int, int, int], Event, Iterator[Event]]] = []

    def advance(source: Iterator[Event]) -> None:
        for event in source:
            time, piece, row = event.place
            heapq.heappush(heap, ((sign * time, sign * piece, sign * row), event, source))
            return

    with closing(read_pieces(trace, waiting[::-1], read, "searching" if is_search else "listing")) as sources:
        while heap or waiting:
            if waiting and (not heap or nearest[waiting[-1]] <= heap[0][0][0]):
                waiting.pop()
                advance(next(sources))
            else:
                _, event, source = heapq.heappop(heap)
                yield event
                advance(source)


def _read_piece(
    trace: Trace, start: Place, chosen: Criteria, names: Wanted, search: Search | None, backwards: bool, number: int
) -> Iterator[Event]:
    """Picks its rows at once, on any thread. Their events are made as they are asked for."""
    opened = trace.open_piece(number, names.projection)
    abis = abis_in(trace, opened)
    sifted = opened.sift(search, abis) if search else None
    if sifted is not None and not len(sifted):
        return iter(())
    listed = opened.events
    times = listed["time"] - trace.facts.start_clock_ns
    _place_on_cpus(trace, listed, times)
    is_later_piece = np.arange(len(listed)) >= start.row if number == start.piece else number > start.piece
    is_ahead = (times > start.time) | ((times == start.time) & is_later_piece)
    is_inside = (times >= 0) & (times <= trace.whole.end) | (number in trace.kernel_pieces)  # the others may stray
    is_chosen = (is_ahead != backwards) & is_inside & names.takes(opened, abis)
    is_chosen &= _matches(trace, opened, times, chosen) if is_chosen.any() else False
    rows = np.flatnonzero(is_chosen) if sifted is None else sifted[is_chosen[sifted]]
    made = _events_at(trace, opened, number, rows[::-1] if backwards else rows, names.wording, abis)
    return _holding(made, search.words) if search else made


def _events_at(
    trace: Trace, opened: OpenPiece, number: int, rows: Ints, wording: Wording, abis: Ints | None
) -> Iterator[Event]:
    times, cpus, class_ids = (opened.events[column] for column in ("time", "cpu", "class_id"))
    for row in map(int, rows):
        place = Place(times.item(row) - trace.facts.start_clock_ns, number, row)
        context, fields = opened.fields(row)
        yield Event(
            place,
            cpus.item(row) if cpus.item(row) >= 0 else None,
            opened.name(class_ids.item(row)),
            _named(trace, context),
            _named(trace, fields),
            wording,
            Abi.NATIVE if abis is None else abis.item(row),
        )


def _holding(made: Iterator[Event], words: list[str]) -> Iterator[Event]:
    for event in made:
        checkpoint()
        text = f"{event.name} {event.text}".lower()
        if all(word in text for word in words):
            yield event


def _place_on_cpus(trace: Trace, listed: Table, times: Ints) -> None:
    """An event that names just its thread happened where that ran."""
    rows = np.flatnonzero(listed["cpu"] < 0)
    threads = trace.holders(listed["tid"][rows], times[rows])
    for thread in np.unique(threads[threads >= ThreadId.FIRST]).tolist():
        own = rows[threads == thread]
        listed["cpu"][own] = _cpus_of(trace, thread, times[own])


def _cpus_of(trace: Trace, thread: int, times: Ints) -> Ints:
    """At each of some sorted times, or -1 where it was not running."""
    stays = trace.thread_spans.rows(thread, int(times[0]), int(times[-1]) + 1)
    stays = stays[stays["state"] == Status.RUNNING]
    if not len(stays):
        return np.full(len(times), -1)
    stay = stays[(stays["begin"].searchsorted(times, "right") - 1).clip(0)]
    return np.where((stay["begin"] <= times) & (times < stay["end"]), stay["cpu"], -1)


def _named(trace: Trace, members: dict[str, Value]) -> dict[str, Value]:
    """An address of kernel code keeps its value, and is shown as its function."""
    for key in CODE_FIELDS.intersection(members):
        value = members[key]
        name = partial(function_at, trace)
        members[key] = list(map(name, value)) if isinstance(value, list) else name(value)
    return members


def function_at(trace: Trace, address: Value) -> Value:
    if not isinstance(address, int) or (frame := trace.symbols.kernel_frame(address % (1 << 64))).lack:
        return address
    function = Function(address)
    function.text = frame.name
    return function


def _matches(trace: Trace, opened: OpenPiece, times: Table, chosen: Criteria) -> Mask:
    listed = opened.events
    kept = np.isin(listed["cpu"], chosen.cpus) if chosen.cpus else np.ones(len(listed), np.bool_)
    if chosen.threads and kept.any():
        concerns = np.zeros(len(listed), np.bool_)
        for thread in chosen.threads:
            facts, stay = trace.threads[thread], chosen.stay_of(thread)
            is_alive = (times >= facts["born"]) & ((facts["died"] < 0) | (times <= facts["died"]))
            is_own = is_alive & ((listed["first_tid"] == facts["tid"]) | (listed["second_tid"] == facts["tid"]))
            is_own |= (_cpus_of(trace, thread, times) == listed["cpu"]) & (listed["cpu"] >= 0)
            concerns |= is_own if stay == ALWAYS else is_own & (times >= stay.begin) & (times < stay.end)
        kept &= concerns
    return kept


def running_thread(trace: Trace, event: Event) -> int:
    """The thread that was on the CPU as the event happened; for a switch, the one that leaves."""
    span = None if event.cpu is None else trace.cpu_spans.at(event.cpu, max(event.place.time - 1, 0))
    return span.thread if span else ThreadId.UNKNOWN

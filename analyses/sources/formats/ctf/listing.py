"""Reads raw events back from the trace, a piece at a time."""

from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.names import Names, printable
from analyses.model.records import Listed
from analyses.native.arrays import Bytes, Ints, Table
from analyses.sources.formats.ctf.decoding.decoder import Decoder
from analyses.sources.formats.ctf.decoding.plan import Capture, Planner
from analyses.sources.formats.ctf.decoding.programs import Program, Roots, event_roots
from analyses.sources.formats.ctf.decoding.shortcuts import with_constants, with_plain_form
from analyses.sources.formats.ctf.decoding.speller import CtfSpeller
from analyses.sources.formats.ctf.decoding.steps import Op, Register, Step, Stop
from analyses.sources.formats.ctf.decoding.values import member_shapes, read_members
from analyses.sources.formats.ctf.discover import CtfTrace
from analyses.sources.formats.ctf.metadata.fields import Integer, Text
from analyses.sources.formats.ctf.metadata.schema import EventClass
from analyses.sources.formats.ctf.source import field_keys
from analyses.sources.formats.ctf.streams import PacketPlace, run_decoder
from analyses.sources.formats.listing import (
    NO_RULE,
    EventReader,
    Piece,
    Projection,
    SeekPoint,
    blank_columns,
    tid_columns,
)
from analyses.sources.formats.shapes import Search, Spelling
from analyses.sources.formats.values import Value
from analyses.sources.formats.windows import read_window
from analyses.sources.tracers.known import identify_tracer

_CLASS, _PLACE, _TID = map(Listed.columns.index, ("class_id", "place", "tid"))
_CHANNELS_KEPT = 64
_OWN_TID = ("context.tid", "context.vtid", "perf_tid")


class _Channel(NamedTuple):
    listing: Program
    values: Program


class CtfPiece:
    def __init__(self, piece: Piece, place: PacketPlace, channel: _Channel, window: Bytes, decoder: Decoder) -> None:
        self._channel = channel
        self._decoder = decoder
        origin = place.first_bit & ~7
        self._window = window, place.end_bit - origin, origin
        decoder.open(*self._window)
        decoder.position, decoder.clock, decoder.cpu = place.first_bit - origin, place.clock, place.cpu
        decoder.last_time = piece.first_time - place.shift
        decoder.records.renew(piece.count + Register.COUNT)
        run_decoder(decoder, channel.listing, channel.listing.new_counts())
        self.events: Table = decoder.records.take().view(Listed.dtype)[:, 0]
        self.events["time"] += place.shift
        self._class_ids, self._body_bits = self.events["class_id"], self.events["place"]

    @cached_property
    def _bytes(self) -> bytes:
        return self._window[0].tobytes()

    def name(self, class_id: int) -> str:
        return printable(self._channel.listing.stream.events[class_id].name)

    def fields(self, row: int) -> tuple[dict[str, Value], dict[str, Value]]:
        class_id, body_bit = self._class_ids.item(row), self._body_bits.item(row)
        decoder, program = self._decoder, self._channel.values
        if not program.current[1][class_id, 0]:
            program.add(class_id)
        steps, entries = program.current
        decoder.use(steps, entries, entries)
        decoder.position, decoder.kept.count = body_bit, 0
        if decoder.read_one(entries[class_id, 0]) != Stop.DONE:
            return {}, {"error": "too large to show"}
        kept = iter(decoder.kept.view()[:, 0].tolist())
        roots = event_roots(self._channel.listing.stream, self._channel.listing.stream.events[class_id])
        common, specific, payload = (read_members(root, kept, self._bytes) for root in roots.values())
        return common | specific, payload

    def sift(self, search: Search, abis: Ints | None = None) -> Ints:
        program = self._channel.values
        speller = search.speller(program, partial(_new_speller, search, program))
        speller.decoder.open(*self._window)
        return speller.sift(self.events.view(np.int64).reshape(-1, Listed.width), _CLASS, self._window[0], abis)


def _new_speller(search: Search, program: Program) -> CtfSpeller:
    decoder = Decoder(Names(), 1)  # it reads no names and no times

    def plan(class_id: int) -> Spelling:
        program.add(class_id)
        steps, entries = program.current
        decoder.use(steps, entries, entries)
        event = program.stream.events[class_id]
        common, specific, payload = map(member_shapes, event_roots(program.stream, event).values())
        name = printable(event.name)
        return Spelling(name, search.fields("", common + specific), search.fields(name, payload))

    return CtfSpeller(search, plan, decoder)


class CtfEvents(EventReader):
    def __init__(self, trace: CtfTrace) -> None:
        self._readers = [_TraceEvents(one) for one in (trace, *trace.beside)]

    def open(self, piece: Piece, seek_point: SeekPoint, projection: Projection) -> CtfPiece:
        place = PacketPlace(*seek_point)
        return self._readers[place.trace].open(piece, place, projection)


class _TraceEvents:
    def __init__(self, trace: CtfTrace) -> None:
        self._trace = trace
        names = {event.name for stream in trace.schema.streams.values() for event in stream.events.values()}
        self._tracer = identify_tracer(trace.schema.environment, names)
        self._channel = lru_cache(maxsize=_CHANNELS_KEPT)(self._plan_channel)

    def _plan_channel(self, number: int, projection: Projection) -> _Channel:
        stream = self._trace.schema.streams[number]
        program = partial(Program, self._trace.metadata, self._trace.schema.big_endian, stream)
        return _Channel(program(partial(self._plan_listing, projection)), program(self._plan_values))

    def open(self, piece: Piece, place: PacketPlace, projection: Projection) -> CtfPiece:
        path, first = self._trace.files[place.file], place.first_bit // 8
        size = (place.end_bit + 7) // 8 - first
        changed = TraceError(f"{path} has changed since the trace was opened; open it again")
        try:
            window, got = read_window(path, place.packet_offset + first, size)
        except OSError:
            raise changed from None
        if got < size:
            raise changed
        decoder = Decoder(projection.names, self._trace.schema.clock.frequency)
        opened = CtfPiece(piece, place, self._channel(place.channel, projection), window, decoder)
        if len(opened.events) != piece.count:
            raise changed
        return opened

    def _plan_listing(self, projection: Projection, class_id: int, event: EventClass, roots: Roots) -> list[Step]:
        integers, texts = field_keys(roots, Integer), field_keys(roots, Text)
        rule, wanted = self._tracer.find_rule(event.name), projection.rule(printable(event.name))
        columns = tid_columns(rule.tid_fields(integers) if rule else [key for key in ("tid",) if key in integers])
        columns |= dict.fromkeys([key for key in _OWN_TID if key in integers][:1], _TID)
        if self._tracer.cpu_field and self._tracer.cpu_field in integers:
            columns[self._tracer.cpu_field] = Register.CPU
        columns |= wanted.sources(integers, texts) if wanted else {}
        captures = {(integers | texts)[key]: Capture(column) for key, column in columns.items()}
        last = Step(Op.END, value=wanted.kind if wanted else NO_RULE)
        steps = Planner(self._trace.schema.big_endian, roots).plan(captures, last)
        return with_plain_form(with_constants(steps, blank_columns(class_id), _PLACE))

    def _plan_values(self, _class_id: int, _event: EventClass, roots: Roots) -> list[Step]:
        return Planner(self._trace.schema.big_endian, roots, keep_all=True).plan({}, Step(Op.END))

"""Reads raw events back from a file of tracepoints, a piece at a time."""

from functools import cache

import numpy as np

from analyses.base.names import Names
from analyses.formats.listing import Piece, SeekPoint
from analyses.formats.tracepoints.container import Container, Extent, column_of
from analyses.formats.tracepoints.lanes import read_piece
from analyses.formats.tracepoints.plans import filler_maker
from analyses.formats.tracepoints.rows import Located
from analyses.formats.values import Value, in_hex
from analyses.model.records import Kind, Missing, Record
from analyses.native.arrays import Bytes, Ints, Table
from analyses.tracers.known import PERF
from analyses.tracers.layout import Filling


class Mentions(Record):
    """An event with the threads that its fields name. Its `kind` is not used."""

    class_id: int
    first_tid: int
    second_tid: int


_TIDS = [Mentions.columns.index("first_tid"), Mentions.columns.index("second_tid")]


class TracepointPiece:
    def __init__(self, container: Container, located: Ints, payloads: Bytes, mentions: Ints) -> None:
        self._container, self._located, self._payloads = container, located, payloads
        self.events: Table = mentions[:, : Mentions.width].copy().view(Mentions.dtype)[:, 0]

    def name(self, class_id: int) -> str:
        return self._container.event_name(class_id)

    def fields(self, row: int) -> tuple[dict[str, Value], dict[str, Value]]:
        event = Located(*self._located[row].tolist())
        told = {"tid": event.tid, "pid": event.process, "flags": event.flags}
        context: dict[str, Value] = {name: value for name, value in told.items() if value != Missing.VALUE}
        if "flags" in context:
            context["flags"] = in_hex(event.flags)
        payload = self._payloads[event.at : event.at + event.size].tobytes()
        return context, self._container.fields(event.class_id, payload)


class TracepointEvents:
    def __init__(self, container: Container) -> None:
        self._container = container
        self._filling = cache(self._plan_mentions)

    def open(self, piece: Piece, seek_point: SeekPoint) -> TracepointPiece:
        container, extent = self._container, Extent(*seek_point)
        located, payloads = read_piece(container, piece, extent, container.new_locator(extent.channel))
        fillings = {
            class_id: self._filling(class_id) for class_id in np.unique(column_of(located, "class_id")).tolist()
        }
        filler = filler_maker(container, fillings, Names())()
        filler.keeps_misfits = True
        return TracepointPiece(container, located, payloads, filler.fill(located, payloads))

    def _plan_mentions(self, class_id: int) -> Filling:
        integers, _ = self._container.field_names(class_id)
        rule = PERF.find_rule(self._container.event_name(class_id))
        keys = [key for key in (rule.tid_fields(integers) if rule else ["pid"]) if key in integers]
        fields = {key: (column, 0) for key, column in zip(keys, _TIDS, strict=False)}
        return Filling(Kind.SWITCH, fields, {Mentions.columns.index("class_id"): class_id})

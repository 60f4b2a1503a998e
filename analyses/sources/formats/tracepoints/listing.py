"""Reads raw events back from a file of tracepoints, a piece at a time."""

from contextlib import suppress
from functools import lru_cache, partial
from operator import itemgetter

import numpy as np

from analyses.model.delays.flight import Baselines, Flight
from analyses.model.io.descriptors import Descriptor
from analyses.model.records import Listed, Missing
from analyses.model.stacks import CopyPlace, StackCopy
from analyses.native.arrays import Bytes, Ints, Table
from analyses.sources.formats.listing import (
    NO_RULE,
    NOTHING,
    OpenPiece,
    Piece,
    Projection,
    SeekPoint,
    blank_columns,
    tid_columns,
)
from analyses.sources.formats.shapes import Search
from analyses.sources.formats.tracepoints.container import Container, Extent, column_of
from analyses.sources.formats.tracepoints.plans import filler_maker
from analyses.sources.formats.tracepoints.rows import Located
from analyses.sources.formats.tracepoints.survey.lanes import read_piece
from analyses.sources.formats.values import Value, in_hex
from analyses.sources.tracers.known import PERF
from analyses.sources.tracers.layout import Filling

_TID = Listed.columns.index("tid")
_PLACE_AND_CONTEXT = itemgetter(*map(Located.columns.index, ("class_id", "at", "size", "tid", "process", "flags")))
_PROJECTIONS_KEPT = 16
_PIECES_KEPT = 8  # single events, such as those that name the clients of a log, are looked up one after another


class _Fillers:
    """Of one projection. Their plans grow as classes of events turn up."""

    def __init__(self, container: Container, projection: Projection) -> None:
        self._container, self._projection = container, projection
        self._planned = dict[int, Filling](), filler_maker(container, {}, projection.names)  # replaced, never changed

    def fill(self, located: Ints, payloads: Bytes) -> Ints:
        fillings, new_filler = self._planned
        if missing := set(np.flatnonzero(np.bincount(column_of(located, "class_id"))).tolist()) - fillings.keys():
            fillings = fillings | {class_id: self._plan(class_id) for class_id in missing}
            new_filler = filler_maker(self._container, fillings, self._projection.names)
            self._planned = fillings, new_filler
        filler = new_filler()
        filler.keeps_misfits = True
        return filler.fill(located, payloads)

    def _plan(self, class_id: int) -> Filling:
        name, (integers, texts) = self._container.event_name(class_id), self._container.field_names(class_id)
        rule, wanted = PERF.find_rule(name), self._projection.rule(name)
        columns = tid_columns([key for key in (rule.tid_fields(integers) if rule else ["pid"]) if key in integers])
        columns |= {"common_pid": _TID} | (wanted.sources(integers, texts) if wanted else {})
        fields = {key: (column, 0) for key, column in columns.items()}
        return Filling(wanted.kind if wanted else NO_RULE, fields, blank_columns(class_id))


class TracepointPiece:
    def __init__(self, container: Container, located: Ints, payloads: Bytes, fillers: _Fillers) -> None:
        self._container, self._located, self._payloads = container, located, payloads
        self._fillers = fillers
        self._events: Table | None = None  # no cached_property, which before Python 3.12 locks out other threads

    @property
    def events(self) -> Table:
        """A search needs them only where it finds something."""
        if self._events is None:
            self._events = self._fillers.fill(self._located, self._payloads).view(Listed.dtype)[:, 0]
        return self._events

    def name(self, class_id: int) -> str:
        return self._container.event_name(class_id)

    def fields(self, row: int) -> tuple[dict[str, Value], dict[str, Value]]:
        class_id, at, size, tid, process, flags = _PLACE_AND_CONTEXT(self._located[row].tolist())
        told = {"tid": tid, "pid": process, "flags": flags}
        context: dict[str, Value] = {name: value for name, value in told.items() if value != Missing.VALUE}
        if "flags" in context:
            context["flags"] = in_hex(flags)
        return context, self._container.fields(class_id, self._payloads[at : at + size].tobytes())

    def sift(self, search: Search, abis: Ints | None = None) -> Ints:
        speller = search.speller(self._container, partial(self._container.new_speller, search))
        return speller.sift(self._located, Located.columns.index("class_id"), self._payloads, abis)


class TracepointEvents:
    def __init__(self, container: Container) -> None:
        self._container = container
        self._fillers = lru_cache(maxsize=_PROJECTIONS_KEPT)(partial(_Fillers, container))
        self._recent = lru_cache(maxsize=_PIECES_KEPT)(lambda piece, extent, _file: self._read(piece, extent, NOTHING))

    def open(self, piece: Piece, seek_point: SeekPoint, projection: Projection) -> OpenPiece:
        extent = Extent(*seek_point)
        if own := self._container.user_piece(extent, projection):
            return own
        if projection is NOTHING:
            with suppress(OSError):  # reading says what became of the file
                status = self._container.files[extent.file].path.stat()
                return self._recent(tuple(piece.values()), extent, (status.st_size, status.st_mtime_ns))
        return self._read(tuple(piece.values()), extent, projection)

    def _read(self, piece: tuple[int, ...], extent: Extent, projection: Projection) -> TracepointPiece:
        container, locator = self._container, self._container.new_locator(extent.channel)
        located, payloads = read_piece(container, Piece(*piece), extent, locator)
        return TracepointPiece(container, located, payloads, self._fillers(projection))

    def stack_copy(self, place: CopyPlace) -> StackCopy | None:
        return self._container.stack_copy(place)

    def descriptors(self) -> list[Descriptor]:
        return self._container.descriptors()

    def flight(self) -> Flight:
        return self._container.flight()

    def baselines(self) -> Baselines:
        return self._container.baselines()

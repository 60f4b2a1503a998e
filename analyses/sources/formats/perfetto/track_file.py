"""Keeps track events in the cache, as pieces of JSON, so that each can be read alone."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.errors import TraceError
from analyses.model.application import TrackEventName
from analyses.model.records import Listed, Missing
from analyses.native.arrays import Ints, Table
from analyses.sources.formats.listing import NO_RULE, Piece, Projection
from analyses.sources.formats.perfetto.track_events import TrackEvent, TrackReader
from analyses.sources.formats.shapes import Search
from analyses.sources.formats.source import StreamLog
from analyses.sources.formats.tracepoints.container import Extent
from analyses.sources.formats.values import Value
from analyses.sources.formats.windows import read_window

_EVENTS, _CONTENTS = "events", "contents"
_PIECE_EVENTS = 2048
_CLASSES = list(TrackEventName)


def write_track_events(folder: Path, packets: Iterable[Any]) -> None:
    reader, pieces, counts = TrackReader(), [], Counter[str]()
    events = filter(None, map(reader.read, packets))
    with (folder / _EVENTS).open("wb") as file:
        while part := sorted(islice(events, _PIECE_EVENTS), key=lambda event: event.time):
            checkpoint()
            counts.update(event.name for event in part)
            offset = file.tell()
            pieces.append((part[0].time, part[-1].time, len(part), offset, file.write(json.dumps(part).encode())))
    (folder / _CONTENTS).write_text(json.dumps([pieces, counts, reader.skipped]))


def track_event_log(folder: Path, packing: int) -> StreamLog:
    pieces, counts, skipped = json.loads((folder / _CONTENTS).read_text())
    log = StreamLog(Counter(counts))
    log.pieces = [(Piece(*piece), Extent(0, offset, size, packing=packing)) for *piece, offset, size in pieces]
    if skipped:
        log.warnings.append(f"skipped: {skipped:,} track events of an old form, on an unknown clock, or after a loss")
    return log


class TrackPiece:
    """An OpenPiece. Its events have no CPU."""

    def __init__(self, folder: Path, extent: Extent, projection: Projection) -> None:
        try:
            window, size = read_window(folder / _EVENTS, extent.offset, extent.size)
            self._events = [TrackEvent(*event) for event in json.loads(window[:size].tobytes())]
        except (OSError, ValueError):
            raise TraceError("the cache's copy of the track events is damaged; run `lttui cache clear`") from None
        rows = [_listed(event, projection) for event in self._events]
        self.events: Table = np.array(rows, np.uint64).view(Listed.dtype)[:, 0]

    def name(self, class_id: int) -> str:
        return _CLASSES[class_id].value

    def fields(self, row: int) -> tuple[dict[str, Value], dict[str, Value]]:
        event = self._events[row]
        context: dict[str, Value] = {} if event.tid is None else {"tid": event.tid}
        return context | ({"procname": event.thread_name} if event.thread_name else {}), dict(event.fields)

    def sift(self, search: Search, abis: Ints | None = None) -> Ints:
        return np.arange(len(self._events))


def _listed(event: TrackEvent, projection: Projection) -> list[int]:
    wanted = projection.rule(event.name)
    kind, class_id = wanted.kind if wanted else NO_RULE, _CLASSES.index(TrackEventName(event.name))
    known = {"time": event.time, "kind": kind, "cpu": -1, "tid": event.tid or Missing.VALUE, "class_id": class_id}
    row = [known.get(column, Missing.VALUE) for column in Listed.columns]
    if wanted:
        integers = {key: value for key, value in event.fields.items() if isinstance(value, int)}
        texts = {key: value for key, value in event.fields.items() if isinstance(value, str)}
        for key, column in wanted.sources(integers, texts).items():
            row[column] = integers[key] if key in integers else projection.names.number(texts[key])
    return [value % (1 << 64) for value in row]

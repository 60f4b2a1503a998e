"""Deals a file's pieces into lanes, in each of which time only goes forward. The index merges the lanes."""

import heapq
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.names import decode
from analyses.model.losses import Loss, LossReason
from analyses.model.records import Kind
from analyses.native.arrays import Bytes, Ints
from analyses.sources.formats.listing import Piece
from analyses.sources.formats.repeats import without_repeats
from analyses.sources.formats.source import StreamLog, column, marks
from analyses.sources.formats.tracepoints.container import Container, Extent, column_of, in_time_order
from analyses.sources.formats.tracepoints.filler import Filler
from analyses.sources.formats.tracepoints.locator import Locator
from analyses.sources.formats.tracepoints.rows import Located

Pieces = list[tuple[Piece, Extent]]
_SHOWN_BYTES = 60


def deal(pieces: Pieces) -> list[Pieces]:
    """Neighbours in the file stay together where they can, so that events of one time keep their order."""
    runs: list[Pieces] = []
    for piece, extent in pieces:
        if not runs or runs[-1][-1][0].last_time > piece.first_time:
            runs.append([])
        runs[-1].append((piece, extent))
    lanes: list[Pieces] = []
    ends: list[tuple[int, int]] = []  # of each lane, with its number
    for run in sorted(runs, key=lambda run: run[0][0].first_time):
        if ends and ends[0][0] <= run[0][0].first_time:
            number = heapq.heappop(ends)[1]
        else:
            number = len(lanes)
            lanes.append([])
        lanes[number] += run
        heapq.heappush(ends, (run[-1][0].last_time, number))
    return lanes


def read_piece(container: Container, piece: Piece, extent: Extent, locator: Locator) -> tuple[Ints, Bytes]:
    """Its events in time order, and their payloads."""
    changed = TraceError(f"{container.files[extent.file].shown} has changed since the trace was opened; open it again")
    locator.events.renew(piece.count)  # sets the size of the room that it takes for them
    try:
        decoded = container.decode(extent, locator)
    except OSError:
        raise changed from None
    if len(decoded.events) != piece.count:
        raise changed
    return in_time_order(decoded.events), decoded.payloads


def _with_losses(records: Ints, events: Ints, unread: Ints, log: StreamLog) -> Iterator[Ints]:
    """An event whose fields cannot be read is as good as lost. The loss lasts until its CPU's next event."""
    times, cpus = column_of(events, "time"), column_of(events, "cpu")
    by_cpu = cpus.argsort(kind="stable")
    has_next = cpus[by_cpu[:-1]] == cpus[by_cpu[1:]]
    ends = np.full(len(events), times[-1])
    ends[by_cpu[:-1][has_next]] = times[by_cpu[1:][has_next]]
    splits = column(records, "time").searchsorted(times[unread], side="right")
    start = 0
    for split, time, end, cpu in np.column_stack([splits, times[unread], ends[unread] + 1, cpus[unread]]).tolist():
        yield records[start:split]
        yield np.concatenate(
            [marks(kind, time, [cpu]) for kind in (Kind.COVERAGE_END, Kind.COVERAGE_BEGIN)]
            + [marks(Kind.LOSS, time, [cpu], end)]
        )
        log.losses.append(Loss(cpu, time, end, LossReason.UNREAD, 1))
        start = split
    yield records[start:]


@dataclass
class Lane:
    container: Container
    pieces: Pieces  # all of one channel
    new_filler: Callable[[], Filler]
    stack_forms: Mapping[int, int]  # by class
    cpus: list[int] = field(default_factory=list)  # the marks name them
    needs_scout = False

    def batches(self, log: StreamLog) -> Iterator[Ints]:
        is_from_perf = self.container.findings.environment.get("tracer_name") == "perf"
        return without_repeats(self._records(log)) if is_from_perf else self._records(log)

    def _records(self, log: StreamLog) -> Iterator[Ints]:
        locator, filler = self.container.new_locator(self.pieces[0][1].channel), self.new_filler()
        locator.keep_stacks(self.container.new_stack_interner(), self.stack_forms)
        misfits, example = 0, ""
        for piece, extent in self.pieces:
            events, payloads = read_piece(self.container, piece, extent, locator)
            records = filler.fill(events, payloads)
            unread = filler.misfits.view()[:, 0]
            if len(unread) and not misfits:
                example = self._describe(Located(*events[unread[0]].tolist()), payloads)
            misfits += len(unread)
            log.pieces.append((piece, extent))
            log.bytes_read += extent.size
            batches = _with_losses(records, events, unread, log) if len(unread) else [records]
            locator.release()
            del events, payloads
            yield from (batch for batch in batches if len(batch))
        if misfits:
            shown = self.container.files[self.pieces[0][1].file].shown
            what = "1 event was" if misfits == 1 else f"{misfits:,} events were"
            log.warnings.append(f"{shown}: {what} not understood, and only listed; the first is {example}")

    def _describe(self, event: Located, payloads: Bytes) -> str:
        name, payload = self.container.event_name(event.class_id), payloads[event.at : event.at + event.size].tobytes()
        return f"`{name}: {decode(payload[:_SHOWN_BYTES])}`" if payload.isascii() and 0 not in payload else f"a {name}"

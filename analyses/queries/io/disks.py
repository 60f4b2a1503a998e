"""Block requests: by device, one by one, and how many were open at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from analyses.base.statistics import GroupFigures, joined
from analyses.base.times import Range
from analyses.model.tables import BlockSpan, BlockState
from analyses.native.arrays import Ints, Mask, Table
from analyses.queries.criteria import Criteria
from analyses.sources.tracers.tracer import Operation
from analyses.trace import Trace, per_trace

SECTOR_BYTES = 512
_WIDE_REQUESTS = 24
_LOOP_MAJOR = 7


@dataclass(frozen=True)
class DeviceRow:
    """Of the requests that begin in the range and complete in the trace. Times are of those whose start is there."""

    name: str
    count: int
    bytes: int
    read_bytes: int
    written_bytes: int
    total_ns: int | None
    mean_ns: int | None
    p50_ns: int | None
    p99_ns: int | None
    max_ns: int | None
    queued_ns: int | None
    service_ns: int | None
    busy_ns: int | None  # with at least one request open
    max_depth: int | None
    id: int


@dataclass(frozen=True)
class RequestRow:
    begin_ns: int
    duration_ns: int | None
    queued_ns: int | None
    service_ns: int | None
    name: str  # of the device
    operation: str
    bytes: int
    tid: int | None
    comm: str | None
    unfinished: bool
    id: int  # of the device


def disks_with_requests(trace: Trace) -> list[int]:
    return sorted(set(trace.block_requests.peaks()[0].tolist()))


@per_trace
def loop_devices(trace: Trace) -> Mask:
    """By disk."""
    found: Mask = trace.disk_numbers >> 20 == _LOOP_MAJOR
    return found


def is_chosen(trace: Trace, within: Range, chosen: Criteria, spans: Table) -> Mask:
    """A flush also completes once for each request that it served, with no sectors and no start of its own."""
    is_own: Mask = (spans["state"] != BlockState.START_UNSEEN) | (spans["sectors"] > 0)
    return chosen.keeps(trace, within, spans) & is_own


def chosen_requests(trace: Trace, within: Range, chosen: Criteria) -> Iterator[Table]:
    for spans in trace.block_requests.scan(chosen.disk, within.begin, trace.instance_end(within)):
        yield spans[is_chosen(trace, within, chosen, spans)]


def operations(trace: Trace, spans: Table) -> np.ndarray:
    codes, places = np.unique(spans["rwbs"], return_inverse=True)
    return np.array([str(trace.tracer.operation(code, trace.facts.names)) for code in codes.tolist()], object)[places]


def device_stats(trace: Trace, within: Range, chosen: Criteria) -> list[DeviceRow]:
    """Most time first."""
    figures = GroupFigures(max(disks_with_requests(trace), default=0) + 1, trace.whole.end)
    for spans in chosen_requests(trace, within, chosen):
        spans = spans[spans["state"] != BlockState.OPEN]
        sizes, kinds = spans["sectors"] * SECTOR_BYTES, operations(trace, spans)
        is_timed = spans["state"] == BlockState.DONE
        is_split = is_timed & (spans["issued"] >= 0)
        figures.add(
            spans["disk"],
            (spans["end"] - spans["begin"]).clip(0, trace.whole.end),
            is_timed,
            count=np.ones(len(spans), np.int64),
            bytes=np.where(kinds == Operation.DISCARD, 0, sizes),
            read_bytes=np.where(kinds == Operation.READ, sizes, 0),
            written_bytes=np.where(kinds == Operation.WRITE, sizes, 0),
            queued_ns=np.where(is_split, spans["issued"] - spans["begin"], 0),
            service_ns=np.where(is_split, spans["end"] - spans["issued"], 0),
        )
    rows = []
    for disk, own in figures.rows().items():
        if not own["service_ns"]:
            own["queued_ns"] = own["service_ns"] = None
        busy_ns, max_depth = (None, None) if own["total_ns"] is None else _load(trace, disk, within)
        rows.append(DeviceRow(name=trace.disk_name(disk), busy_ns=busy_ns, max_depth=max_depth, id=disk, **own))
    return sorted(rows, key=lambda row: (-(row.total_ns or 0), -row.bytes))


def _load(trace: Trace, disk: int, within: Range) -> tuple[int, int]:
    """How long any request was open, and the most at once. One that never completes may have been lost."""
    begins, ends = [], []
    for spans in trace.block_requests.scan(disk, within.begin, within.end):
        spans = spans[spans["state"] == BlockState.DONE]
        begins.append(spans["begin"].clip(within.begin))
        ends.append(spans["end"].clip(None, within.end))
    times = joined([*ends, *begins])
    order = times.argsort(kind="stable")
    open_then = np.where(2 * order < len(times), -1, 1).cumsum()
    return int(np.diff(times[order])[open_then[:-1] > 0].sum()), int(open_then.max(initial=0))


def depth_cells(trace: Trace, disk: int, edges: Ints) -> Ints:
    """The time that requests were open in each cell, added up. One that never completes may have been lost."""
    found: Ints = trace.block_requests.profile(disk, edges).times[:, BlockState.DONE]
    return found


def wide_requests(trace: Trace, disk: int, view: Range, least_ns: int) -> Table:
    """The longest few, longest first."""
    return trace.block_requests.longest(
        disk, view.begin, view.end, _WIDE_REQUESTS, least_ns, lambda spans: spans["state"] == BlockState.DONE
    )


def request_lengths(trace: Trace, within: Range, chosen: Criteria) -> Ints:
    parts = (spans[spans["state"] == BlockState.DONE] for spans in chosen_requests(trace, within, chosen))
    return joined([spans["end"] - spans["begin"] for spans in parts])


def slowest_requests(trace: Trace, within: Range, chosen: Criteria, count: int) -> Table:
    keep = partial(is_chosen, trace, within, chosen)
    return trace.block_requests.longest(chosen.disk, within.begin, trace.instance_end(within), count, keep=keep)


def request_log(trace: Trace, within: Range, chosen: Criteria) -> Iterator[Table]:
    keep = partial(is_chosen, trace, within, chosen)
    return trace.block_requests.in_order(chosen.disk, within.begin, trace.instance_end(within), keep)


def requests_at(trace: Trace, disk: int, time: int) -> list[BlockSpan]:
    """Oldest first, but those that never complete last."""
    spans = trace.block_requests.rows(disk, time, time + 1)
    return list(map(BlockSpan.of, spans[np.lexsort((spans["begin"], spans["state"] == BlockState.OPEN))]))


def describe_requests(trace: Trace, parts: Iterable[Table]) -> Iterator[RequestRow]:
    for span in (BlockSpan.of(row) for spans in parts for row in spans):
        yield describe_request(trace, span)


def describe_request(trace: Trace, span: BlockSpan) -> RequestRow:
    is_issued = span.issued >= 0
    return RequestRow(
        begin_ns=span.begin,
        duration_ns=None if span.state == BlockState.START_UNSEEN else span.end - span.begin,
        queued_ns=span.issued - span.begin if is_issued else None,
        service_ns=span.end - span.issued if is_issued else None,
        name=trace.disk_name(span.disk),
        operation=str(trace.tracer.operation(span.rwbs, trace.facts.names)),
        bytes=span.sectors * SECTOR_BYTES,
        tid=trace.tid(span.thread),
        comm=trace.thread_name(span.thread, span.begin) if span.thread else None,
        unfinished=span.state == BlockState.OPEN,
        id=span.disk,
    )

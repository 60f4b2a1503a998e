"""The block requests behind waits for a disk: how long they queued, and whose were ahead."""

import numpy as np

from analyses.base.times import merged_windows
from analyses.describe.explanation import Ahead, DiskWait
from analyses.model.tables import BlockSpan, BlockState, ThreadSpan
from analyses.model.thresholds import MAJORITY, NEARLY_ALL, REACTION_NS
from analyses.native.arrays import Mask, Table
from analyses.queries.io.disks import SECTOR_BYTES, RequestRow, describe_requests
from analyses.sources.tracers.tracer import Operation
from analyses.trace import Trace

_SUBMITTERS = 5


def likely_request(trace: Trace, span: ThreadSpan) -> BlockSpan | None:
    """For a sleep with no known waker: the thread's own request that fills it, or one that ends just as it does."""
    requests = trace.block_requests.rows(None, span.begin, span.end + 1)
    length, is_open = span.end - span.begin, requests["state"] == BlockState.OPEN
    overlaps = np.minimum(requests["end"], span.end) - np.maximum(requests["begin"], span.begin)
    is_done_by_then = (requests["end"] <= span.end) & ~is_open
    is_own = (requests["thread"] == span.thread) & (overlaps >= MAJORITY * length)
    is_own &= is_done_by_then | (is_open & (requests["begin"] >= span.begin - REACTION_NS))
    is_last = is_done_by_then & (requests["end"] >= span.end - REACTION_NS)
    return _last(requests, is_own) or _last(requests, is_last)


def _last(requests: Table, chosen: Mask) -> BlockSpan | None:
    found = requests[chosen]
    return BlockSpan.of(found[len(found) - 1 - found["end"][::-1].argmax()]) if len(found) else None


def disk_wait(trace: Trace, disk: int, waits: list[tuple[ThreadSpan, int, int]]) -> tuple[DiskWait, Table | None]:
    """`waits` has each sleep that the disk ended, and the part of it that is charged. Also gives the requests ahead."""
    if not disk:
        return DiskWait(), None
    requests = trace.block_requests.rows(disk, min(begin for _, begin, _ in waits), max(s.end for s, *_ in waits) + 1)
    done = requests[requests["state"] != BlockState.OPEN]
    queued = service = longest = 0
    worst = None
    for span, begin, end in waits:
        request = _ended_by(done, span) if span.subject else likely_request(trace, span)
        if request is None:
            continue
        served = _served(request, done, begin, end)
        if served is not None:
            queued, service = queued + end - begin - served, service + served
        if end - begin > longest:
            worst, longest = request, end - begin
    if worst is None or queued + service < NEARLY_ALL * sum(end - begin for _, begin, end in waits):
        return DiskWait(), None
    ahead = _ahead_of(trace, worst, longest)
    return DiskWait(queued, service, worst.sectors * SECTOR_BYTES, _by_submitter(trace, ahead, worst.end)), ahead


def _ended_by(done: Table, sleep: ThreadSpan) -> BlockSpan | None:
    """The last request to complete before the wake-up.

    A write that must reach the medium completes once more, with no sectors, when the cache has been flushed after it.
    Then it is the flush.
    """
    last = [*map(BlockSpan.of, done[: done["end"].searchsorted(sleep.end, "right")][-2:])]
    if len(last) == 2 and last[1].state == BlockState.START_UNSEEN and not last[0].sectors and not last[1].sectors:
        return last[0] if last[1].end - last[0].end < REACTION_NS else last[1]
    return last[-1] if last else None


def _served(request: BlockSpan, done: Table, begin: int, end: int) -> int | None:
    """For how much of a wait the device had the request. A write may need a flush before it, and another after."""
    if request.issued < 0:
        return 0 if request.state == BlockState.OPEN else None
    issued = min(max(request.issued, begin), end)
    if request.sectors:
        return end - issued
    during = done[slice(*done["end"].searchsorted([begin, issued], "right"))]
    flushes = during[(during["sectors"] == 0) & (during["issued"] >= 0)]
    earlier = merged_windows([(max(since, begin), until) for since, until in flushes[["issued", "end"]].tolist()])
    return end - issued + sum(window.length for window in earlier)


def _ahead_of(trace: Trace, request: BlockSpan, waited: int) -> Table:
    """What the disk finished while the request was open, or in as long a time before.

    A disk with a write cache, or a volume with a budget of bytes a second, answers a burst at once and makes the
    next request pay.
    """
    others = trace.block_requests.rows(request.disk, min(request.begin, request.end - waited) - waited, request.end)
    return others.compress((others["end"] < request.end) & (others["sectors"] > 0))


def largest_ahead(trace: Trace, disk: int, waits: list[tuple[ThreadSpan, int, int]], count: int) -> list[RequestRow]:
    """Of those with one size, the last to finish come first."""
    _, ahead = disk_wait(trace, disk, waits)
    if ahead is None:
        return []
    return list(describe_requests(trace, [ahead[np.lexsort((-ahead["end"], -ahead["sectors"]))[:count]]]))


def _by_submitter(trace: Trace, others: Table, time: int) -> list[Ahead]:
    groups: dict[tuple[int, Operation], tuple[int, int]] = {}
    keys, places, counts = np.unique(others[["thread", "rwbs"]], return_inverse=True, return_counts=True)
    sizes = np.bincount(places, others["sectors"], len(keys)).astype(np.int64) * SECTOR_BYTES
    for (thread, rwbs), count, size in zip(keys.tolist(), counts.tolist(), sizes.tolist(), strict=True):
        key = thread, trace.tracer.operation(rwbs, trace.facts.names)
        count_so_far, size_so_far = groups.get(key, (0, 0))
        groups[key] = count_so_far + count, size_so_far + size
    found = [
        Ahead(trace.thread_name(thread, time) if thread else None, trace.tid(thread), str(operation), *amounts)
        for (thread, operation), amounts in groups.items()
    ]
    return sorted(found, key=lambda ahead: -ahead.bytes)[:_SUBMITTERS]

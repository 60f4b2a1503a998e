"""The block requests behind waits for a disk: how long they queued, and whose were ahead."""

from collections import Counter, defaultdict

import numpy as np

from analyses.base.times import merged_windows
from analyses.describe.explanation import Ahead, DiskWait
from analyses.explain.clues.behalf import Asker, asker_of
from analyses.model.delays.thresholds import MAJORITY, NEARLY_ALL, REACTION_NS
from analyses.model.tables import BlockSpan, BlockState, ThreadSpan
from analyses.native.arrays import Mask, Table
from analyses.queries.io.disks import SECTOR_BYTES, RequestRow, describe_requests, loop_devices, operations
from analyses.trace import Trace

_SENDERS, _ASKERS = 16, 5  # that are traced back, and that are listed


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


def last_done(trace: Trace, sleep: ThreadSpan) -> BlockSpan | None:
    """For a sleep that a disk's completion ended."""
    requests = trace.block_requests.rows(sleep.subject, sleep.end - sleep.overdue - REACTION_NS, sleep.end + 1)
    return _ended_by(requests[requests["state"] != BlockState.OPEN], sleep)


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
    behind = _by_asker(trace, ahead, worst.end)
    return DiskWait(queued, service, worst.sectors * SECTOR_BYTES, behind, _upper(trace, worst)), ahead


def _upper(trace: Trace, request: BlockSpan) -> str | None:
    """The device that passed it down: device-mapper, MD, or a loop device whose worker waited for it."""
    if request.upper:
        return trace.disk_name(request.upper)
    above = trace.block_requests.rows(loop_devices(trace), request.begin, request.end)
    above = above[(above["completer"] == request.thread) & (request.thread > 0)]
    return trace.disk_name(int(above["disk"][0])) if len(above) else None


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


def _by_asker(trace: Trace, others: Table, time: int) -> list[Ahead]:
    kinds, sums = operations(trace, others), defaultdict[tuple[Asker, str], Counter[str]](Counter)
    sent = Counter[tuple[int, str]]()
    for thread, kind, sectors in zip(others["thread"].tolist(), kinds, others["sectors"].tolist(), strict=True):
        sent[thread, kind] += sectors
    for (thread, kind), sectors in sent.most_common(_SENDERS):
        own = others[(others["thread"] == thread) & (kinds == kind)]
        sums[asker_of(trace, thread, own), kind].update(count=len(own), bytes=sectors * SECTOR_BYTES)
    found = [
        Ahead(
            comm=trace.thread_name(asker.thread, time) if asker.thread else None,
            tid=trace.tid(asker.thread),
            operation=kind,
            count=amounts["count"],
            bytes=amounts["bytes"],
            writeback=asker.is_writeback,
            likely=asker.is_guess,
        )
        for (asker, kind), amounts in sums.items()
    ]
    return sorted(found, key=lambda ahead: -ahead.bytes)[:_ASKERS]

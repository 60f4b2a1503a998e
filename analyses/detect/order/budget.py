"""Chooses which of the threads' spans to compare with their habits, and reads them a batch at a time.

A small trace is read whole. In a large one, each pool gets an equal share of a budget, and a pool that
has more spans than that is read around its longest ones. What is read never depends on where the index's blocks end.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from analyses.base.frozen import frozen
from analyses.base.times import Range, merged_windows
from analyses.detect.baselines.habits import departures
from analyses.detect.baselines.lasting import with_earlier
from analyses.detect.requests import request_candidates, told_by_requests
from analyses.model.io.syscalls import Waits
from analyses.model.tables import Reason, Status, ThreadSpan
from analyses.native.arrays import Ints, Mask, Table, among, joined
from analyses.trace import Trace

SPAN_BUDGET = 400_000
_BATCH_SPANS = 65_536
_WINDOW_SPANS = 1500  # around one long span: some hundreds of turns
_FEWEST_WINDOWS = 2


@frozen
class Plan:
    chosen: Mask
    whole: Mask  # threads to read from end to end
    windows: dict[int, list[Range]]  # by thread
    unread_ns: Ints  # by thread: no single span that is left out, and that may matter, is longer


def everything(trace: Trace, threads: Mask) -> Plan:
    """A thread with more spans than a batch holds is cut into equal times, each with habits of its own."""
    counts = trace.thread_spans.totals(len(threads)).counts
    windows = {}
    for thread in np.flatnonzero(threads & (counts > _BATCH_SPANS)).tolist():
        edges = np.linspace(0, trace.whole.end + 1, counts[thread] // _BATCH_SPANS + 2).astype(np.int64).tolist()
        windows[thread] = [Range(begin, end) for begin, end in pairwise(edges)]
    return Plan(threads, threads & (counts <= _BATCH_SPANS), windows, np.zeros(len(threads), np.int64))


def within_budget(trace: Trace, threads: Mask, pools: Ints, within: Range, least_ns: int, effort: float = 1) -> Plan:
    """`effort` is the part of the budget to spend."""
    totals = trace.thread_spans.totals(len(threads))
    sizes = np.bincount(pools, np.where(threads, totals.counts, 0)).astype(np.int64)
    share = _fair_share(sizes, int(effort * SPAN_BUDGET))
    plan = replace(everything(trace, threads & (sizes[pools] <= share)), chosen=threads)
    was_stuck = totals.times[:, [Status.UNINTERRUPTIBLE, Status.STOPPED]].sum(axis=1) >= least_ns
    known_ns = np.delete(totals.times, [Status.UNKNOWN, Status.DEAD], axis=1).sum(axis=1)
    resting = trace.modes_waiting_for(Waits.PAUSE, Waits.WORK)

    def may_matter(spans: Table) -> Mask:
        is_rest = (spans["state"] == Status.SLEEPING) & (
            np.isin(spans["syscall"], resting) | (spans["reason"] == Reason.TIMER)
        )
        kept: Mask = ~is_rest & ~among(spans["state"], Status.UNKNOWN, Status.DEAD, Status.KERNEL_IDLE)
        return kept

    def is_stuck(spans: Table) -> Mask:
        return among(spans["state"], Status.UNINTERRUPTIBLE, Status.STOPPED)

    for pool in np.flatnonzero(sizes > share).tolist():
        members = threads & (pools == pool)
        count = max(share // (2 * _WINDOW_SPANS), _FEWEST_WINDOWS)
        anchors = trace.thread_spans.longest(members, within.begin, within.end, count, least_ns // 2, may_matter)
        if len(anchors) == count:
            plan.unread_ns[members] = anchors["end"][-1] - anchors["begin"][-1]
        stuck = trace.thread_spans.longest(
            members & was_stuck, within.begin, within.end, count, least_ns // 2, is_stuck
        )
        for span in map(ThreadSpan.of, np.concatenate([anchors, stuck])):
            margin = int(known_ns[span.thread]) * _WINDOW_SPANS // (2 * int(totals.counts[span.thread]))
            others = [(window.begin, window.end) for window in plan.windows.get(span.thread, ())]
            plan.windows[span.thread] = merged_windows([*others, (span.begin - margin, span.end + margin)])
    return plan


def _fair_share(sizes: Ints, budget: int) -> int:
    """The most spans that one pool may have, when the smaller ones have taken what they need."""
    ordered = np.sort(sizes)
    shares = (budget - (ordered.cumsum() - ordered)) // np.arange(len(ordered), 0, -1)
    too_large = np.flatnonzero(ordered > shares)
    return int(shares[too_large[0]]) if len(too_large) else budget


def candidates(trace: Trace, plan: Plan, least_ns: int) -> Iterator[Table]:
    """A batch at a time: the requests, and then the sleeps and turns that no request accounts for."""
    yield request_candidates(trace, plan.chosen, least_ns)
    for spans in batches(trace, plan):
        if len(spans):
            found = departures(trace, with_earlier(trace, spans), least_ns)
            yield found[~told_by_requests(trace, found)]


def batches(trace: Trace, plan: Plan) -> Iterator[Table]:
    table, end = trace.thread_spans, trace.whole.end + 1
    counts = np.where(plan.whole, table.totals(len(plan.whole)).counts, 0)
    batch_of = counts.cumsum() // _BATCH_SPANS
    for batch in np.flatnonzero(np.bincount(batch_of[plan.whole])).tolist():
        yield table.rows(plan.whole & (batch_of == batch), 0, end)
    held: list[Table] = []
    for thread, windows in sorted(plan.windows.items()):
        read_until = -1
        for window in windows:
            spans = table.rows(thread, window.begin, window.end)
            held.append(spans[spans["begin"].searchsorted(read_until) :])  # a span in two windows is the first's
            read_until = int(spans["end"].max(initial=read_until))
            if sum(map(len, held)) >= _BATCH_SPANS // 2:
                yield joined(held)
                held = []
    if held:
        yield joined(held)

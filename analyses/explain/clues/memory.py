"""Tells a read that a lack of memory caused from an ordinary one."""

import numpy as np

from analyses.model.tables import BlockSpan, BlockState, Reclaim, ThreadSpan
from analyses.native.arrays import Ints
from analyses.queries.io.disks import operations
from analyses.sources.tracers.tracer import Operation
from analyses.trace import Trace, per_trace


def swapped_in(trace: Trace, request: BlockSpan) -> bool:
    return False


def is_refault(trace: Trace, sleep: ThreadSpan) -> bool:
    """Whether the read that ended a sleep had been done before, and its program has had to reclaim since."""
    if trace.reclaims.is_empty:
        return False
    ends, earlier = _read_again(trace).get(sleep.subject, (np.empty(0, np.int64),) * 2)
    last = ends.searchsorted(sleep.end, "right") - 1
    if last < 0 or ends[last] < sleep.begin or earlier[last] < 0:
        return False
    reclaims = trace.reclaims.rows(trace.owners.siblings(sleep.thread), int(earlier[last]), sleep.end)
    return Reclaim.GROUP in reclaims["state"]


@per_trace
def _read_again(trace: Trace) -> dict[int, tuple[Ints, Ints]]:
    """By disk: when each read ended, and when one of the same sectors did before it, or -1."""
    found = {}
    for disk in np.unique(trace.block_requests.peaks()[0]).tolist():
        reads = trace.block_requests.rows(disk, 0, trace.whole.end + 1)
        reads = reads[(reads["state"] != BlockState.OPEN) & (operations(trace, reads) == Operation.READ)]
        reads = reads[np.lexsort((reads["end"], reads["sector"]))]
        earlier = np.full(len(reads), -1)
        # Readahead does not cut a file at the same places each time, so the neighbours on both sides count.
        overlap = reads["sector"][1:] < (reads["sector"] + reads["sectors"])[:-1]
        lower, upper = reads["end"][:-1], reads["end"][1:]
        earlier[1:] = np.where(overlap & (lower < upper), lower, -1)
        earlier[:-1] = np.maximum(earlier[:-1], np.where(overlap & (upper < lower), upper, -1))
        order = reads["end"].argsort(kind="stable")
        found[disk] = reads["end"][order], earlier[order]
    return found

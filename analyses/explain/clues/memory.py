"""Tells a read that a lack of memory caused from an ordinary one."""

import numpy as np

from analyses.model.cgroups.limits import MEMORY
from analyses.model.cgroups.readings import MACHINE, SWAPPED_IN, Growth
from analyses.model.delays.thresholds import MAJORITY
from analyses.model.tables import BlockSpan, BlockState, Reclaim, ThreadSpan
from analyses.native.arrays import Ints, Mask, distinct
from analyses.queries.io.disks import operations
from analyses.sources.tracers.tracer import Operation
from analyses.trace import Trace, per_trace

_SECTORS_IN_PAGE = 8  # larger pages only make the counters seem too low
_AT_LIMIT = "memory.events max", "memory.events high", "memory.failcnt"
_REFAULTS = "memory.stat workingset_refault_file", "memory.stat workingset_refault"  # the second up to Linux 5.8


def swapped_in(trace: Trace, request: BlockSpan) -> bool:
    """Whether most of what its disk read at the time came from swap."""
    growth = trace.owners.readings.growth(MACHINE, SWAPPED_IN, request.begin, request.end)
    return _is_most_of_reads(trace, growth, request.disk, None)


def is_refault(trace: Trace, sleep: ThreadSpan) -> bool:
    """Whether a memory limit had pushed out the page that the sleep's disk read."""
    return _was_counted(trace, sleep) or _was_read_before(trace, sleep)


def _is_most_of_reads(trace: Trace, pages: Growth | None, disk: int, threads: Mask | None) -> bool:
    if pages is None:
        return False
    reads = trace.block_requests.rows(disk, pages.begin, pages.end)
    reads = reads[(operations(trace, reads) == Operation.READ) & (threads is None or threads[reads["thread"]])]
    return bool(0 < MAJORITY * reads["sectors"].sum() < pages.amount * _SECTORS_IN_PAGE)


def _was_counted(trace: Trace, sleep: ThreadSpan) -> bool:
    """The limit may have let up since, while the pages that it pushed out are still being read back."""
    owners = trace.owners
    for group, _ in owners.groups.limiting(sleep.thread, sleep.begin, MEMORY):
        path = group.path or ""
        hits = (owners.readings.around(path, counter, 0, sleep.end)["value"] for counter in _AT_LIMIT)
        refaults = [owners.readings.growth(path, counter, sleep.begin, sleep.end) for counter in _REFAULTS]
        is_read = (_is_most_of_reads(trace, pages, sleep.subject, owners.siblings(sleep.thread)) for pages in refaults)
        if any(np.diff(counts).any() for counts in hits) and any(is_read):
            return True
    return False


def _was_read_before(trace: Trace, sleep: ThreadSpan) -> bool:
    """And its program has had to reclaim for a limit since."""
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
    for disk in distinct(trace.block_requests.peaks()[0]).tolist():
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

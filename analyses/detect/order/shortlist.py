"""Picks the candidates that are worth explaining, and the order in which to explain them.

There can be millions, and time for a few dozen. The longest come first, except that a pool of threads with
one name cannot use up the time that a lone victim needs.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from analyses.base.times import Range
from analyses.detect.candidates import Candidate, candidate_table
from analyses.index.table import Filter
from analyses.model.delays.waits import Evidence
from analyses.model.tables import DelayEnd
from analyses.native.arrays import Ints, Mask, Table
from analyses.trace import Trace

PAGE = 400  # candidates
_PAGES = 6
_FILLING_SHARE = 0.1
_HALVING_COST = 30


def waits_for_cpu(trace: Trace, delays: Table) -> Table:
    table = candidate_table(delays, Evidence.WANTED_CPU)
    table["is_unfinished"] = (delays["state"] == DelayEnd.UNSEEN) | (delays["end"] > trace.whole.end)
    return table


def longest_delays(
    trace: Trace, threads: Mask, pools: Ints, within: Range, least: int, keep: Filter
) -> tuple[Table, Ints]:
    """The longest waits for a CPU, and for each thread a length that none of its other waits exceeds.

    Where a few threads or pools fill a page, the next page leaves them out.
    """
    tracks, block_peaks = trace.delays.peaks()
    peaks, left_out = np.zeros((2, len(threads)), np.int64)
    np.maximum.at(peaks, tracks, block_peaks)
    pages: list[Table] = []
    while True:
        spans = trace.delays.longest(threads, within.begin, within.end, PAGE, least, keep)
        if len(spans) < PAGE:
            return waits_for_cpu(trace, np.concatenate([*pages, spans])), left_out
        done = np.bincount(spans["thread"], minlength=len(threads)) >= _FILLING_SHARE * PAGE
        if not done.any():
            done = np.bincount(pools[spans["thread"]], minlength=len(threads))[pools] >= _FILLING_SHARE * PAGE
        if not done.any() or len(pages) == _PAGES - 1:
            done = threads
        pages.append(spans[done[spans["thread"]]])
        left_out[done & threads] = peaks[done & threads].clip(0, spans["end"][-1] - spans["begin"][-1])
        threads = threads & ~done


def trimmed(candidates: Table, pools: Ints) -> tuple[Table, Table]:
    """The longest page of each pool, up to some pages in all; and the rest."""
    candidates = candidates[
        np.lexsort((candidates["thread"], candidates["begin"], candidates["begin"] - candidates["end"]))
    ]
    order = np.argsort(pools[candidates["thread"]], kind="stable")
    sorted_pools = pools[candidates["thread"]][order]
    is_kept = np.empty(len(candidates), np.bool_)
    is_kept[order] = np.arange(len(order)) - sorted_pools.searchsorted(sorted_pools) < PAGE
    is_kept &= is_kept.cumsum() <= _PAGES * PAGE
    return candidates[is_kept], candidates[~is_kept]


class Shortlist:
    """Yields candidates longest first. Those of a pool count as shorter, the more that explaining it has cost."""

    def __init__(self, candidates: Table, pools: Ints) -> None:
        self.spent = 0.0
        self._pool_of = pools
        self._spent_on: dict[int, float] = defaultdict(float)
        self._queues: dict[int, list[Candidate]] = defaultdict(list)
        shortest_first = np.lexsort(
            (-candidates["thread"], -candidates["begin"], candidates["end"] - candidates["begin"])
        )
        for values in candidates[shortest_first].tolist():
            candidate = Candidate(*values)
            self._queues[int(pools[candidate.thread])].append(candidate)

    def spend(self, thread: int, cost: float) -> None:
        self.spent += cost
        self._spent_on[int(self._pool_of[thread])] += cost

    def _turn(self, pool: int) -> tuple[float, int]:
        longest = self._queues[pool][-1]
        return (longest.begin - longest.end) * 0.5 ** (self._spent_on[pool] / _HALVING_COST), pool

    def __iter__(self) -> Iterator[Candidate]:
        turns = sorted(map(self._turn, self._queues))
        while turns:
            _, pool = heapq.heappop(turns)
            yield self._queues[pool].pop()
            if self._queues[pool]:
                heapq.heappush(turns, self._turn(pool))

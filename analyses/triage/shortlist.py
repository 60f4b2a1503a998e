"""Picks the spans that are worth explaining, and the order in which to explain them.

There can be millions, and time for a few dozen. The longest come first, except that a crowd of threads with
one name cannot use up the time that a lone victim needs.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from analyses.base.times import Range
from analyses.index.table import Filter, Row, SpanTable
from analyses.native.arrays import Ints, Mask, Table
from analyses.trace import Trace

_PAGES = 6
_CROWDED_SHARE = 0.1
_HALVING_COST = 30


def namesakes(trace: Trace) -> Ints:
    """A number for each thread, shared by those whose names differ only in digits, as in a pool of workers."""
    used, places = np.unique(trace.threads["name"], return_inverse=True)
    stems: dict[str, int] = {}
    numbers = [stems.setdefault(re.sub(r"\d+", "", trace.facts.names[name]), len(stems)) for name in used.tolist()]
    return np.array(numbers, np.int64)[places]


def gather(
    table: SpanTable[Row], threads: Mask, crowds: Ints, within: Range, least: int, keep: Filter, page: int
) -> tuple[Table, Ints]:
    """The longest spans, and for each thread a length that none of its other spans exceeds.

    Where a few threads or crowds fill a page, the next page leaves them out.
    """
    tracks, block_peaks = table.peaks()
    peaks, left_out = np.zeros((2, len(threads)), np.int64)
    np.maximum.at(peaks, tracks, block_peaks)
    pages: list[Table] = []
    while True:
        spans = table.longest(threads, within.begin, within.end, page, least, keep)
        if len(spans) < page:
            return np.concatenate([*pages, spans]), left_out
        done = np.bincount(spans["thread"], minlength=len(threads)) >= _CROWDED_SHARE * page
        if not done.any():
            done = np.bincount(crowds[spans["thread"]], minlength=len(threads))[crowds] >= _CROWDED_SHARE * page
        if not done.any() or len(pages) == _PAGES - 1:
            done = threads
        pages.append(spans[done[spans["thread"]]])
        left_out[done & threads] = peaks[done & threads].clip(0, spans["end"][-1] - spans["begin"][-1])
        threads = threads & ~done


class Shortlist:
    """Yields rows longest first. Those of a crowd count as shorter, the more that explaining it has cost."""

    def __init__(self, rows: list[tuple[int, ...]], crowds: Ints) -> None:
        self.spent = 0.0
        self._crowd_of = crowds
        self._spent_on: dict[int, float] = defaultdict(float)
        self._queues: dict[int, list[tuple[int, ...]]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: (row[2] - row[1], -row[1], -row[0])):
            self._queues[int(crowds[row[0]])].append(row)

    def spend(self, thread: int, cost: float) -> None:
        self.spent += cost
        self._spent_on[int(self._crowd_of[thread])] += cost

    def _turn(self, crowd: int) -> tuple[float, int]:
        _, begin, end, *_ = self._queues[crowd][-1]
        return (begin - end) * 0.5 ** (self._spent_on[crowd] / _HALVING_COST), crowd

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        turns = sorted(map(self._turn, self._queues))
        while turns:
            _, crowd = heapq.heappop(turns)
            yield self._queues[crowd].pop()
            if self._queues[crowd]:
                heapq.heappush(turns, self._turn(crowd))

"""Who had a CPU during some stretches of its time."""

import cython
import numpy as np
from cython.cimports.analyses.model.tables import CpuSpan, CpuState, ThreadId
from cython.cimports.analyses.native.rows import Rows

from analyses.base.errors import BrokenIndexError
from analyses.model import tables
from analyses.native.arrays import Ints, Table


class Shares:
    """`by_thread` and `by_line` are columns of times. What the trace does not show is in neither."""

    def __init__(self, begins: Ints, ends: Ints, threads: int, lines: int) -> None:
        """The stretches are sorted and separate."""
        self.stretches, self.spans = Rows(2, 1), Rows(tables.CpuSpan.width, 1)
        self.stretches.load(np.column_stack([begins, ends]))
        self.by_thread, self.by_line = Rows(1, threads), Rows(1, lines)
        self.by_thread.count, self.by_line.count = threads, lines
        self.first = self.counted = 0

    def add(self, spans: Table) -> None:
        """In order of time, from one call to the next too."""
        self.spans.load(spans.view(np.int64).reshape(-1, tables.CpuSpan.width))
        for index in range(self.spans.count):
            span = cython.cast(cython.pointer[CpuSpan], self.spans.at(index))
            share = self.share_of(span)
            self.counted += share > 0
            if span.state == CpuState.SOFTIRQ or span.state == CpuState.INTERRUPT:
                charge(self.by_line, span.detail, share)
            elif span.state != CpuState.UNKNOWN and span.thread != ThreadId.UNKNOWN:
                charge(self.by_thread, span.thread, share)

    def share_of(self, span: CpuSpan) -> int:
        stretches = self.stretches.data
        while self.first < self.stretches.count and stretches[2 * self.first + 1] <= span.begin:
            self.first += 1
        share, place = cython.cast(cython.longlong, 0), self.first
        while place < self.stretches.count and stretches[2 * place] < span.end:
            share += min(span.end, stretches[2 * place + 1]) - max(span.begin, stretches[2 * place])
            place += 1
        return share


def charge(times: Rows, owner: int, share: int) -> None:
    if not 0 <= owner < times.count:
        raise BrokenIndexError
    times.data[owner] += share

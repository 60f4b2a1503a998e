"""Reads blocks back: as spans, or summed into the cells of a timeline."""

import cython
import numpy as np
from cython.cimports.analyses.index.blocks import checksum, state_times, sum_in, unpack, vote
from cython.cimports.analyses.index.format import Block, Entry, Span, Summary
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.posix.unistd import pread

from analyses.base.errors import BrokenIndexError
from analyses.index import format
from analyses.native.arrays import Ints


def keep_wanted(out: Rows, count: int, begin: int, end: int, least: int) -> None:
    """Add the wanted ones among the `count` spans that lie just after its last row."""
    spans = out.at(out.count)
    for index in range(count):
        span = cython.cast(cython.pointer[Span], spans + index * out.width)
        if span.end - span.begin >= least and span.begin < end and (span.end > begin or span.begin >= begin):
            out.append(span)


class BlockReader:
    """Serves one thread at a time."""

    def __init__(self, descriptor: int, width: int) -> None:
        self.descriptor = descriptor
        self.entries, self.summed_entries = Rows(format.Entry.width, 1), Rows(format.ENTRY_WIDTH, 1)
        self.packed = Rows(1, format.largest_block_words(width))
        self.spans = Rows(format.Span.width, Block.ROWS)
        self.edges = Rows(1, 1)
        self.cells = Rows(format.SUMMARY_WIDTH, 1)

    def rows(self, entries: Ints, width: int, begin: int, end: int, least: int) -> Ints:
        """The first `width` columns of the spans in these blocks that are in the range, and at least that long."""
        self.entries.load(entries)
        total = cython.cast(cython.longlong, 0)
        for index in range(self.entries.count):
            count = cython.cast(cython.pointer[Entry], self.entries.at(index)).count
            if not 0 < count <= Block.ROWS:
                raise BrokenIndexError
            total += count
        found = np.empty((total, width), np.int64)
        out = Rows(width, 1)
        out.load(found)
        out.count = broken = 0
        with cython.nogil:
            for index in range(self.entries.count):
                entry = cython.cast(cython.pointer[Entry], self.entries.at(index))
                if not self.read(entry, out.width, out.at(out.count)):
                    broken += 1
                elif begin <= entry.begin and entry.end < end and least <= 0:
                    out.count += entry.count
                else:
                    keep_wanted(out, entry.count, begin, end, least)
        if broken:
            raise BrokenIndexError
        return found[: out.count]

    def profile(self, entries: Ints, edges: Ints) -> Ints:
        """A Summary for each cell between rising `edges`. Only blocks that cross an edge are read."""
        cells = np.zeros((len(edges) - 1, format.SUMMARY_WIDTH), np.int64)
        self.summed_entries.load(entries)
        self.edges.load(edges.reshape(-1, 1))
        self.cells.load(cells)
        broken = 0
        with cython.nogil:
            for index in range(self.summed_entries.count if self.cells.count else 0):
                if not self.add_block(cython.cast(cython.pointer[Entry], self.summed_entries.at(index))):
                    broken += 1
        if broken:
            raise BrokenIndexError
        return cells

    def read(self, entry: Entry, width: int, rows: cython.p_longlong) -> bool:
        data = cython.cast(cython.p_uchar, self.packed.data)
        if not 0 < entry.size <= 8 * self.packed.capacity - Block.SLACK_BYTES or not 0 < entry.count <= Block.ROWS:
            return False
        if pread(self.descriptor, data, entry.size, entry.offset) != entry.size:
            return False
        first = cython.cast(cython.pointer[Span], rows)
        first.track, first.begin = entry.track, entry.first_begin
        return checksum(data, entry.size) == entry.checksum and unpack(data, entry.size, entry.count, width, rows)

    def cell_at(self, time: int) -> int:
        """The cell that holds `time`, or the nearest one."""
        low, high = 0, self.cells.count - 1
        while low < high:
            middle = (low + high + 1) >> 1
            if self.edges.data[middle] <= time:
                low = middle
            else:
                high = middle - 1
        return low

    def add_block(self, entry: Entry) -> bool:
        cell, edges = self.cell_at(entry.begin), self.edges.data
        if edges[cell] <= entry.begin and entry.end <= edges[cell + 1]:
            block = cython.cast(cython.pointer[Summary], entry + 1)
            summary = cython.cast(cython.pointer[Summary], self.cells.at(cell))
            summary.longest = max(summary.longest, block.longest)
            vote(summary, block.owner, block.lead)
            for state in range(Block.STATES):
                state_times(summary)[state] += state_times(block)[state]
            return True
        if not self.read(entry, self.spans.width, self.spans.data):
            return False
        for index in range(entry.count):
            span = cython.cast(cython.pointer[Span], self.spans.data) + index
            if edges[cell] <= span.begin < span.end <= edges[cell + 1]:
                sum_in(cython.cast(cython.pointer[Summary], self.cells.at(cell)), span, span.end - span.begin)
            else:
                cell = self.cell_at(span.begin)
                self.add_span(span, cell)
        return True

    def add_span(self, span: Span, cell: int) -> None:
        edges = self.edges.data
        while cell < self.cells.count and edges[cell] < span.end:
            overlap = min(span.end, edges[cell + 1]) - max(span.begin, edges[cell])
            if overlap > 0:
                sum_in(cython.cast(cython.pointer[Summary], self.cells.at(cell)), span, overlap)
            cell += 1

"""Reads blocks back: as spans, or summed into the cells of a timeline."""

import cython
import numpy as np
from cython.cimports.analyses.index.blocks import checksum, find_column, state_times, unpack, value_in, vote
from cython.cimports.analyses.index.format import Block, Entry, PackedColumn, Span, Summary
from cython.cimports.analyses.index.packed import PackedArray
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.libc.string import memset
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

    def __init__(self, descriptor: int, width: int, directory: PackedArray) -> None:
        if directory.width != format.ENTRY_WIDTH:
            raise BrokenIndexError
        self.descriptor, self.directory, self.width = descriptor, directory, width
        self.entry = Rows(format.ENTRY_WIDTH, 1)
        self.packed = Rows(1, format.largest_block_words(width))
        self.columns = Rows(format.PackedColumn.width, format.Span.width - 1)  # the track is not stored
        self.blocks, self.places, self.edges = Rows(1, 1), Rows(1, 1), Rows(1, 1)
        self.spans, self.cells = Rows(width, 1), Rows(format.SUMMARY_WIDTH, 1)

    def entry_of(self, index: int, columns: int) -> Entry:
        """The first columns of the entry for one of `blocks`; all 0 if there is none."""
        memset(self.entry.data, 0, 8 * columns)
        self.directory.add_row(self.blocks.data[index], 0, columns, self.entry.data)
        return cython.cast(cython.pointer[Entry], self.entry.data)

    def rows(self, blocks: Ints, begin: int, end: int, least: int) -> Ints:
        """The spans in these blocks that are in the range, and at least that long."""
        self.blocks.load(np.ascontiguousarray(blocks).reshape(-1, 1))
        total, broken, columns = cython.cast(cython.longlong, 0), 0, cython.sizeof(Entry) // 8
        for index in range(self.blocks.count):
            total += min(max(self.entry_of(index, columns).count, 0), Block.ROWS)
        out = self.spans
        out.renew(total)
        with cython.nogil:
            for index in range(self.blocks.count):
                entry = self.entry_of(index, columns)
                if not self.read(entry, out.at(out.count)):
                    broken += 1
                elif begin <= entry.begin and entry.end < end and least <= 0:
                    out.count += entry.count
                else:
                    keep_wanted(out, entry.count, begin, end, least)
        if broken:
            raise BrokenIndexError
        return out.take()

    def profile(self, blocks: Ints, places: Ints, rows: int, edges: Ints) -> Ints:
        """For each row, a Summary of each cell between rising `edges`. `places` has the row for each block.

        Only blocks that cross an edge are read.
        """
        cells = np.zeros((rows, len(edges) - 1, format.SUMMARY_WIDTH), np.int64)
        for view, array in ((self.blocks, blocks), (self.places, places), (self.edges, edges)):
            view.load(np.ascontiguousarray(array).reshape(-1, 1))
        self.cells.load(cells.reshape(-1, format.SUMMARY_WIDTH))
        self.cells_in_row, self.last_cell, broken = len(edges) - 1, 0, 0
        with cython.nogil:
            for index in range(min(self.blocks.count, self.places.count) if self.cells.count else 0):
                self.first_cell = self.places.data[index] * self.cells_in_row
                entry = self.entry_of(index, self.entry.width)
                if not 0 <= self.first_cell < self.cells.count or not self.add_block(entry):
                    broken += 1
        if broken:
            raise BrokenIndexError
        return cells

    def load(self, entry: Entry) -> cython.p_uchar:
        """Its packed bytes, or null if they are broken."""
        data, nothing = cython.cast(cython.p_uchar, self.packed.data), cython.cast(cython.p_uchar, 0)
        if not 0 < entry.size <= 8 * self.packed.capacity - Block.SLACK_BYTES or not 0 < entry.count <= Block.ROWS:
            return nothing
        if pread(self.descriptor, data, entry.size, entry.offset) != entry.size:
            return nothing
        return data if checksum(data, entry.size) == entry.checksum else nothing

    def read(self, entry: Entry, rows: cython.p_longlong) -> bool:
        data, first = self.load(entry), cython.cast(cython.pointer[Span], rows)
        if not data:
            return False
        first.track, first.begin = entry.track, entry.first_begin
        return unpack(data, entry.size, entry.count, self.width, rows)

    def cell_at(self, time: int) -> int:
        """The cell that holds `time`, or the nearest one."""
        low, high = 0, self.cells_in_row - 1
        if self.edges.data[self.last_cell] <= time < self.edges.data[self.last_cell + 1]:
            return self.last_cell
        while low < high:
            middle = (low + high + 1) >> 1
            if self.edges.data[middle] <= time:
                low = middle
            else:
                high = middle - 1
        self.last_cell = low
        return low

    def summary(self, cell: int) -> Summary:
        return cython.cast(cython.pointer[Summary], self.cells.at(self.first_cell + cell))

    def add_block(self, entry: Entry) -> bool:
        cell, edges = self.cell_at(entry.begin), self.edges.data
        if entry.begin < edges[cell] or edges[cell + 1] < entry.end:
            return self.add_spans(entry, cell)
        block, summary = cython.cast(cython.pointer[Summary], entry + 1), self.summary(cell)
        summary.longest = max(summary.longest, block.longest)
        vote(summary, block.owner, block.lead)
        for state in range(Block.STATES):
            state_times(summary)[state] += state_times(block)[state]
        return True

    def add_spans(self, entry: Entry, cell: int) -> bool:
        """Straight from the packed columns, and into a copy that stays in registers: a sixth quicker than unpacking."""
        data, size, edges = self.load(entry), entry.size, self.edges.data
        gaps = cython.cast(cython.pointer[PackedColumn], self.columns.data)
        lengths, states, owners = gaps + 1, gaps + 2, gaps + 3
        for column in range(self.columns.capacity):
            taken = find_column(data, size, entry.count, gaps + column) if data else -1
            if taken < 0:
                return False
            data, size = data + taken, size - taken
        span, summary = cython.declare(Span), self.summary(cell)
        span.end, running = entry.first_begin, summary[0]
        for index in range(entry.count):
            length = value_in(lengths, index)
            span.begin = span.end + value_in(gaps, index) if gaps.bits else span.end + gaps.base
            span.end, span.state, span.owner = span.begin + length, value_in(states, index), value_in(owners, index)
            if not 0 <= span.state < Block.STATES:
                return False
            if edges[cell] <= span.begin < span.end <= edges[cell + 1]:
                running.longest = max(running.longest, length)
                state_times(summary)[span.state] += length
                vote(cython.address(running), span.owner, length)
            elif span.end > edges[0] and span.begin < edges[self.cells_in_row]:
                summary[0], cell = running, self.cell_at(span.begin)
                self.add_span(span, cell)
                summary = self.summary(cell)
                running = summary[0]
        summary[0] = running
        return True

    def add_span(self, span: Span, cell: int) -> None:
        edges = self.edges.data
        while cell < self.cells_in_row and edges[cell] < span.end:
            overlap, summary = min(span.end, edges[cell + 1]) - max(span.begin, edges[cell]), self.summary(cell)
            if overlap > 0:
                summary.longest = max(summary.longest, span.end - span.begin)
                state_times(summary)[span.state] += overlap
                vote(summary, span.owner, overlap)
            cell += 1

"""Sorts a table's spans by track and packs them into blocks."""

import cython
from cython.cimports.analyses.index.blocks import checksum, pack, state_times, vote
from cython.cimports.analyses.index.format import Block, Entry, Span, Summary
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.libc.stdlib import free, realloc
from cython.cimports.libc.string import memset

from analyses.index.format import ENTRY_WIDTH
from analyses.native.arrays import Bytes, Ints


class BlockWriter:
    def __init__(self, width: int) -> None:
        self.width = width
        self.batch = Rows(width)
        self.tails = Rows(3)  # per track, the spans not yet in a block: their address, count and capacity
        self.entries = Rows(ENTRY_WIDTH)
        self.packed = Rows(1, 1 << 14)
        self.packed_size = self.written = 0
        self.held = 0  # bytes of memory that the tails take
        self.failed = False

    def add_all(self, batch: Ints) -> None:
        self.batch.load(batch)
        if batch[:, 0].min() < 0:
            raise ValueError("tracks are numbered from 0")
        new_tracks = max(int(batch[:, 0].max()) + 1 - self.tails.count, 0)
        self.tails.reserve(new_tracks)
        self.tails.count += new_tracks
        with cython.nogil:
            for index in range(self.batch.count):
                self.add(self.batch.data + index * self.width)

    def seal_all(self) -> None:
        """Make blocks of all that is held, however short, and free its memory."""
        with cython.nogil:
            for track in range(self.tails.count):
                tail = self.tails.at(track)
                if tail[1]:
                    self.seal(tail)
                free(cython.cast(cython.p_void, cython.cast(cython.size_t, tail[0])))
                tail[0] = tail[2] = 0
        self.held = 0

    def take_packed(self) -> Bytes:
        """The blocks made since the last call, to be appended to the table's file before the next."""
        if self.failed:
            raise MemoryError
        self.packed.count = (self.packed_size + 7) // 8
        data: Bytes = self.packed.view().reshape(-1).view("u1")[: self.packed_size]
        self.written += self.packed_size
        self.packed_size = 0
        return data

    def add(self, row: cython.p_longlong) -> None:
        width, tail = self.width, self.tails.data + 3 * row[0]
        if tail[1] == tail[2]:
            capacity = min(max(4 * tail[2], 2), Block.ROWS)
            larger = realloc(cython.cast(cython.p_void, cython.cast(cython.size_t, tail[0])), 8 * width * capacity)
            if not larger:
                self.failed = True
                return
            self.held += 8 * width * (capacity - tail[2])
            tail[0], tail[2] = cython.cast(cython.size_t, larger), capacity
        target = cython.cast(cython.p_longlong, cython.cast(cython.size_t, tail[0])) + tail[1] * width
        for column in range(width):
            target[column] = row[column]
        tail[1] += 1
        if tail[1] == Block.ROWS:
            self.seal(tail)

    def seal(self, tail: cython.p_longlong) -> None:
        rows, count = cython.cast(cython.p_longlong, cython.cast(cython.size_t, tail[0])), tail[1]
        tail[1] = 0
        if self.packed_size // 8 + (Block.ROWS + 2) * self.width >= self.packed.capacity:
            self.make_room()
        if self.failed:
            return
        entry = cython.cast(cython.pointer[Entry], self.entries.add())
        memset(entry, 0, 8 * self.entries.width)
        summary = cython.cast(cython.pointer[Summary], entry + 1)
        times = state_times(summary)
        entry.track, entry.first_begin, entry.begin, entry.count = rows[0], rows[1], rows[1], count
        for index in range(count):
            span = cython.cast(cython.pointer[Span], rows + index * self.width)
            length = span.end - span.begin
            entry.begin, entry.end = min(entry.begin, span.begin), max(entry.end, span.end)
            summary.longest = max(summary.longest, length)
            times[span.state] += length
            vote(summary, span.owner, length)
        entry.offset = self.written + self.packed_size
        entry.size = pack(rows, count, self.width, cython.cast(cython.p_uchar, self.packed.data) + self.packed_size)
        entry.checksum = checksum(cython.cast(cython.p_uchar, self.packed.data) + self.packed_size, entry.size)
        self.packed_size += entry.size

    def make_room(self) -> None:
        self.packed.count = self.packed.capacity
        try:
            self.packed.reserve((Block.ROWS + 2) * self.width)
        except MemoryError:
            self.failed = True

"""Merges the streams' batches of records by time. At equal times, the lower stream goes first."""

import cython
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel.records import RECORD_WIDTH
from analyses.native.arrays import Ints


class Merger:
    def __init__(self, streams: int, capacity: int) -> None:
        self.batches: list[Rows | None] = [None] * streams
        self.heap = Rows(2, streams)  # time of the next record, stream
        self.cursors = Rows(2, streams)  # addresses of the next record and of the batch's end
        self.merged = Rows(RECORD_WIDTH, capacity)

    def supply(self, stream: int, batch: Ints) -> None:
        """Give a stream that has no records left its next batch."""
        rows = Rows(RECORD_WIDTH, 1)
        rows.load(batch)
        self.batches[stream] = rows
        if not rows.count or stream < 0 or self.heap.count == self.heap.capacity:
            raise ValueError("an empty or unwanted batch")
        cursor = self.cursors.at(stream)
        cursor[0] = cython.cast(cython.size_t, rows.data)
        cursor[1] = cython.cast(cython.size_t, rows.at(rows.count))
        place = self.heap.count
        entry = self.heap.add()
        entry[0], entry[1] = rows.data[0], stream
        while place and self.is_before(place, (place - 1) // 2):
            self.swap(place, (place - 1) // 2)
            place = (place - 1) // 2

    def run(self) -> int:
        """Add to `merged` until it is full or all is merged (-1), or a stream runs out (its number)."""
        with cython.nogil:
            stream = self.copy(self.merged.capacity - self.merged.count)
        return stream  # noqa: RET504 (a Python object cannot be returned without the GIL)

    def is_before(self, first: int, second: int) -> bool:
        a, b = self.heap.data + 2 * first, self.heap.data + 2 * second
        return a[0] < b[0] or (a[0] == b[0] and a[1] < b[1])

    def swap(self, first: int, second: int) -> None:
        a, b = self.heap.data + 2 * first, self.heap.data + 2 * second
        a[0], a[1], b[0], b[1] = b[0], b[1], a[0], a[1]

    def sink(self) -> None:
        place, child = 0, 1
        while child < self.heap.count:
            if child + 1 < self.heap.count and self.is_before(child + 1, child):
                child += 1
            if not self.is_before(child, place):
                return
            self.swap(place, child)
            place, child = child, 2 * child + 1

    def copy(self, count: int) -> int:
        top, width = self.heap.data, self.merged.width
        while count and self.heap.count:
            stream = top[1]
            cursor = self.cursors.data + 2 * stream
            record = cython.cast(cython.p_longlong, cython.cast(cython.size_t, cursor[0]))
            self.merged.append(record)
            count -= 1
            cursor[0] += 8 * width
            if cursor[0] == cursor[1]:
                self.heap.count -= 1
                self.swap(0, self.heap.count)
                self.sink()
                return stream
            top[0] = record[width]
            self.sink()
        return -1

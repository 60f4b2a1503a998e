"""Arrays that stay packed in memory: the directory of a large trace would take four times as much unpacked."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import cython
import numpy as np
from cython.cimports.analyses.index.blocks import find_column, pack_column
from cython.cimports.analyses.index.format import Block, PackedColumn
from cython.cimports.analyses.native.rows import Rows, bytes_at, items_at

from analyses.base.errors import BrokenIndexError
from analyses.index import format
from analyses.native.arrays import Bytes, Ints

_ROWS_AT_ONCE = 1 << 16


def pack_array(array: Ints) -> bytes:
    rows = Rows(array.shape[1], 1)
    rows.load(np.ascontiguousarray(array))
    packed = Rows(format.largest_block_words(rows.width), rows.count // Block.ROWS + 1)
    out, size = cython.cast(cython.p_uchar, packed.data), cython.cast(cython.longlong, 0)
    for block in range((rows.count + Block.ROWS - 1) // Block.ROWS):
        first = block * Block.ROWS
        for column in range(rows.width):
            size += pack_column(rows.at(first) + column, min(rows.count - first, Block.ROWS), rows.width, out + size)
    content: bytes = out[:size]
    return content


class PackedArray:
    def __init__(self, content: Bytes, count: int, width: int) -> None:
        """`content` is what `pack_array` gave, and then slack."""
        self.content, self.count, self.width = content, count, width
        self.columns = Rows(format.PackedColumn.width)  # of one block after another
        data, size = bytes_at(content), len(content) - Block.SLACK_BYTES
        for block in range((self.count + Block.ROWS - 1) // Block.ROWS):
            for _ in range(self.width):
                column = cython.cast(cython.pointer[PackedColumn], self.columns.add())
                taken = find_column(data, size, min(self.count - block * Block.ROWS, Block.ROWS), column)
                if taken < 0:
                    raise BrokenIndexError
                data, size = data + taken, size - taken
        self.columns.view()  # raises if memory ran out

    def take(self, rows: Ints, first: int, after: int) -> Ints:
        """As `array[rows, first:after]`."""
        found = np.zeros((len(rows), after - first), np.int64)
        self.add_to(found, np.arange(len(rows)), rows, first)
        return found

    def column(self, number: int) -> Ints:
        return self.take(np.arange(self.count), number, number + 1)[:, 0]

    def unpacked(self) -> Ints:
        """A part at a time: for a narrow array, the numbers of all its rows would be as large as itself."""
        found = np.zeros((self.count, self.width), np.int64)
        for first in range(0, self.count, _ROWS_AT_ONCE):
            rows = np.arange(first, min(first + _ROWS_AT_ONCE, self.count))
            self.add_to(found, rows, rows, 0)
        return found

    def add_to(self, sums: Ints, places: Ints, rows: Ints, first: int) -> None:
        """Add each of the rows, from the column `first` on, to its place in `sums`."""
        out = Rows(sums.shape[1], 1)
        out.load(sums)
        places, rows = np.ascontiguousarray(places), np.ascontiguousarray(rows)
        if len(places) != len(rows) or not 0 <= first <= self.width - out.width:
            raise ValueError("no such columns, or not a place for each row")
        place = cython.cast(cython.p_longlong, items_at(places, 8))
        row = cython.cast(cython.p_longlong, items_at(rows, 8))
        for index in range(len(rows)):
            if not (0 <= place[index] < out.count and self.add_row(row[index], first, out.width, out.at(place[index]))):
                raise IndexError("no such row or place")

    if TYPE_CHECKING:  # in the .pxd, so that other modules can inline it
        add_row: Callable[[int, int, int, cython.p_longlong], bool]

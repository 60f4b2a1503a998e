"""A hash map between integers, for code that runs without the GIL and so cannot use a dict."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import cython
from cython.cimports.analyses.native.rows import Rows


class IntMap:
    """Open addressing over (key, value) pairs. Values are never 0, which marks a free slot."""

    def __init__(self) -> None:
        self.slots = Rows(2, 64)
        self.data = self.slots.data
        self.mask, self.shift = 63, 64 - 6
        self.count = 0

    if TYPE_CHECKING:  # in the .pxd, so that other modules can inline them
        find: Callable[[int], cython.p_longlong]
        get: Callable[[int], int]

    def put(self, key: int, value: int) -> None:
        if 4 * self.count > self.mask:  # kept a quarter full, since each collision costs a mispredicted branch
            self.grow()
        if 2 * self.count > self.mask:  # out of memory: a full table would make `find` loop for ever
            return
        slot = self.find(key)
        if slot[1] == 0:
            self.count += 1
        slot[0] = key
        slot[1] = value

    def clear(self) -> None:
        for index in range(self.mask + 1):
            self.data[2 * index + 1] = 0
        self.count = 0

    def grow(self) -> None:
        old, size = self.slots, self.mask + 1
        self.slots = Rows(2, 2 * size)
        self.data = self.slots.data
        self.mask, self.shift = 2 * size - 1, self.shift - 1
        self.count = 0
        for index in range(size):
            if old.data[2 * index + 1] != 0:
                self.put(old.data[2 * index], old.data[2 * index + 1])

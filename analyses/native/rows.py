"""A growing matrix of 64-bit integers that compiled code fills and NumPy reads."""

import mmap
from collections.abc import Callable
from typing import TYPE_CHECKING

import cython
import numpy as np
from cython.cimports.cpython.buffer import Py_buffer, PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer

from analyses.native.arrays import Bytes, Ints

_INTEGERS = np.dtype(np.int64)


def items_at(array: Ints | Bytes, item_bytes: int) -> object:
    """Where an array's items start, for compiled code that will index them as a C array."""
    view = cython.declare(Py_buffer)
    PyObject_GetBuffer(array, cython.address(view), PyBUF_C_CONTIGUOUS)  # a tenth of what `array.ctypes` costs
    start, is_as_declared = view.buf, view.itemsize == item_bytes
    PyBuffer_Release(cython.address(view))
    if not is_as_declared:
        raise ValueError("compiled code needs an array of the declared item size")
    return start


def bytes_at(array: Bytes) -> cython.p_uchar:
    return cython.cast(cython.p_uchar, items_at(array, 1))


class Rows:
    def __init__(self, width: int, capacity: int = 64) -> None:
        self.width = width
        self.count = 0
        self.overflowed = False
        self._use(np.zeros((max(capacity, 1), width), np.int64))

    def _use(self, array: Ints) -> None:
        self.data = cython.cast(cython.p_longlong, items_at(array, 8))
        self.array = array
        self.capacity = len(array)

    def load(self, array: Ints) -> None:
        """Become a view of `array`."""
        if array.dtype != _INTEGERS or array.shape[1:] != (self.width,):
            raise ValueError(f"expected rows of {self.width} integers")
        self._use(array)
        self.count = len(array)

    def reserve(self, extra: int) -> None:
        """Make room for `extra` more rows, so that pointers stay valid while they are added."""
        if self.count + extra > self.capacity:
            larger = np.zeros((max(self.count + extra, 2 * self.capacity), self.width), np.int64)
            larger[: self.count] = self.array[: self.count]
            self._use(larger)

    def view(self) -> Ints:
        if self.overflowed:
            raise MemoryError
        return self.array[: self.count]

    def take(self) -> Ints:
        """Hand over the rows so far, and start again with none."""
        rows = self.view()
        self.renew(1)
        return rows

    def renew(self, capacity: int) -> None:
        """Start again, with room that is not zeroed."""
        self._use(np.empty((max(capacity, 1), self.width), np.int64))
        self.count = 0

    if TYPE_CHECKING:  # in the .pxd, so that other modules can inline it
        at: Callable[[int], cython.p_longlong]

    def add(self) -> cython.p_longlong:
        """A new row for the caller to fill. Earlier pointers may be invalid afterwards."""
        if self.count == self.capacity:
            self.grow()
        self.count += 1
        return self.data + (self.count - 1) * self.width

    def append(self, row: object) -> None:
        """Add a copy of the first `width` words at `row`."""
        source = cython.cast(cython.p_longlong, row)
        target = self.add()
        width = self.width
        for column in range(width):
            target[column] = source[column]

    def grow(self) -> None:
        try:
            self.reserve(1)
        except MemoryError:  # code without the GIL cannot raise, so `view` does it later
            self.overflowed = True
            self.count -= 1


def sparse_rows(width: int, capacity: int) -> Rows:
    """Zeros, of which few will be written. From the heap, they might all be cleared first, and so take memory."""
    rows = Rows(width, 1)
    rows.load(np.frombuffer(mmap.mmap(-1, 8 * width * capacity, mmap.MAP_PRIVATE), np.int64).reshape(-1, width))
    rows.count = 0
    return rows

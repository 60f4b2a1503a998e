"""Lists of words, each kept once under a small number. Several threads may add to them, without the GIL."""

import cython
import numpy as np
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.cpython.pythread import (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from cython.cimports.libc.string import memcmp, memcpy

from analyses.native.arrays import Ints


def mixed(digest: int, value: int) -> int:
    digest = (digest ^ value) * (~cython.cast(cython.ulonglong, 0) // 255 * 0x2545F491 | 1)
    return digest ^ digest >> 29


class WordLists:
    """Number 0 is the empty list. Growing takes the GIL, so nobody waits for the lock while holding that."""

    def __init__(self, most_words: int) -> None:
        self.most_words, self.is_full = most_words, False
        self.words, self.starts, self.numbers = Rows(1), Rows(1), IntMap()
        self.starts.count = 2
        self.lock = PyThread_allocate_lock()
        if not self.lock:
            raise MemoryError

    def __dealloc__(self) -> None:
        if self.lock:
            PyThread_free_lock(self.lock)

    def number(self, words: cython.p_longlong, count: int) -> int:
        """0 for a new one, once there are too many words."""
        digest = 0
        for index in range(count):
            digest = mixed(digest, words[index])
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        number = self.numbers.get(digest)
        while number and not self.holds(number, words, count):
            digest += 1
            number = self.numbers.get(digest)
        if not number:
            number = self.append(digest, words, count)
        PyThread_release_lock(self.lock)
        return number

    def holds(self, number: int, words: cython.p_longlong, count: int) -> bool:
        first, end = self.starts.data[number], self.starts.data[number + 1]
        return end - first == count and memcmp(self.words.at(first), words, 8 * count) == 0

    def append(self, digest: int, words: cython.p_longlong, count: int) -> int:
        first = self.words.count
        if first > self.most_words:
            self.is_full = True
            return 0
        has_room = first + count <= self.words.capacity and self.starts.count < self.starts.capacity
        if not has_room and not self.grow(count):
            return 0
        memcpy(self.words.at(first), words, 8 * count)
        self.words.count += count
        self.starts.add()[0] = self.words.count
        self.numbers.put(digest, self.starts.count - 2)
        return self.starts.count - 2

    def grow(self, count: int) -> bool:
        """In large steps, as room that is not yet used costs nothing and a copy does."""
        try:
            self.starts.reserve(1)
            if self.words.count + count > self.words.capacity:
                self.words.reserve(count + min(7 * self.words.count, self.most_words - self.words.count))
        except MemoryError:  # code without the GIL cannot raise, so `arrays` does it later
            self.words.overflowed = True
        return not self.words.overflowed

    def add(self, words: list[int]) -> int:
        """The words are unsigned."""
        rows = Rows(1, 1)
        rows.load(np.array(words, np.uint64).view(np.int64).reshape(-1, 1))
        with cython.nogil:
            number = self.number(rows.data, rows.count)
        return number  # noqa: RET504 (an object cannot be made without the GIL)

    def arrays(self) -> tuple[Ints, Ints]:
        """The words, and where each list starts and the last ends. What is added later leaves them as they are."""
        with cython.nogil:
            PyThread_acquire_lock(self.lock, WAIT_LOCK)
        try:
            return self.words.view(), self.starts.view()
        finally:
            PyThread_release_lock(self.lock)

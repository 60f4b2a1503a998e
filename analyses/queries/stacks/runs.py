"""Many short lists of numbers, held end to end in one array."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from analyses.native.arrays import Ints, Mask

Numbers: TypeAlias = np.ndarray[Any, np.dtype[np.uint32]]
_AT_ONCE = 4096


class Runs(NamedTuple):
    numbers: Numbers
    firsts: Ints
    ends: Ints

    @classmethod
    def of(cls, packed: list[bytes]) -> "Runs":
        """It empties the list as it goes, so that the numbers are never in memory twice."""
        lengths, content = np.fromiter(map(len, packed), np.int64, len(packed)) // 4, bytearray()
        while packed:
            content += b"".join(packed[:_AT_ONCE])
            del packed[:_AT_ONCE]
        ends = lengths.cumsum()
        return cls(np.frombuffer(content, np.uint32), ends - lengths, ends)

    def take(self, rows: Ints | Mask | slice) -> "Runs":
        return Runs(self.numbers, self.firsts[rows], self.ends[rows])

    def parts(self) -> Iterator["Runs"]:
        """A few runs at a time, each part with an array that holds just its own, in order."""
        for first in range(0, len(self.firsts), _AT_ONCE):
            yield self.take(slice(first, first + _AT_ONCE)).compact()

    def compact(self) -> "Runs":
        lengths = self.ends - self.firsts
        ends = lengths.cumsum()
        shifts = np.repeat(self.ends - ends, lengths)
        return Runs(self.numbers[np.arange(len(shifts)) + shifts], ends - lengths, ends)

    def packed(self, table: Numbers) -> Iterator[bytes]:
        """Each run, with `table[number]` for each number."""
        for part in self.parts():
            content, edges = table[part.numbers].tobytes(), [0, *(4 * part.ends).tolist()]
            yield from [content[first:end] for first, end in pairwise(edges)]

    def first_place(self, is_wanted: Mask) -> Ints:
        """In each run, the place of the first number that `is_wanted`; or its length."""
        found = self.ends - self.firsts
        rows, place = np.flatnonzero(found), 0
        while len(rows) and is_wanted.any():
            found[rows[is_wanted[self.numbers[self.firsts[rows] + place]]]] = place
            place += 1
            rows = rows[found[rows] > place]
        return found

    def ranks(self, values: list[Any]) -> Ints:
        """Each run's place, if they were sorted as lists of `values[number]`. Equal ones keep their order."""
        big_endian = ranks_of(values).astype(">u4")  # whose bytes compare as their numbers do
        keys = list(self.packed(big_endian))
        found = np.empty(len(keys), np.int64)
        found[sorted(range(len(keys)), key=keys.__getitem__)] = np.arange(len(keys))
        return found


def ranks_of(values: list[Any]) -> Numbers:
    """Equal values share a rank."""
    ranks = {value: rank for rank, value in enumerate(sorted(set(values)))}
    return np.array([ranks[value] for value in values], np.uint32)

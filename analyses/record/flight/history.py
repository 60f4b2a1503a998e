"""The latest rounds, packed, in bounded memory."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from analyses.base.times import GIGA
from analyses.native.arrays import Bytes
from analyses.native.slack import Slack
from analyses.record.flight.packing import cut, pack, unpack
from analyses.record.perf_events.tap import Round

_PART_BYTES = 2 << 20  # after a hitch, a round may be as large as all the buffers. It is decoded a part at a time
_MOST_NOTE_BYTES = 8 << 20
_READING_MARGIN_NS = 5 * GIGA  # in which even thousands of counters have each been read


class Part(NamedTuple):
    size: int  # of its records
    packed: bytes


def parts_of(records: bytes) -> tuple[Part, ...]:
    parts, begin = [], 0
    while begin < len(records):
        end = cut(records, begin, _PART_BYTES)
        parts.append(Part(end - begin, pack(records[begin:end])))
        begin = end
    return tuple(parts)


class Held(NamedTuple):
    """A round."""

    since: int  # the time of the one before
    time: int
    shed: int
    size: int  # of its records
    parts: tuple[Part, ...]
    notes: bytes  # that a file needs which begins after it
    changes: bytes
    readings: bytes
    settled: int = 0

    @property
    def weight(self) -> int:
        return sum(len(part.packed) for part in self.parts) + len(self.notes) + len(self.changes) + len(self.readings)


def unpacked(parts: Sequence[Part]) -> tuple[Bytes, int]:
    """A window that has all their records, and their size."""
    size = sum(part.size for part in parts)
    window, at = np.empty(size + Slack.BYTES, np.uint8), 0
    for part in parts:
        unpack(part.packed, window[at : at + part.size])
        at += part.size
    return window, size


def windows_of(rounds: Iterable[Held]) -> Iterator[tuple[Bytes, int]]:
    """Small parts share a window."""
    parts, size = list[Part](), 0
    for part in (part for one in rounds for part in one.parts):
        if parts and size + part.size > 2 * _PART_BYTES:
            yield unpacked(parts)
            parts, size = [], 0
        parts.append(part)
        size += part.size
    yield unpacked(parts)


def weight_of(rounds: Iterable[Held]) -> int:
    return sum(one.weight for one in rounds)


class History:
    """What older rounds said of threads and mappings is kept, until a fresh inventory takes its place."""

    def __init__(self, inventory: bytes, since: int, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self._rounds: deque[Held] = deque()
        self._before, self._inventory_bytes = bytearray(inventory), len(inventory)
        self._next_inventory: tuple[int, bytes] | None = None  # with the time at which it was begun
        self.since = self.until = since  # it has all events between the two
        self.size = 0
        self.full_at = 0  # when it last dropped a round for lack of room

    def add(self, taken: Round) -> Held:
        time, notes = max(taken.time, self.until + 1), b"".join(taken.notes)
        size, parts = len(taken.records), parts_of(taken.records)
        held = Held(self.until, time, taken.shed, size, parts, notes, taken.changes, taken.readings, taken.settled)
        self._rounds.append(held)
        self.size, self.until = self.size + held.weight, time
        while self.size > self.most_bytes and len(self._rounds) > 1:
            self._drop_oldest()
            self.full_at = time
        return held

    def forget_before(self, time: int) -> None:
        while self._rounds and self._rounds[0].time < time:
            self._drop_oldest()

    @property
    def needs_inventory(self) -> bool:
        return self._next_inventory is None and len(self._before) > self._inventory_bytes + _MOST_NOTE_BYTES

    def add_inventory(self, begun_at: int, inventory: bytes) -> None:
        self._next_inventory = begun_at, inventory

    def _drop_oldest(self) -> None:
        oldest = self._rounds.popleft()
        self.size -= oldest.weight
        self.since = oldest.time
        self._before += oldest.notes + oldest.changes
        if self._next_inventory and self._next_inventory[0] <= oldest.time:
            self._before, self._next_inventory = bytearray(self._next_inventory[1]), None
            self._inventory_bytes = len(self._before)

    def after(self, begin: int) -> list[Held]:
        return [*takewhile(lambda one: one.time > begin, reversed(self._rounds))][::-1]

    def between(self, begin: int, end: int) -> list[Held]:
        """The whole rounds that hold this time."""
        return [one for one in self.after(begin) if one.since < end]

    def notes_before(self, begin: int) -> bytes:
        """For a file whose first round is the one that holds this time, with the readings that lead up to that."""
        earlier = [one for one in self._rounds if one.time <= begin]
        readings = (one.readings for one in earlier if one.time > begin - _READING_MARGIN_NS)
        return b"".join([self._before, *(one.notes + one.changes for one in earlier), *readings])

    def notes_after(self, end: int) -> bytes:
        """The next readings, and the notes of groups that were taken too late for a file that ends then."""
        return b"".join(one.readings + one.changes for one in self.between(end, end + _READING_MARGIN_NS))

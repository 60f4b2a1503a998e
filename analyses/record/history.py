"""The latest rounds, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator

from analyses.base.times import GIGA
from analyses.record.tap import Round

_MOST_NOTE_BYTES = 8 << 20
_READING_MARGIN_NS = 5 * GIGA  # in which even thousands of counters have each been read


class History:
    """What older rounds said of threads and mappings is kept, until a fresh inventory can take its place."""

    def __init__(self, take_inventory: Callable[[], bytes], most_bytes: int) -> None:
        self._take_inventory, self._most_bytes = take_inventory, most_bytes
        self._rounds: deque[Round] = deque()
        self._before = bytearray(take_inventory())
        self._inventory_bytes = len(self._before)
        self._next_inventory: tuple[int, bytes] | None = None  # with the time of the round that it follows
        self.since = 0  # no event after this time has been dropped
        self.size = 0

    def add(self, taken: Round) -> None:
        self._rounds.append(taken)
        self.size += len(taken.records)
        while self.size > self._most_bytes and len(self._rounds) > 1:
            self._drop_oldest()
        if self._next_inventory is None and len(self._before) > self._inventory_bytes + _MOST_NOTE_BYTES:
            self._next_inventory = taken.time, self._take_inventory()

    def forget_before(self, time: int) -> None:
        while self._rounds and self._rounds[0].time < time:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        oldest = self._rounds.popleft()
        self.size -= len(oldest.records)
        self.since = oldest.time
        self._before += b"".join([*oldest.notes, oldest.changes])
        if self._next_inventory and self._next_inventory[0] <= oldest.time:
            self._before, self._next_inventory = bytearray(self._next_inventory[1]), None
            self._inventory_bytes = len(self._before)

    def between(self, begin: int, end: int) -> Iterator[Round]:
        """The whole rounds that hold this time."""
        for taken in self._rounds:
            if taken.time > begin:
                yield taken
            if taken.time >= end:
                return

    def notes_around(self, kept: list[Round]) -> bytes:
        """The readings on both sides of these rounds, and the notes of groups that were taken too late for them."""
        if not kept:
            return b""
        inside, first, last = set(map(id, kept)), kept[0].time, kept[-1].time
        near = (one for one in self._rounds if first - _READING_MARGIN_NS < one.time < last + _READING_MARGIN_NS)
        return b"".join(
            one.readings + (one.changes if one.time >= last else b"") for one in near if id(one) not in inside
        )

    def notes_before(self, begin: int) -> bytes:
        """For the rounds that `between` leaves out."""
        earlier = (one for one in self._rounds if one.time <= begin)
        return b"".join([self._before, *(note for one in earlier for note in (*one.notes, one.changes))])

"""What fires the flight recorder, and what it then keeps."""

from dataclasses import dataclass
from typing import NamedTuple

from analyses.base.times import GIGA, Range
from analyses.record.progress import Seen


@dataclass(frozen=True)
class Trigger:
    over_ns: int = 0  # with 0, only a signal fires it
    keep_ns: int = 3 * GIGA
    threads: tuple[str, ...] = ()
    processes: tuple[str, ...] = ()
    count: int = 1
    memory_bytes: int = 256 << 20
    groups: tuple[str, ...] = ()

    @property
    def context_ns(self) -> int:
        """How much of one check the next sees again: to learn habits from, and to see a delay whole."""
        return max(GIGA * 3 // 2, 4 * self.over_ns)

    def around(self, begin: int, end: int) -> Range:
        """A cause comes before its delay, and so do the habits that it departs from."""
        margin = max(self.keep_ns - (end - begin), self.keep_ns // 2)
        after = min(margin // 3, GIGA)
        return Range(begin - (margin - after), end + after)


class Checked(NamedTuple):
    firing: Seen | None
    worst: list[Seen]
    is_going_on: bool = False  # the delay that fires

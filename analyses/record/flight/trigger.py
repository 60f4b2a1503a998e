"""What fires the flight recorder, what it then keeps, and what it may spend."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from analyses.base.times import GIGA, Range

if TYPE_CHECKING:
    from analyses.trace import Trace


@dataclass(frozen=True)
class Trigger:
    over_ns: int = 0  # with 0, only a signal fires it
    keep_ns: int = 3 * GIGA
    threads: tuple[str, ...] = ()
    processes: tuple[str, ...] = ()
    count: int | None = 1  # None for no end
    memory_bytes: int = 128 << 20
    groups: tuple[str, ...] = ()
    cpu_share: float | None = None  # of one CPU; None for the usual one
    repeat_ns: int = 0  # for so long after a file, another incident of its service or program gets none
    overview: Callable[["Trace", Range], object] | None = None  # is made of each look, for a screen

    def around(self, begin: int, end: int) -> Range:
        """A cause comes before its delay, and so do the habits that it departs from."""
        margin = max(self.keep_ns - (end - begin), self.keep_ns // 2)
        after = min(margin // 3, GIGA)
        return Range(begin - (margin - after), end + after)

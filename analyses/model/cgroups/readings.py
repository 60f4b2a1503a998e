"""Counters of the kernel that the recorder read from time to time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analyses.native.arrays import Table
from analyses.native.struct import Struct

MACHINE, NETWORK = "machine", "net:"  # subjects; the second is followed by a namespace
SWAPPED_IN, LISTEN_OVERFLOWS = "vmstat pswpin", "netstat ListenOverflows"


def group_subject(hierarchy: int, inode: int) -> str:
    """As the recorder names a cgroup. In a trace, the subject is its path."""
    return f"cgroup:{hierarchy}:{inode}"


class Reading(Struct):
    series: int  # stands for a subject and a counter
    time: int  # may lie outside the trace
    value: int


class Growth(NamedTuple):
    """How much a counter grew between two readings."""

    amount: int
    begin: int
    end: int


class Readings:
    def __init__(self, series: Sequence[tuple[str, str]], rows: Table) -> None:
        """`rows` are sorted by series and time."""
        self._rows, self._starts = rows, rows["series"].searchsorted(np.arange(len(series) + 1))
        self._series: dict[str, dict[str, int]] = {}
        for number, (subject, counter) in enumerate(series):
            self._series.setdefault(subject, {})[counter] = number

    def subjects(self, counter: str) -> list[str]:
        return [subject for subject, counters in self._series.items() if counter in counters]

    def counters(self, subject: str) -> list[str]:
        return list(self._series.get(subject, ()))

    def around(self, subject: str, counter: str, begin: int, end: int) -> Table:
        """The readings in this time, with the last before it and the first after it."""
        number = self._series.get(subject, {}).get(counter)
        rows = self._rows[:0] if number is None else self._rows[self._starts[number] : self._starts[number + 1]]
        first, last = int(rows["time"].searchsorted(begin, "right")), int(rows["time"].searchsorted(end))
        return rows[max(first - 1, 0) : last + 1]

    def growth_inside(self, subject: str, counter: str, begin: int, end: int) -> Growth | None:
        """Between the first and the last reading in this time."""
        times = self.around(subject, counter, begin, end)["time"]
        times = times[(times >= begin) & (times <= end)]
        return self.growth(subject, counter, int(times[0]), int(times[-1])) if len(times) else None

    def growth(self, subject: str, counter: str, begin: int, end: int) -> Growth | None:
        """Between the readings that enclose this time. None if it has none on one side.

        A counter that falls has started again from 0, as when a service restarts in a new group of the same path.
        """
        rows = self.around(subject, counter, begin, end)
        if not len(rows) or rows["time"][0] > begin or rows["time"][-1] < end:
            return None
        steps = np.diff(rows["value"])
        return Growth(int(np.where(steps < 0, rows["value"][1:], steps).sum()), *rows["time"][[0, -1]].tolist())

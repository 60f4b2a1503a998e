"""Which times the cells of a timeline stand for, and how the view moves."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from analyses.base.times import Range, format_time
from analyses.native.arrays import Ints
from analyses.queries.sched.cells import cells_of

_SHORTEST_GAP = 3  # cells


@dataclass(frozen=True)
class Scale:
    view: Range
    width: int

    @cached_property
    def edges(self) -> Ints:
        """A cell is never less than a nanosecond."""
        whole, rest = divmod(max(self.view.length, self.width), self.width)
        cells = np.arange(self.width + 1)
        found: Ints = self.view.begin + whole * cells + rest * cells // self.width
        return found

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.edges)

    @property
    def step(self) -> int:
        return max(self.view.length // self.width, 1)

    def cell(self, time: int) -> int:
        """The cell that holds the time, or the nearest one."""
        return int(self.cells(np.array(time)))

    def cells(self, times: Ints) -> Ints:
        return cells_of(self.edges, times)

    def time(self, cell: int) -> int:
        """The middle of a cell."""
        cell = min(max(cell, 0), self.width - 1)
        return int(self.edges[cell] + self.edges[cell + 1]) // 2

    def covered(self, begin: int, end: int) -> tuple[int, int]:
        """The first cell that lies wholly in this stretch, and the one after the last."""
        return int(self.edges.searchsorted(begin)), int(self.edges.searchsorted(end, "right")) - 1

    def holds(self, time: int) -> bool:
        return self.view.begin <= time <= self.view.end


def round_times(view: Range, cells: int) -> list[tuple[int, str]]:
    """The roundest times in the view whose labels fit side by side in so many cells, with those labels."""
    gaps = (step * 10**power for power in count() for step in (1, 2, 5))
    gap = next(g for g in gaps if g * cells >= view.length * (len(format_time(view.end, g)) + _SHORTEST_GAP))
    times = range(-(-view.begin // gap) * gap, view.end, gap)
    return [(time, format_time(time, gap) if time else "0") for time in times]


def placed(begin: int, length: int, whole: Range) -> Range:
    """A view of this length, as near to `begin` as the trace allows."""
    length = min(length, whole.length)
    begin = min(max(begin, whole.begin), whole.end - length)
    return Range(begin, begin + length)


def zoomed(scale: Scale, cursor: int, factor: float, whole: Range) -> Range:
    """The cursor stays in its cell."""
    view = scale.view
    length = max(int(view.length * factor), scale.width)
    return placed(cursor - (cursor - view.begin) * length // max(view.length, 1), length, whole)


def framing(span: Range, width: int, whole: Range, parts: int = 2) -> Range:
    """A view of the span, with one of so many parts of its length to spare."""
    length = max(span.length + span.length // parts, width)
    return placed(span.begin - (length - span.length) // 2, length, whole)


def revealing(view: Range, time: int, whole: Range) -> Range:
    return view if view.begin <= time < view.end else placed(time - view.length // 2, view.length, whole)

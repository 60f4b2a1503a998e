"""Stacks merged from their outermost frames, as a flame graph draws them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.times import Range
from analyses.native.arrays import Ints
from analyses.queries.stacks.runs import Runs, ranks_of
from analyses.queries.stacks.tallies import Sighting, Tallies, tallies
from analyses.symbols.frame import StackFrame
from analyses.symbols.meaning import is_switch, is_tracer
from analyses.trace import Trace

Trail = tuple[str, ...]  # the names from the root's child down to a flame


class _Rows:
    """The tallies, sorted by their trails, so that those under any flame follow one another."""

    def __init__(self, found: Tallies) -> None:
        self.frames, self.comms, names = found.frames, found.comms, [frame.name for frame in found.frames]
        numbers, firsts, ends = _without_tracer(found.stacks, found.frames)
        stacks = Runs(numbers[::-1], len(numbers) - ends, len(numbers) - firsts)
        self.places = np.lexsort((stacks.ranks(names), found.sums["comm"]))  # among the tallies
        self.stacks, self.sums = stacks.take(self.places), found.sums.take(self.places)  # outermost first
        self.name_ranks = ranks_of(names)
        self.times = np.append(0, self.sums["duration_ns"].cumsum())  # before each

    def names_at(self, first: int, end: int, depth: int) -> Ints:
        """A number for the name that follows `depth` others in each one's trail; -1 where none does."""
        if not depth:
            return np.array(self.sums["comm"][first:end])
        places, found = self.stacks.firsts[first:end] + (depth - 1), np.full(end - first, -1)
        goes_on = places < self.stacks.ends[first:end]
        found[goes_on] = self.name_ranks[self.stacks.numbers[places[goes_on]]]
        return found

    def frame(self, row: int, depth: int) -> StackFrame:
        if depth < 2:
            return StackFrame(self.comms[self.sums["comm"][row]] if depth else "all", False)
        return self.frames[self.stacks.numbers.item(self.stacks.firsts.item(row) + depth - 2)]

    def trail(self, row: int, depth: int) -> Trail:
        first = self.stacks.firsts.item(row)
        numbers = self.stacks.numbers[first : first + depth - 1].tolist()
        return self.frame(row, 1).name, *(self.frames[number].name for number in numbers)


def _without_tracer(stacks: Runs, frames: list[StackFrame]) -> Runs:
    """As `meaning.without_tracer`."""
    lengths = stacks.ends - stacks.firsts
    switch = stacks.first_place(np.array([is_switch(frame) for frame in frames], np.bool_))
    other = stacks.first_place(np.array([not is_tracer(frame) for frame in frames], np.bool_))
    cuts = np.where((switch > 0) & (switch < lengths), switch, np.where(other < lengths, other, 0))
    return stacks._replace(firsts=stacks.firsts + cuts)


class Flame:
    """A function, with all that ran or waited under it by one chain of callers. The root's children are threads.

    A graph may have millions, and a screen shows a few thousand. So each is worked out when it is looked at.
    """

    def __init__(self, rows: _Rows, first: int, end: int, depth: int) -> None:
        self.rows, self._first, self._end, self._depth = rows, first, end, depth
        self.duration_ns: int = rows.times.item(end) - rows.times.item(first)

    @cached_property
    def count(self) -> int:
        return int(self.rows.sums["count"][self._first : self._end].sum())

    @cached_property
    def frame(self) -> StackFrame:
        """Functions in several files may share a name. This is the one in the largest tally."""
        places = self.rows.places[self._first : self._end]
        return self.rows.frame(self._first + int(places.argmin()) if len(places) else 0, self._depth)

    @cached_property
    def longest(self) -> Sighting:
        sums, places = self.rows.sums[self._first : self._end], self.rows.places[self._first : self._end]
        if not len(sums):
            return Sighting(0, 0, 0)
        rows = np.flatnonzero(sums["length"] == sums["length"].max())
        row = rows[np.lexsort((places[rows], sums["begin"][rows]))[0]]
        return Sighting(*(int(sums[column][row]) for column in Sighting._fields))

    @cached_property
    def children(self) -> dict[str, "Flame"]:
        """Widest first."""
        rows, depth = self.rows, self._depth + 1
        changes = np.flatnonzero(np.diff(rows.names_at(self._first, self._end, self._depth), prepend=-1))
        edges = pairwise([*(self._first + changes).tolist(), self._end])
        found = [(rows.frame(first, depth).name, Flame(rows, first, end, depth)) for first, end in edges]
        return dict(sorted(found, key=lambda item: (-item[1].duration_ns, item[0])))

    def along(self, trail: Trail) -> list["Flame"]:
        """Itself, and those on the trail as far as that exists."""
        found = [self]
        for name in trail:
            if name not in found[-1].children:
                break
            found.append(found[-1].children[name])
        return found


@dataclass(frozen=True)
class FlameGraph:
    root: Flame
    hints: list[str]


def flame_graph(trace: Trace, within: Range, threads: tuple[int, ...], on_cpu: bool) -> FlameGraph:
    found = tallies(trace, within, threads, on_cpu)
    rows = _Rows(found)
    return FlameGraph(Flame(rows, 0, len(found), 0), found.hint())


def is_match(name: str, text: str) -> bool:
    return bool(text) and text.lower() in name.lower()


def matches(root: Flame, text: str) -> list[tuple[Trail, Flame]]:
    """Widest first. One that lies under another is left out, so their times add up."""
    rows = root.rows
    depths = 2 + rows.stacks.first_place(np.array([is_match(frame.name, text) for frame in rows.frames], np.bool_))
    depths[np.array([is_match(comm, text) for comm in rows.comms], np.bool_)[rows.sums["comm"]]] = 1
    matching = np.flatnonzero(depths < 2 + rows.stacks.ends - rows.stacks.firsts)
    stacks, depths = rows.stacks.take(matching), depths[matching]
    trails = stacks._replace(ends=stacks.firsts + depths - 1).packed(rows.name_ranks)
    found, place = [], 0
    for _, alike in groupby(zip(rows.sums["comm"][matching].tolist(), trails, strict=True)):
        checkpoint()
        first, depth, count = matching.item(place), depths.item(place), len(list(alike))
        found.append((rows.trail(first, depth), Flame(rows, first, first + count, depth)))
        place += count
    return sorted(found, key=lambda match: (-match[1].duration_ns, match[0]))


def beside(root: Flame, top: Trail, trail: Trail, direction: int) -> Trail | None:
    """The next flame to the right, or with direction -1 to the left, at the same depth under `top`."""
    flames = root.along(trail)
    for depth in reversed(range(len(top), len(trail))):
        names = list(flames[depth].children)[::direction]
        further = names[names.index(trail[depth]) + 1 :]
        pending = [((*trail[:depth], name), flames[depth].children[name]) for name in reversed(further)]
        while pending:
            other, flame = pending.pop()
            if len(other) == len(trail):
                return other
            pending += [((*other, name), child) for name, child in flame.children.items()][::-direction]
    return None

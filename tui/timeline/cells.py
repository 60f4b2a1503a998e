"""A row of a timeline, as it is being painted."""

from collections.abc import Mapping
from enum import IntEnum
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from textual.strip import Strip

from analyses.native.arrays import Ints, Mask
from tui.drawing.lines import shortened
from tui.drawing.look import RAMP, Ink

State = TypeVar("State", bound=IntEnum)
_Glyphs: TypeAlias = np.ndarray[Any, np.dtype[np.str_]]
_INKS = list(Ink)
CODES = {ink: code for code, ink in enumerate(_INKS)}
_GLYPHS = np.array([ink.glyph for ink in _INKS])
_RAMP = np.array(list(RAMP))
_STYLES = [ink.style for ink in _INKS] + [ink.label_style for ink in _INKS]
_LABEL_STYLES_FROM = len(_INKS)  # in _STYLES
NARROWEST_LABEL = 4
MOST_COUNTED = 10  # from here on, a number is drawn as +
_CELLS_PER_MARK = 8
_RARE_FACTOR = 4  # times the median
OWN_HATCH, OTHERS_HATCH = 2, 6  # cells between the marks of a loss on the row's own CPU, and on any


def codes_by_state(states: type[State], inks: Mapping[State, Ink]) -> Ints:
    """An array that a column of states can index. It is an error if a state has no ink."""
    codes = np.zeros(max(states) + 1, np.int64)
    for state in states:
        codes[state] = CODES[inks[state]]
    return codes


def busy_levels(busy: Ints, lengths: Ints) -> Ints:
    """Rounded: 0 is next to nothing, and one past the ramp is the whole cell."""
    levels: Ints = (2 * (len(RAMP) + 1) * busy + lengths) // (2 * lengths)
    return levels


def runs(values: Ints | Mask) -> list[tuple[int, int]]:
    """The first cell and the one after the last, for each run of equal values."""
    return list(pairwise([0, *((values[1:] != values[:-1]).nonzero()[0] + 1).tolist(), len(values)]))


class Cells:
    """`shade`, `count` and `paint` also work on many rows at once, which `rows` then parts."""

    def __init__(self, inks: Ints, glyphs: _Glyphs | None = None) -> None:
        self.inks = inks.copy()
        self._glyphs = _GLYPHS[inks] if glyphs is None else glyphs
        self._is_label, self._is_taken = np.zeros(inks.shape, np.bool_), np.zeros(inks.shape, np.bool_)

    def rows(self) -> list["Cells"]:
        return list(map(Cells, self.inks, self._glyphs))

    def shade(self, busy: Ints, lengths: Ints, inks: Ints | int, slight: Ink | None = None) -> None:
        """A cell that was busy for part of its time is a bar of the nearest height. Less than any bar is `slight`."""
        levels = busy_levels(busy, lengths)
        self.inks = np.where(levels > 0, inks, self.inks)
        self._glyphs[levels > 0] = _GLYPHS[self.inks[levels > 0]]
        partial = (levels > 0) & (levels <= len(RAMP))
        self._glyphs[partial] = _RAMP[levels[partial] - 1]
        if slight:
            self.paint((busy > 0) & (levels == 0), slight)

    def count(self, numbers: Ints, ink: Ink, least: int = 1) -> None:
        for number in np.unique(numbers[numbers >= least].clip(0, MOST_COUNTED)).tolist():
            self.paint(numbers >= number, ink, str(number) if number < MOST_COUNTED else "+")

    def mark_rare(self, lengths: Ints) -> None:
        """Given the longest hidden event in each cell. Where they are common, only those that stand out are marked."""
        if not np.count_nonzero(lengths):
            return
        lengths = np.where(np.diff(lengths, prepend=0) == 0, 0, lengths)  # one event may touch several cells
        cells = np.flatnonzero(lengths)
        most = max(len(lengths) // _CELLS_PER_MARK, 1)
        if len(cells) > most:
            cells = cells[np.argsort(-lengths[cells], kind="stable")]
            rare = np.count_nonzero(lengths >= _RARE_FACTOR * lengths[cells[len(cells) // 2]])
            cells = cells[: min(max(rare, 1), most)]
        self.mark(cells, Ink.DELAY)

    def paint(self, where: Mask | Ints | slice, ink: Ink, glyph: str = "") -> None:
        self.inks[where], self._glyphs[where] = CODES[ink], glyph or ink.glyph

    def mark(self, where: Mask | Ints, ink: Ink) -> None:
        """Paint something that no label may cover."""
        self.paint(where, ink)
        self._is_taken[where] = True

    def reserve(self, first: int, after: int) -> None:
        """No later label may cover these."""
        self._is_taken[first:after] = True

    def hatch(self, lost: Mask, every: int) -> None:
        """What was recorded during a loss still shows between the marks."""
        if np.count_nonzero(lost):
            is_due = (np.arange(len(lost)) % every == 0) | ~np.append(False, lost[:-1])
            self.paint(lost & is_due & ~self._is_taken & (self.inks != CODES[Ink.NOTHING]), Ink.LOST)

    def label(self, first: int, after: int, text: str, may_shorten: bool = False) -> None:
        """In the widest free part of a run of cells, leaving its ends to show their glyph if there is room."""
        if after - first < NARROWEST_LABEL:
            return
        taken = self._is_taken[first:after]
        free = range(len(taken))
        if np.count_nonzero(taken):
            free = max((range(*run) for run in runs(taken) if not taken[run[0]]), key=len, default=range(0))
        room = len(free)
        if room < (NARROWEST_LABEL if may_shorten else len(text) + 2):
            return
        if not text.isascii():
            text = "".join(char if cell_len(char) == 1 else "?" for char in text)  # a cell each, to keep time in step
        text = f" {text} " if room >= len(text) + 4 else shortened(text, room)
        start = first + free.start + (1 if room > len(text) else 0)
        place = slice(start, start + len(text))
        self.inks[place] = np.bincount(self.inks[place]).argmax()
        self._glyphs[place], self._is_label[place], self._is_taken[place] = list(text), True, True

    def strip(self) -> Strip:
        """Cells of one style are one segment, which is one escape sequence to the terminal."""
        looks, text = self.inks + _LABEL_STYLES_FROM * self._is_label, "".join(self._glyphs.tolist())
        numbers = looks.tolist()
        return Strip([Segment(text[first:after], _STYLES[numbers[first]]) for first, after in runs(looks)], len(text))

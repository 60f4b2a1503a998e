"""A table on the screen, with its order and its chosen row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rich.style import Style
from textual.strip import Strip

from tui.columns import Column
from tui.drawing.lines import line, wrapped
from tui.drawing.look import BOLD, CHOSEN, FAINT, PLAIN
from tui.drawing.table import TableLayout, lay_out, scrolled
from tui.panes.base.long_rows import LongRows, Rows
from tui.state.position import RowChoice


def placeholder(waiting: str) -> list[Strip]:
    return [line((f" {waiting}", FAINT))]


def _itself(row: Any) -> object:
    return row


def _plain(row: Any) -> Style:
    return PLAIN


@dataclass
class Listing:
    """Made anew for each frame. What lasts is its RowChoice, which the position keeps under `name`."""

    name: str
    title: str
    columns: Sequence[Column]
    fetch: Callable[[], Rows | None]  # None until the rows are there
    enter: Callable[[Any], None]
    empty: str = "none in this range"
    sort: str | None = None  # until the user chooses
    identify: Callable[[Any], object] = _itself
    style: Callable[[Any], Style] = _plain
    note: str = ""


@dataclass
class Chart:
    title: str
    draw: Callable[[int, int], list[Strip] | None]  # None until it is there
    note: str = ""


class _Sorted(NamedTuple):
    source: Rows
    order: tuple[str, bool]  # the column's key, and whether it is reversed
    rows: Rows


class Sorter:
    """Remembers each table's last order, as sorting 100,000 rows takes longer than a frame."""

    def __init__(self) -> None:
        self._last: dict[str, _Sorted] = {}

    def sorted(self, listing: Listing, rows: Rows | None, sort: str | None, reverse: bool) -> Rows | None:
        column = next((column for column in listing.columns if column.key == sort), None)
        if column is None or not rows:
            self._last.pop(listing.name, None)  # or two tables would be in memory while the next is made
            return rows
        last = self._last.get(listing.name)
        if last is None or last.source is not rows or last.order != (column.key, reverse):
            ordered = rows.sorted_by(column, reverse) if isinstance(rows, LongRows) else column.sort(rows, reverse)
            last = self._last[listing.name] = _Sorted(rows, (column.key, reverse), ordered)
        return last.rows


class ShownListing:
    """A listing together with what the user has done to it."""

    def __init__(self, listing: Listing, choices: dict[str, RowChoice], sorter: Sorter) -> None:
        self.listing = listing
        self.layout: TableLayout | None = None
        self._choices = choices
        self._sorter = sorter

    @property
    def choice(self) -> RowChoice:
        return self._choices.get(self.listing.name, RowChoice())

    @property
    def sort(self) -> str | None:
        return self.choice.sort or self.listing.sort

    @cached_property
    def rows(self) -> Rows | None:
        return self._sorter.sorted(self.listing, self.listing.fetch(), self.sort, self.choice.reverse)

    @property
    def index(self) -> int:
        """The row that was chosen, wherever it is now; or the first."""
        rows, choice, identify = self.rows or [], self.choice, self.listing.identify
        if choice.identity is None:
            return max(min(choice.row, len(rows) - 1), 0)
        if choice.row < len(rows) and identify(rows[choice.row]) == choice.identity:
            return choice.row
        if isinstance(rows, LongRows):
            return rows.place_of(choice.identity)
        return next((index for index, row in enumerate(rows) if identify(row) == choice.identity), 0)

    @property
    def chosen(self) -> Any:
        return self.rows[self.index] if self.rows else None

    def part(self, first: int, count: int) -> list[Any]:
        rows = self.rows or []
        return [rows[index] for index in range(first, min(first + count, len(rows)))]

    @property
    def sort_keys(self) -> list[str]:
        keys = list(dict.fromkeys(column.key for column in self.listing.columns))  # a bar has its figure's key
        return [key for key in keys if key in self.rows.sort_keys] if isinstance(self.rows, LongRows) else keys

    def choose(self, index: int) -> None:
        if self.rows:
            index = min(max(index, 0), len(self.rows) - 1)
            self._change(row=index, identity=self.listing.identify(self.rows[index]))

    def sort_by(self, key: str, reverse: bool) -> None:
        if key in self.sort_keys:
            self._change(sort=key, reverse=reverse, row=0, identity=None)

    def sort_by_next(self, direction: int) -> None:
        keys = self.sort_keys
        place = keys.index(self.sort) + direction if self.sort in keys else min(direction, 0)
        self.sort_by(keys[place % len(keys)], reverse=False)

    def reverse(self) -> None:
        self.sort_by(self.sort or self.sort_keys[0], not self.choice.reverse)

    def _change(self, **changes: Any) -> None:
        self._choices[self.listing.name] = self.choice._replace(**changes)

    def draw(self, width: int, height: int, has_focus: bool, is_marked: bool, waiting: str) -> list[Strip]:
        if not self.rows:
            return placeholder(waiting) if self.rows is None else wrapped(self.listing.empty, width, FAINT)
        index, room = self.index, max(height - 1, 1)
        top = scrolled(self.choice.top, index, len(self.rows), room)
        self._change(top=top, row=index)
        rows = self.part(top, room)
        self.layout = layout = lay_out(self.listing.columns, rows, width, self.sort, self.choice.reverse)
        lines = [layout.heading(self.sort)]
        for number, row in enumerate(rows, top):
            is_chosen = number == index and (has_focus or is_marked)
            style = (CHOSEN if has_focus else BOLD) if is_chosen else self.listing.style(row)
            lines.append(layout.row(row, width, style, is_chosen))
        return lines

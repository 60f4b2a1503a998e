"""Draws the visible rows of a table, at a cost that does not depend on how many there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len
from rich.style import Style
from textual.strip import Strip

from tui.columns import GAP, Column
from tui.drawing.lines import line, padded
from tui.drawing.look import BOLD, FAINT

_NARROWEST_TEXT = 12


@dataclass(frozen=True)
class TableLayout:
    columns: list[Column]
    titles: list[str]
    widths: list[int]

    def _text(self, cells: Sequence[str]) -> str:
        sized = zip(self.columns, self.widths, cells, strict=True)
        return GAP.join(padded(c.cut(cell, size), size) if c.is_text else cell.rjust(size) for c, size, cell in sized)

    def heading(self, sort: str | None) -> Strip:
        parts = []
        for column, size, title in zip(self.columns, self.widths, self.titles, strict=True):
            text = padded(title, size) if column.is_text else title.rjust(size)
            parts.append((text + GAP, BOLD if column.key == sort else FAINT))
        last_text, last_style = parts.pop()
        return line(" ", *parts, (last_text.rstrip(), last_style))

    def row(self, row: object, width: int, style: Style, is_chosen: bool) -> Strip:
        text = self._text([column.cell(row) for column in self.columns])
        return line((padded(("▸" if is_chosen else " ") + text.rstrip(), width), style))

    def column_at(self, x: int) -> Column:
        for column, size in zip(self.columns, self.widths, strict=True):
            x -= size + len(GAP)
            if x < 0:
                return column
        return self.columns[-1]


def lay_out(columns: Sequence[Column], rows: Sequence[Any], width: int, sort: str | None, reverse: bool) -> TableLayout:
    """Fit these rows: drop the least needed columns, never the sorted one, and then shorten the widest text."""
    titles = {c: c.title + (("▾" if c.descends(reverse) else "▴") if c.key == sort else "") for c in columns}
    widths = {c: max(len(titles[c]), *(cell_len(c.cell(row)) for row in rows), 0) for c in columns}

    for column in columns:
        if (column.is_text or not column.missing) and column.key != sort and not any(map(column.cell, rows)):
            del widths[column]

    def excess() -> int:
        return sum(widths.values()) + len(GAP) * (len(widths) - 1) + 1 - width

    whole = {column: widths[column] for column in widths if column.brief}
    widths |= {column: min(size, column.brief or size) for column, size in whole.items()}
    for column in sorted(columns, key=lambda column: -column.rank):
        if excess() > 0 and column in widths and column.rank and column.key != sort:
            del widths[column]
    for column, size in whole.items():
        widths[column] = min(size, widths[column] - min(excess(), 0))
    texts = [column for column in widths if column.is_text]
    while excess() > 0 and texts and widths[widest := max(texts, key=widths.__getitem__)] > _NARROWEST_TEXT:
        widths[widest] -= 1
    return TableLayout(list(widths), [titles[column] for column in widths], list(widths.values()))


def scrolled(top: int, index: int, count: int, height: int) -> int:
    """The first row to show, moved as little as possible to keep row `index` in sight."""
    return max(min(max(top, index - height + 1), index, count - height), 0)

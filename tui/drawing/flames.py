"""Lays a flame graph out in cells, callers above callees, and draws it."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.style import Style
from textual.strip import Strip

from analyses.queries.stacks.flames import Flame, Trail, is_match
from tui.drawing.lines import Part, line, padded, shortened
from tui.drawing.look import BOLD, FAINT, Ink

_CHOSEN = BOLD + Style(underline=True)


class Box(NamedTuple):
    x: int
    width: int
    trail: Trail
    flame: Flame


def layout(root: Flame, top: Trail, chosen: Trail, width: int) -> list[list[Box]]:
    """A row for each depth, with `top` at full width. Flames narrower than a cell are left out, unless chosen."""
    above = root.along(top)
    rows = [[Box(0, width, top[:depth], flame)] for depth, flame in enumerate(above)]
    whole = max(above[-1].duration_ns, 1)
    level = [(0, rows[-1][0])]
    while level := [placed for start, box in level for placed in _children(start, box, chosen, whole, width)]:
        rows.append([box for _, box in level])
    return rows


def _children(start: int, parent: Box, chosen: Trail, whole: int, width: int) -> Iterator[tuple[int, Box]]:
    """`start` is the time to the left of the parent. Each comes with its own."""
    depth = len(parent.trail)
    wanted = chosen[depth] if chosen[:depth] == parent.trail and len(chosen) > depth else None
    for name, child in parent.flame.children.items():
        first, end = (round(width * time / whole) for time in (start, start + child.duration_ns))
        if end > first or name == wanted:
            yield start, Box(min(first, width - 1), max(end - first, 1), (*parent.trail, name), child)
        start += child.duration_ns


def draw_row(boxes: list[Box], top: Trail, chosen: Trail, search: str) -> Strip:
    """Each box starts with a mark, so that colour is never needed to tell it from the next."""
    parts: list[Part] = []
    own = next((box for box in boxes if box.trail == chosen[: len(box.trail)]), None)
    x = 0
    for box in sorted(boxes, key=lambda box: (box.x, box is not own)):
        first, end = max(box.x, x), box.x + box.width
        if own and first < own.x < end:  # one that is too narrow takes a neighbour's cell
            end = own.x
        if end > first:
            mark, style = _look(box, top, chosen, search)
            name = box.flame.frame.name
            text = shortened(name, end - first - 1) if end - first > 3 or len(name) < end - first else ""
            parts += " " * (first - x), (padded(mark + text, end - first), style)
            x = end
    return line(*parts)


def _look(box: Box, top: Trail, chosen: Trail, search: str) -> tuple[str, Style]:
    if box.trail == chosen:
        return "▸", _CHOSEN
    if box.trail and is_match(box.trail[-1], search):
        return "•", Ink.WAITING.label_style
    if len(box.trail) < len(top):
        return " ", FAINT
    ink = Ink.KERNEL if len(box.trail) < 2 else Ink.SYSCALL if box.flame.frame.is_kernel else Ink.USER
    return "▏", ink.label_style

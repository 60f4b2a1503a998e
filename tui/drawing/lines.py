"""Builds lines of styled text. They never pass through markup, so a name from a trace stays text."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from tui.drawing.look import BOLD, FAINT, PLAIN
from tui.wrapping import wrap

Part = str | tuple[str, Style] | Strip
BLANK = Strip([], 0)


def line(*parts: Part) -> Strip:
    segments: list[Segment] = []
    length = 0  # a strip knows its own, which saves measuring each of its segments again
    for part in parts:
        if isinstance(part, Strip):
            segments += part
            length += part.cell_length
        else:
            segments.append(Segment(part, PLAIN) if isinstance(part, str) else Segment(*part))
            length += segments[-1].cell_length
    return Strip(segments, length)


def shortened(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"[: max(width, 0)]


def padded(text: str, width: int) -> str:
    return set_cell_size(shortened(text, width), max(width, 0))


def fitted(strip: Strip, width: int) -> Strip:
    """Exactly `width` cells, with a mark where it was cut."""
    if strip.cell_length > width > 0:
        return line(strip.crop(0, width - 1), ("…", FAINT))
    return strip.adjust_cell_length(width, PLAIN)


def spread(left: Strip, right: Strip, width: int) -> Strip:
    """One part at each edge. The left one gives way."""
    return line(fitted(left, max(width - right.cell_length, 0)), right)


def while_they_fit(items: Iterable[Strip], width: int, gap: str = "  ") -> Strip:
    parts: list[Part] = []
    room = width
    for item in items:
        if item.cell_length > room:
            return line(*parts[:-1]) if parts else fitted(item, width)
        if item.cell_length or parts:
            parts += item, gap
            room -= item.cell_length + len(gap)
    return line(*parts[:-1])


def flowed(items: Iterable[Strip], width: int, gap: str = "  ") -> list[Strip]:
    """Items on as many lines as they need, none of them split."""
    lines: list[Strip] = []
    for item in items:
        if lines and lines[-1].cell_length + len(gap) + item.cell_length <= width:
            lines[-1] = line(lines[-1], gap, item)
        else:
            lines.append(line(" ", item))
    return lines


def overlaid(strip: Strip, x: int, text: str, style: Style) -> Strip:
    return line(strip.crop(0, x), (text, style), strip.crop(x + cell_len(text), strip.cell_length))


def rule(title: str, width: int, style: Style = BOLD, note: str = "") -> Strip:
    start = line(("─ ", FAINT), (title, style), (f"  {note}" if title and note else note, FAINT), " ")
    return fitted(line(start, ("─" * (width - start.cell_length), FAINT)), width)


def wrapped(text: str, width: int, style: Style = PLAIN, head: str = "") -> list[Strip]:
    """A paragraph, indented by one cell and by the width of `head`."""
    parts = wrap(text, max(width - len(head) - 2, 10))
    return [line((f" {' ' * len(head) if n else head}", FAINT), (part, style)) for n, part in enumerate(parts)]


def exactly(lines: Sequence[Strip], height: int) -> list[Strip]:
    return [*lines[: max(height, 0)], *[BLANK] * (height - len(lines))]


def side_by_side(blocks: Sequence[Sequence[Strip]], width: int) -> list[Strip]:
    """Blocks of one width, a cell apart."""
    rows = zip_longest(*blocks, fillvalue=BLANK)
    return [line(*(part for strip in row for part in (fitted(strip, width), " "))) for row in rows]

"""The time axis, and the marks along it."""

from collections.abc import Iterable

from textual.strip import Strip

from analyses.base.times import Range, format_length
from tui.drawing.lines import line, overlaid
from tui.drawing.look import FAINT, KEY, Ink
from tui.drawing.scale import Scale, round_times


def ticks(scale: Scale) -> Strip:
    text = ""
    for time, name in round_times(Range(int(scale.edges[0]), int(scale.edges[-1])), scale.width):
        label, cell = f"▏{name}", scale.cell(time)
        if cell >= len(text) and cell + len(label) <= scale.width:
            text = text.ljust(cell) + label
    return line((text.ljust(scale.width), FAINT))


def pointers(scale: Scale, cursor: int, span: Range | None, bookmarks: Iterable[int]) -> Strip:
    """The cursor, the bookmarks, and a stretch of time with its length."""
    strip = line(" " * scale.width)
    here = scale.cell(cursor)
    if span and scale.view.overlaps(span.begin, span.end + 1):
        first, last = scale.cell(span.begin), scale.cell(max(span.end - 1, span.begin))
        bar = "─" * (last - first + 1)
        bar = ("├" if scale.holds(span.begin) else "←") + bar[1:]
        bar = bar[:-1] + ("┤" if scale.holds(span.end) else "→")
        strip = overlaid(strip, first, bar, KEY)
        label = f" {format_length(span.length)} "
        centred = (first + last + 1 - len(label)) // 2
        inside = [centred, first + 1, last - len(label)] if len(label) < last - first else []
        places = [x for x in (*inside, last + 1, first - len(label)) if 0 <= x <= scale.width - len(label)]
        if places:
            strip = overlaid(strip, next((x for x in places if not x <= here < x + len(label)), places[0]), label, KEY)
    for time in filter(scale.holds, bookmarks):
        strip = overlaid(strip, scale.cell(time), Ink.BOOKMARK.glyph, Ink.BOOKMARK.style)
    return overlaid(strip, here, "▼", KEY) if scale.holds(cursor) else strip

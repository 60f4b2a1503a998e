"""Draws the list of incidents. A cause is at the end of its sentence, so sentences are wrapped while there is room."""

import textwrap

from textual.strip import Strip

from analyses.base.names import printable
from analyses.base.times import format_length
from tui.drawing.lines import line, padded, shortened
from tui.drawing.look import ALERT, BOLD, CHOSEN, FAINT, PLAIN
from tui.live.tables import IncidentRow

_LENGTH_CELLS = 7
_NARROWEST = 10


def incident_lines(
    rows: list[IncidentRow], chosen: int, top: int, size: tuple[int, int], has_focus: bool
) -> tuple[int, list[tuple[int, Strip]]]:
    """The first row that is shown, moved as little as keeps the chosen one in sight; and each line with its row."""
    width, height = size
    at_cells = max(len(row.at) for row in rows)
    room = max(width - at_cells - _LENGTH_CELLS - 5, _NARROWEST)

    def whole(number: int) -> list[str]:
        row = rows[number]
        text = printable(f"{row.state}: {row.sentence}" if row.state else row.sentence)
        return textwrap.wrap(text, room, break_on_hyphens=False) or [""]

    own = whole(chosen)[:height]
    beside = max(height - len(own), 0)
    top = max(min(max(top, chosen - beside), chosen, len(rows) - 1 - beside), 0)
    shown = range(top, min(top + beside + 1, len(rows)))
    spare, lines = beside + 1 - len(shown), list[tuple[int, Strip]]()
    for number in shown:
        row, texts = rows[number], own if number == chosen else whole(number)
        if number != chosen:
            texts = texts if len(texts) - 1 <= spare else [shortened(" ".join(texts), room)]
            spare -= len(texts) - 1
        style = ALERT if row.entry.is_going_on else FAINT if row.entry.lack or not row.entry.seen else PLAIN
        style += (CHOSEN if has_focus else BOLD) if number == chosen else PLAIN
        length = format_length(row.length_ns) if row.length_ns else ""
        head = f"{'▸' if number == chosen else ' '}{row.at:>{at_cells}}  {length:>{_LENGTH_CELLS}}  "
        for text in texts:
            lines.append((number, line((padded(head + text, width), style))))
            head = " " * len(head)
    return top, lines

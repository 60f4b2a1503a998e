"""Help. Its first page is all that a newcomer needs, and fits 80x24. The legend and every key come after it."""

from textual.strip import Strip

from tui.drawing.lines import BLANK, flowed, line, padded, rule, side_by_side, wrapped
from tui.drawing.look import ALERT, BOLD, KEY, RAMP, Ink
from tui.panes.base.tabs import TABS
from tui.panes.pages import TextPane
from tui.state.session import Session

Keys = list[tuple[str, str]]  # each with what it does
_COLUMN = 58
_FIRST_PAGE_WIDTH = 80
MAIN_KEYS = [
    ("↑ ↓", "Choose a row"),
    ("enter", "Look closer"),
    ("esc", "Go back"),
    ("tab", "Next section of the screen"),
    ("v", "Next view of the tab"),
    ("x", "Explain what is chosen"),
    ("/", "Filter, or find"),
    ("w s", "Zoom in, out; tables follow"),
    ("f", "The whole trace again"),
    ("y", "Copy it, for a ticket"),
]


def _tabs() -> list[Strip]:
    title_width = max(len(tab.title) for tab in TABS.values())
    question_width = max(len(tab.question) for tab in TABS.values())
    lines = []
    for digit, tab in TABS.items():
        others = ", ".join(list(tab.views.values())[1:])
        start = line((f" {digit} ", KEY), (padded(tab.title, title_width), BOLD), "  ")
        lines.append(line(start, padded(tab.question, question_width), ("  v " if others else "", KEY), others))
    return lines


def in_columns(bindings: Keys, across: int, width: int) -> list[Strip]:
    room = max(len(keys) for keys, _ in bindings)
    rows = [line(" ", (padded(keys, room), KEY), f"  {what}") for keys, what in bindings]
    down = -(-len(rows) // across)
    return side_by_side([rows[first : first + down] for first in range(0, len(rows), down)], width // across - 1)


def _legend(width: int) -> list[Strip]:
    marks = [line((ink.glyph, ink.style), f" {ink.meaning}") for ink in Ink if ink.meaning]
    marks.append(line((RAMP[::3], Ink.USER.style), " busy for part of the cell"))
    marks += (line((role[0].upper(), ALERT), f" {role}") for role in ("victim", "culprit", "path: between the two"))
    return [*flowed(marks, width), *wrapped("The strip below the tabs is the load of all CPUs, over the trace.", width)]


class HelpPane(TextPane):
    NAME = "help"
    HINTS = "space the legend and every key  j/k scroll  y copy"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.groups: dict[str, Keys] = {}  # by their headings

    def content(self, width: int) -> list[Strip]:
        lines = [rule("What each tab answers", width), *_tabs(), BLANK, rule("The keys that matter", width)]
        lines += [*in_columns(MAIN_KEYS, 2, min(width, _FIRST_PAGE_WIDTH)), BLANK]
        lines += wrapped("Begin with 1. Its first row is the worst delay, and the reason is below it.", width)
        lines += [BLANK, rule("Legend", width), *_legend(width)]
        for heading, bindings in self.groups.items():
            lines += [BLANK, rule(heading, width), *in_columns(bindings, max(width // _COLUMN, 1), width)]
        return lines

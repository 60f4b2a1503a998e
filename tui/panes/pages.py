"""The panes that have no tab: text that scrolls, the trace's health, and the bookmarks."""

from dataclasses import dataclass
from typing import ClassVar

from textual.binding import BindingType
from textual.strip import Strip

from analyses.base.names import printable
from analyses.base.times import Range
from analyses.queries import health
from analyses.trace import Trace
from tui import columns
from tui.drawing.lines import line, rule, wrapped
from tui.drawing.look import KEY
from tui.panes.base.listing import Listing, placeholder
from tui.panes.base.pane import Pane, key
from tui.panes.base.table_pane import TablePane
from tui.reports.info import info_report
from tui.reports.output import text_lines
from tui.state.bookmarks import Bookmark
from tui.state.session import Session
from tui.timeline.tracks import all_tracks, name_of


class TextPane(Pane):
    """Text that scrolls."""

    HINTS = "space next page  j/k scroll  y copy"
    LAST_HINTS = ("q close",)
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up,k", "move(-1)", "Scroll up"),
        key("down,j", "move(1)", "Scroll down"),
        key("pageup", "page(-1)", "Page up"),
        key("pagedown,space", "page(1)", "Page down"),
        key("q,enter,question_mark", "back", "Close"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.top = 0
        self._all: list[Strip] = []

    def content(self, width: int) -> list[Strip]:
        raise NotImplementedError

    def draw(self, width: int, height: int) -> list[Strip]:
        self._all = self.content(width)
        self.top = max(min(self.top, len(self._all) - height), 0)
        lines = self._all[self.top :]
        return lines if len(lines) <= height else [*lines[: height - 1], line((" ↓ more", KEY))]

    def as_text(self) -> str:
        return "\n".join(strip.text.rstrip() for strip in self._all)

    def action_move(self, rows: int) -> None:
        self.top += rows

    def action_page(self, direction: int) -> None:
        self.top += direction * (len(self.lines) - 1)

    def action_find(self) -> None:
        self.session.say("there is nothing to find here; escape goes back")


def _info(trace: Trace) -> list[str]:
    warnings = [f"Warning: {printable(warning)}" for warning in health.warnings(trace, trace.whole, [])]
    first, *rest = text_lines(info_report(trace, trace.whole))
    return [first, *warnings, *rest]


class InfoPane(TextPane):
    NAME = "info"

    def content(self, width: int) -> list[Strip]:
        texts = self.ask(_info, self.session.trace)
        if texts is None:
            return placeholder(self.waiting)
        lines = [rule("About this trace", width)]
        for text in texts:
            lines += [line(" ", text)] if len(text) < width else wrapped(text, width)
        return lines

    def as_text(self) -> str:
        """Unwrapped, so that its commands can be pasted."""
        return "\n".join(_info(self.session.trace))


@dataclass(frozen=True)
class BookmarkRow:
    begin_ns: int
    name: str
    row: str
    bookmark: Bookmark


class BookmarksPane(TablePane):
    NAME = "bookmarks"
    MAIN_SHARE = 1
    HINTS = "enter go there  D delete  b add  / filter"
    BINDINGS: ClassVar[list[BindingType]] = [key("D,delete", "delete", "Delete the bookmark")]

    def main(self) -> Listing:
        origin = self.session.trace.facts.start_clock_ns
        marks = (mark for mark in self.session.bookmarks.all if self.terms.matches(f"{mark.name} {mark.row}"))
        rows = [BookmarkRow(mark.clock_ns - origin, printable(mark.name), printable(mark.row), mark) for mark in marks]
        shown = [columns.moment("begin_ns", "at"), columns.text("name", "name"), columns.text("row", "row")]
        return Listing(self.NAME, "Bookmarks", shown, lambda: rows, self._go, "none yet: b adds one at the cursor")

    def _go(self, row: BookmarkRow) -> None:
        session, mark = self.session, row.bookmark
        trace, origin = session.trace, session.trace.facts.start_clock_ns
        track = next(
            (track for track in all_tracks(trace, session.position.layout) if name_of(trace, track) == mark.row), None
        )
        session.show_time(track or session.position.track.original, row.begin_ns)
        view = Range(mark.view_begin_clock_ns - origin, mark.view_end_clock_ns - origin).clip(trace.whole)
        if view.length:
            session.position.view = view

    def action_delete(self) -> None:
        if row := self.focused().chosen:
            self.session.bookmarks.remove(row.bookmark)
            self.session.say(f"deleted {row.name}")

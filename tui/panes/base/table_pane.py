"""A pane of one main table, and below it a summary of the chosen row and sections that go into it."""

from itertools import takewhile
from typing import Any, ClassVar

from textual.binding import BindingType
from textual.geometry import Region
from textual.strip import Strip

from analyses.base.errors import TraceError
from tui.columns import table_lines
from tui.drawing.lines import exactly, fitted, line, rule, side_by_side
from tui.drawing.look import BOLD, FAINT, KEY
from tui.panes.base.listing import Chart, Listing, ShownListing, Sorter, placeholder
from tui.panes.base.long_rows import MOST_LISTED, LongRows
from tui.panes.base.pane import Pane, key
from tui.reports.output import title
from tui.state.session import Session

Section = Listing | Chart
_FAR = 1 << 30
_ENTER_WAITS_S = 1.0  # so that an Enter typed ahead is not lost
_LEAST_WIDTH, _EASY_WIDTH = 39, 49  # of a section: on a narrow screen, and where there is room
_LEAST_HEIGHT, _EASY_HEIGHT = 6, 11
_LEAST_FOCUSED_HEIGHT = 3
_HEADING_LINES = 2  # of a table: its title, and those of its columns


class TablePane(Pane):
    SHOWS_CHARTS: ClassVar[bool] = True  # also before Tab has left the main table
    MAIN_SHARE: ClassVar[float] = 0.36  # of the height, for the main table
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up,k,N", "move(-1)", "Row above"),
        key("down,j,n", "move(1)", "Row below"),
        key("pageup", "page(-1)", "Page up"),
        key("pagedown", "page(1)", "Page down"),
        key("home", f"move({-_FAR})", "First row"),
        key("end", f"move({_FAR})", "Last row"),
        key("tab,right,l", "section(1)", "Next section"),
        key("shift+tab,left,h", "section(-1)", "Previous section"),
        key("o,greater_than_sign", "sort(1)", "Sort by the next column"),
        key("O,less_than_sign", "sort(-1)", "Sort by the previous column"),
        key("r", "reverse", "Reverse the order"),
        key("enter", "enter", "Open the row"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._sorter = Sorter()
        self._drawn: dict[int, tuple[Region, ShownListing | None]] = {}  # by section; 0 is the main table

    def main(self) -> Listing:
        raise NotImplementedError

    def preface(self, width: int) -> list[Strip]:
        """Lines above the main table."""
        return []

    def postscript(self, width: int) -> list[Strip]:
        """Lines below the main table."""
        return []

    def summary(self, row: Any, width: int, height: int) -> list[Strip]:
        """Its first line is a heading. `height` is the room that it shares with the sections."""
        return []

    def sections(self, row: Any) -> list[Section]:
        return []

    def shown(self, listing: Listing) -> ShownListing:
        return ShownListing(listing, self.session.position.choices, self._sorter)

    @property
    def section(self) -> int:
        return self.session.position.sections.get(self.NAME, 0)

    def focused(self) -> ShownListing:
        """The table that keys act on. While a chart has the focus, that is the main one."""
        main = self.shown(self.main())
        sections = self.sections(main.chosen) if self.section and main.chosen is not None else []
        section = sections[self.section - 1] if 0 < self.section <= len(sections) else None
        return self.shown(section) if isinstance(section, Listing) else main

    def patiently_focused(self) -> ShownListing:
        self.session.queries.be_patient(_ENTER_WAITS_S)
        return self.focused()

    def draw(self, width: int, height: int) -> list[Strip]:
        main = self.shown(self.main())
        row = main.chosen
        sections = [] if row is None else self.sections(row)
        focus = min(self.section, len(sections))
        has_focus = not focus or isinstance(sections[focus - 1], Chart)
        place = f"{main.index + 1:,} of {len(main.rows):,}" if main.rows else ""
        note = "  ".join(filter(None, (main.listing.note, self.terms.text and f"filter: {self.terms.text}", place)))
        lines = [self.heading(main.listing.title, note, width, BOLD if focus else KEY), *self.preface(width)]
        room = max(int(height * self.MAIN_SHARE) - len(lines), 4)
        table = main.draw(width, room, has_focus, is_marked=True, waiting=self.waiting)
        self._drawn = {0: (Region(0, len(lines) - 1, width, len(table) + 1), main)}
        lines += table + self.postscript(width)
        if row is not None:
            summary = self.summary(row, width, height - len(lines))
            lines += summary[: max(height - len(lines) - _EASY_HEIGHT + 1, 1)] if focus else summary
            lines += self._grid(sections, focus, Region(0, len(lines), width, height - len(lines)))
        return lines

    def _grid(self, sections: list[Section], focus: int, room: Region) -> list[Strip]:
        """As many sections as fit, from the page of them that has the focus."""
        titles = [section.title for section in sections]
        if not focus and not self.SHOWS_CHARTS:
            sections = list(takewhile(lambda section: isinstance(section, Listing), sections))
        if not sections or room.height < (_LEAST_FOCUSED_HEIGHT if focus else _LEAST_HEIGHT):
            return [fitted(line(" ", ("tab ", KEY), ", ".join(titles)), room.width)] if titles else []
        most_across = max(room.width // _EASY_WIDTH, min(room.width // _LEAST_WIDTH, 2), 1)
        down = min(max(room.height // _EASY_HEIGHT, 1), -(-len(sections) // most_across))
        across = min(most_across, -(-len(sections) // down))
        width, height = (room.width + 1) // across - 1, room.height // down
        first = max(focus - 1, 0) // (across * down) * (across * down)
        page = range(first, min(first + across * down, len(sections)))
        blocks = []
        for place, number in enumerate(page):
            region = Region(place % across * (width + 1), room.y + place // across * height, width, height)
            more = f" tab: {len(titles) - len(page)} more" if number == page[-1] and len(page) < len(titles) else ""
            blocks.append(exactly(self._section(sections[number], number + 1, focus, region, more), height))
        return [
            strip for at in range(0, len(blocks), across) for strip in side_by_side(blocks[at : at + across], width)
        ]

    def _section(self, section: Section, number: int, focus: int, region: Region, more: str) -> list[Strip]:
        shown = self.shown(section) if isinstance(section, Listing) else None
        self._drawn[number] = region, shown
        if isinstance(section, Chart):
            body = section.draw(region.width, region.height - 1) or placeholder(self.waiting)
        elif shown:
            body = shown.draw(region.width, region.height - 1, number == focus, is_marked=False, waiting=self.waiting)
        name, style = (f"▸ {section.title}", KEY) if number == focus else (section.title, BOLD)
        return [line(rule(name, region.width - len(more), style, section.note), (more, FAINT)), *body]

    def as_text(self) -> str:
        shown, session = self.patiently_focused(), self.session
        if shown.rows is None:
            raise TraceError("the table is not ready yet")
        heading = ", ".join(filter(None, (shown.listing.title, self.terms.text and f"filter: {self.terms.text}")))
        rows = shown.rows
        if isinstance(rows, LongRows):
            rows = shown.part(shown.index, MOST_LISTED)
            heading += f", rows {shown.index + 1:,} to {shown.index + len(rows):,} of {len(shown.rows):,}"
        table = table_lines(shown.listing.columns, rows)
        return "\n".join([title(session.trace, session.position.within), heading, "", *table])

    def action_move(self, rows: int) -> None:
        shown = self.focused()
        shown.choose(shown.index + rows)

    def action_page(self, direction: int) -> None:
        region, _ = self._drawn.get(self.section, (Region(), None))
        self.action_move(direction * max(region.height - _HEADING_LINES, 1))

    def action_section(self, direction: int) -> None:
        self.session.queries.be_patient(_ENTER_WAITS_S)
        row = self.shown(self.main()).chosen
        count = 1 + (0 if row is None else len(self.sections(row)))
        self.session.position.sections[self.NAME] = (self.section + direction) % count

    def open_section(self, _: object = None) -> None:
        """For a main row's Enter: on to the first section."""
        self.session.go(self.NAME).sections[self.NAME] = 1

    def action_sort(self, direction: int) -> None:
        self.focused().sort_by_next(direction)

    def action_reverse(self) -> None:
        self.focused().reverse()

    def action_enter(self) -> None:
        shown = self.patiently_focused()
        if shown.rows:
            shown.choose(shown.index)
            shown.listing.enter(shown.chosen)

    def _point_at(self, x: int, y: int) -> tuple[Region, ShownListing | None]:
        for number, (region, shown) in self._drawn.items():
            if region.contains(x, y):
                self.session.position.sections[self.NAME] = number
                return region, shown
        return Region(), None

    def click(self, x: int, y: int, is_double: bool) -> None:
        region, shown = self._point_at(x, y)
        if shown is None or shown.layout is None or y == region.y:
            return
        if y == region.y + 1:
            column = shown.layout.column_at(x - region.x).key
            shown.sort_by(column, column == shown.sort and not shown.choice.reverse)
        else:
            shown.choose(shown.choice.top + y - region.y - _HEADING_LINES)
            if is_double:
                self.action_enter()

    def wheel(self, x: int, y: int, direction: int) -> None:
        self._point_at(x, y)
        self.action_move(direction)

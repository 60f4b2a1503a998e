"""The first screen: incidents, services, CPUs and groups."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

from textual import events
from textual.binding import BindingType
from textual.geometry import Region
from textual.strip import Strip

from analyses.base.names import printable
from analyses.base.times import GIGA
from analyses.record.live.log import Entry
from tui.app.bars import hint
from tui.drawing.canvas import Canvas
from tui.drawing.lines import exactly, fitted, line, rule, side_by_side, while_they_fit, wrapped
from tui.drawing.look import ALERT, BOLD, KEY
from tui.live import tables
from tui.live.board import TREND_LOOKS, Board
from tui.live.heading import heading
from tui.live.help import help_lines
from tui.live.incidents import incident_lines
from tui.panes.base.listing import Listing, ShownListing, Sorter
from tui.panes.base.pane import key
from tui.panes.base.table_pane import TablePane
from tui.panes.base.tabs import TABS
from tui.state.position import RowChoice

INCIDENTS, SERVICES, CPUS, GROUPS = range(4)
_CPU_CELLS = 30  # of one column of CPUs
_GROUP_CELLS = 49  # that the groups keep
_INCIDENT_SHARE, _SERVICE_SHARE = 0.3, 0.27  # of the height
_HEADING_LINES = 2  # of a table
_MESSAGE_LINES = 3
_CELLS_PER_LOOK = 7  # of the screen's width, for each look in a service's trend
_STALE_NS = 6 * GIGA
_FIRST_LOOK = "waiting for the first look…"


class Chosen(NamedTuple):
    section: int
    row: Any  # None if the section has none


class LiveView(Canvas, can_focus=True):
    DEFAULT_CSS = "LiveView { height: 1fr; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("F", "app.freeze", "Freeze, and explore the last seconds"),
        key("S", "app.save", "Save the incident, or else the last seconds"),
        *(key(digit, f"app.freeze({tab.first!r})", "Freeze, and open that tab") for digit, tab in TABS.items()),
        *TablePane.BINDINGS,
        key("y", "copy", "Copy the incident's sentence"),
        key("escape,backspace", "app.cancel", "Cancel, or close the help"),
        key("question_mark,f1", "help", "Help"),
        key("ctrl+z", "app.suspend_process", "Suspend; the recording goes on"),
        key("q", "app.quit", "Quit"),
    ]

    def __init__(self, board: Board) -> None:
        super().__init__()
        self._board, self._sorter = board, Sorter()
        self._regions: dict[int, Region] = {}  # by section, each with its headings
        self._incident_at: list[int] = []  # by line
        self._cpu_columns = self._cpu_room = 1

    def _shown(self, section: int) -> ShownListing:
        return ShownListing(self._listing(section), self._board.choices, self._sorter)

    def _listing(self, section: int) -> Listing:
        board, setting, overview = self._board, self._board.setting, self._board.overview
        new = partial(Listing, enter=lambda _: None)
        if section == INCIDENTS:
            going_on = sum(entry.is_going_on for entry in board.log.entries)
            note = f"delays of {tables.given(setting.over_ns)} or more" + f"; {going_on} going on" * bool(going_on)
            note += f"; {board.log.forgotten:,} are no longer listed" if board.log.forgotten else ""
            fetch, empty = partial(tables.incident_rows, board), "none so far"
            return new("incidents", "Incidents", tables.INCIDENTS, fetch, empty=empty, identify=_entry, note=note)
        if section == SERVICES:
            cells = min(self.size.width // _CELLS_PER_LOOK, TREND_LOOKS)
            empty = "no request was seen lately" if setting.has_requests else "requests need --level full"
            return new(
                "services",
                "Services",
                tables.SERVICES,
                lambda: overview and tables.service_rows(board, cells),
                empty=empty,
                identify=lambda row: row.name,
                style=tables.service_style,
                note=self._period,
            )
        if section == CPUS:
            known = [cpu.busy for cpu in overview.cpus if cpu.busy is not None] if overview else []
            return new(
                "cpus",
                "CPUs",
                tables.CPUS,
                lambda: overview and tables.cpu_rows(overview.cpus, self._cpu_room),
                identify=lambda row: row.cpu,
                note=f"{sum(known) / len(known):.0%} busy" if known else "",
            )
        return new(
            "groups",
            "Groups",
            tables.GROUPS,
            lambda: overview and tables.group_rows(board),
            empty="none was seen lately",
            identify=lambda row: (row.name, row.path),
            style=tables.group_style,
        )

    @property
    def _period(self) -> str:
        overview = self._board.overview
        if overview is None:
            return ""
        age_ns = self._board.pulse.now - overview.end
        length = f"{max(round(overview.length / GIGA), 1)} s"
        return f"{length}, until {age_ns // GIGA} s ago" if age_ns >= _STALE_NS else f"the last {length}"

    @property
    def chosen(self) -> Chosen:
        return Chosen(self._board.section, self._shown(self._board.section).chosen)

    @property
    def entry_to_save(self) -> Entry | None:
        """None for the last seconds. An earlier freeze counts only if the user has moved to it."""
        shown = self._shown(INCIDENTS)
        entry: Entry | None = shown.chosen.entry if self._board.section == INCIDENTS and shown.chosen else None
        return entry if entry and (entry.seen or shown.choice.identity is not None) else None

    def draw(self, width: int, height: int) -> list[Strip]:
        board, footer = self._board, self._footer(width)
        if board.help_top is not None:
            page, room = help_lines(self, board.warnings, width), height - len(footer)
            board.help_top = max(min(board.help_top, len(page) - room), 0)
            return [*exactly(page[board.help_top :], room), *footer]
        lines = heading(board, width)
        self._arrange(Region(0, len(lines), width, height - len(lines) - 1))
        lines += self._section(INCIDENTS) + self._section(SERVICES)
        below = zip(self._section(CPUS), self._section(GROUPS), strict=True)
        lines += (line(fitted(cpus, self._regions[GROUPS].x), groups) for cpus, groups in below)
        return [*exactly(lines, height - len(footer)), *footer]

    def _arrange(self, room: Region) -> None:
        """Only the screen and the number of CPUs decide it, so that nothing moves as rows come and go."""
        cpus = len(self._board.overview.cpus) if self._board.overview else 1
        incidents, services = (max(round(share * room.height), 3) for share in (_INCIDENT_SHARE, _SERVICE_SHARE))
        above, rest = room.split_horizontal(incidents)
        middle, below = rest.split_horizontal(services)
        down = max(below.height - _HEADING_LINES, 1)
        self._cpu_columns = max(min(-(-cpus // down), (room.width - _GROUP_CELLS) // _CPU_CELLS), 1)
        self._cpu_room = down * self._cpu_columns
        left, right = below.split_vertical(min(self._cpu_columns * _CPU_CELLS, room.width // 2 + room.width // 4))
        self._regions = {INCIDENTS: above, SERVICES: middle, CPUS: left.shrink((0, 1, 0, 0)), GROUPS: right}

    def _section(self, section: int) -> list[Strip]:
        shown, has_focus = self._shown(section), section == self._board.section
        width, height = self._regions[section].size
        rows, room = shown.rows or [], height - _HEADING_LINES
        if section == INCIDENTS and rows:
            body, room = self._incidents(shown, (width, max(height - 1, 1)), has_focus), len(set(self._incident_at))
        elif section == CPUS and rows:
            body, room = self._cpus(shown, has_focus), self._cpu_room
        else:
            body = shown.draw(width, height - 1, has_focus, is_marked=False, waiting=_FIRST_LOOK)
        place = f"{shown.index + 1:,} of {len(rows):,}" if has_focus else f"{len(rows):,} in all"
        note = "  ".join(filter(None, (shown.listing.note, place if len(rows) > max(room, 0) else "")))
        title = rule(shown.listing.title, width, KEY if has_focus else BOLD, note)
        return exactly([title, *body], height)

    def _incidents(self, shown: ShownListing, size: tuple[int, int], has_focus: bool) -> list[Strip]:
        rows = shown.part(0, len(shown.rows or []))
        top, lines = incident_lines(rows, shown.index, shown.choice.top, size, has_focus)
        self._board.choices[shown.listing.name] = shown.choice._replace(top=top)
        self._incident_at = [number for number, _ in lines]
        return [strip for _, strip in lines]

    def _cpus(self, shown: ShownListing, has_focus: bool) -> list[Strip]:
        """One table, cut into columns."""
        titles, *rows = shown.draw(_CPU_CELLS - 1, self._cpu_room + 1, has_focus, is_marked=False, waiting="")
        down = self._cpu_room // self._cpu_columns
        return side_by_side([[titles, *rows[at : at + down]] for at in range(0, len(rows), down)], _CPU_CELLS - 1)

    def _footer(self, width: int) -> list[Strip]:
        board = self._board
        if board.message:
            return wrapped(printable(board.message), width, ALERT if board.is_error else BOLD)[:_MESSAGE_LINES]
        if board.waiting:
            return [line((f" {board.waiting}  escape cancels", BOLD))]
        if board.help_top is not None:
            return [line(" ", while_they_fit(map(hint, ("esc back", "j/k scroll")), width))]
        row, saved = self.chosen.row, "it" if self.entry_to_save else f"the last {tables.given(board.setting.keep_ns)}"
        hints = ["F freeze", *["enter explore it"] * bool(row), f"S save {saved}", "tab section", "o sort"]
        last = line(*(line("  ", hint(text)) for text in ("? help", "q quit")))
        return [line(" ", while_they_fit(map(hint, hints), width - last.cell_length - 1), last)]

    def action_move(self, rows: int) -> None:
        """Moving up from the first row lets go of it, so that the choice stays on top as the rows change."""
        board, shown = self._board, self._shown(self._board.section)
        if board.help_top is not None:
            board.help_top += rows
        elif shown.index + rows < 0:
            self._let_go(shown)
        else:
            shown.choose(shown.index + rows)

    def _let_go(self, shown: ShownListing) -> None:
        self._board.choices[shown.listing.name] = RowChoice(sort=shown.choice.sort, reverse=shown.choice.reverse)

    def _focus(self, section: int) -> None:
        """A table that is left goes back to its first rows, which are those that matter."""
        if section != self._board.section:
            self._let_go(self._shown(self._board.section))
        self._board.section = section

    def action_page(self, direction: int) -> None:
        region = self._regions.get(self._board.section, Region()) if self._board.help_top is None else self.size
        self.action_move(direction * max(region.height - _HEADING_LINES, 1))

    def action_section(self, direction: int) -> None:
        self._focus((self._board.section + direction) % (GROUPS + 1))

    def action_sort(self, direction: int) -> None:
        self._shown(self._board.section).sort_by_next(direction)

    def action_reverse(self) -> None:
        self._shown(self._board.section).reverse()

    async def action_enter(self) -> None:
        await self.app.run_action("open_row" if self._board.help_top is None else "cancel")

    def action_copy(self) -> None:
        if row := self._shown(INCIDENTS).chosen:
            self.app.copy_to_clipboard(printable(f"{self._board.setting.host} {row.at}: {row.sentence}"))
        self._board.say("copied, if your terminal allows it (tmux may not)" if row else "there is no incident to copy")

    def action_help(self) -> None:
        self._board.help_top = 0 if self._board.help_top is None else None

    def _point(self, x: int, y: int) -> bool:
        """Chooses the section, and the row if there is one there."""
        section = next((number for number, region in self._regions.items() if region.contains(x, y)), None)
        if section is None or self._board.help_top is not None:
            return False
        self._focus(section)
        shown, region = self._shown(section), self._regions[section]
        if section == INCIDENTS:
            place = y - region.y - 1
            index = self._incident_at[place] if 0 <= place < len(self._incident_at) else None
        else:
            place, down = y - region.y - _HEADING_LINES, self._cpu_room // self._cpu_columns
            index = (
                shown.choice.top + place + (x // _CPU_CELLS * down if section == CPUS else 0) if place >= 0 else None
            )
        if index is None or index >= len(shown.rows or []):
            return False
        shown.choose(index)
        return True

    async def on_click(self, event: events.Click) -> None:
        is_on_row = self._point(event.screen_x, event.screen_y)
        await self.app.run_action("enter" if is_on_row and event.chain == 2 else "section(0)", self)

    async def on_mouse_scroll_down(self, _: events.MouseScrollDown) -> None:
        await self.app.run_action("move(1)", self)

    async def on_mouse_scroll_up(self, _: events.MouseScrollUp) -> None:
        await self.app.run_action("move(-1)", self)


def _entry(row: tables.IncidentRow) -> object:
    return row.entry.number

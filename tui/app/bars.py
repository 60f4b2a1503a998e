"""The lines above and below the pane: the trace, the tabs, the overview strip, and hints or a message."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from textual.strip import Strip

from analyses.base.names import printable
from analyses.base.times import format_length
from analyses.native.arrays import Ints, Mask
from analyses.queries.health import ESSENTIAL, FOR_TRIAGE
from analyses.queries.sched.cells import load_cells
from analyses.trace import Trace
from tui.app.opener import Opening
from tui.drawing.canvas import Canvas
from tui.drawing.lines import fitted, line, spread, while_they_fit, wrapped
from tui.drawing.look import ALERT, BOLD, CHOSEN, FAINT, KEY, PLAIN, RAMP, Ink
from tui.drawing.scale import Scale
from tui.panes.base.tabs import TABS
from tui.reports.output import describe_events
from tui.state.session import Session
from tui.timeline.cells import CODES, OWN_HATCH, Cells, busy_levels
from tui.timeline.painting import lost_cells
from tui.words import plural

_WORST_DELAYS = 10
_PROGRESS_CELLS = 16
_EXTENTS_SHARE = 4  # of the title's width


def progress_bar(fraction: float) -> Strip:
    done = round(fraction * _PROGRESS_CELLS)
    return line("indexing ", ("█" * done, KEY), ("·" * (_PROGRESS_CELLS - done), FAINT), f" {fraction:4.0%}")


def _load(trace: Trace, scale: Scale) -> tuple[Ints, Mask]:
    """Takes a scale, by which the answer can be remembered, in place of its edges."""
    return load_cells(trace, scale.edges)


def _tabs(shown: str, gap: str, has_views: bool) -> dict[str, Strip]:
    strips = {}
    for digit, tab in TABS.items():
        others = list(tab.views)[1:] if has_views else []
        is_chosen = shown in tab.views and shown not in others
        name = line((f"{digit} {tab.title}", CHOSEN + BOLD)) if is_chosen else line((digit, KEY), f" {tab.title}")
        strips[tab.first] = line(" ", name, "" if others else gap)
        for pane in others:
            name = line((tab.views[pane], CHOSEN + BOLD if pane == shown else FAINT))
            strips[pane] = line((" · ", FAINT), name, gap if pane == others[-1] else "")
    return strips


class Waiting(Canvas):
    """Stands in for everything until there is something of the trace to show."""

    def __init__(self, path: Path, opener: Opening) -> None:
        super().__init__()
        self._path, self._opener = path, opener

    def draw(self, width: int, height: int) -> list[Strip]:
        name = line((" lttui  ", KEY), (printable(str(self._path)), BOLD))
        return [name, line(" ", progress_bar(self._opener.progress)), line(" ", hint("q quit"))]


class Header(Canvas):
    HEIGHT = 3

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.styles.height = self.HEIGHT
        self._session = session
        self._tabs: dict[str, Strip] = {}  # as they were drawn, by the panes that they lead to
        self._scale = Scale(session.trace.whole, 1)

    def draw(self, width: int, height: int) -> list[Strip]:
        self._scale = Scale(self._session.trace.whole, max(width - 2, 1))
        return [self._title(width), self._tab_line(width), line(" ", self._overview())]

    def _title(self, width: int) -> Strip:
        trace, status = self._session.trace, line(self._extents(width), "  ", self._status(), " ")
        recording = trace.recording
        parts = [plural(len(trace.cpus), "CPU"), format_length(trace.whole.length), describe_events(trace)]
        parts += filter(None, [recording.hostname, recording.kernel and f"Linux {recording.kernel}"])
        name = line((" lttui  ", KEY), (trace.name, BOLD))
        return spread(while_they_fit([name, *map(line, parts)], width - status.cell_length - 2), status, width)

    def _status(self) -> Strip:
        trace = self._session.trace
        facts = trace.facts
        if not facts.is_complete:
            return progress_bar(self._session.progress)
        if (fraction := trace.derived.progress) is not None:
            return progress_bar(fraction)
        if lost := sum(loss.events for loss in facts.losses):
            return line((f"{plural(lost, 'event')} lost (i)", ALERT))
        if facts.losses:
            return line((f"{facts.losses[0].reason} (i)", ALERT))
        if count := len(trace.notes) + len(facts.warnings) + bool(facts.user_losses):
            return line((f"{plural(count, 'warning')} (i)", ALERT))
        if missing := [family for family in FOR_TRIAGE if not trace.has(family)]:
            more = f" and {len(missing) - 1} more" if missing[1:] else ""
            return line((f"no {missing[0]}{more} (i)", ALERT if missing[0] in ESSENTIAL else FAINT))
        return line(("no loss", FAINT))

    def _tab_line(self, width: int) -> Strip:
        """It names every view where there is room, and on a narrow screen the tabs close up."""
        for gap, has_views in ((" ", True), (" ", False), ("", False)):
            self._tabs = _tabs(self._session.position.pane, gap, has_views)
            if sum(tab.cell_length for tab in self._tabs.values()) <= width:
                break
        return line(*self._tabs.values())

    def _extents(self, width: int) -> Strip:
        position = self._session.position
        marked = position.marked
        extents = [line((f"marked {format_length(marked.length)}", KEY))] if marked else []
        extents.append(line((f"view {format_length(position.view.length)}", FAINT)))
        room = width // _EXTENTS_SHARE
        return while_they_fit(extents, room) if room >= extents[0].cell_length else line()

    def _overview(self) -> Strip:
        session, scale = self._session, self._scale
        trace, view = session.trace, session.position.view
        not_yet = np.zeros(scale.width, np.int64), np.zeros(scale.width, np.bool_)
        busy, known = session.queries.ask(_load, trace, scale) or not_yet
        quiet = np.where(known, CODES[Ink.IDLE], CODES[Ink.UNKNOWN if known.any() else Ink.NOTHING])
        cells = Cells(quiet)
        cells.paint(busy_levels(busy * len(trace.cpus), scale.lengths) > 0, Ink.USER, RAMP[0])  # as on one CPU's row
        cells.shade(busy, scale.lengths, CODES[Ink.USER])
        cells.hatch(lost_cells(trace, scale, None), OWN_HATCH)
        if marks := session.ask_outliers():
            worst = marks.delays[:_WORST_DELAYS]
            cells.mark(scale.cells((worst["begin"] + worst["end"]) // 2), Ink.DELAY)
        for bookmark in session.bookmarks.all:
            cells.mark(scale.cells(np.array([bookmark.clock_ns - trace.facts.start_clock_ns])), Ink.BOOKMARK)
        if view != trace.whole:
            cells.paint(np.array([max(scale.cell(view.begin) - 1, 0)]), Ink.VIEW, "[")
            cells.paint(np.array([min(scale.cell(view.end - 1) + 1, scale.width - 1)]), Ink.VIEW, "]")
        return cells.strip()

    def click(self, x: int, y: int, show_pane: Callable[[str], None]) -> None:
        session = self._session
        if y == self.HEIGHT - 1:
            session.go(session.position.pane)
            session.move_cursor(self._scale.time(x - 1))
        for name, tab in self._tabs.items():
            if y == 1 and 0 <= x < tab.cell_length:
                show_pane(name)
            x -= tab.cell_length


class Footer(Canvas):
    """It grows to show the whole of a message."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.hints = ""
        self.last_hints: tuple[str, ...] = ()  # which never give way

    def draw(self, width: int, height: int) -> list[Strip]:
        session = self._session
        progress = "" if session.question else session.queries.progress
        waiting = [line((f" {progress}  escape cancels", BOLD))] if progress else []
        if session.message:
            return (wrapped(session.message, width, ALERT if session.is_error else BOLD) + waiting)[:height]
        if session.question:
            return [fitted(line((f" {session.question.hint}; escape cancels", FAINT)), width)]
        if waiting:
            return waiting
        back = ["esc back"] if session.history else []
        back += ["ctrl+r start again"] * session.queries.is_stopped
        last = line(*(line("  ", hint(text)) for text in (*back, *self.last_hints)))
        hints = while_they_fit(map(hint, self.hints.split("  ")), width - last.cell_length - 1)
        return [line(" ", hints, last)]


@cache
def hint(text: str) -> Strip:
    keys, _, meaning = text.partition(" ")
    return line((keys, KEY), (f" {meaning}", PLAIN))

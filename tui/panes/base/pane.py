"""What every pane can do: change pane, move the shared view and cursor, mark, bookmark, copy and explain."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from rich.style import Style
from textual.binding import Binding, BindingType
from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.times import Range, format_length, format_time, parse_length
from analyses.describe.sentences import sentence
from analyses.detect.lookup import findings_at
from analyses.detect.order.findings import Finding, Triage
from analyses.detect.order.ranking import triage
from analyses.queries.criteria import Criteria, period_in, time_in
from tui.drawing.canvas import Canvas
from tui.drawing.lines import line, rule, while_they_fit
from tui.drawing.look import KEY
from tui.drawing.scale import Scale, framing, placed, zoomed
from tui.panes.base.finding import spotlight
from tui.panes.base.tabs import OPENED_BY, TABS, views_beside
from tui.state.bookmarks import Bookmark
from tui.state.position import RowChoice
from tui.state.saving import save_new
from tui.state.session import FIRST_FINDINGS, Question, Session
from tui.state.terms import Terms, parse_terms
from tui.timeline.moves import delayed_on
from tui.timeline.tracks import name_of

_PAN_SHARE = 4  # of the view
_HEADING_MARGINS = 10  # cells of a heading that are not its name, its note or a view


def key(keys: str, action: str, description: str) -> Binding:
    """With priority, a key acts before the next one is read, so keys typed ahead reach the right pane."""
    return Binding(keys, action, description, priority=True)


def _opener(keys: str, description: str) -> Binding:
    return key(keys, f"show({OPENED_BY[keys]!r})", description)


class Pane(Canvas, can_focus=True):
    NAME: ClassVar[str]
    HINTS: ClassVar[str] = ""  # for the footer: a key and what it does, then two spaces; the most useful first
    FILTER_KEYS: ClassVar[tuple[str, ...]] = ()
    PLAIN_KEY: ClassVar[str] = ""  # the kind of term that a plain word is, if it is not just text
    FILTER_HINT: ClassVar[str] = "part of a name"
    SAVE_HINT: ClassVar[str] = "a new file"
    SAVED_AS: ClassVar[str] = ""  # in a file's name, in place of NAME
    LAST_HINTS: ClassVar[tuple[str, ...]] = ("? help", "q quit")
    HAS_CURSOR: ClassVar[bool] = False  # it shows the cursor's time, and moves it
    BINDINGS: ClassVar[list[BindingType]] = [
        *(_opener(digit, f"{tab.title} pane") for digit, tab in TABS.items()),
        key("v", "view(1)", "Next view of this tab"),
        key("V", "view(-1)", "Previous view of this tab"),
        key("escape,backspace", "back", "Go back to where you were"),
        key("ctrl+r", "resume", "Start again what escape cancelled"),
        key("w,plus,equals_sign", "zoom(0.5)", "Zoom in"),
        key("s,minus", "zoom(2)", "Zoom out"),
        key("a", "pan(-1)", "Pan to earlier"),
        key("d", "pan(1)", "Pan to later"),
        key("f", "fit", "Fit the marked range, or the whole trace"),
        key("g", "go_to", "Go to a time"),
        key("m", "mark", "Mark a range: begin, end, clear"),
        key("slash", "find", "Find, or filter"),
        key("x", "explain", "Explain the wait under the cursor"),
        key("b", "add_bookmark", "Add a bookmark"),
        _opener("B", "List the bookmarks"),
        key("y", "copy", "Copy the finding or table"),
        key("Y", "save", "Save the finding or table to a file"),
        _opener("i", "About this trace, and its health"),
        key("question_mark,f1", "app.help", "Help: the tabs, the keys and the legend"),
        key("colon,ctrl+p", "app.command_palette", "Command palette"),
        key("ctrl+z", "app.suspend_process", "Suspend"),
        key("q", "app.quit", "Quit"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.ask = session.queries.ask

    @property
    def waiting(self) -> str:
        """In place of an answer that is not there."""
        return "cancelled" if self.session.queries.is_stopped else "working…"

    def as_text(self) -> str:
        """What is copied or saved."""
        return "\n".join(strip.text.rstrip() for strip in self.lines).rstrip()

    def as_page(self) -> str:
        raise TraceError("only an incident, in the Triage pane, can be saved as a web page")

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files that it shows something of. With none, what is saved is private."""
        return self.session.trace.files

    def chosen_threads(self) -> tuple[int, ...]:
        """Those that the flame graph takes from this pane; none stands for all."""
        return ()

    def click(self, x: int, y: int, is_double: bool) -> None:
        """A pane with nothing to choose ignores the mouse."""

    def drag(self, from_x: int, x: int) -> None:
        """Only a timeline has something to drag."""

    def wheel(self, x: int, y: int, direction: int) -> None:
        self.action_move(3 * direction)

    def action_move(self, rows: int) -> None:
        raise NotImplementedError

    @property
    def terms(self) -> Terms:
        return self.session.position.filters.get(self.NAME, Terms())

    @property
    def scale(self) -> Scale:
        return Scale(self.session.position.view, self.session.cells)

    def action_show(self, name: str) -> None:
        if name != self.NAME:
            self.session.show_pane(name, self.chosen_threads())

    @property
    def views(self) -> dict[str, str]:
        return views_beside(self.NAME)

    def heading(self, name: str, note: str, width: int, style: Style = KEY) -> Strip:
        """With the tab's other views at its right, in the order in which `v` comes to them."""
        names = list(self.views)
        place = names.index(self.NAME) if names else 0
        others = [line(self.views[other]) for other in names[place + 1 :] + names[:place]]
        named = while_they_fit(others, width - len(name) - len(note) - _HEADING_MARGINS, ", ")
        views = line(" ", ("v ", KEY), named, " ") if named.cell_length > 1 else line()
        return line(rule(name, width - views.cell_length, style, note), views)

    def action_view(self, direction: int) -> None:
        names = list(self.views)
        if len(names) < 2:
            raise TraceError("this tab has just one view")
        self.session.go(names[(names.index(self.NAME) + direction) % len(names)])

    def action_back(self) -> None:
        session = self.session
        if session.queries.has_errand:
            session.queries.cancel_errand()
        elif session.queries.progress:
            session.queries.stop()
        elif session.position.mark_from is not None:
            session.position.mark_from = None
        elif session.history:
            session.back()
        elif session.way_out:
            session.way_out()
        else:
            session.say("there is nowhere to go back to; q quits")

    def action_resume(self) -> None:
        self.session.queries.resume()

    def action_zoom(self, factor: float) -> None:
        position = self.session.position
        position.view = zoomed(self.scale, position.cursor, factor, self.session.trace.whole)

    def action_pan(self, direction: int) -> None:
        """The cursor stays in its cell."""
        position = self.session.position
        view = position.view
        position.view = placed(
            view.begin + direction * view.length // _PAN_SHARE, view.length, self.session.trace.whole
        )
        position.cursor += position.view.begin - view.begin

    def action_fit(self) -> None:
        session, whole = self.session, self.session.trace.whole
        position = session.position
        marked = position.mark and framing(position.mark, session.cells, whole)
        view = marked if marked and marked != position.view else whole
        if view != position.view:
            session.go(self.NAME).view = view
            position.cursor = (
                position.cursor if view.begin <= position.cursor < view.end else view.begin + view.length // 2
            )

    def action_go_to(self) -> None:
        session = self.session

        def go(text: str) -> None:
            if period := period_in(session.trace, text):
                self._go_to_period(period)
                return
            sign = {"+": 1, "-": -1}.get(text.strip()[:1])
            time = (
                session.position.cursor + sign * parse_length(text.strip()[1:])
                if sign
                else time_in(session.trace, text)
            )
            if not 0 <= time <= session.trace.whole.end:
                raise TraceError(f"that is outside the trace, {session.trace.describe_extent()}")
            session.show_instant(time, stays=self.HAS_CURSOR)

        session.question = Question(
            "go to", "620ms, +5ms, -5ms, 14:03:07.25, or a log's 14:03:07 for that second's worst delay", go
        )

    def _go_to_period(self, period: Range) -> None:
        """Marks it, and chooses its worst delay."""
        session = self.session

        def show(found: Triage) -> None:
            worst = found.incidents[0] if found.incidents else None
            position = session.show_period(period, stays=self.HAS_CURSOR)
            if worst:
                position.spotlight, track, time = spotlight(worst)
                session.choose_track(track)
            session.move_cursor(min(max(time, period.begin), period.end) if worst else period.begin)
            session.say(
                f"marked {period}. " + (f"Its worst delay: {sentence(worst.explanation)}" if worst else found.headline)
            )

        session.queries.run_errand(lambda: triage(session.trace, period, Criteria(), FIRST_FINDINGS), show)

    def action_mark(self) -> None:
        session = self.session
        position = session.position
        if position.mark:
            position.mark = None
            session.say("mark cleared")
        elif position.mark_from is None and self.HAS_CURSOR:
            position.mark_from = position.cursor
            session.say("move to the other end, and press m again")
        else:
            marked = position.marked or position.view
            self.set_mark(marked if marked.length else None)

    def set_mark(self, marked: Range | None) -> None:
        self.session.position.mark, self.session.position.mark_from = marked, None
        if marked:
            self.session.say(f"marked {format_length(marked.length)}: tables now follow it; m clears it")

    def action_find(self) -> None:
        session = self.session

        def apply(text: str) -> None:
            terms = parse_terms(session.trace, text, self.FILTER_KEYS, self.PLAIN_KEY)
            if terms != self.terms:
                self.use_filter(terms)
            session.queries.resume()

        session.question = Question("filter", self.FILTER_HINT, apply, self.terms.text)

    def use_filter(self, terms: Terms) -> None:
        position = self.session.go(self.NAME)
        position.filters[self.NAME], position.sections[self.NAME] = terms, 0
        position.choices[self.NAME] = position.choices.get(self.NAME, RowChoice())._replace(row=0, identity=None)

    def action_explain(self) -> None:
        trace, position = self.session.trace, self.session.position
        track, time = position.track.original, self.session.instant
        self.explain(lambda: (delayed_on(trace, track, time), time))

    def explain(self, suspects: Callable[[], tuple[list[int], int]]) -> None:
        """`suspects` gives threads and a time. It runs off the screen's thread."""
        session = self.session

        def show(answer: tuple[list[Finding], list[str]]) -> None:
            findings, notes = answer
            if not findings:
                raise TraceError(notes[0])
            session.show_finding(findings[0])
            session.say(" ".join(notes))

        session.queries.run_errand(lambda: findings_at(session.trace, *suspects()), show)

    def action_add_bookmark(self) -> None:
        session = self.session
        position, origin = session.position, session.trace.facts.start_clock_ns
        view, row = position.view, name_of(session.trace, position.track)
        unnamed = Bookmark(origin + position.cursor, "", origin + view.begin, origin + view.end, row)

        def add(name: str) -> None:
            session.bookmarks.add(replace(unnamed, name=name.strip() or row))
            session.say("bookmark saved; B lists them")

        session.question = Question("bookmark", f"a name for {row} at {format_time(position.cursor)}", add)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.as_text())
        self.session.say("copied, if your terminal allows it (tmux may not); Y saves to a file")

    def action_save(self) -> None:
        session, text = self.session, self.as_text()

        def save(name: str) -> None:
            content = self.as_page() if name.strip().lower().endswith(".html") else text
            session.say(f"saved to {save_new(session.target.path, name.strip(), content, self.sources)}")

        session.question = Question("save to", self.SAVE_HINT, save, f"lttui-{self.SAVED_AS or self.NAME}.txt")

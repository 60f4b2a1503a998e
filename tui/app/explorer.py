"""The app: it wires the panes to one session, and draws a frame after whatever may have changed it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import ClassVar

from textual import events
from textual.actions import ActionParseResult
from textual.app import ComposeResult, SystemCommand
from textual.containers import Horizontal
from textual.dom import DOMNode
from textual.message import Message
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Label

from analyses.base.errors import BrokenIndexError, TraceError
from analyses.base.names import printable
from analyses.native.memory import give_memory_back
from tui.app.bars import Footer, Header, Waiting
from tui.app.chores import PAUSE_S, do_chores
from tui.app.keys import grouped_keys, live_actions, view_actions
from tui.app.opener import Opening
from tui.app.prompt import Prompt
from tui.app.terminal import TerminalApp
from tui.collector import collect_all
from tui.drawing.canvas import Canvas
from tui.panes.base.pane import Pane
from tui.panes.catalog import pane_class
from tui.state.queries import Queries
from tui.state.session import Question, Session, first_pane
from tui.target import Target
from tui.timeline.labels import label, label_width
from tui.timeline.painting import painter
from tui.timeline.tracks import shown_rows, tree

_TICK_S = 0.1  # while something is under way
_MESSAGE_LINES = 3


class Stale(Message):
    """The screen may no longer show the session. It queues behind any keys, so a burst of them costs one frame."""


class Widgets:
    """All that needs a trace to show."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.header = Header(session)
        self.panes = dict[str, Pane]()
        self.label, self.prompt = Label(markup=False), Prompt(session)
        self.question = Horizontal(self.label, self.prompt, id="question")
        self.footer = Footer(session)
        self.question.display = False
        self.asked: Question | None = None
        self.shown: Pane | None = None

    @property
    def all(self) -> list[Widget]:
        return [self.header, self.pane, self.question, self.footer]

    @property
    def pane(self) -> Pane:
        return self.pane_named(self.session.position.pane)

    def pane_named(self, name: str) -> Pane:
        if name not in self.panes:
            self.panes[name] = pane_class(name)(self.session)
        return self.panes[name]

    def arrange(self, screen: Screen[object]) -> None:
        """Show and focus what the session calls for, at once, so that the next key goes there."""
        pane, question = self.pane, self.session.question
        if pane is not self.shown:
            self.session.queries.resume()
            if pane.parent is None:
                screen.mount(pane, before=self.question)
            for one in self.panes.values():
                one.display = one is pane
        self.question.display = question is not None
        if question and question is not self.asked:
            self.label.update(f" {question.label}: ")
            self.prompt.begin(question.text)
        self.shown, self.asked = pane, question
        screen.set_focus(self.prompt if question else pane, scroll_visible=False)


class Explorer(TerminalApp[TraceError]):
    """Its result is the error that ended it, if one did."""

    CSS_PATH = "explorer.tcss"
    AUTO_FOCUS = None
    COMMAND_PALETTE_BINDING = "ctrl+p"
    LAST_HINTS: ClassVar[tuple[str, ...]] = ()  # before each pane's

    def __init__(self, target: Target, opener: Opening, use_ascii: bool, waiting: Canvas | None = None) -> None:
        """`waiting` is shown until there is a trace, in place of its progress."""
        super().__init__(use_ascii)
        self._target = target
        self._opener = opener
        self._waiting = waiting or Waiting(target.path, opener)
        self._queries = Queries(self.invalidate)
        self._is_stale = self._is_ticking = self._is_untouched = False
        self._drag_from: int | None = None
        self._pause: Timer | None = None
        self.widgets: Widgets | None = None
        self._follow_indexing()

    @property
    def is_settled(self) -> bool:
        """Whether the screen will stay as it is until the user does something."""
        is_indexed = self.widgets is not None and self.widgets.session.trace.facts.is_complete
        return is_indexed and not self._is_stale and not self._queries.is_busy

    def compose(self) -> ComposeResult:
        yield from self.widgets.all if self.widgets else [self._waiting]

    def on_mount(self) -> None:
        self._arrange()

    def on_unmount(self) -> None:
        self._queries.close()

    def on_resize(self) -> None:
        self.invalidate()

    def invalidate(self) -> None:
        """Any thread may call this."""
        if not self._is_stale:
            self._is_stale = True
            self.post_message(Stale())

    async def on_stale(self) -> None:
        if self.is_closing:
            return
        if self.is_output_full:
            self.set_timer(_TICK_S / 4, lambda: self.post_message(Stale()))
            return
        had_trace = self.widgets is not None
        try:
            self._follow_indexing()
        except TraceError as error:
            self.exit(error)
            return
        if self.widgets and not had_trace:
            await self._waiting.remove()
            await self.screen_stack[0].mount_all(self.widgets.all)
            self._arrange()
        self._is_stale = False
        self._draw()
        if self.widgets and not self._opener.is_shown.is_set():
            self.call_after_refresh(self._opener.is_shown.set)
        if not self.is_settled and not self._is_ticking:
            self._is_ticking = True
            self.set_timer(_TICK_S, self._tick)
        if self._pause:
            self._pause.stop()
        self._pause = self.set_timer(PAUSE_S, do_chores) if self.is_settled else None

    def post_display_hook(self) -> None:
        if not self._is_stale:
            self._queries.go_on()

    def _tick(self) -> None:
        self._is_ticking = False
        self.invalidate()

    def _follow_indexing(self) -> None:
        trace = self._opener.trace
        if trace is None or (self.widgets and trace is self.widgets.session.trace):
            return
        had_part = self.widgets is not None
        if self.widgets is None:
            self.widgets, self._is_untouched = Widgets(Session(self._target, trace, self._queries)), True
        session = self.widgets.session
        session.adopt(trace)
        self._forget()
        if trace.facts.is_complete:
            if had_part:
                collect_all()
            give_memory_back()
            within = self._target.range_in(trace)
            if self._is_untouched:
                position = session.position
                position.pane, position.view, position.cursor = first_pane(trace), within, within.begin

    def _forget(self) -> None:
        """These would each keep an earlier trace in memory."""
        self._queries.forget()
        for remembered in (painter, label, shown_rows, tree):
            remembered.cache_clear()

    def put_away(self, waiting: Canvas) -> None:
        """Shows this in place of the trace, until the opener has another."""
        screen = self.screen_stack[0]
        if self.widgets:  # Textual 8.2's Input leaves this behind, and so would keep the trace
            screen.text_selection_started_signal.unsubscribe(self.widgets.prompt)
        self.widgets, self._waiting = None, waiting
        self._queries.cancel_errand()
        self._forget()
        screen.remove_children()
        screen.mount(waiting)
        screen.set_focus(waiting)
        self.invalidate()

    def _arrange(self) -> None:
        if self.widgets and not self.is_closing:
            self.widgets.arrange(self.screen_stack[0])
        self.invalidate()

    def _draw(self) -> None:
        (width, height), widgets = self.size, self.widgets
        if widgets is None:
            self._waiting.redraw(width, height)
            return
        session = widgets.session
        session.cells, session.progress = max(width - label_width(width), 1), self._opener.progress
        if self._queries.has_errand:
            with self._reporting(session):
                self._queries.finish_errand()
        if widgets.pane is not widgets.shown:
            self._arrange()
        widgets.footer.hints, widgets.footer.last_hints = widgets.pane.HINTS, self.LAST_HINTS + widgets.pane.LAST_HINTS
        widgets.footer.styles.height = below = max(len(widgets.footer.draw(width, _MESSAGE_LINES)), 1)
        self._queries.begin_frame()
        try:
            widgets.pane.redraw(width, max(height - Header.HEIGHT - below - (1 if session.question else 0), 1))
            self._queries.end_pane()
            widgets.header.redraw(width, Header.HEIGHT)
        except TraceError as error:  # the index has gone bad
            self.exit(error)
        self._queries.end_frame()
        widgets.footer.redraw(width, below)

    @contextmanager
    def _reporting(self, session: Session) -> Iterator[None]:
        try:
            yield
        except BrokenIndexError as error:
            self.exit(error)
        except TraceError as error:
            session.say(printable(str(error)), is_error=True)

    @contextmanager
    def _acting(self, widgets: Widgets) -> Iterator[None]:
        """Around whatever the user does."""
        self._is_untouched = False
        widgets.session.say("")
        self._queries.begin_action()
        with self._reporting(widgets.session):
            yield
        self._arrange()

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        if self.is_closing:
            return True
        if self.widgets is None or not isinstance(default_namespace, Pane | Prompt):
            return await super().run_action(action, default_namespace, namespaces)
        with self._acting(self.widgets):
            await super().run_action(action, default_namespace, namespaces)
        return True

    async def on_event(self, event: events.Event) -> None:
        widgets = self.widgets
        text = event.text if isinstance(event, events.Paste) else None
        text = event.character if isinstance(event, events.Key) and event.is_printable else text
        if text and widgets and widgets.session.question:
            with self._acting(widgets):
                widgets.prompt.take(text)
        elif text == "q" and widgets is None and self.focused is None:
            self.exit()
        else:
            await super().on_event(event)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """At a prompt, Ctrl-C only cancels the question."""
        return not (action == "quit" and self.widgets and self.widgets.session.question)

    def action_command_palette(self) -> None:
        from tui.app.palette import Palette

        if not isinstance(self.screen, Palette):
            self.push_screen(Palette())

    def action_help(self) -> None:
        from tui.panes.help import HelpPane

        widgets = self.widgets
        if widgets and isinstance(page := widgets.pane_named("help"), HelpPane) and page is not widgets.pane:
            page.groups, page.top = grouped_keys(widgets.pane), 0
            widgets.session.go(page.NAME)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        if self.widgets:
            pane = self.widgets.pane
            for action in (*live_actions(pane), *view_actions()):
                yield SystemCommand(
                    f"{action.description}  ({action.keys})", "", partial(self.run_action, action.action, pane)
                )

    def _pointing(self, event: events.MouseEvent) -> tuple[Widgets, int, int] | None:
        """Where in the pane the mouse is, if the panes are what it is on."""
        if self.widgets is None or self.widgets.session.question or len(self.screen_stack) > 1:
            return None
        return self.widgets, event.screen_x, event.screen_y - Header.HEIGHT

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._drag_from = event.screen_x

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button and self._drag_from is not None and (pointing := self._pointing(event)):
            widgets, _, _ = pointing
            with self._acting(widgets):
                widgets.pane.drag(self._drag_from, event.screen_x)

    def on_click(self, event: events.Click) -> None:
        if self._drag_from in (None, event.screen_x) and (pointing := self._pointing(event)):
            widgets, x, y = pointing
            with self._acting(widgets):
                if y >= 0:
                    widgets.pane.click(x, y, event.chain == 2)
                else:
                    widgets.header.click(x, event.screen_y, widgets.pane.action_show)

    def on_mouse_scroll_down(self, event: events.MouseEvent, direction: int = 1) -> None:
        if pointing := self._pointing(event):
            widgets, x, y = pointing
            with self._acting(widgets):
                widgets.pane.wheel(x, y, direction)

    def on_mouse_scroll_up(self, event: events.MouseEvent) -> None:
        self.on_mouse_scroll_down(event, -1)

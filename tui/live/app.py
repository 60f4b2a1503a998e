"""The explorer, with the live view in place of a trace until something is frozen."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.actions import ActionParseResult
from textual.app import SystemCommand
from textual.binding import BindingType
from textual.dom import DOMNode
from textual.message import Message
from textual.screen import Screen

from analyses.base.errors import TraceError
from analyses.base.invocation import Invocation
from analyses.base.names import printable
from analyses.locating import Options
from analyses.native.memory import give_memory_back
from analyses.record.live.evidence import UNSAVED, Evidence
from analyses.record.live.log import Entry
from analyses.record.live.news import Ended, Found, News, Pulse
from analyses.record.live.saver import Saver
from analyses.trace import Trace
from tui.app.chores import PAUSE_S
from tui.app.explorer import Explorer
from tui.collector import collect_all
from tui.live.board import Board
from tui.live.help import FROZEN_KEYS
from tui.live.tables import time_of_day
from tui.live.view import CPUS, INCIDENTS, SERVICES, LiveView
from tui.panes.base.pane import key
from tui.panes.help import HelpPane
from tui.reports.record import opening_command
from tui.state.queries import Queries
from tui.state.session import Question, Session
from tui.state.terms import Terms
from tui.target import Target
from tui.timeline.tracks import Track, TrackKind

Then = Callable[[Session], None]  # what is done to a trace as it opens


@dataclass
class _Frozen:
    """Stands in for the explorer's Opener."""

    trace: Trace | None = None
    progress: float = 1.0
    is_shown: threading.Event = field(default_factory=threading.Event)


class _Opened(NamedTuple):
    entry: Entry
    evidence: Evidence  # that is shown, and so must stay; the entry may have got a later file


class _Wish(NamedTuple):
    """Something to do with evidence that has yet to come."""

    entry: Entry | None  # None for the last seconds
    then: Callable[[Entry], None]


class Call(Message):
    """For the screen's thread."""

    def __init__(self, function: Callable[[], None]) -> None:
        super().__init__()
        self.function = function


def _show(pane: str, session: Session) -> None:
    session.position.pane = pane or session.position.pane


def _show_named(pane: str, name: str, session: Session) -> None:
    session.position.pane, session.position.filters[pane] = pane, Terms(f'"{name}"', phrases=(name,))


def _show_cpu(cpu: int, session: Session) -> None:
    session.position.pane = "timeline"
    if cpu in session.trace.cpus:
        session.choose_track(Track(TrackKind.CPU, cpu))


def _free_trace() -> None:
    """Its panes are in cycles, and its index may be large."""
    collect_all()
    give_memory_back()


class LiveApp(Explorer):
    CSS_PATH = "../app/explorer.tcss"
    LAST_HINTS = ("G go on", "S save")
    BINDINGS: ClassVar[list[BindingType]] = [
        key(keys.replace(" ", ","), action, what)
        for (keys, what), action in zip(FROZEN_KEYS, ("go_on", "save_frozen"), strict=True)
    ]

    def __init__(self, board: Board, fire: Callable[[], None], saver: Saver, use_ascii: bool) -> None:
        """`fire` asks the recorder for the last seconds."""
        self._frozen, self.view = _Frozen(), LiveView(board)
        self._errands = Queries(self.invalidate)
        self._opened: _Opened | None = None
        self._then: Then | None = None
        super().__init__(Target(UNSAVED, Options(), None, None), self._frozen, use_ascii, self.view)
        self.board, self._fire, self.saver = board, fire, saver
        self._wishes: list[_Wish] = []
        self._opening: _Wish | None = None  # the one of those that is to freeze the screen
        self._saving = set[Evidence]()
        self._quits_once_saving = False
        self._has_started = threading.Event()

    @property
    def is_settled(self) -> bool:
        return super().is_settled if self.widgets else not self._is_stale and not self._errands.has_errand

    @property
    def is_saving(self) -> bool:
        return bool(self._saving)

    @property
    def awaits_evidence_to_save(self) -> bool:
        return any(wish is not self._opening for wish in self._wishes)

    def on_mount(self) -> None:
        self.screen.set_focus(self.view)
        self._has_started.set()

    def on_unmount(self) -> None:
        self._errands.close()

    def listen(self, source: Iterable[News]) -> None:
        """For another thread."""
        self._has_started.wait()
        for news in source:
            self.post_message(Call(partial(self._take, news)))

    def on_call(self, call: Call) -> None:
        if not self.is_closing:
            call.function()

    def _take(self, news: News) -> None:
        """A frozen screen is left as it is."""
        match news:
            case Pulse():
                self.board.take_pulse(news)
            case Found():
                self._grant(self.board.take_found(news))
            case Ended():
                self.board.ended = news.reason
                self._wishes, self._opening = [], None
                for entry in self.board.log.entries:
                    entry.is_going_on = entry.is_outdated = False
        if self._quits_once_saving and not self.awaits_evidence_to_save:
            self._quits_once_saving = False
            if self.is_saving:  # else the screen tells why it cannot be
                self.exit()
        if self.widgets is None:
            self.invalidate()

    def _grant(self, entry: Entry) -> None:
        granted = [wish for wish in self._wishes if wish.entry is entry or not (wish.entry or entry.seen)]
        for wish in granted if (entry.evidence or entry.lack) and not entry.is_outdated else ():
            self._wishes.remove(wish)
            self._opening = None if wish is self._opening else self._opening
            self._with_evidence(entry, wish.then)

    def _with_evidence(self, entry: Entry | None, then: Callable[[Entry], None]) -> _Wish | None:
        """Now, or else when it comes."""
        if entry and entry.is_outdated:
            self._wishes.append(_Wish(entry, then))
            return self._wishes[-1]
        if entry and entry.evidence:
            then(entry)
        elif entry and entry.saved_as:
            self._say(f"its evidence is no longer in memory; run `{opening_command(entry.saved_as)}`", True)
        elif entry and entry.lack:
            self._say(f"it has no evidence: {entry.lack}", True)
        elif self.board.ended:
            self._say("the recording has ended, so only the incidents that have their evidence are left", True)
        else:
            if entry is None and all(wish.entry for wish in self._wishes):
                self._fire()
            self._wishes.append(_Wish(entry, then))
            return self._wishes[-1]
        return None

    def _say(self, message: str, is_error: bool = False) -> None:
        (self.widgets.session if self.widgets else self.board).say(printable(message), is_error)
        self.invalidate()

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        self.board.say("")
        is_done = await super().run_action(action, default_namespace, namespaces)
        self.invalidate()
        return is_done

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("go_on", "save_frozen", "command_palette") and self.widgets is None:
            return False
        return super().check_action(action, parameters)

    async def action_quit(self) -> None:
        """The recorder ends with the screen, and may not have handed over yet what is to be saved."""
        if self.awaits_evidence_to_save and not self._quits_once_saving:
            self._quits_once_saving = True
            self._say("it quits once that is saved; q again quits without it")
        else:
            self.exit()

    def action_freeze(self, pane: str = "") -> None:
        self._freeze(None, partial(_show, pane))

    def action_open_row(self) -> None:
        section, row = self.view.chosen
        if row is None:
            self.action_freeze()
        elif section == INCIDENTS:
            self._freeze(row.entry, partial(_show, ""))
        elif section == CPUS:
            self._freeze(None, partial(_show_cpu, row.cpu))
        else:
            self._freeze(None, partial(_show_named, "services" if section == SERVICES else "groups", row.name))

    def action_cancel(self) -> None:
        """What was asked to be saved still is."""
        self.board.help_top = None
        self._errands.cancel_errand()
        self._wishes, self._opening = [wish for wish in self._wishes if wish is not self._opening], None

    def _freeze(self, entry: Entry | None, then: Then) -> None:
        """A second wish for the last seconds joins the first, and then takes its place."""
        before, self._opening = self._opening, self._with_evidence(entry, partial(self._open, then))
        self._wishes = [wish for wish in self._wishes if wish is not before]
        self.board.help_top = None

    def _open(self, then: Then, entry: Entry) -> None:
        assert entry.evidence
        opened = _Opened(entry, entry.evidence)
        name = f"{'incident' if entry.seen else 'frozen'} at {time_of_day(entry.epoch_ns, self.board.epoch_ns)}"

        def show(trace: Trace) -> None:
            entry.evidence, entry.lack = entry.evidence or opened.evidence, ""
            trace.invocation = Invocation(entry.saved_as) if entry.saved_as else trace.invocation
            self._frozen.trace, self._opened, self._then, self.board.log.in_use = trace, opened, then, entry

        self._run_errands(partial(self._errands.run_errand, partial(opened.evidence.open, name), show))
        self.invalidate()

    def _run_errands(self, step: Callable[[], None]) -> None:
        try:
            step()
        except TraceError as error:
            self.board.say(f"cannot open it: {error}", is_error=True)

    def _follow_indexing(self) -> None:
        self._run_errands(self._errands.finish_errand)
        super()._follow_indexing()
        if self.widgets and self._then:
            then, self._then = self._then, None
            self.widgets.session.way_out = self.action_go_on
            then(self.widgets.session)

    def _tick(self) -> None:
        """The live view shows no progress, so drawing it again would only slow down what it waits for."""
        self._run_errands(self._errands.finish_errand)
        if self.widgets is None and self._errands.has_errand:
            self.set_timer(PAUSE_S, self._tick)
        else:
            super()._tick()

    def _draw(self) -> None:
        self.board.waiting = "freezing…" if self._opening or self._errands.has_errand else ""
        super()._draw()

    def action_go_on(self) -> None:
        self._frozen.trace = self._opened = self.board.log.in_use = None
        self.view = LiveView(self.board)
        self.put_away(self.view)
        self.set_timer(PAUSE_S, _free_trace)

    def action_save(self) -> None:
        if self._with_evidence(self.view.entry_to_save, self._save):
            self._say("saving…")

    def action_save_frozen(self) -> None:
        if self._opened and self.widgets:
            with self._acting(self.widgets):
                self._save(self._opened.entry)

    def _save(self, entry: Entry, output: Path | None = None) -> None:
        """Its latest file."""
        evidence = entry.evidence
        assert evidence
        self._say("saving…")
        if evidence not in self._saving:
            self._saving.add(evidence)
            written = self.saver.save(evidence, output)
            done = partial(self._after_saving, entry, evidence, entry.is_going_on or entry.is_outdated, written)
            written.add_done_callback(lambda _: self.post_message(Call(done)))

    def _after_saving(self, entry: Entry, evidence: Evidence, is_partial: bool, written: Future[Path]) -> None:
        self._saving.discard(evidence)
        try:
            path = written.result()
        except TraceError as error:
            self._ask_for_folder(entry, str(error))
            return
        entry.saved_as = path if entry.evidence is evidence else None
        if self._opened and self._opened.entry is entry and self._frozen.trace:
            self._frozen.trace.invocation = Invocation(path)
        self._say(f"saved {path}" + ("; save it again once it has ended, for its end" if is_partial else ""))

    def _ask_for_folder(self, entry: Entry, problem: str) -> None:
        """Starting again with another --output would lose the evidence. Only the explorer has a prompt."""

        def answer(text: str) -> None:
            with suppress(RuntimeError):  # an unknown ~user
                text = str(Path(text.strip()).expanduser())
            self._with_evidence(entry, partial(self._save, output=Path(text)))

        def ask(session: Session) -> None:
            session.question = Question("save in", "a folder, or a new file", answer, "/var/tmp")
            session.say(printable(problem.partition("; ")[0]), is_error=True)

        if not entry.evidence:
            self._say(problem, is_error=True)
        elif self.widgets:
            ask(self.widgets.session)
            self._arrange()
        else:
            self._freeze(entry, ask)

    def action_help(self) -> None:
        super().action_help()
        if self.widgets and isinstance(page := self.widgets.pane, HelpPane):
            page.groups = {"Keys while it is frozen": FROZEN_KEYS} | page.groups

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        yield from super().get_system_commands(screen)
        for (keys, what), action in zip(FROZEN_KEYS, (self.action_go_on, self.action_save_frozen), strict=True):
            yield SystemCommand(f"{what}  ({keys})", "", action)

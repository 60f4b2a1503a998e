"""What all panes share: the trace, the position in it, and the way back."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from analyses.base.errors import LimitError, TraceError
from analyses.base.times import Range
from analyses.derived.application.table import own_event_names
from analyses.describe.sentences import sentence
from analyses.detect.order.findings import Finding, Triage
from analyses.detect.order.ranking import triage
from analyses.detect.outliers import Outliers, outliers
from analyses.model.recording import Family
from analyses.model.tables import ThreadId
from analyses.queries.events.application import all_own_events
from analyses.queries.events.spans import parse_pairs
from analyses.queries.stacks.tallies import has_stacks
from analyses.trace import Trace
from tui.drawing.scale import framing, revealing
from tui.state.bookmarks import Bookmarks
from tui.state.position import FlameChoice, Position, RowChoice, Spotlight, Subject
from tui.state.queries import Queries
from tui.state.terms import Terms
from tui.target import Target
from tui.timeline.tracks import OwnRows, Track, TrackKind, showing, shown_rows

FIRST_FINDINGS = 20
_STEPS_BACK = 200


@dataclass(frozen=True)
class Question:
    """Text to ask of the user. If `answer` raises a TraceError, the prompt stays open and shows it."""

    label: str
    hint: str
    answer: Callable[[str], None]
    text: str = ""


def _triage(trace: Trace, within: Range, terms: Terms, limit: int) -> Triage:
    """Reading symbols takes too long for the screen's thread, so the rows' stacks are named here."""
    found = triage(trace, within, terms.criteria, limit)
    for head in found.incidents[:limit]:
        sentence(head.explanation)
    return found


def own_rows(trace: Trace, pairs: tuple[str, ...]) -> OwnRows:
    """Past the limit there are none, and the Spans view says why."""
    try:
        return OwnRows(all_own_events(trace, parse_pairs(trace, pairs)))
    except LimitError:
        return OwnRows()


def first_pane(trace: Trace) -> str:
    if not trace.facts.is_complete:
        return "timeline"
    return "triage" if trace.has(Family.SWITCHES) or not own_event_names(trace) else "spans"


class Session:
    def __init__(self, target: Target, trace: Trace, queries: Queries) -> None:
        self.target = target
        self.trace = trace
        self.queries = queries
        first_track = Track(TrackKind.CPU, trace.cpus[0]) if trace.cpus else Track(TrackKind.SECTION, 0)
        self.position = Position(first_pane(trace), trace.whole, 0, first_track)
        self.position.pairs = target.pairs
        self.history: deque[Position] = deque(maxlen=_STEPS_BACK)
        self.way_out: Callable[[], None] | None = None  # what lies before the first step of the history
        self.pins: list[Track] = []
        self.search = ""
        self.question: Question | None = None
        self.message = ""
        self.is_error = False
        self.progress = 0.0
        self.cells = 1  # across the timeline
        self.bookmarks = Bookmarks(trace)
        try:
            self.bookmarks.load()
        except TraceError as error:
            self.say(str(error), is_error=True)

    def adopt(self, trace: Trace) -> None:
        """More of the trace has been indexed. A view of the whole grows with it."""
        for position in (self.position, *self.history):
            if position.view == self.trace.whole:
                position.view = trace.whole
        self.trace = trace

    def say(self, message: str, is_error: bool = False) -> None:
        self.message, self.is_error = message, is_error

    def ask_triage(self, within: Range, terms: Terms, limit: int) -> Triage | None:
        return self.queries.ask(_triage, self.trace, within, terms, limit)

    def ask_outliers(self) -> Outliers | None:
        if not self.trace.facts.is_complete:
            return None
        found = self.ask_triage(self.trace.whole, Terms(), FIRST_FINDINGS)
        return self.queries.ask(outliers, self.trace, found) if found else None

    def add_own_rows(self) -> None:
        """Once they are known."""
        trace, position = self.trace, self.position
        if not trace.facts.is_complete or not (position.pairs or own_event_names(trace)):
            return
        rows = self.queries.ask(own_rows, trace, position.pairs)
        if rows and rows is not position.layout.own_rows:
            position.layout = position.layout._replace(own_rows=rows)
            shown = shown_rows(trace, position.layout)
            if shown.tracks and not position.track.is_pinned and position.track not in shown.places:
                position.track = shown.tracks[0]

    @property
    def instant(self) -> int:
        """The cursor, except that the trace's last instant has no state of its own."""
        return max(min(self.position.cursor, self.trace.whole.end - 1), 0)

    @property
    def range_name(self) -> str:
        position = self.position
        if position.within == self.trace.whole:
            return "whole trace" if self.trace.facts.is_complete else "indexed so far"
        return f"{'marked' if position.mark else 'visible'} range, {position.within}"

    def go(self, pane: str) -> Position:
        """Remember the position to come back to, and give the new one."""
        self.history.append(self.position.copy())
        self.position.pane = pane
        return self.position

    def back(self) -> None:
        if self.history:
            self.position = self.history.pop()

    def move_cursor(self, time: int) -> None:
        position, whole = self.position, self.trace.whole
        position.cursor = min(max(time, whole.begin), whole.end)
        position.view = revealing(position.view, position.cursor, whole)

    def choose_track(self, track: Track) -> None:
        """Among the pinned rows if it is there; else unfold whatever hides it."""
        position = self.position
        if track.pinned in self.pinned_rows:
            position.track = track.pinned
        else:
            position.track = track
            position.layout = showing(self.trace, position.layout, track)

    @property
    def pinned_rows(self) -> dict[Track, str]:
        """Each with the part that it plays, if any."""
        spotlight = self.position.spotlight
        roles = {track.pinned: role for track, role in spotlight.roles} if spotlight else {}
        return roles | {track: "" for track in self.pins if track not in roles}

    def show_time(self, track: Track, time: int) -> None:
        self.go("timeline")
        self.choose_track(track)
        self.move_cursor(time)

    def show_instant(self, time: int, stays: bool) -> None:
        self.go(self.position.pane if stays else "timeline")
        self.move_cursor(time)

    def show_period(self, period: Range, stays: bool) -> Position:
        """Marks it, and has the list of delays start afresh."""
        position = self.go(self.position.pane if stays else "triage")
        position.view = framing(period, self.cells, self.trace.whole)
        position.explained, position.choices["triage"], position.filters["triage"] = None, RowChoice(), Terms()
        position.mark, position.mark_from, position.sections["triage"] = period, None, 0
        return position

    def show_pane(self, pane: str, threads: tuple[int, ...]) -> None:
        """The flame graph is of these threads."""
        if pane == "stacks":
            self.show_stacks(threads)
        else:
            self.go(pane)

    def show_thread(self, thread: int) -> None:
        if thread < ThreadId.FIRST:
            raise TraceError("that is not a thread, so there is no more to show")
        self.show_row("threads", thread)

    def show_line(self, line: int) -> None:
        self.show_row("irqs", line)

    def show_row(self, pane: str, identity: int) -> None:
        position = self.go(pane)
        position.choices[pane] = position.choices.get(pane, RowChoice())._replace(identity=identity)
        position.filters[pane], position.sections[pane] = Terms(), 0

    def show_stacks(self, threads: tuple[int, ...], on_cpu: bool | None = None) -> Position:
        """With no threads, of all. It stays with the kind that it last showed, if the trace has that."""
        position = self.go("stacks")
        if on_cpu is None:
            on_cpu = position.flames.on_cpu
            on_cpu ^= not has_stacks(self.trace, on_cpu) and has_stacks(self.trace, not on_cpu)
        if (threads, on_cpu) != (position.flames.threads, position.flames.on_cpu):
            position.flames = FlameChoice(threads, on_cpu=on_cpu, search=position.flames.search)
        return position

    def show_span(self, spotlight: Spotlight, track: Track, time: int) -> None:
        """On the timeline, zoomed to fit."""
        position = self.go("timeline")
        position.spotlight, position.view = spotlight, framing(spotlight.span, self.cells, self.trace.whole)
        self.choose_track(track)
        self.move_cursor(time)

    def show_stretch(self, span: Range, title: str, *tracks: Track, subject: Subject | None = None) -> None:
        """On the timeline, with these rows on top and the first of them chosen."""
        span = span.clip(self.trace.whole)
        self.show_span(Spotlight(span, title, tuple((track, "") for track in tracks), subject), tracks[0], span.begin)

    def show_finding(self, finding: Finding) -> None:
        position = self.go("triage")
        position.explained, position.choices["triage"], position.sections["triage"] = finding, RowChoice(), 0

    def show_waterfall(self, request: Finding) -> None:
        position = self.go("waterfall")
        position.request = request
        position.choices.pop("waterfall", None)

    def show_breakdown(self, subject: Subject, row: object = None) -> None:
        position = self.go("breakdown")
        position.subject, position.sections["breakdown"] = subject, 0
        position.choices["breakdown"] = RowChoice(identity=row)

"""The timeline: rows for CPUs, disks, threads and interrupt lines, with what is under the cursor below them."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import BindingType
from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.times import Range, format_time
from analyses.queries.criteria import Criteria
from analyses.queries.sched.processes import can_rank_threads
from analyses.queries.sched.steps import next_flaw
from analyses.trace import Trace
from tui.drawing.lines import exactly, fitted, line, overlaid, rule, wrapped
from tui.drawing.look import ALERT, CURSOR, FAINT, KEY, PLAIN
from tui.drawing.scale import Scale, framing, placed
from tui.drawing.table import scrolled
from tui.panes.base.pane import Pane, key
from tui.reports.spans import NO_THREAD
from tui.state.position import RowChoice, Subject
from tui.state.session import Question, Session
from tui.state.terms import Terms
from tui.timeline import moves, ruler
from tui.timeline.details import CAUTION, details
from tui.timeline.labels import label, label_width
from tui.timeline.painting import Painter, painter
from tui.timeline.search import find
from tui.timeline.tracks import (
    HEADINGS,
    POWERS,
    ShownRows,
    Track,
    TrackKind,
    name_of,
    order_in,
    showing,
    shown_rows,
    tree,
)
from tui.timeline.unfolded import own_row, power_row, queue_row, stack_rows

_RULER_LINES = 2
_FAR = 1 << 30
_LEAP = 10


class TimelinePane(Pane):
    NAME = "timeline"
    SAVED_AS = "cpus"
    HAS_CURSOR = True
    HINTS = (
        "w/s zoom  a/d pan  ,/. step  enter events  x explain  / find  "
        "I noise  u waker  U woken  c follow  p pin  space unfold  D hide  m mark  g go to"
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key("left,h", "shift(-1)", "Cursor left"),
        key("right,l", "shift(1)", "Cursor right"),
        key("shift+left,H", f"shift({-_LEAP})", "Cursor far left"),
        key("shift+right,L", f"shift({_LEAP})", "Cursor far right"),
        key("up,k", "move(-1)", "Row above"),
        key("down,j", "move(1)", "Row below"),
        key("pageup", "page(-1)", "Page up"),
        key("pagedown", "page(1)", "Page down"),
        key("home", f"move({-_FAR})", "First row"),
        key("end", f"move({_FAR})", "Last row"),
        key("comma", "step(-1)", "Previous state of the row"),
        key("full_stop", "step(1)", "Next state of the row"),
        key("z", "zoom_to_span", "Zoom to the state under the cursor"),
        key("space", "fold", "Fold or unfold the row"),
        key("p", "pin", "Pin or unpin the row"),
        key("D,delete", "hide", "Hide the row"),
        key("A", "show_hidden", "Show all hidden rows"),
        key("u", "waker", "Jump to the thread's waker"),
        key("U", "woken", "Jump to the thread that it woke"),
        key("c", "follow", "Follow the thread to its next CPU"),
        key("t", "details", "Details of the thread or interrupt"),
        key("I", "noise", "What disturbs the row's CPU"),
        key("left_square_bracket", "anomaly(-1)", "Previous anomaly or loss"),
        key("right_square_bracket", "anomaly(1)", "Next anomaly or loss"),
        key("n", "repeat(1)", "Next match"),
        key("N", "repeat(-1)", "Previous match"),
        key("enter", "enter", "Show the raw events"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._drawn: list[Track | None] = []  # by line, below the ruler
        self._margin = 0

    def draw(self, width: int, height: int) -> list[Strip]:
        session, position = self.session, self.session.position
        self._margin = label_width(width)
        detail_height = 5 if height < 30 else 7
        session.add_own_rows()
        self._follow_range()
        self._drawn = self._visible(max(height - _RULER_LINES - detail_height, 1))
        origin, scale = session.trace.facts.start_clock_ns, self.scale
        span = position.marked or (position.spotlight and position.spotlight.span)
        pointers = ruler.pointers(scale, position.cursor, span, (b.clock_ns - origin for b in session.bookmarks.all))
        lines = [
            line(" " * self._margin, ruler.ticks(scale)),
            line(fitted(self._hidden_note(), self._margin), pointers),
        ]
        paint = painter(session.trace, scale, session.ask_outliers())
        paint.prepare([track for track in self._drawn if track])
        lines += (self._row(track, scale, paint) if track else self._gap(width) for track in self._drawn)
        return exactly(lines, height - detail_height) + self._details(width)[:detail_height]

    def _hidden_note(self) -> Strip:
        count = len(self.session.position.layout.hidden)
        return line((f" {count:,} hidden: ", FAINT), ("A", KEY), (" shows", FAINT)) if count else line()

    @property
    def _rows(self) -> ShownRows:
        return shown_rows(self.session.trace, self.session.position.layout)

    def _follow_range(self) -> None:
        """Puts the threads that matter in the range first. The chosen row keeps its line on the screen."""
        position, marks = self.session.position, self.session.ask_outliers()
        is_in_order = position.layout.order and position.layout.order.suits(position.within)
        if marks is None or is_in_order or not can_rank_threads(self.session.trace):
            return
        if order := self.ask(order_in, self.session.trace, position.within, marks):
            before = self._rows.places.get(position.track)
            position.layout = position.layout._replace(order=order)
            position.top += 0 if before is None else self._rows.places[position.track] - before

    def _visible(self, room: int) -> list[Track | None]:
        """The pinned rows, a gap, and the part of the others that is scrolled into sight."""
        position, pinned = self.session.position, list(self.session.pinned_rows)
        if position.track.is_pinned and position.track not in pinned:
            self.session.choose_track(position.track.original)
        most = max(room * 2 // 3, 1)
        first = scrolled(0, pinned.index(position.track), len(pinned), most) if position.track.is_pinned else 0
        top: list[Track | None] = [*pinned[first : first + most], None] if pinned else []
        rows, room = self._rows, max(room - len(top), 1)
        position.top = scrolled(position.top, rows.places.get(position.track, position.top), len(rows.tracks), room)
        return top + list(rows.tracks[position.top : position.top + room])

    def _gap(self, width: int) -> Strip:
        """Under the pinned rows: why they are there."""
        spotlight = self.session.position.spotlight
        return rule(spotlight.title if spotlight and spotlight.roles else "pinned above", width, PLAIN)

    def _row(self, track: Track, scale: Scale, paint: Painter) -> Strip:
        session, position = self.session, self.session.position
        is_chosen, role = track == position.track, session.pinned_rows.get(track, "")
        if track.kind in HEADINGS:
            return label(session.trace, track, position.layout.toggled, None, is_chosen, role)
        cells = self._cells(track.original, scale, paint)
        if is_chosen and scale.holds(position.cursor):
            x = scale.cell(position.cursor)
            under = cells.text[x : x + 1]
            cells = overlaid(cells, x, under if under.isalnum() else "┃", CURSOR)  # a name stays readable
        return line(label(session.trace, track, position.layout.toggled, self._margin, is_chosen, role), cells)

    def _cells(self, track: Track, scale: Scale, paint: Painter) -> Strip:
        trace = self.session.trace
        if track.kind == TrackKind.STACK:
            levels = self.ask(stack_rows, trace, track.number, scale)
            found = levels[track.level] if levels else None
        elif track.kind == TrackKind.QUEUE:
            found = self.ask(queue_row, trace, track.number, scale)
        elif track.own:
            found = self.ask(own_row, trace, track.own, scale)
        elif track.kind in POWERS:
            found = self.ask(power_row, trace, POWERS[track.kind], track.number, scale)
        else:
            found = paint.row(track)
        return found or fitted(line((self.waiting, FAINT)), scale.width)

    def chosen_threads(self) -> tuple[int, ...]:
        """The row's, or else those that a delay has put on top."""
        position = self.session.position
        lit = (
            [track for track, _ in position.spotlight.roles] if position.spotlight and position.track.is_pinned else []
        )
        tracks = [position.track] if position.track.kind == TrackKind.THREAD else lit
        return tuple(track.number for track in tracks if track.kind == TrackKind.THREAD)

    def _details(self, width: int) -> list[Strip]:
        trace, position = self.session.trace, self.session.position
        heading = f"{name_of(trace, position.track)} at {format_time(position.cursor, 1)}"
        _, _, time_of_day = (trace.wall_time(position.cursor) or "").partition("T")
        lines = [rule(heading, width, note=time_of_day.replace("+00:00", " UTC"))]
        found = self.ask(details, trace, position.track.original, self.session.instant)
        for head, text in [("", self.waiting)] if found is None else found:
            style = ALERT if head == CAUTION else PLAIN
            lines += wrapped(text, width, style, f"{head:<8} " if head else "")
        return lines

    @property
    def _here(self) -> tuple[Trace, Track, int]:
        return self.session.trace, self.session.position.track.original, self.session.instant

    def action_shift(self, cells: int) -> None:
        position, scale, whole = self.session.position, self.scale, self.session.trace.whole
        cell = scale.cell(position.cursor) + cells
        beyond = cell - min(max(cell, 0), scale.width - 1)
        position.view = placed(scale.view.begin + beyond * scale.step, scale.view.length, whole)
        self.session.move_cursor(self.scale.time(cell))

    def action_move(self, rows: int) -> None:
        position, pinned = self.session.position, list(self.session.pinned_rows)
        shown = self._rows
        track = position.track
        place = pinned.index(track) if track in pinned else len(pinned) + shown.places.get(track, 0)
        place = min(max(place + rows, 0), len(pinned) + len(shown.tracks) - 1)
        position.track = pinned[place] if place < len(pinned) else shown.tracks[place - len(pinned)]

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(len(self._drawn) - 1, 1))

    def action_step(self, direction: int) -> None:
        trace, track, _ = self._here
        time = moves.step(trace, track, self.session.position.cursor, direction)
        if time is None:
            self.session.say(f"this row has no {'later' if direction > 0 else 'earlier'} state")
        else:
            self.session.move_cursor(time)

    def action_zoom_to_span(self) -> None:
        if span := moves.span_at(*self._here):
            self.session.go(self.NAME).view = framing(span, self.session.cells, self.session.trace.whole)

    def action_fold(self) -> None:
        """On a row that has none under it, this folds the one above."""
        trace, track, _ = self._here
        rows, position = tree(trace), self.session.position
        folding: Track | None = track
        while folding and folding not in rows.children:
            folding = rows.parent(folding)
        if folding is None:
            return
        position.track = folding
        layout = showing(trace, position.layout, position.track)
        position.layout = layout._replace(toggled=layout.toggled ^ {position.track})

    def action_hide(self) -> None:
        position, before = self.session.position, self._rows
        if position.track.is_pinned:
            raise TraceError("this row is pinned; p unpins it")
        layout = position.layout._replace(hidden=position.layout.hidden | {position.track})
        left = shown_rows(self.session.trace, layout).tracks
        if not left:
            raise TraceError("the last row cannot be hidden")
        position.layout, position.track = layout, left[min(before.places[position.track], len(left) - 1)]

    def action_show_hidden(self) -> None:
        self.session.position.layout = self.session.position.layout._replace(hidden=frozenset())

    def action_pin(self) -> None:
        session, position = self.session, self.session.position
        track, spotlight = position.track.pinned, position.spotlight
        if track.kind in HEADINGS:
            raise TraceError("a heading cannot be pinned; pin the rows under it")
        if track not in session.pinned_rows:
            session.pins.append(track)
            return
        session.pins = [pin for pin in session.pins if pin != track]
        if spotlight:
            roles = tuple((other, role) for other, role in spotlight.roles if other.pinned != track)
            position.spotlight = spotlight._replace(roles=roles)

    def _jump(self, find: Callable[[], moves.Jump]) -> None:
        def land(jump: moves.Jump) -> None:
            self.session.show_time(jump.track, jump.time)
            self.session.say(jump.message)

        self.session.queries.run_errand(find, land)

    def action_waker(self) -> None:
        trace, _, time = here = self._here
        self._jump(lambda: moves.waker(trace, moves.thread_on(*here), time))

    def action_woken(self) -> None:
        trace, _, time = here = self._here
        self._jump(lambda: moves.woken(trace, moves.thread_on(*here), time))

    def action_follow(self) -> None:
        trace, _, time = here = self._here
        self._jump(lambda: moves.next_run(trace, moves.thread_on(*here), time))

    def action_details(self) -> None:
        trace, track, time = self._here
        if track.kind == TrackKind.DISK:
            return self.session.show_row("disks", track.number)
        if track.kind == TrackKind.GROUP:
            return self.session.show_row("groups", track.number)
        line = track.number if track.kind == TrackKind.LINE else moves.interrupt_on(trace, track, time)
        return self.session.show_line(line) if line else self.session.show_thread(moves.thread_on(trace, track, time))

    def action_noise(self) -> None:
        cpu = moves.cpu_of(*self._here)
        if cpu is None:
            raise TraceError("choose a CPU's row first")
        position = self.session.go("noise")
        position.filters["noise"] = position.filters.get("noise", Terms()).for_cpu(cpu)
        position.choices["noise"], position.sections["noise"] = RowChoice(), 0

    def action_explain(self) -> None:
        """A span or call that was just opened is explained whole, and not by whatever it begins with."""
        (trace, track, time), opened = self._here, self.session.position.spotlight
        if opened and opened.subject and (track, time) == (opened.roles[0][0], opened.span.begin):
            return self.session.show_breakdown(opened.subject)
        if not track.own:
            return super().action_explain()
        spans = track.own.spans_at(time)
        if not spans or not track.number:
            raise TraceError(NO_THREAD if spans else "no span is under the cursor")
        stretch = Range(spans[0].begin, spans[0].end)
        return self.session.show_breakdown(Subject(track.own.name(trace, spans[0]), (track.number,), stretch))

    def action_anomaly(self, direction: int) -> None:
        flaw = next_flaw(self.session.trace, self.session.position.cursor, direction)
        if flaw is None:
            raise TraceError(f"no anomaly or loss {'after' if direction > 0 else 'before'} the cursor")
        self.session.show_time(Track(TrackKind.CPU, flaw.cpu), flaw.time)
        self.session.say(f"CPU {flaw.cpu}: {flaw.what}")

    def action_find(self) -> None:
        def search(text: str) -> None:
            self.session.search = text.strip()
            self.action_repeat(1)

        self.session.question = Question("find", "a thread, tid, group, IRQ or event name", search)

    def action_repeat(self, direction: int) -> None:
        session, wanted = self.session, self.session.search.lower()
        trace, here, cursor = session.trace, session.position.track.original, session.position.cursor
        if not wanted:
            raise TraceError("press / to say what to find")
        self._jump(lambda: find(trace, wanted, session.position.layout, here, cursor, direction))

    def action_enter(self) -> None:
        session = self.session
        trace, track, time = self._here
        if track.kind in HEADINGS:
            return self.action_fold()
        span, cpu = moves.span_at(trace, track, time), moves.cpu_of(trace, track, time)
        if track.kind in (TrackKind.THREAD, TrackKind.OWN) and track.number:
            terms = Terms(f"thread:{trace.tid(track.number)}", Criteria(threads=(track.number,)))
        elif track.kind == TrackKind.DISK:
            terms = Terms("*block_*", words=("*block_*",))
        else:
            terms = Terms() if cpu is None else Terms(f"cpu:{cpu}", Criteria(cpus=(cpu,)))
        position = session.go("events")
        position.filters["events"], position.event = terms, None
        return session.move_cursor(span.begin if span else time)

    def click(self, x: int, y: int, is_double: bool) -> None:
        track = self._drawn[y - _RULER_LINES] if 0 <= y - _RULER_LINES < len(self._drawn) else None
        if track:
            self.session.position.track = track
        if x >= self._margin and (track or y < _RULER_LINES):
            self.session.move_cursor(self.scale.time(x - self._margin))
        if track and is_double:
            self.action_enter() if x >= self._margin else self.action_fold()

    def drag(self, from_x: int, x: int) -> None:
        begin, end = sorted(self.scale.time(cell - self._margin) for cell in (from_x, x))
        self.set_mark(Range(begin, end) if begin < end else None)

    def wheel(self, x: int, y: int, direction: int) -> None:
        if x < self._margin:
            self.action_move(3 * direction)
        else:
            self.session.move_cursor(self.scale.time(x - self._margin))
            self.action_zoom(1.5**direction)

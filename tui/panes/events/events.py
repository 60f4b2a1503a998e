"""The raw events around the cursor, and every field of the chosen one."""

from dataclasses import replace
from typing import ClassVar

from textual.binding import BindingType
from textual.strip import Strip

from analyses.base.errors import BrokenIndexError, TraceError
from analyses.base.names import printable
from analyses.base.times import format_time
from analyses.model.tables import ThreadId
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import Event, Place, events_from, name_patterns, running_thread, unmatched
from analyses.queries.events.wanted import names_something
from analyses.queries.sched.moments import cpu_span_at
from analyses.sources.formats.values import format_value
from analyses.trace import Trace
from tui import columns
from tui.drawing.lines import exactly, flowed, line, padded, rule, wrapped
from tui.drawing.look import ALERT, BOLD, CHOSEN, FAINT, KEY, PLAIN
from tui.panes.base.listing import placeholder
from tui.panes.base.pane import Pane, key
from tui.reports.output import title
from tui.state.position import EventChoice
from tui.state.session import Session
from tui.state.terms import Terms
from tui.timeline.moves import delayed_on, track_of

_PAGES_READ = 2  # on each side of the anchor
_HEADING_LINES = 2
_SHIFT = 20
_TYPED_AHEAD_S = 0.5


def _event_filter(trace: Trace, terms: Terms) -> Criteria:
    """A word is taken as `--name` if it has a wildcard or names an event or a syscall, and otherwise as `--text`."""
    names: list[str] = []
    texts = list(terms.phrases)
    for word in terms.words:
        patterns = name_patterns([word])
        if "*" in word or any(names_something(trace, pattern) for pattern in patterns):
            names += filter(None, patterns)
        else:
            texts.append(word)
    return replace(terms.criteria, names=tuple(names), words=tuple(texts))


class EventsPane(Pane):
    NAME = "events"
    HAS_CURSOR = True
    HINTS = "enter show on the timeline  / filter  g go to  v syscalls  x explain  y copy  m mark"
    FILTER_KEYS = ("cpu", "thread", "process", "group")
    FILTER_HINT = "a name such as futex or sched_*, cpu:N, thread:NAME, or any text"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up,k,comma,N", "move(-1)", "Previous event"),
        key("down,j,full_stop,n", "move(1)", "Next event"),
        key("left,h", "shift(-1)", "Scroll the fields left"),
        key("right,l", "shift(1)", "Scroll the fields right"),
        key("pageup", "page(-1)", "Page up"),
        key("pagedown", "page(1)", "Page down"),
        key("home", "edge(False)", "First event"),
        key("end", "edge(True)", "Last event"),
        key("enter", "enter", "Show the event on the timeline"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._room = 1
        self._skipped = 0  # characters of the fields that are scrolled out of sight
        self._visible: list[Event] = []
        self._made_for, self._made = (session.trace, Terms()), Criteria()

    @property
    def _filter(self) -> Criteria:
        """Kept, as a frame asks for it several times and a trace can have a thousand names."""
        made_for = self.session.trace, self.terms
        if made_for != self._made_for:
            self._made_for, self._made = made_for, _event_filter(*made_for)
        return self._made

    @property
    def _unknown_names(self) -> str:
        """What to say about patterns that fit no event."""
        trace = self.session.trace
        patterns = unmatched(trace, self._filter.names) if trace.facts.is_complete else []
        info = trace.command("info")
        return f"no event is named {' or '.join(patterns)}; `{info}` lists the names" if patterns else ""

    @property
    def _choice(self) -> EventChoice:
        position = self.session.position
        if position.event is None or position.event.cursor != position.cursor:
            position.event = EventChoice(Place(position.cursor), 0, self._room // 3, position.cursor)
        return position.event

    def _around(self) -> tuple[list[Event], int, bool]:
        """The events near the anchor, the index of the chosen one, and whether the search has ended."""
        choice, collect, most = self._choice, self.session.queries.collect, _PAGES_READ * self._room + 1
        later, has_later = collect(most, events_from, self.session.trace, choice.anchor, self._filter, False)
        earlier, has_earlier = collect(most, events_from, self.session.trace, choice.anchor, self._filter, True)
        if not later and not has_later:
            return [], 0, False
        events = earlier[::-1] + later
        return events, max(min(len(earlier) + choice.offset, len(events) - 1), 0), has_later and has_earlier

    def _chosen(self) -> Event:
        self.session.queries.be_patient(_TYPED_AHEAD_S)
        events, index, _ = self._around()
        if not events:
            raise TraceError("no event is chosen")
        return events[index]

    def draw(self, width: int, height: int) -> list[Strip]:
        detail_height = 5 if height < 30 else 8
        self._room = max(height - detail_height - _HEADING_LINES, 1)
        try:
            events, index, is_done = self._around()
        except BrokenIndexError:
            raise
        except TraceError as error:  # only this pane reads the trace's own files
            self._visible = []
            cause = wrapped(printable(str(error)), width, ALERT)
            return [rule("Events", width, KEY), *cause, *wrapped("The other panes need only the index.", width, FAINT)]
        searching = "" if is_done else "cancelled" if self.session.queries.is_stopped else "searching…"
        note = "  ".join(filter(None, (self.terms.text and f"filter: {self.terms.text}", searching)))
        heading = self.heading("Events", note, width)
        top = max(index - min(self._choice.line, self._room - 1), 0)
        self._visible = events[top : top + self._room]
        if not events:
            why = self._unknown_names or "no event matches; / changes the filter"
            return [heading, *(wrapped(why, width, FAINT) if is_done else placeholder(self.waiting))]
        lines = [heading, *self._table(events[index], width)]
        details = self._details(events[index], width)
        if len(details) > height - 1:
            details[height - 2 :] = [line((" y or Y copies or saves the rest", FAINT))]
        return exactly(lines, height - max(detail_height, len(details))) + details

    def _table(self, chosen: Event, width: int) -> list[Strip]:
        at = len(format_time(self._visible[-1].place.time, 1))
        cpu = max(len(str(max(self.session.trace.cpus, default=0))), len("CPU"))
        name = min(max(len("sched_switch"), *(len(event.name) for event in self._visible)), width // 3)
        lines = [line((f" {'at':>{at}} {'CPU':>{cpu}} {'event':<{name}} fields", FAINT))]
        for event in self._visible:
            on = columns.NOT_RECORDED if event.cpu is None else event.cpu
            start = f"{'▸' if event is chosen else ' '}{format_time(event.place.time, 1):>{at}} {on:>{cpu}} "
            text = padded(event.text[self._skipped :], width - len(start) - name - 1)
            plain = max(len(event.call) - self._skipped, 0) if event.call else len(text)  # the rest says it in numbers
            parts = start, padded(event.name, name) + " ", text[:plain], text[plain:]
            styles = (CHOSEN,) * len(parts) if event is chosen else (FAINT, BOLD, PLAIN, FAINT)
            lines.append(line(*zip(parts, styles, strict=True)))
        return lines

    def _details(self, event: Event, width: int) -> list[Strip]:
        trace, time = self.session.trace, event.place.time
        thread = running_thread(trace, event)
        where = "" if event.cpu is None else f"CPU {event.cpu} "
        where += f"at {format_time(time, 1)}" + (f", in {trace.thread_label(thread, time)}" if thread else "")
        members = [
            *event.shown_fields.items(),
            *((f"context.{name}", value) for name, value in event.shown_context.items()),
        ]
        items = [line((f"{name}=", FAINT), format_value(value)) for name, value in members]
        items[:0] = [line((word, BOLD)) for word in event.call.replace(", ", ",\n").splitlines()]
        pieces = [item.crop(x, x + width - 1) for item in items for x in range(0, item.cell_length, max(width - 1, 1))]
        return [rule(event.name, width, note=where), *flowed(pieces, width)]

    def as_text(self) -> str:
        trace = self.session.trace
        table = columns.table_lines(columns.EVENTS, self._visible)
        return "\n".join([title(trace, trace.whole), "", *table])

    def use_filter(self, terms: Terms) -> None:
        super().use_filter(terms)
        self.session.position.event = None
        if warning := self._unknown_names:
            self.session.say(warning, is_error=True)

    def action_move(self, rows: int) -> None:
        choice, (events, index, _) = self._choice, self._around()
        if not 0 <= index + rows < len(events):  # the key may be ahead of the search
            self.session.queries.be_patient(_TYPED_AHEAD_S)
            events, index, _ = self._around()
        if not events:
            return
        target = min(max(index + rows, 0), len(events) - 1)
        event, place = events[target], min(max(min(choice.line, index) + target - index, 0), self._room - 1)
        offset = target - sum(other.place < choice.anchor for other in events)
        anchor, offset = (event.place, 0) if abs(offset) > self._room else (choice.anchor, offset)
        self.session.move_cursor(event.place.time)
        self.session.position.event = EventChoice(anchor, offset, place, self.session.position.cursor)

    def action_shift(self, direction: int) -> None:
        longest = max((len(event.text) for event in self._visible), default=0)
        self._skipped = max(min(self._skipped + direction * _SHIFT, longest - _SHIFT), 0)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * self._room)

    def action_edge(self, is_end: bool) -> None:
        session, end = self.session, self.session.trace.whole.end
        session.go(self.NAME)
        session.move_cursor(end if is_end else 0)
        anchor, on_line = (Place(end + 1), self._room) if is_end else (Place(0), 0)
        session.position.event = EventChoice(anchor, 0, on_line, session.position.cursor)

    def action_enter(self) -> None:
        event = self._chosen()
        track = track_of(self.session.trace, event) or self.session.position.track.original
        self.session.show_time(track, event.place.time)

    def action_explain(self) -> None:
        """The wait of the thread that the filter names, or of one that the event's CPU kept waiting."""
        trace, event, named = self.session.trace, self._chosen(), self.terms.criteria.threads
        time, track = event.place.time, track_of(trace, event)
        if track is None:
            raise TraceError("the kernel's events do not show this event's CPU")

        def suspects() -> tuple[list[int], int]:
            span = cpu_span_at(trace, track.number, time)
            if not named and span and span.thread >= ThreadId.FIRST and span.thread != running_thread(trace, event):
                return [span.thread], max(time - 1, 0)  # a switch: the wait that it ends
            return list(named) or delayed_on(trace, track, time), time

        self.explain(suspects)

    def click(self, x: int, y: int, is_double: bool) -> None:
        events, index, _ = self._around()
        row = y - _HEADING_LINES
        if 0 <= row < len(self._visible) and self._visible[row] in events:
            self.action_move(events.index(self._visible[row]) - index)
            if is_double:
                self.action_enter()

"""The application's slowest spans, and where the time of the chosen one went."""

from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import ClassVar, NamedTuple

from textual.binding import BindingType
from textual.strip import Strip

from analyses.base.errors import LimitError, TraceError
from analyses.base.times import Range
from analyses.queries.events.nesting import ChildRow
from analyses.queries.events.spans import (
    SpanRow,
    children_of,
    chosen_spans,
    describe_span,
    described,
    parse_pairs,
    span_warnings,
)
from analyses.trace import Trace
from tui import columns
from tui.drawing.lines import rule, wrapped
from tui.drawing.look import FAINT
from tui.panes.base.listing import Listing
from tui.panes.base.long_rows import MOST_LISTED, LongRows, Rows, SortKeys, lengths
from tui.panes.base.pane import key
from tui.panes.base.table_pane import Section, TablePane
from tui.panes.threads.breakdown import time_listing
from tui.reports.spans import NO_THREAD, span_title
from tui.state.position import RowChoice, Subject
from tui.state.session import Question, own_rows
from tui.state.terms import Terms
from tui.timeline.tracks import OwnRows, Track, TrackKind

_CHILDREN = [columns.length("duration_ns", "length"), columns.text("label", "span")]
_ORDERS: SortKeys = {"duration_ns": lengths, "begin_ns": itemgetter("begin"), "depth": itemgetter("depth")}


class _Spans(NamedTuple):
    rows: Rows
    warning: str


def _spans(trace: Trace, within: Range, typed: tuple[str, ...], terms: Terms) -> _Spans:
    pairs, text = parse_pairs(trace, typed), "*".join((*terms.words, *terms.phrases))
    chosen = replace(terms.criteria, names=(f"*{text}*",) if text else ())
    try:
        spans = chosen_spans(trace, within, chosen, pairs)
    except LimitError as error:
        return _Spans([], str(error))
    long_rows = LongRows(spans, partial(describe_span, trace, pairs), _ORDERS)
    rows = long_rows if len(spans) > MOST_LISTED else list(described(trace, pairs, spans))
    return _Spans(rows, " ".join(span_warnings(trace, pairs)))


def _children(trace: Trace, typed: tuple[str, ...], row: SpanRow) -> list[ChildRow]:
    return children_of(trace, parse_pairs(trace, typed), row)


def _longest_of(child: ChildRow, parent: SpanRow) -> SpanRow:
    return replace(parent, name=child.name, begin_ns=child.longest_begin_ns, duration_ns=child.longest_ns, id=child.id)


class SpansPane(TablePane):
    NAME = "spans"
    HINTS = "enter show on the timeline  tab section  v next view  p pair events  x explain  / filter  y copy"
    FILTER_KEYS = ("thread", "process", "group", ">")
    FILTER_HINT = "part of a name, thread:NAME, process:NAME, group:NAME, >2ms"
    BINDINGS: ClassVar[list[BindingType]] = [key("p", "pair", "Name two events that begin and end a span")]

    def _answer(self) -> _Spans | None:
        trace, position = self.session.trace, self.session.position
        return self.ask(_spans, trace, position.within, position.pairs, self.terms) if trace.facts.is_complete else None

    def main(self) -> Listing:
        answer = self._answer()
        return Listing(
            self.NAME,
            "Spans",
            columns.SPANS,
            lambda: answer and answer.rows,
            self._show,
            empty="" if answer and answer.warning else "none in this range",
            note=self.session.range_name,
        )

    def preface(self, width: int) -> list[Strip]:
        answer = self._answer()
        return wrapped(answer.warning, width, FAINT) if answer else []

    def summary(self, row: SpanRow, width: int, height: int) -> list[Strip]:
        return [rule(span_title(row), width), *([] if row.id else wrapped(NO_THREAD, width, FAINT))]

    def sections(self, row: SpanRow) -> list[Section]:
        session = self.session
        time = [time_listing(session, Subject(row.name, (row.id,), row.stretch), self.NAME)] if row.id else []
        inside = session.queries.ask(_children, session.trace, session.position.pairs, row)

        def show(child: ChildRow) -> None:
            self._show(_longest_of(child, row))

        return [*time, Listing("children", "Spans inside it", _CHILDREN, lambda: inside, show, empty="none")]

    def _show(self, row: SpanRow) -> None:
        session = self.session

        def show(rows: OwnRows) -> None:
            thread = [Track(TrackKind.THREAD, row.id)] if row.id else []
            own = rows.under(row.id or 0)
            own = [track for track in own if track.own and track.own.tid(session.trace) == row.tid] or own
            subject = Subject(row.name, (row.id,), row.stretch) if row.id else None
            session.show_stretch(row.stretch, span_title(row), *own[:1], *thread, subject=subject)

        session.queries.run_errand(lambda: own_rows(session.trace, session.position.pairs), show)

    def action_explain(self) -> None:
        child = self.patiently_focused().chosen
        row: SpanRow | None = self.shown(self.main()).chosen
        if row and isinstance(child, ChildRow):
            row = _longest_of(child, row)
        if row is None or not row.id:
            raise TraceError(NO_THREAD if row else "no span is chosen")
        self.session.show_breakdown(Subject(row.name, (row.id,), row.stretch))

    def action_pair(self) -> None:
        session = self.session

        def use(text: str) -> None:
            typed = tuple(filter(str.strip, text.split(";")))
            parse_pairs(session.trace, typed)
            position = session.go(self.NAME)
            position.pairs, position.choices[self.NAME], position.sections[self.NAME] = typed, RowChoice(), 0

        hint = "BEGIN,END or BEGIN,END,FIELD: two events' names, and a field that is alike in both"
        session.question = Question("pair", hint, use, ";".join(session.position.pairs))

"""The application's own spans: the slowest, and the pairs of events that make them."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, partial
from typing import Any

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.in_columns import InColumns
from analyses.base.times import Range
from analyses.derived.application.table import Application, application_of, own_event_names
from analyses.model.application import AppSpan, Doubt, Pair
from analyses.model.records import Missing
from analyses.native.arrays import Table, distinct
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
from analyses.queries.events.nesting import ChildRow, children
from analyses.trace import Trace

_HOW = (
    "the trace has no events of the application: lttui reads LTTng-UST beside the kernel's trace, writes to "
    "trace_marker such as B|PID|NAME and E|PID, and Perfetto's track events"
)


@dataclass(frozen=True)
class SpanRow:
    name: str
    tid: int | None
    comm: str | None
    begin_ns: int
    duration_ns: int
    depth: int  # of spans around it in its thread
    unfinished: bool
    uncertain: bool
    id: int | None  # of the thread that ended it, whose critical path explains it

    @property
    def doubt(self) -> str:
        return "uncertain" if self.uncertain else "unfinished" if self.unfinished else ""

    @property
    def stretch(self) -> Range:
        return Range(self.begin_ns, self.begin_ns + self.duration_ns)


def parse_pair(trace: Trace, text: str) -> Pair:
    """It is an error if the trace lacks either event, or their field."""
    parts = [part.strip() for part in text.split(",")]
    if len(parts) not in (2, 3) or not all(parts):
        raise TraceError(f"{text!r} is not a pair; write BEGIN,END or BEGIN,END,FIELD, with the names of two events")
    pair, known = Pair(*parts), trace.facts.event_counts
    for name in (pair.begin, pair.end):
        if name not in known:
            close = [other for other in known if name.lower() in other.lower()] or get_close_matches(name, known)
            hint = f"did you mean {close[0]}?" if close else f"`{trace.command('info')}` lists the names"
            raise TraceError(f"no event is named {name}; {hint}")
        first = next(events(trace, trace.whole, Criteria(names=(name,))), None) if pair.field else None
        fields = [key for key, value in first.fields.items() if isinstance(value, int | str)] if first else []
        if first and pair.field not in fields:
            raise TraceError(f"{name} has no number or text named {pair.field}; it has {', '.join(fields) or 'none'}")
    return pair


def parse_pairs(trace: Trace, texts: tuple[str, ...]) -> tuple[Pair, ...]:
    pairs = tuple(dict.fromkeys(parse_pair(trace, text) for text in texts))
    fields: dict[str, str] = {}
    for pair in pairs:
        for name in (pair.begin, pair.end):
            if fields.setdefault(name, pair.field) != pair.field:
                raise TraceError(f"{name} is in pairs with different fields; give them one at a time")
    return pairs


def chosen_spans(trace: Trace, within: Range, chosen: Criteria, pairs: tuple[Pair, ...] = ()) -> Table:
    """Those that overlap the range. The slowest come first, and the uncertain last."""
    application = application_of(trace, pairs)
    spans = application.spans
    kept = (spans["begin"] < trace.instance_end(within)) & (spans["end"] >= within.begin)
    kept &= spans["end"] - spans["begin"] >= (chosen.min_ns or 0)
    if chosen.threads:
        kept &= chosen.takes_threads(application.threads[spans["actor"]], spans["begin"])
    if chosen.names:
        named = [n for n in distinct(spans["name"]).tolist() if chosen.takes_name(application.name(trace, n))]
        kept &= np.isin(spans["name"], named)
    rows = np.flatnonzero(kept)
    begins, is_uncertain = spans["begin"][rows], spans["doubts"][rows] & Doubt.UNCERTAIN > 0
    ranked: Table = spans.take(rows[np.lexsort((begins, begins - spans["end"][rows], is_uncertain))])
    return ranked


def actor_label(trace: Trace, application: Application, number: int, time: int | None) -> tuple[int | None, str | None]:
    """Its tid and its name."""
    actor = application.actors[number]
    if actor.thread:
        return trace.tid(actor.thread), trace.thread_name(actor.thread, time)
    return None if actor.tid == Missing.VALUE else actor.tid, application.texts[actor.name] or None


def described(trace: Trace, pairs: tuple[Pair, ...], spans: Table) -> InColumns[SpanRow]:
    application = application_of(trace, pairs)
    name_of = cache(partial(application.name, trace))

    def columns_of(rows: slice) -> list[list[Any]]:
        some = spans[rows]
        actors, begins, doubts = some["actor"], some["begin"], some["doubts"]
        names = trace.name_numbers(application.threads[actors], begins)
        _, firsts, places = np.unique(names * len(application.actors) + actors, True, True)
        labels = map(partial(actor_label, trace, application), actors[firsts].tolist(), begins[firsts].tolist())
        tids, comms = np.array(list(labels), object)[places].T.tolist()
        flags = (doubts & Doubt.UNFINISHED > 0, doubts & Doubt.UNCERTAIN > 0)
        figures = [column.tolist() for column in (begins, some["end"] - begins, some["depth"], *flags)]
        ids = [thread or None for thread in application.threads[some["end_actor"]].tolist()]
        return [list(map(name_of, some["name"].tolist())), tids, comms, *figures, ids]

    return InColumns(SpanRow, len(spans), columns_of)


def describe_span(trace: Trace, pairs: tuple[Pair, ...], span: np.void) -> SpanRow:
    return next(iter(described(trace, pairs, np.array([span]))))


def children_of(trace: Trace, pairs: tuple[Pair, ...], row: SpanRow) -> list[ChildRow]:
    application = application_of(trace, pairs)
    spans = application.spans
    alike = spans[(spans["begin"] == row.begin_ns) & (spans["end"] == row.stretch.end) & (spans["depth"] == row.depth)]
    span = next(span for span in alike if describe_span(trace, pairs, span) == row)
    return children(trace, pairs, AppSpan.of(span))


def span_rows(trace: Trace, within: Range, chosen: Criteria, pairs: tuple[Pair, ...] = ()) -> InColumns[SpanRow]:
    return described(trace, pairs, chosen_spans(trace, within, chosen, pairs))


def span_warnings(trace: Trace, pairs: tuple[Pair, ...]) -> list[str]:
    if not own_event_names(trace) and not pairs:
        return [_HOW]
    application = application_of(trace, pairs)
    if not len(application.spans):
        return [] if pairs else ["no events are known to begin and end spans; name two as a pair, BEGIN,END[,FIELD]"]
    if len(application.of_actor(application.spans, 0)):
        return ["some events name no thread, so their spans are uncertain; `lttng add-context -u -t vtid` adds it"]
    return []

"""The application's own spans: the slowest, and the pairs of events that make them."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.times import Range
from analyses.derived.application import Application, application_of, own_event_names
from analyses.model.application import AppSpan, Doubt, Pair
from analyses.model.records import Missing
from analyses.native.arrays import Table
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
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
        threads = np.array([actor.thread for actor in application.actors], np.int64)[spans["actor"]]
        kept &= chosen.takes_threads(threads, spans["begin"])
    if chosen.names:
        named = [n for n in np.unique(spans["name"]).tolist() if chosen.takes_name(application.name(trace, n))]
        kept &= np.isin(spans["name"], named)
    spans = spans.compress(kept)
    is_uncertain = spans["doubts"] & Doubt.UNCERTAIN
    ranked: Table = spans.take(np.lexsort((spans["begin"], spans["begin"] - spans["end"], is_uncertain)))
    return ranked


def actor_label(trace: Trace, application: Application, number: int, time: int | None) -> tuple[int | None, str | None]:
    """Its tid and its name."""
    actor = application.actors[number]
    if actor.thread:
        return trace.tid(actor.thread), trace.thread_name(actor.thread, time)
    return None if actor.tid == Missing.VALUE else actor.tid, application.texts[actor.name] or None


def describe_span(trace: Trace, pairs: tuple[Pair, ...], span: AppSpan) -> SpanRow:
    application = application_of(trace, pairs)
    return SpanRow(
        application.name(trace, span.name),
        *actor_label(trace, application, span.actor, span.begin),
        begin_ns=span.begin,
        duration_ns=span.end - span.begin,
        depth=span.depth,
        unfinished=bool(span.doubts & Doubt.UNFINISHED),
        uncertain=bool(span.doubts & Doubt.UNCERTAIN),
        id=application.actors[span.end_actor].thread or None,
    )


def span_rows(trace: Trace, within: Range, chosen: Criteria, pairs: tuple[Pair, ...] = ()) -> Iterator[SpanRow]:
    return (describe_span(trace, pairs, AppSpan.of(span)) for span in chosen_spans(trace, within, chosen, pairs))


def span_warnings(trace: Trace, pairs: tuple[Pair, ...]) -> list[str]:
    if not own_event_names(trace) and not pairs:
        return [_HOW]
    application = application_of(trace, pairs)
    if not len(application.spans):
        return [] if pairs else ["no events are known to begin and end spans; name two as a pair, BEGIN,END[,FIELD]"]
    if len(application.of_actor(application.spans, 0)):
        return ["some events name no thread, so their spans are uncertain; `lttng add-context -u -t vtid` adds it"]
    return []

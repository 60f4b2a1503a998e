"""Which of the application's spans a thread was in, and which lie inside one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from analyses.derived.application import Application, application_of, own_event_names
from analyses.model.application import AppSpan, Doubt, Pair
from analyses.model.thresholds import MOSTLY
from analyses.native.arrays import Ints, Table, distinct
from analyses.trace import Trace, per_trace

MOST_EVENTS = 500_000  # of the application: pairing more would hold up a question that was not about them
_CHILDREN = 5  # of one span
_GENERATIONS = 6
_LEAST_SHARE = 0.02  # of the span that was asked about


@dataclass(frozen=True)
class ChildRow:
    """The spans of one name that lie directly inside the row above with the next lower depth."""

    name: str
    count: int
    duration_ns: int  # of them all
    depth: int  # 1 for a child, 2 for its child
    longest_begin_ns: int
    longest_ns: int

    @property
    def label(self) -> str:
        return "  " * (self.depth - 1) + self.name + (f" ({self.count:,} times)" if self.count > 1 else "")


def _at_hand(trace: Trace) -> Application | None:
    count = sum(trace.facts.event_counts[name] for name in own_event_names(trace))
    return application_of(trace) if 0 < count <= MOST_EVENTS and trace.facts.is_complete else None


def threads_with_spans(trace: Trace) -> Ints:
    application = _at_hand(trace)
    return application.threads if application else np.empty(0, np.int64)


@per_trace
def own_spans(trace: Trace, thread: int) -> Table:
    """Those that tell what the thread itself was doing, in the order in which they began."""
    actors = np.flatnonzero(threads_with_spans(trace) == thread)
    if not thread or not len(actors):
        return np.empty(0, AppSpan.dtype)
    application = application_of(trace)
    spans = application.of_actor(application.spans, int(actors[0]))
    return spans.compress((spans["is_async"] == 0) & (spans["doubts"] & Doubt.UNCERTAIN == 0))


def spans_around(trace: Trace, thread: int, begin: int, end: int) -> list[int]:
    """The numbers of the names of those that the thread was in for most of this time, outermost first."""
    spans = own_spans(trace, thread)
    spans = spans[: spans["begin"].searchsorted(end)]
    around = spans[np.minimum(spans["end"], end) - np.maximum(spans["begin"], begin) >= MOSTLY * (end - begin)]
    names: list[int] = around["name"][np.lexsort((around["depth"], -around["end"], around["begin"]))].tolist()
    return names


def span_name(trace: Trace, number: int) -> str:
    return application_of(trace).name(trace, number)


def children(trace: Trace, pairs: tuple[Pair, ...], span: AppSpan) -> list[ChildRow]:
    """The largest, each followed by its own. A span that its thread left to run beside other work has none."""
    if span.is_async:
        return []
    application = application_of(trace, pairs)
    own = application.of_actor(application.spans, span.actor)
    own = own[slice(*own["begin"].searchsorted([span.begin, span.end]))]
    inside = own[(own["end"] <= span.end) & (own["is_async"] == 0)]
    inside = inside[np.lexsort((inside["depth"], -inside["end"], inside["begin"]))]
    is_whole = (inside["begin"] == span.begin) & (inside["end"] == span.end)
    least = _LEAST_SHARE * (span.end - span.begin)

    def below(spans: Table, depth: int) -> Iterator[ChildRow]:
        is_child = spans["end"] > np.maximum.accumulate(np.append(-1, spans["end"]))[:-1]
        tops = spans[is_child]
        lengths, names = tops["end"] - tops["begin"], distinct(tops["name"])
        totals = np.bincount(names.searchsorted(tops["name"]), lengths, len(names)).astype(np.int64)
        for place in (-totals).argsort(kind="stable")[:_CHILDREN].tolist():
            if totals[place] <= least:
                return
            is_named = tops["name"] == names[place]
            longest = int(np.where(is_named, lengths, -1).argmax())
            name, count = application.name(trace, int(names[place])), int(is_named.sum())
            yield ChildRow(name, count, int(totals[place]), depth, int(tops["begin"][longest]), int(lengths[longest]))
            if depth < _GENERATIONS:
                yield from below(spans[~is_child & is_named[is_child.cumsum() - 1]], depth + 1)

    return list(below(inside[~is_whole | (inside["depth"] > span.depth)], 1))

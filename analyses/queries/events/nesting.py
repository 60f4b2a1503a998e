"""Which of the application's spans a thread was in, and which lie inside one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from analyses.derived.application.table import Application, application_of, own_event_names
from analyses.model.application import AppSpan, Doubt, Pair
from analyses.model.delays.thresholds import MOSTLY
from analyses.native.arrays import Ints, Table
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
    id: int | None  # of their thread
    thread: str | None  # its name and tid, where the span that was asked about is no one thread's

    @property
    def label(self) -> str:
        times = f" ({self.count:,} times)" if self.count > 1 else ""
        return "  " * (self.depth - 1) + self.name + times + (f", in {self.thread}" if self.thread else "")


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
    """The largest, each followed by its own. A span that is no one thread's work has any thread's in its time."""
    application = application_of(trace, pairs)
    spans = application.spans if span.is_async else application.of_actor(application.spans, span.actor)
    spans = spans[(spans["begin"] >= span.begin) & (spans["end"] <= span.end) & (spans["is_async"] == 0)]
    is_whole = (spans["begin"] == span.begin) & (spans["end"] == span.end) & (spans["actor"] == span.actor)
    spans = spans[~is_whole | (spans["depth"] > span.depth)]
    least, actors = _LEAST_SHARE * (span.end - span.begin), len(application.actors)

    def below(spans: Table, depth: int) -> Iterator[ChildRow]:
        ends = spans["actor"] * (span.end - span.begin + 1) + spans["end"]  # a later thread's are all later
        is_child = ends > np.maximum.accumulate(np.append(-1, ends))[:-1]
        tops = spans[is_child]
        lengths, kinds = tops["end"] - tops["begin"], np.unique(tops["name"] * actors + tops["actor"], False, True)[1]
        totals = np.bincount(kinds, lengths).astype(np.int64)
        for kind in (-totals).argsort(kind="stable")[:_CHILDREN].tolist():
            if totals[kind] <= least:
                return
            longest = AppSpan.of(tops[np.where(kinds == kind, lengths, -1).argmax()])
            thread = application.actors[longest.actor].thread
            yield ChildRow(
                name=application.name(trace, longest.name),
                count=int(np.count_nonzero(kinds == kind)),
                duration_ns=int(totals[kind]),
                depth=depth,
                longest_begin_ns=longest.begin,
                longest_ns=longest.end - longest.begin,
                id=thread or None,
                thread=trace.thread_label(thread, longest.begin) if span.is_async and depth == 1 and thread else None,
            )
            if depth < _GENERATIONS:
                yield from below(spans[~is_child & (kinds == kind)[is_child.cumsum() - 1]], depth + 1)

    return list(below(spans[np.lexsort((spans["depth"], -spans["end"], spans["begin"], spans["actor"]))], 1))

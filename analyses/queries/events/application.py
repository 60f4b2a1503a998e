"""One thread's own spans and events, as a row of a timeline needs them."""

from dataclasses import dataclass

import numpy as np

from analyses.base.times import Range
from analyses.derived.application.table import Application, application_of, own_event_names
from analyses.model.application import AppEvent, AppSpan, Pair
from analyses.native.arrays import Ints, Table
from analyses.queries.events.spans import actor_label
from analyses.queries.sched.cells import WIDE_SPANS, cells_of, time_in_cells
from analyses.trace import Trace


@dataclass(frozen=True)
class OwnEvents:
    application: Application
    actor: int

    @property
    def thread(self) -> int:
        """UNKNOWN if the kernel's trace does not have it."""
        return self.application.actors[self.actor].thread

    @property
    def spans(self) -> Table:
        return self.application.of_actor(self.application.spans, self.actor)

    @property
    def events(self) -> Table:
        return self.application.of_actor(self.application.events, self.actor)

    def tid(self, trace: Trace) -> int | None:
        return actor_label(trace, self.application, self.actor, None)[0]

    def label(self, trace: Trace) -> str:
        tid, name = actor_label(trace, self.application, self.actor, None)
        return "an unknown thread" if tid is None else f"{name or 'thread'} ({tid})"

    def name(self, trace: Trace, item: AppSpan | AppEvent) -> str:
        return self.application.name(trace, item.name)

    def spans_at(self, time: int) -> list[AppSpan]:
        """Innermost first."""
        spans = self.spans
        spans = spans.compress((spans["begin"] <= time) & (spans["end"] > time))
        return list(map(AppSpan.of, spans.take(np.lexsort((-spans["depth"], -spans["begin"])))))

    def event_before(self, time: int) -> AppEvent | None:
        place = int(self.events["time"].searchsorted(time, "right"))
        return AppEvent.of(self.events[place - 1]) if place else None

    def step(self, time: int, direction: int) -> int | None:
        times = np.concatenate([self.spans["begin"], self.spans["end"], self.events["time"]]) * direction
        times = times[times > time * direction]
        return int(times.min()) * direction if len(times) else None

    def cells(self, edges: Ints) -> tuple[Ints, Ints]:
        """The time in any span, and the number of single events."""
        begins, ends, times = self.spans["begin"], np.maximum.accumulate(self.spans["end"]), self.events["time"]
        outer = np.zeros(len(begins), [("begin", "i8"), ("end", "i8")])
        outer["begin"], outer["end"] = np.maximum(begins, np.append(0, ends)[:-1]), ends
        times = times[(times >= edges[0]) & (times <= edges[-1])]
        return time_in_cells(outer, edges), np.bincount(cells_of(edges, times), minlength=len(edges) - 1)

    def wide_spans(self, view: Range, least_ns: int) -> list[AppSpan]:
        """Innermost first, so that each can be named where none inside it is."""
        spans = self.spans
        lengths = spans["end"].clip(None, view.end) - spans["begin"].clip(view.begin)
        wide = np.flatnonzero(lengths >= least_ns)
        spans = spans.take(wide[np.argsort(-lengths[wide], kind="stable")[:WIDE_SPANS]])
        return list(map(AppSpan.of, spans.take(np.argsort(-spans["depth"], kind="stable"))))


def all_own_events(trace: Trace, pairs: tuple[Pair, ...]) -> list[OwnEvents]:
    """For each thread that has something to show."""
    if not own_event_names(trace) and not pairs:
        return []
    application = application_of(trace, pairs)
    actors = np.union1d(application.spans["actor"], application.events["actor"]).tolist()
    return [OwnEvents(application, actor) for actor in actors]

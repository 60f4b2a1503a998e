"""A trace's own events of the application, by thread; and the spans that pairs of them make."""

from collections.abc import Callable
from functools import cached_property

from analyses.index.derived import DerivedTable
from analyses.index.facts import Facts
from analyses.index.store import Index, IndexWriter
from analyses.model.application import MARKERS, USER_TRACER, Actor, AppEvent, AppSpan, Callee, Pair
from analyses.model.stacks import GivenFrame
from analyses.native.arrays import Ints, Table
from analyses.native.struct import Struct
from analyses.trace import Trace


class Application:
    """Spans and events are sorted by their actor, and then by their time."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self.texts = index.facts.names
        self.spans, self.events = self._list("spans", AppSpan), self._list("events", AppEvent)
        self.actors = list(map(Actor.of, self._list("actors", Actor)))
        self.threads: Ints = self._list("actors", Actor)["thread"]  # by actor

    def _list(self, name: str, row: type[Struct]) -> Table:
        return self._index.array(name).view(row.dtype)[:, 0]

    @cached_property
    def _callees(self) -> dict[int, Callee]:
        return {callee.name: callee for callee in map(Callee.of, self._list("callees", Callee))}

    def name(self, trace: Trace, number: int) -> str:
        if callee := self._callees.get(number):
            path, build_id = self.texts[callee.path], self.texts[callee.build_id]
            return trace.symbols.given_frame(GivenFrame("", False, path, callee.address, build_id)).name
        return self.texts[number]

    def of_actor(self, rows: Table, actor: int) -> Table:
        first, end = rows["actor"].searchsorted((actor, actor + 1))
        return rows[first:end]


def own_event_names(trace: Trace) -> list[str]:
    counts = trace.facts.event_counts
    if trace.recording.tracer == USER_TRACER or not trace.cpus:
        return list(counts)
    return [*trace.facts.user_names, *(name for name in MARKERS if name in counts)]


def application_of(trace: Trace, pairs: tuple[Pair, ...] = ()) -> Application:
    """The first time, this reads all of those events."""

    def fill(_: IndexWriter, on_progress: Callable[[float], None]) -> tuple[Facts, dict[str, Ints]]:
        from analyses.derived.application.building import build_spans

        return build_spans(trace, own_event_names(trace), pairs, on_progress)

    return trace.derived.get(DerivedTable(f"application {pairs}", ()), fill, Application)

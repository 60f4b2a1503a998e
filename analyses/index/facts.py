"""The small things that indexing learns about a trace, beside its tables."""

from dataclasses import replace
from typing import Any, Self

from analyses.base.frozen import frozen
from analyses.model.losses import Loss, LossReason, Where, unread_places
from analyses.model.recording import Recording

_LOSSES = ("losses", "user_losses")


@frozen
class Facts:
    """Times count from the first event, except where a name says otherwise."""

    identity: str
    reader: str
    recording: Recording
    start_clock_ns: int
    epoch_offset_ns: int
    duration_ns: int
    cpus: list[int]
    event_counts: dict[str, int]  # of all pieces
    losses: list[Loss]
    counts_losses: bool  # False if events may be lost with nothing in the trace to say so
    coverage: list[tuple[int, int, int]]  # CPU, begin, end
    warnings: list[str]
    names: list[str]
    is_complete: bool  # False while indexing goes on
    # Of the application's events that were recorded apart from the kernel's:
    user_pieces: int  # they are the last
    user_names: list[str]
    user_losses: list[Loss]
    has_groups: bool = False  # the index has the arrays of a GroupLog

    def edges(self) -> dict[int, tuple[int, int]]:
        """For each CPU, when it is first and last covered."""
        found: dict[int, tuple[int, int]] = {}
        for cpu, begin, end in self.coverage:
            first, last = found.get(cpu, (begin, end))
            found[cpu] = min(first, begin), max(last, end)
        return found

    def with_unread(self, warnings: list[str]) -> Self:
        """With losses for what these warnings say was not read. At an edge of the trace, one may have no length."""
        places, losses = unread_places(warnings), list[Loss]()
        if not places or not self.is_complete:
            return self
        for cpu, (first, last) in self.edges().items():
            windows = [(0, self.duration_ns)] if Where.THROUGHOUT in places else [(last, self.duration_ns)]
            windows += [(0, first)] if Where.AT_EDGES in places and Where.THROUGHOUT not in places else []
            known = {(loss.begin_ns, loss.end_ns) for loss in self.losses if loss.cpu == cpu}
            losses += (Loss(cpu, *window, LossReason.SKIPPED) for window in windows if window not in known)
        return replace(self, losses=sorted(self.losses + losses, key=lambda loss: (loss.begin_ns, loss.cpu)))

    def for_derived(self, names: list[str]) -> Self:
        """A derived table has names of its own, and need not repeat the long lists."""
        return replace(self, names=names, event_counts={}, losses=[], user_losses=[], coverage=[], warnings=[])

    def to_json(self) -> dict[str, Any]:
        """`asdict` would copy each name, and there may be a million."""
        losses = {key: [vars(loss) for loss in getattr(self, key)] for key in _LOSSES}
        return vars(self) | {"recording": vars(self.recording)} | losses

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        recording: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in data["recording"].items()
        }
        losses = {key: [Loss(**loss) for loss in data[key]] for key in _LOSSES}
        coverage = [tuple(window) for window in data["coverage"]]
        return cls(**{**data, "recording": Recording(**recording), **losses, "coverage": coverage})

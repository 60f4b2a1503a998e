"""The small things that indexing learns about a trace, beside its tables."""

from dataclasses import dataclass, replace
from typing import Any, Self

from analyses.model.losses import Loss
from analyses.model.recording import Recording

_LOSSES = ("losses", "user_losses")


@dataclass(frozen=True)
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

    def for_annex(self, names: list[str]) -> Self:
        """An annex has names of its own, and need not repeat the long lists."""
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

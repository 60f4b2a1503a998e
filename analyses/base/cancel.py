"""Lets a long query, or indexing, tell how far it has come, and be abandoned from another thread."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

from analyses.base.errors import CancelledError


class Progress(NamedTuple):
    doing: str = "working"
    fraction: float | None = None

    def describe(self, seconds: float) -> str:
        """Where the fraction is not known, the time so far shows that it is alive."""
        return f"{self.doing}… {seconds:.0f} s" if self.fraction is None else f"{self.doing}… {self.fraction:.0%}"


QUIET_S = 0.5  # work that ends sooner shows no progress

is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)
on_progress: ContextVar[Callable[[Progress], None]] = ContextVar("on_progress", default=lambda _: None)


def checkpoint() -> None:
    if is_cancelled.get()():
        raise CancelledError


def tell_progress(doing: str = "working", fraction: float | None = None) -> None:
    """With no arguments, it says that the step which was told of is over."""
    on_progress.get()(Progress(doing, fraction))

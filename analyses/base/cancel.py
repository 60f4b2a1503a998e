"""Lets a long query, or indexing, be abandoned from another thread."""

from collections.abc import Callable
from contextvars import ContextVar

from analyses.base.errors import CancelledError

is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)


def checkpoint() -> None:
    if is_cancelled.get()():
        raise CancelledError

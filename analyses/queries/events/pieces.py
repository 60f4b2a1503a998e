"""Goes through the pieces of a trace's raw events, on all cores if there are many."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

from analyses.base.ahead import worked_ahead
from analyses.base.cancel import checkpoint, tell_progress
from analyses.base.pool import Pool
from analyses.trace import Trace

T = TypeVar("T")
_ALONE_PER_CPU = 2  # most questions are about one place, and end before threads would pay
_AHEAD_PER_JOB = 3


def read_pieces(trace: Trace, numbers: list[int], read: Callable[[int], T], doing: str) -> Generator[T, None, None]:
    """As `map`. Several threads may run `read` at once."""
    alone = _ALONE_PER_CPU * (len(trace.cpus) + 1)
    for number in numbers[:alone]:
        checkpoint()
        yield read(number)
    if len(numbers) <= alone:
        return
    try:
        with closing(Pool(trace.jobs)) as pool:
            results = worked_ahead(pool, read, numbers[alone:], _AHEAD_PER_JOB * (trace.jobs - 1))
            for done, result in enumerate(results, alone):
                tell_progress(doing, done / len(numbers))
                yield result
    finally:
        tell_progress()

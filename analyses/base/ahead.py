"""Works on the next items with spare cores, and gives the results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from analyses.base.cancel import checkpoint
from analyses.base.pool import Job, Pool

Item = TypeVar("Item")
Result = TypeVar("Result")


def worked_ahead(pool: Pool, work: Callable[[Item], Result], items: Iterable[Item], lead: int) -> Iterator[Result]:
    """As `map`. At most `lead` results wait in memory."""
    jobs = deque[Job[Result]]()
    for item in items:
        checkpoint()
        jobs.append(pool.submit(partial(work, item)))
        if len(jobs) > lead:
            yield pool.result(jobs.popleft())
    while jobs:
        yield pool.result(jobs.popleft())

"""Reads a trace's pieces on all cores, and merges what is made of them by time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from analyses.base.ahead import worked_ahead
from analyses.base.pool import Pool
from analyses.native.arrays import Ints
from analyses.native.memory import reuse_memory
from analyses.trace import Trace

_ROWS_AT_ONCE = 65_536
_PIECES_PER_BATCH = 8  # about; so many are read ahead, and two more for each core
_BATCHES_AHEAD = 2


class Batch(NamedTuple):
    rows: Ints
    order: Ints  # of the rows, by time


def merged(
    trace: Trace,
    pieces: Iterable[int],
    read: Callable[[int], Ints],
    on_progress: Callable[[float], None],
    jobs: int = 1,
    beside: Ints | None = None,
) -> Iterator[Batch]:
    """`read` gives a piece's rows in time order. Each starts with its time from the trace's first event.

    The rows `beside` come from no piece, and go last among those of their time.
    """
    starts = (trace.pieces["first_time"] - trace.facts.start_clock_ns).tolist()
    order = sorted(pieces, key=starts.__getitem__)

    def cut(parts: Iterable[Ints]) -> Iterator[list[Ints]]:
        held, last = list[Ints](), [] if beside is None else [beside]
        count = carried = 0
        for done, part in enumerate(parts, 1):
            held.append(part)
            count += len(part)
            on_progress(done / len(order))
            if done < len(order) and count >= max(_ROWS_AT_ONCE, 2 * carried):
                (ready, held), (due, last) = _split(held, starts[order[done]]), _split(last, starts[order[done]])
                count = carried = sum(map(len, held))
                yield ready + due
        yield held + last

    reuse_memory()
    with closing(Pool(jobs)) as pool:
        parts = worked_ahead(pool, read, order, _PIECES_PER_BATCH + 2 * jobs if jobs > 1 else 0)
        yield from worked_ahead(pool, _joined, filter(None, cut(parts)), min(_BATCHES_AHEAD, jobs - 1))


def _split(parts: list[Ints], time: int) -> tuple[list[Ints], list[Ints]]:
    """The rows before a time, and the others."""
    places = [(part, int(part[:, 0].searchsorted(time))) for part in parts]
    return [part[:at] for part, at in places if at], [part[at:] for part, at in places if at < len(part)]


def _joined(parts: list[Ints]) -> Batch:
    rows = np.concatenate(parts)
    return Batch(rows, rows[:, 0].argsort(kind="stable"))

"""Reads some fields of a trace's events from end to end, and tells which thread each happened in."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from analyses.derived.merging import merged
from analyses.model.records import Listed
from analyses.model.tables import ThreadId
from analyses.native.arrays import Ints, Table
from analyses.sources.formats.listing import NO_RULE, OpenPiece, Projection
from analyses.trace import Trace


class Projected(Listed):
    """Its time counts from the trace's first event."""

    piece: int
    row: int
    thread: int  # that was running


def projected_events(
    trace: Trace,
    pieces: Iterable[int],
    projection: Projection,
    on_progress: Callable[[float], None],
    complete: Callable[[OpenPiece, Table], None] | None = None,
) -> Iterator[Table]:
    """Rows of Projected in time order. `complete` may add what only `OpenPiece.fields` can read."""

    def read(number: int) -> Ints:
        opened = trace.open_piece(number, projection)
        events = _project(trace, opened, number)
        if complete:
            complete(opened, events)
        return events.view(np.int64).reshape(-1, Projected.width)

    for rows, order in merged(trace, pieces, read, on_progress):
        yield rows.take(order, axis=0).view(Projected.dtype)[:, 0]


def _project(trace: Trace, opened: OpenPiece, number: int) -> Table:
    rows = np.flatnonzero(opened.events["kind"] != NO_RULE)
    words = np.zeros((len(rows), Projected.width), np.int64)
    words[:, : Listed.width] = opened.events.view(np.int64).reshape(-1, Listed.width).take(rows, axis=0)
    events: Table = words.view(Projected.dtype)[:, 0]
    events["time"] -= trace.facts.start_clock_ns
    events["piece"], events["row"] = number, rows
    if len(events):
        events["thread"] = running_threads(trace, events["time"], events["cpu"], events["tid"])
    return events


def running_threads(trace: Trace, times: Ints, cpus: Ints, tids: Ints) -> Ints:
    """The thread on each event's CPU; for a switch, the one that leaves. `times` are sorted.

    A coarse clock gives several events one time, and a thread may move as it writes an event. So the tid in an event
    decides, unless most are another namespace's.
    """
    found = np.full(len(times), ThreadId.UNKNOWN, np.int64)
    for cpu in np.flatnonzero(np.bincount(cpus.clip(0))).tolist():
        is_here = cpus == cpu
        own = (times[is_here] - 1).clip(0)
        if len(own) and len(spans := trace.cpu_spans.rows(cpu, int(own[0]), int(own[-1]) + 1)):
            found[is_here] = spans["thread"][spans["end"].searchsorted(own, "right").clip(0, len(spans) - 1)]
    differs = (tids > 0) & (trace.threads["tid"][found] != tids)
    is_known = (tids > 0) & (found >= ThreadId.FIRST)
    if differs.any() and 2 * np.count_nonzero(differs & is_known) <= np.count_nonzero(is_known):
        found[differs] = trace.holders(tids[differs], times[differs])
    return found

"""Connections that a full listen queue dropped. The kernel has no event for that, only a counter."""

from itertools import pairwise

import numpy as np

from analyses.model.cgroups.readings import LISTEN_OVERFLOWS, Growth
from analyses.model.lists import Opened
from analyses.native.arrays import Table
from analyses.trace import Trace, per_trace


@per_trace
def overflows(trace: Trace) -> list[Growth]:
    """Between two readings of some network namespace."""
    readings, whole = trace.owners.readings, trace.whole
    return [
        Growth(count - before, max(begin, 0), min(end, whole.end))
        for subject in readings.subjects(LISTEN_OVERFLOWS)
        for (begin, before), (end, count) in pairwise(
            readings.around(subject, LISTEN_OVERFLOWS, 0, whole.end)[["time", "value"]].tolist()
        )
        if count > before and end > 0 and begin < whole.end
    ]


def fullest_queue(ends: Table, overflow: Growth) -> tuple[int, int] | None:
    """Of the port with the most connections that were not yet accepted: an end that was served, and since when."""
    is_queued = (ends["how"] == Opened.ACCEPTED) & (ends["port"] > 0) & (ends["established"] >= 0)
    is_queued &= (ends["established"] < overflow.end) & ((ends["opened"] > overflow.begin) | (ends["thread"] == 0))
    if not is_queued.any():
        return None
    is_its = ends["port"] == np.bincount(ends["port"][is_queued]).argmax()
    served = np.flatnonzero(is_its & (ends["thread"] > 0))
    full_since = max(int(ends["established"][is_queued & is_its].max()), overflow.begin)
    return (int(served[-1]), full_since) if len(served) else None

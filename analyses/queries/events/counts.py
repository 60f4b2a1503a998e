"""How many events of each name a range holds."""

from collections import Counter
from functools import partial

import numpy as np

from analyses.base.times import Range
from analyses.queries.events.pieces import read_pieces
from analyses.trace import Trace


def event_counts(trace: Trace, within: Range) -> dict[str, int]:
    """Most frequent first."""
    counts = Counter(trace.facts.event_counts if within == trace.whole else {})
    if within != trace.whole:
        begin, end = (trace.facts.start_clock_ns + time for time in (within.begin, trace.instance_end(within)))
        numbers = np.flatnonzero((trace.pieces["first_time"] < end) & (trace.pieces["last_time"] >= begin)).tolist()
        for own in read_pieces(trace, numbers, partial(_counts_in, trace, begin, end), "counting"):
            counts.update(own)
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _counts_in(trace: Trace, begin: int, end: int, piece: int) -> Counter[str]:
    """Times are on the trace's clock."""
    opened, counts = trace.open_piece(piece), Counter[str]()
    times = opened.events["time"]
    classes = opened.events["class_id"][(times >= begin) & (times < end)]
    for class_id, count in zip(*np.unique(classes, return_counts=True), strict=True):
        counts[opened.name(class_id)] += int(count)
    return counts

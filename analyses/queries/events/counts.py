"""How many events of each name a range holds."""

from collections import Counter

import numpy as np

from analyses.base.times import Range
from analyses.trace import Trace


def event_counts(trace: Trace, within: Range) -> dict[str, int]:
    """Most frequent first."""
    counts = Counter(trace.facts.event_counts if within == trace.whole else {})
    if within != trace.whole:
        begin, end = (trace.facts.start_clock_ns + time for time in (within.begin, trace.instance_end(within)))
        pieces = trace.pieces
        for number in np.flatnonzero((pieces["first_time"] < end) & (pieces["last_time"] >= begin)).tolist():
            opened = trace.open_piece(number)
            inside = opened.events[(opened.events["time"] >= begin) & (opened.events["time"] < end)]
            for class_id, count in zip(*np.unique(inside["class_id"], return_counts=True), strict=True):
                counts[opened.name(class_id)] += int(count)
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))

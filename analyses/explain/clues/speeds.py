"""Work that ran on a slower CPU than its thread usually has."""

from itertools import islice

import numpy as np

from analyses.describe.explanation import Slowdown
from analyses.explain.path import Leg
from analyses.model.delays.thresholds import HABITUAL, MOSTLY, SLOWER_CPU
from analyses.model.tables import Status, ThreadSpan
from analyses.queries.sched.power import mean_frequencies
from analyses.trace import Trace

_BATCHES = 2  # of the thread's spans, on each side: some hundreds of runs


def find_slowdown(trace: Trace, runs: list[Leg]) -> Slowdown | None:
    """`runs` are one thread's."""
    if not runs:
        return None
    cpus, begins, ends = np.array([(run.cpu, run.begin, run.end) for run in runs]).T
    speeds = mean_frequencies(trace, cpus, begins, ends)
    known = np.where(speeds > 0, ends - begins, 0)
    if known.sum() < MOSTLY * (ends - begins).sum():
        return None
    khz, usual = round(np.average(speeds, weights=known)), _usual(trace, runs[0].thread, begins.min(), ends.max())
    return Slowdown(int(np.bincount(cpus, known).argmax()), khz, usual) if usual >= SLOWER_CPU * khz else None


def _usual(trace: Trace, thread: int, begin: int, end: int) -> int:
    """The median of its runs before and after, or 0 with too few."""
    table = trace.thread_spans
    sides = table.scan(thread, 0, begin, backwards=True), table.scan(thread, end, trace.whole.end)
    spans = np.concatenate(
        [np.empty(0, ThreadSpan.dtype), *(part for side in sides for part in islice(side, _BATCHES))]
    )
    runs = spans[spans["state"] == Status.RUNNING]
    speeds = mean_frequencies(trace, runs["cpu"], runs["begin"], runs["end"])
    speeds = np.sort(speeds[speeds > 0])
    return int(speeds[len(speeds) // 2]) if len(speeds) >= HABITUAL else 0

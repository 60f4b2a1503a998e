"""Stretches of a thread's time that have a cause of their own, whatever code it runs in them."""

from typing import NamedTuple

import numpy as np

from analyses.explain.causes.disks import swap_in
from analyses.explain.causes.on_cpu import RECLAIM
from analyses.explain.causes.runtimes import COLLECTING
from analyses.explain.clues.runtimes import collector_in
from analyses.model.delays.causes import Culprit
from analyses.model.delays.thresholds import NOTABLE_NS
from analyses.model.recording import Family
from analyses.model.tables import Status
from analyses.native.arrays import Table
from analyses.queries.stacks.tallies import sampled_stretches
from analyses.symbols.meaning import Sign, signs
from analyses.trace import Trace


class Interval(NamedTuple):
    begin: int
    end: int
    culprit: Culprit


def intervals_of(trace: Trace, thread: int, begin: int, end: int, with_samples: bool) -> list[Interval]:
    """In order of time. Naming samples may read a large binary."""
    found = []
    if trace.has(Family.RECLAIM):
        reclaims = trace.reclaims.rows(thread, begin, end)[["begin", "end", "state"]].tolist()
        found += [Interval(first, last, Culprit(RECLAIM, thread, kind)) for first, last, kind in reclaims]
    if with_samples and not trace.samples.is_empty and not trace.owners.is_kernel[thread]:
        for first, last, stack in sampled_stretches(trace, thread, begin, end):
            if Sign.SWAP_IN in (signs(stack) or ()):
                found.append(Interval(first, last, Culprit(swap_in)))
            elif (runtime := collector_in(stack)) is not None:
                found.append(Interval(first, last, Culprit(COLLECTING, int(trace.owners.eldest[thread]), runtime)))
    return sorted(found, key=lambda interval: interval.begin)


def long_collection(trace: Trace, intervals: list[Interval], spans: Table) -> Interval | None:
    """The longest run of one thread's samples in a collector, with the waits for a CPU or a page between them.

    `intervals` and `spans` are that thread's. After a sleep, it may have been at something else.
    """
    found = [interval for interval in intervals if interval.culprit.type is COLLECTING]
    if not found:
        return None
    samples = trace.samples.rows(int(spans["thread"][0]), found[0].end, found[-1].end + 1)["begin"]
    breaks = np.sort(spans["begin"][spans["state"] == Status.SLEEPING])
    runs: list[Interval] = []
    for one in found:
        is_next = runs and samples.searchsorted(one.end) == samples.searchsorted(runs[-1].end) + 1
        if is_next and breaks.searchsorted(one.end) == breaks.searchsorted(runs[-1].end):
            runs[-1] = runs[-1]._replace(end=one.end)
        else:
            runs.append(one)
    longest = max(runs, key=lambda run: run.end - run.begin, default=None)
    return longest if longest and longest.end - longest.begin >= NOTABLE_NS else None

"""Stretches of a thread's time that have a cause of their own, whatever code it runs in them."""

from typing import NamedTuple

from analyses.explain.causes.disks import swap_in
from analyses.explain.causes.on_cpu import RECLAIM
from analyses.explain.causes.runtimes import COLLECTING
from analyses.explain.clues.runtimes import collector_in
from analyses.model.causes import Culprit
from analyses.model.recording import Family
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

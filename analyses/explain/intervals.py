"""Stretches of a thread's time that have a cause of their own, whatever code it runs in them."""

from typing import NamedTuple

from analyses.explain.causes.on_cpu import RECLAIM
from analyses.explain.causes.runtimes import COLLECTING
from analyses.explain.clues.runtimes import collections
from analyses.model.causes import Culprit
from analyses.model.recording import Family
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
    for first, last, runtime in collections(trace, thread, begin, end) if with_samples else ():
        found.append(Interval(first, last, Culprit(COLLECTING, int(trace.owners.eldest[thread]), runtime)))
    return sorted(found, key=lambda interval: interval.begin)

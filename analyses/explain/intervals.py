"""Stretches of a thread's time that have a cause of their own, whatever code it runs in them."""

from typing import NamedTuple

from analyses.explain.causes.on_cpu import RECLAIM
from analyses.model.causes import Culprit
from analyses.model.recording import Family
from analyses.trace import Trace


class Interval(NamedTuple):
    begin: int
    end: int
    culprit: Culprit


def intervals_of(trace: Trace, thread: int, begin: int, end: int) -> list[Interval]:
    """In order of time, and separate."""
    if not trace.has(Family.RECLAIM):
        return []
    reclaims = trace.reclaims.rows(thread, begin, end)[["begin", "end", "state"]].tolist()
    return [Interval(first, last, Culprit(RECLAIM, thread, kind)) for first, last, kind in reclaims]

"""Finds the timer that refilled a thread's CPU quota.

A throttled thread is runnable already, so the refill wakes nobody. Every cgroup with a quota has such a timer, and so
have other parts of the kernel. One that fires just before a wait ends proves nothing until it is tied to the thread.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from analyses.base.times import GIGA, Range
from analyses.model.delays.thresholds import MAJORITY, QUOTA_PERIOD_NS, SLOWEST_TICK_NS
from analyses.model.tables import DelayEnd, Flag, LineKind
from analyses.native.arrays import Ints, Mask, Table
from analyses.trace import Trace, per_trace

_CALLBACKS = ("sched_cfs_period_timer", "sched_cfs_slack_timer")
_LONGEST_PERIOD_NS = GIGA  # max_cfs_quota_period
_MOST_WAITS = 8  # to look at, beside the one in question


class Firing(NamedTuple):
    time: int
    timer: int
    line: int


def possible_refills(trace: Trace, since: int, until: int) -> list[Firing]:
    """Those after `since`, and at most a tick before `until`. A busy CPU takes a released thread at its next tick.

    Their callbacks' names may rule them out, but need the kernel's symbols. So that is left to `may_refill`.
    """
    return sorted(
        Firing(time, timer, line)
        for line in _silent_timers(trace)
        for time, timer in trace.frames.rows(line, max(since, until - SLOWEST_TICK_NS), until)[
            ["begin", "timer"]
        ].tolist()
        if time > since
    )


@per_trace
def _silent_timers(trace: Trace) -> list[int]:
    """The lines of those that wake nobody, and are not the tick."""
    return [
        number
        for number, line in enumerate(trace.lines)
        if line.kind == LineKind.HRTIMER and not line.wakeups and not 0 < line.shortest_period <= SLOWEST_TICK_NS
    ]


def may_refill(trace: Trace, firing: Firing) -> bool:
    return trace.line_name(firing.line).startswith((*_CALLBACKS, "0x"))


def period_timers(trace: Trace, within: Range) -> Iterator[Ints]:
    """For each timer that may refill a quota, when it fired."""
    for number, line in enumerate(trace.lines):
        name = trace.line_name(number) if line.kind == LineKind.HRTIMER else ""
        if name.startswith(_CALLBACKS[0]) or (name.startswith("0x") and number in _silent_timers(trace)):
            frames = trace.frames.rows(number, within.begin, within.end)
            frames = frames[np.lexsort((frames["begin"], frames["timer"]))]
            yield from filter(len, np.split(frames["begin"], np.flatnonzero(np.diff(frames["timer"])) + 1))


def period_before(trace: Trace, throttle: Range) -> int:
    """Of the quota whose refill ended this throttle, as its timer shows it; or else a guess."""
    timers = period_timers(trace, Range(throttle.end - _LONGEST_PERIOD_NS - SLOWEST_TICK_NS, throttle.end + 1))
    periods = (
        int(times[-1] - times[-2]) for times in timers if len(times) > 1 and throttle.end - times[-1] <= SLOWEST_TICK_NS
    )
    return min((period for period in periods if period >= throttle.length), default=throttle.length + QUOTA_PERIOD_NS)


def recurring(trace: Trace, thread: int, until: int, refills: list[Firing], least_ns: int) -> Firing | None:
    """The one whose timer also ended most of the thread's other long waits, and too many for chance."""

    def is_other(delays: Table) -> Mask:
        kept: Mask = (delays["state"] == DelayEnd.RAN) & ((delays["begin"] >= until) | (delays["end"] < until))
        return kept

    others = trace.delays.longest(thread, 0, trace.whole.end, _MOST_WAITS, least_ns, is_other)
    before_each = [
        {firing.timer for firing in possible_refills(trace, begin, end)}
        for begin, end in others[["begin", "end"]].tolist()
    ]
    by_chance = SLOWEST_TICK_NS / QUOTA_PERIOD_NS  # that a quota's timer fires within a tick before some instant
    for firing in reversed(refills):
        ended = sum(firing.timer in timers for timers in before_each) if firing.timer else 0
        if ended > MAJORITY * len(others) and may_refill(trace, firing):
            rivals = sum(may_refill(trace, one) for one in refills)
            if rivals * by_chance ** (ended - 1) <= 1:
                return firing
    return None


def released_with(trace: Trace, threads: Mask, refill: Firing, within_ns: int) -> bool:
    """Whether one of the threads had been left waiting by an idle CPU, and ran again just after this firing."""
    spans = trace.thread_spans.rows(threads, refill.time - 1, refill.time)
    return bool(np.any((spans["flags"] & Flag.PASSED_OVER > 0) & (spans["end"] <= refill.time + within_ns)))

"""Tells a thread that the scheduler was not allowed to run from one that lost its CPU fairly.

Throttling leaves no event. It shows as a choice that the scheduler would not otherwise make.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.model.tables import Change, CpuState, Flag, LineKind, Priority, Status, ThreadId, ThreadSpan
from analyses.native.arrays import Ints, Mask, Table
from analyses.queries.threads import BLOCKED
from analyses.trace import Trace

_REACTION_NS = 1_000_000  # a wake-up takes less than this to reach a run queue, and an idle CPU to act on it
_TICK_NS = 11_000_000  # the slowest tick, with a margin
FAIR_WAIT_NS = 24_000_000  # the most that one thread gets ahead of its equal: sched_latency_ns, from 8 CPUs up
_WEIGHT_PER_NICE = 1.25
_LAPS = 3
_MOST_RIVALS = 4


class _Stint(NamedTuple):
    """A thread's stay on a CPU."""

    thread: int
    begin: int
    end: int


def is_real_time(prio: int) -> bool:
    return Missing.VALUE < prio < Priority.FIRST_NORMAL


def are_real_time(prios: Ints) -> Mask:
    return (prios > Missing.VALUE) & (prios < Priority.FIRST_NORMAL)


def throttled_part(trace: Trace, span: ThreadSpan, cpu: int, until: int) -> tuple[int, int]:
    """The part, maybe empty, of a wait on one CPU's queue from its beginning to `until`."""
    length, nothing = until - span.begin, (until, until)
    if span.flags & Flag.PASSED_OVER:
        went_idle = _went_idle(trace, cpu, span.begin, until)
        # Until then it may have waited fairly, behind a thread of its own group that used the quota up.
        return span.begin if _was_unfair(trace, span, cpu, went_idle, is_confirmed=True) else went_idle, until
    if length < _REACTION_NS or span.prio == Missing.VALUE:
        return nothing
    if is_real_time(span.prio):
        return _outranked_from(trace, span, cpu, until), until
    has_timers = trace.has(Family.TIMERS)
    if not has_timers and length < FAIR_WAIT_NS:
        return nothing
    release = _period_timer(trace, span.begin + _REACTION_NS, until) if has_timers else until
    if release is None:
        return nothing
    spans = trace.cpu_spans.rows(cpu, span.begin, release)
    idle_ns = int(_lengths(spans, span.begin, release)[spans["state"] == CpuState.IDLE].sum())
    if has_timers and idle_ns >= _REACTION_NS and until - release < _REACTION_NS:
        return span.begin, release
    for thread, begin, end in _stints(spans, span.begin, release):
        if thread == ThreadId.IDLE and min(begin - span.begin, end - begin) >= _REACTION_NS:
            return span.begin, release  # the CPU ran something else, and then chose to idle
    if _was_unfair(trace, span, cpu, release, is_confirmed=has_timers):
        return span.begin, release
    return nothing


def _lengths(spans: Table, begin: int, end: int) -> Table:
    lengths: Table = spans["end"].clip(begin, end) - spans["begin"].clip(begin, end)
    return lengths


def _stints(spans: Table, begin: int, end: int) -> list[_Stint]:
    firsts = np.flatnonzero(np.diff(spans["thread"], prepend=-1))
    begins = spans["begin"][firsts].clip(begin).tolist()
    return list(map(_Stint, spans["thread"][firsts].tolist(), begins, [*begins[1:], end]))


def _went_idle(trace: Trace, cpu: int, begin: int, until: int) -> int:
    for spans in trace.cpu_spans.scan(cpu, begin, until):
        for time in spans["begin"][spans["state"] == CpuState.IDLE][:1]:
            return int(time)
    return until


def _period_timer(trace: Trace, since: int, until: int) -> int | None:
    """When a timer that may refill a quota last fired, at most a tick before `until`.

    Its callback wakes nobody, as a throttled thread is runnable already, and it fires more seldom than the tick.
    """
    times = [
        int(time)
        for number, line in enumerate(trace.lines)
        if line.kind == LineKind.HRTIMER and not line.wakeups and not 0 < line.shortest_period <= _TICK_NS
        for time in trace.frames.rows(number, max(since, until - _TICK_NS), until)["begin"]
    ]
    return max((time for time in times if time > since), default=None)


def _steady_priority(trace: Trace, thread: int, begin: int, end: int) -> int:
    """Its priority, unless that changed in this time: inheritance lends one for a while."""
    span = trace.thread_spans.at(thread, begin)
    changes = trace.changes.rows(thread, begin, end + 1)
    return Missing.VALUE if span is None or (changes["state"] == Change.PRIORITY).any() else span.prio


def _outranked_from(trace: Trace, span: ThreadSpan, cpu: int, until: int) -> int:
    """No thread of a lower class is chosen over a real-time one, or left in user code, unless that is throttled."""
    if _steady_priority(trace, span.thread, span.begin, until - 1) == Missing.VALUE:
        return until
    lower_class = 0 if span.prio == Priority.DEADLINE else Priority.FIRST_NORMAL
    spans = trace.cpu_spans.rows(cpu, span.begin, until)
    in_user_code = _lengths(spans, span.begin, until)[spans["state"] == CpuState.USER].sum()
    for thread, begin, end in _stints(spans, span.begin, until):
        was_chosen = span.state == Status.PREEMPTED or begin >= span.begin + _REACTION_NS
        if end - begin < _REACTION_NS or not (was_chosen or in_user_code >= _TICK_NS):
            continue
        if thread == ThreadId.IDLE and was_chosen:
            return begin
        if thread >= ThreadId.FIRST and _steady_priority(trace, thread, begin, end) >= lower_class:
            return begin
    return until


def _was_unfair(trace: Trace, span: ThreadSpan, cpu: int, end: int, is_confirmed: bool) -> bool:
    """Whether one of a few rivals got more of the CPU than its weight allows, or went round the queue again and again.

    A cgroup's weight can do the same, so with no other sign it takes twice the lead, and a less urgent thread.
    """
    spans = trace.cpu_spans.rows(cpu, span.begin, end)
    stints = _stints(spans, span.begin, end)
    lengths = _lengths(spans, span.begin, end)
    preemptible = (spans["thread"] >= ThreadId.FIRST) & ~trace.is_kernel_thread[spans["thread"]]
    preemptible &= (spans["state"] != CpuState.SYSCALL) | (lengths < _REACTION_NS)  # a long call may not be
    if not preemptible.any():
        return False
    totals = np.bincount(spans["thread"][preemptible], lengths[preemptible])
    holder = int(totals.argmax())
    own = [stint for stint in stints if stint.thread == holder]
    prio = _steady_priority(trace, holder, own[0].begin, own[-1].end)
    if prio < Priority.FIRST_NORMAL or _MOST_RIVALS * totals[holder] < end - span.begin:
        return False
    lead = float(totals[holder]) * _WEIGHT_PER_NICE ** min(prio - span.prio, 0)
    if not is_confirmed:
        return prio > span.prio and lead >= 2 * FAIR_WAIT_NS
    if lead > FAIR_WAIT_NS:
        return True
    long_stays = [stint.thread for stint in stints if stint.end - stint.begin >= _REACTION_NS]
    laps = sum(thread == holder for thread, _ in groupby(long_stays))
    statuses = trace.thread_spans.rows(holder, own[0].begin, own[-1].end)["state"]
    has_slept = np.isin(statuses, BLOCKED).any()  # a thread that wakes may jump the queue
    return prio >= span.prio and laps > _LAPS and not has_slept

"""Tells a thread that the scheduler was not allowed to run from one that lost its CPU fairly.

Throttling leaves no event. It shows as a choice that the scheduler would not otherwise make.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from analyses.explain.clues.refills import Firing, possible_refills, recurring, released_with
from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.model.tables import Change, CpuState, Flag, Priority, Status, ThreadId, ThreadSpan, is_real_time
from analyses.model.thresholds import (
    FAIR_WAIT_NS,
    LAPS,
    MAJORITY,
    MOST_RIVALS,
    REACTION_NS,
    SLOWEST_TICK_NS,
    UNCONFIRMED_LEAD,
    WEIGHT_PER_NICE,
)
from analyses.native.arrays import Table
from analyses.queries.sched.threads import BLOCKED
from analyses.trace import Trace


class _Stint(NamedTuple):
    """A thread's stay on a CPU."""

    thread: int
    begin: int
    end: int


def throttled_part(trace: Trace, span: ThreadSpan, cpu: int, until: int) -> tuple[int, int]:
    """The part, maybe empty, of a wait on one CPU's queue from its beginning to `until`."""
    length, nothing = until - span.begin, (until, until)
    if span.flags & Flag.PASSED_OVER:
        went_idle = _went_idle(trace, cpu, span.begin, until)
        # Until then it may have waited fairly, behind a thread of its own group that used the quota up.
        return span.begin if _was_unfair(trace, span, cpu, went_idle, is_confirmed=True) else went_idle, until
    if length < REACTION_NS or span.prio == Missing.VALUE:
        return nothing
    if is_real_time(span.prio):
        return _outranked_from(trace, span, cpu, until), until
    has_timers = trace.has(Family.TIMERS)
    refills = possible_refills(trace, span.begin + REACTION_NS, until) if has_timers else []
    if not refills and length < FAIR_WAIT_NS:
        return nothing
    release = refills[-1].time if refills else until
    spans = trace.cpu_spans.rows(cpu, span.begin, release)
    if _chose_to_idle(spans, span.begin, release):
        return span.begin, release
    if has_timers and not refills:
        return nothing
    was_idle = _lengths(spans, span.begin, release)[spans["state"] == CpuState.IDLE].sum() >= REACTION_NS
    if own := _own_refill(trace, span, until, refills, was_idle):
        is_throttled = was_idle or _was_unfair(trace, span, cpu, own.time, is_confirmed=True)
        return (span.begin, own.time) if is_throttled else nothing
    return (span.begin, release) if _was_unfair(trace, span, cpu, release, is_confirmed=False) else nothing


def _chose_to_idle(spans: Table, begin: int, end: int) -> bool:
    """Whether the CPU was awake well into the wait, and went back to sleep. One that is slow to wake does not."""
    for stint in _stints(spans, begin, end):
        if stint.thread == ThreadId.IDLE and min(stint.begin - begin, stint.end - stint.begin) >= REACTION_NS:
            return True
    after_interrupts = (spans["state"] == CpuState.IDLE) & (spans["begin"] >= begin + REACTION_NS)
    return bool(_lengths(spans, begin, end)[after_interrupts].sum() >= max(FAIR_WAIT_NS, MAJORITY * (end - begin)))


def _own_refill(trace: Trace, span: ThreadSpan, until: int, refills: list[Firing], was_idle: bool) -> Firing | None:
    """An idle CPU takes a released thread at once, and then any thread that was released with it is a witness.

    On a busy CPU the timer may be early by a tick, so it takes a thread of the same process.
    """
    processes = trace.threads["process"]
    if was_idle:
        refills = [refill for refill in refills if until - refill.time < REACTION_NS]
    witnesses = was_idle | ((processes == processes[span.thread]) & (processes > 0))
    shared = (refill for refill in reversed(refills) if released_with(trace, witnesses, refill, REACTION_NS))
    return next(shared, None) or (recurring(trace, span.thread, until, refills, FAIR_WAIT_NS) if refills else None)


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
        was_chosen = span.state == Status.PREEMPTED or begin >= span.begin + REACTION_NS
        if end - begin < REACTION_NS or not (was_chosen or in_user_code >= SLOWEST_TICK_NS):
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
    preemptible = (spans["thread"] >= ThreadId.FIRST) & ~trace.owners.is_kernel[spans["thread"]]
    preemptible &= (spans["state"] != CpuState.SYSCALL) | (lengths < REACTION_NS)  # a long call may not be
    if not preemptible.any():
        return False
    totals = np.bincount(spans["thread"][preemptible], lengths[preemptible])
    holder = int(totals.argmax())
    own = [stint for stint in stints if stint.thread == holder]
    prio = _steady_priority(trace, holder, own[0].begin, own[-1].end)
    if prio < Priority.FIRST_NORMAL or MOST_RIVALS * totals[holder] < end - span.begin:
        return False
    lead = float(totals[holder]) * WEIGHT_PER_NICE ** min(prio - span.prio, 0)
    if not is_confirmed:
        return prio > span.prio and lead >= UNCONFIRMED_LEAD * FAIR_WAIT_NS
    if lead > FAIR_WAIT_NS:
        return True
    long_stays = [stint.thread for stint in stints if stint.end - stint.begin >= REACTION_NS]
    laps = sum(thread == holder for thread, _ in groupby(long_stays))
    statuses = trace.thread_spans.rows(holder, own[0].begin, own[-1].end)["state"]
    has_slept = np.isin(statuses, BLOCKED).any()  # a thread that wakes may jump the queue
    return prio >= span.prio and laps > LAPS and not has_slept

"""Tells a thread that the scheduler was not allowed to run from one that lost its CPU fairly.

Throttling leaves no event. Without the recorder's counters, it shows only as a choice that the scheduler
would not otherwise make.
"""

from copy import copy
from itertools import groupby
from typing import NamedTuple

import numpy as np

from analyses.base.times import Range
from analyses.explain.clues.quotas import Throttle, counted_throttles, suspects
from analyses.explain.clues.refills import Firing, may_refill, possible_refills, recurring, released_with
from analyses.model.cgroups.groups import Group
from analyses.model.cgroups.limits import CPU
from analyses.model.delays.thresholds import (
    FAIR_WAIT_NS,
    HABITUAL,
    LAPS,
    MAJORITY,
    MOST_RIVALS,
    QUOTA_SLICE_NS,
    REACTION_NS,
    SLOWEST_TICK_NS,
    UNCONFIRMED_LEAD,
    WEIGHT_PER_NICE,
)
from analyses.model.losses import LossReason
from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.model.tables import Change, CpuState, Flag, Priority, Status, ThreadId, ThreadSpan, is_real_time
from analyses.native.arrays import Ints, Table
from analyses.queries.sched.cpus import state_times
from analyses.queries.sched.groups import group_spans
from analyses.queries.sched.threads import BLOCKED, WAITING
from analyses.trace import Trace


class _Stints(NamedTuple):
    """The stays of threads on a CPU."""

    threads: Ints
    begins: Ints
    ends: Ints


def throttles(trace: Trace, span: ThreadSpan, cpu: int, wait: Range) -> list[Throttle]:
    """The parts of a span's wait on one CPU's queue, in order.

    Where the recorder read the limits and counters, they decide whether there was a throttle.
    """
    until = wait.end
    if wait.begin > span.begin:  # the balancer leaves a throttled thread where it is, but a quota may run out next
        span = _after_move(span, wait)
    if wait.length < REACTION_NS and not span.flags & Flag.PASSED_OVER:
        return []
    groups = trace.owners.groups
    own = None if is_real_time(span.prio) else groups.of(span.thread, until - 1, CPU)
    if own is None or (own.is_root and not groups.has_limits):
        begin, end = _shown_part(trace, span, cpu, until)
        return [Throttle(begin, end)] if begin < end else []
    counted = suspects(trace, own, wait.begin, until)
    if found := [part for group in counted for part in counted_throttles(trace, group, cpu, wait)]:
        return _apart(found)
    begin, end = _shown_part(trace, span, cpu, until) if counted else (until, until)
    if begin >= end:
        return []
    for group, amount in counted.items():
        if amount is not None and amount >= MAJORITY * (end - begin):
            return [Throttle(begin, end, group)]
    unknown = [group for group, amount in counted.items() if amount is None]
    return [Throttle(begin, end, _likely_owner(trace, unknown, Range(begin, end)))] if unknown else []


def _after_move(span: ThreadSpan, stay: Range) -> ThreadSpan:
    """It comes to the new queue as a thread that was woken does, and how it was passed over on the first is past."""
    moved = copy(span)
    moved.begin, moved.state, moved.flags = stay.begin, Status.WOKEN, span.flags & ~Flag.PASSED_OVER
    return moved


def runs_unseen(trace: Trace, thread: int) -> bool:
    """Whether its switches keep going missing, uncounted. One more that did looks just like a throttle."""
    is_often = trace.threads["unseen_waits"][thread] >= HABITUAL
    return bool(is_often) and any(loss.reason == LossReason.CONTRADICTED for loss in trace.facts.losses)


def _apart(parts: list[Throttle]) -> list[Throttle]:
    """Where a group and its ancestor were throttled at once, the one that let go last gets the time."""
    kept: list[Throttle] = []
    for part in sorted(parts, key=lambda part: (-part.end, part.begin)):
        end = min(part.end, kept[-1].begin) if kept else part.end
        kept += [part._replace(end=end)] if part.begin < end else []
    return kept[::-1]


def _likely_owner(trace: Trace, lineage: list[Group], throttle: Range) -> Group:
    """The thread's own group, unless a single timer also released others of an ancestor, and none ran till then."""
    owner, groups = lineage[0], trace.owners.groups
    still = Range(throttle.begin + QUOTA_SLICE_NS + SLOWEST_TICK_NS, throttle.end - SLOWEST_TICK_NS)
    if len(lineage) == 1 or still.begin >= still.end:
        return owner
    if sum(may_refill(trace, one) for one in possible_refills(trace, still.end, throttle.end + 1)) != 1:
        return owner
    for ancestor in lineage[1:]:
        spans = group_spans(trace, ancestor, still, Status.RUNNING, *WAITING)
        spans = spans[~groups.under(owner)[groups.members().at(spans["thread"], still.end)]]
        if (spans["state"] == Status.RUNNING).any():
            break
        owner = ancestor if (abs(spans["end"] - throttle.end) <= SLOWEST_TICK_NS).any() else owner
    return owner


def _shown_part(trace: Trace, span: ThreadSpan, cpu: int, until: int) -> tuple[int, int]:
    """The part, maybe empty, that the scheduler's choices show."""
    length, nothing = until - span.begin, (until, until)
    if span.flags & Flag.PASSED_OVER:
        went_idle = _went_idle(trace, cpu, span.begin, until)
        # Until then it may have waited fairly, behind a thread of its own group that used the quota up.
        return span.begin if _was_unfair(trace, span, cpu, went_idle, is_confirmed=True) else went_idle, until
    if span.prio == Missing.VALUE:
        return nothing
    if is_real_time(span.prio):
        return _outranked_from(trace, span, cpu, until), until
    has_timers = trace.has(Family.TIMERS)
    refills = possible_refills(trace, span.begin + REACTION_NS, until) if has_timers else []
    if not refills and length < FAIR_WAIT_NS:
        return nothing
    was_idle = False
    if state_times(trace, cpu, span.begin, until)[CpuState.IDLE] >= REACTION_NS:
        refills = [refill for refill in refills if may_refill(trace, refill)]
        release = refills[-1].time if refills else until
        spans = trace.cpu_spans.rows(cpu, span.begin, release)
        if (refills or length >= FAIR_WAIT_NS) and _chose_to_idle(spans, span.begin, release):
            return span.begin, release
        was_idle = _lengths(spans, span.begin, release)[spans["state"] == CpuState.IDLE].sum() >= REACTION_NS
    if has_timers and not refills:
        return nothing
    if own := _own_refill(trace, span, until, refills, was_idle):
        is_throttled = was_idle or _was_unfair(trace, span, cpu, own.time, is_confirmed=True)
        return (span.begin, own.time) if is_throttled else nothing
    if not _was_unfair(trace, span, cpu, refills[-1].time if refills else until, is_confirmed=False):
        return nothing
    releases = [refill.time for refill in refills if may_refill(trace, refill)] if has_timers else [until]
    return (span.begin, releases[-1]) if releases else nothing


def _chose_to_idle(spans: Table, begin: int, end: int) -> bool:
    """Whether the CPU was awake well into the wait, and went back to sleep. One that is slow to wake does not."""
    threads, begins, ends = _stints(spans, begin, end)
    if ((threads == ThreadId.IDLE) & (np.minimum(begins - begin, ends - begins) >= REACTION_NS)).any():
        return True
    after_interrupts = (spans["state"] == CpuState.IDLE) & (spans["begin"] >= begin + REACTION_NS)
    return bool(_lengths(spans, begin, end)[after_interrupts].sum() >= max(FAIR_WAIT_NS, MAJORITY * (end - begin)))


def _own_refill(trace: Trace, span: ThreadSpan, until: int, refills: list[Firing], was_idle: bool) -> Firing | None:
    """An idle CPU takes a released thread at once, and then any thread that was released with it is a witness.

    On a busy CPU the timer may be early by a tick, so it takes a thread of the same process or group.
    """
    processes, groups = trace.threads["process"], trace.owners.groups
    if was_idle:
        refills = [refill for refill in refills if until - refill.time < REACTION_NS]
    witnesses = was_idle | ((processes == processes[span.thread]) & (processes > 0))
    if refills and (own := groups.of(span.thread, until - 1, CPU)) and not own.is_root:
        members = groups.members(CPU)
        witnesses[members.threads[members.stays_in(groups.under(own), until - 1, until)]] = True
    for refill in reversed(refills):
        if released_with(trace, witnesses, refill, REACTION_NS) and may_refill(trace, refill):
            return refill
    return recurring(trace, span.thread, until, refills, FAIR_WAIT_NS) if refills else None


def _lengths(spans: Table, begin: int, end: int) -> Table:
    lengths: Table = spans["end"].clip(begin, end) - spans["begin"].clip(begin, end)
    return lengths


def _stints(spans: Table, begin: int, end: int) -> _Stints:
    firsts = np.flatnonzero(np.diff(spans["thread"], prepend=-1))
    begins = spans["begin"][firsts].clip(begin)
    return _Stints(spans["thread"][firsts], begins, np.append(begins, end)[1:])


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
    stints: list[tuple[int, int, int]] = np.transpose(_stints(spans, span.begin, until)).tolist()
    for thread, begin, end in stints:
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
    lengths = _lengths(spans, span.begin, end)
    preemptible = (spans["thread"] >= ThreadId.FIRST) & ~trace.owners.is_kernel[spans["thread"]]
    preemptible &= (spans["state"] != CpuState.SYSCALL) | (lengths < REACTION_NS)  # a long call may not be
    if not preemptible.any():
        return False
    totals = np.bincount(spans["thread"][preemptible], lengths[preemptible])
    holder = int(totals.argmax())
    threads, begins, ends = _stints(spans, span.begin, end)
    first, last = int(begins[threads == holder][0]), int(ends[threads == holder][-1])
    prio = _steady_priority(trace, holder, first, last)
    if prio < Priority.FIRST_NORMAL or MOST_RIVALS * totals[holder] < end - span.begin:
        return False
    lead = float(totals[holder]) * WEIGHT_PER_NICE ** min(prio - span.prio, 0)
    if not is_confirmed:
        return prio > span.prio and lead >= UNCONFIRMED_LEAD * FAIR_WAIT_NS
    if lead > FAIR_WAIT_NS:
        return True
    long_stays = threads[ends - begins >= REACTION_NS].tolist()
    laps = sum(thread == holder for thread, _ in groupby(long_stays))
    statuses = trace.thread_spans.rows(holder, first, last)["state"]
    has_slept = np.isin(statuses, BLOCKED).any()  # a thread that wakes may jump the queue
    return prio >= span.prio and laps > LAPS and not has_slept

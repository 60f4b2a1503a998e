"""Tells the rests of a pool whose threads take turns to wait for new work.

Its **leader** holds a lock while it sleeps in `accept` or `epoll_wait`. The **followers** rest on that lock, for as
long as no work comes. Java's `ServerSocket` and Apache's accept mutex work so.
"""

from functools import partial

import numpy as np

from analyses.base.times import merged_windows
from analyses.explain.causes import unknown
from analyses.explain.delay import Delay
from analyses.model.delays.causes import Culprit
from analyses.model.delays.thresholds import MAJORITY
from analyses.model.io.syscalls import Use, Waits, meaning
from analyses.model.tables import CpuState, Flag, Reason, Status, ThreadSpan
from analyses.native.arrays import Mask, Table
from analyses.trace import Trace

_RUNS_TO_NEXT_CALL = 4  # it may be preempted on its way there


def is_followers_rest(delay: Delay) -> bool:
    """Whether the wait, or most of the turn, was a follower's wait for its leader."""
    trace, wait = delay.trace, delay.wait
    if wait.blocked and wait.blocked.waker_cpu < 0 and wait.is_unfinished:
        return _is_on_lock(trace, wait.blocked) and _has_leader(trace, wait.blocked)
    resting_ns = sum(rest.length for rest in merged_windows(delay.path.rests))
    unseen_ns = delay.totals.get(Culprit(unknown.NOT_RECORDED), 0)  # a leader may have slept since before the trace
    if resting_ns + unseen_ns <= MAJORITY * wait.length:
        return False
    sleep = wait.blocked or _longest_sleep(delay)
    if sleep is None or not _is_on_lock(trace, sleep):
        return False
    pools = trace.owners.pools
    is_by_its_pool = sleep.reason == Reason.THREAD and pools[sleep.subject] == pools[sleep.thread]
    return bool(resting_ns > MAJORITY * wait.length or is_by_its_pool) and _leads_next(trace, sleep)


def _are_sleeps(spans: Table) -> Mask:
    found: Mask = spans["state"] == Status.SLEEPING
    return found


def _longest_sleep(delay: Delay) -> ThreadSpan | None:
    wait = delay.wait
    longest = delay.trace.thread_spans.longest(wait.thread, wait.begin, wait.end, 1, keep=_are_sleeps)
    return ThreadSpan.of(longest[0]) if len(longest) else None


def _is_on_lock(trace: Trace, sleep: ThreadSpan) -> bool:
    """Or on a futex or a semaphore, of which locks are built."""
    call = meaning(trace.syscall_name(sleep.syscall))
    is_locking = call.waits == Waits.FUTEX or call.use in (Use.LOCKS_FILE, Use.CONTROLS)
    return is_locking and sleep.state == Status.SLEEPING


def _leads_next(trace: Trace, sleep: ThreadSpan) -> bool:
    """Whether all that it does with the lock is to wait for new work itself. It may find it taken, again and again."""
    since = sleep.begin
    for _ in range(_RUNS_TO_NEXT_CALL):
        run = trace.thread_spans.neighbour(sleep.thread, since, 1, lambda spans: spans["state"] == Status.RUNNING)
        if run is None:
            break
        spans = trace.cpu_spans.rows(run.cpu, run.begin, run.end)
        for call in spans["detail"][spans["state"] == CpuState.SYSCALL].tolist():
            if call != sleep.syscall:
                return trace.waits_in(call) == Waits.WORK
        since = run.begin
    return True


def _has_leader(trace: Trace, sleep: ThreadSpan) -> bool:
    """No wake-up names the lock's holder yet. But only a lock keeps a pool's threads from waiting for work together."""
    table, pool = trace.thread_spans, trace.owners.pools == trace.owners.pools[sleep.thread]
    awaits_work = partial(_are_rests, trace.modes_waiting_for(Waits.WORK))
    if awaits_work(table.rows(pool, sleep.end - 1, sleep.end)).sum() != 1:
        return False
    if own := table.neighbour(sleep.thread, sleep.begin, -1, awaits_work):
        return bool(awaits_work(table.rows(pool, own.end - 1, own.end)).sum() == 1)
    rests_elsewhere = partial(_are_rests, trace.modes_waiting_for(Waits.FUTEX, Waits.PAUSE))
    return table.neighbour(sleep.thread, sleep.begin, -1, rests_elsewhere) is None


def _are_rests(calls: list[int], spans: Table) -> Mask:
    found: Mask = _are_sleeps(spans) & np.isin(spans["syscall"], calls) & (spans["flags"] & Flag.LOCK == 0)
    return found

"""Finds where a thread polled or spun, and for whom. The kernel knows of no such wait, so it is always a guess."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from analyses.base.times import Range
from analyses.model.delays.thresholds import (
    AFTER_SPIN_SHARE,
    FEWEST_SAMPLES,
    HABITUAL,
    MAJORITY,
    MOSTLY,
    NEARLY_ALL,
    NOTABLE_NS,
    REACTION_NS,
    ROUND_TRIP_SHARE,
    SPIN_ADDRESSES,
)
from analyses.model.io.syscalls import Use, Waits, meaning
from analyses.model.recording import Family
from analyses.model.tables import CpuSpan, CpuState, Flag, Mark, Reason, Status, ThreadId
from analyses.native.arrays import Mask, Table, among, distinct
from analyses.queries.sched.threads import WAITING, clipped_lengths
from analyses.trace import Trace


class Poll(NamedTuple):
    begin: int
    end: int
    awaited: int
    is_spin: bool  # it kept its CPU


class _Doing(Enum):
    """What the awaited thread must have been doing."""

    STARVED = auto()
    OFF_CPU = auto()
    ANYTHING = auto()


def poll_in(trace: Trace, spans: Table, begin: int, end: int) -> Poll | None:
    """`spans` are one thread's, from `begin` to `end`."""
    if end - begin < NOTABLE_NS or not len(spans) or trace.owners.is_kernel[spans["thread"][0]]:
        return None
    poll = _naps(trace, spans, begin, end) or _spin(trace, spans, begin, end)
    if poll is None:
        return None
    waits = spans[among(spans["state"], *WAITING)]  # a poller that hardly gets a CPU is held up by that
    kept_off = clipped_lengths(waits, Range(poll.begin, poll.end))
    return poll if kept_off.sum() < MAJORITY * (poll.end - poll.begin) else None


def _naps(trace: Trace, spans: Table, begin: int, end: int) -> Poll | None:
    """The longest run of sleeps in one call that their own timers ended."""
    sleeps = spans[spans["state"] == Status.SLEEPING]
    calls = np.where(sleeps["reason"] == Reason.TIMER, sleeps["syscall"], -1)
    if np.count_nonzero(calls >= 0) < HABITUAL:
        return None
    runs = [run for run in np.split(sleeps, np.flatnonzero(np.diff(calls)) + 1) if run["reason"][0] == Reason.TIMER]
    naps = max(runs, key=lambda run: run["end"][-1] - run["begin"][0])
    thread, first, last = int(naps["thread"][0]), max(int(naps["begin"][0]), begin), int(naps["end"][-1])
    following = spans[(spans["begin"] >= last) & (spans["state"] == Status.RUNNING)]
    if len(naps) < HABITUAL or last - first < NOTABLE_NS or last > end:
        return None
    if trace.waits_in(int(naps["syscall"][0])) == Waits.FUTEX and _goes_on(sleeps, naps):
        return None
    last_try, done = int(naps["begin"][-1]), int(following["begin"].min(initial=end))
    if naps["flags"][-1] & Flag.LOCK:
        awaited = _unlocker(trace, thread, first, last_try, done)
    elif done - last_try <= ROUND_TRIP_SHARE * (done - first):
        awaited = _finisher(trace, thread, first, last_try - REACTION_NS, done, _Doing.ANYTHING)
    else:
        return None
    return Poll(first, done, awaited, False) if awaited else None


def _goes_on(sleeps: Table, naps: Table) -> bool:
    """Whether a wait with a time limit was resumed once more, and then woken. Its waker is no guess."""
    return bool(naps["syscall"][0] in sleeps["syscall"][sleeps["begin"] > naps["begin"][-1]][:1])


def _unlocker(trace: Trace, thread: int, begin: int, last_try: int, end: int) -> int:
    """The one other thread that used a file lock between the last two tries, and had not been refused itself."""
    marks = trace.marks.rows(None, last_try, end)
    others = [one for one in distinct(marks["thread"][marks["state"] == Mark.FILE_LOCK]).tolist() if one != thread]
    holders = [one for one in others if not (trace.thread_spans.rows(one, begin, end)["flags"] & Flag.LOCK).any()]
    return holders[0] if len(holders) == 1 else 0


def _spin(trace: Trace, spans: Table, begin: int, end: int) -> Poll | None:
    """The longest stretch with no sleep, and no syscall but sched_yield."""
    runs = spans[spans["state"] == Status.RUNNING]
    if (runs["end"].clip(None, end) - runs["begin"].clip(begin)).sum() < NOTABLE_NS:
        return None
    thread, parts = int(spans["thread"][0]), []
    if not trace.has(Family.SYSCALLS) or not _kin(trace, thread).any():
        return None
    for cpu in distinct(runs["cpu"]).tolist():
        there = runs[runs["cpu"] == cpu]
        for some in trace.cpu_spans.scan_stretches(cpu, there["begin"].clip(begin), there["end"].clip(None, end)):
            parts.append(some[(some["thread"] == thread) & (some["state"] == CpuState.SYSCALL)])
    calls = np.concatenate([np.empty(0, CpuSpan.dtype), *parts])
    yields = [
        mode for mode in distinct(calls["detail"]).tolist() if meaning(trace.syscall_name(mode)).use == Use.YIELDS
    ]
    is_yield = np.isin(calls["detail"], yields)
    sleeps = spans[~among(spans["state"], Status.RUNNING, *WAITING)]
    begins, ends = (
        np.sort(np.append(calls[~is_yield][edge], sleeps[edge]).clip(begin, end)) for edge in ("begin", "end")
    )
    firsts, lasts = np.append(begin, ends), np.append(begins, end)
    longest = int((lasts - firsts).argmax())
    first, last = int(firsts[longest]), int(lasts[longest])
    if last - first < NOTABLE_NS:
        return None
    if np.count_nonzero(is_yield & (calls["begin"] >= first) & (calls["begin"] < last)) >= HABITUAL:
        doings = [_Doing.OFF_CPU, _Doing.ANYTHING]  # others that spin for the same thing are on their CPUs
    else:  # it may as well have been working, so the coincidence must be a rarer one
        doings = [_Doing.OFF_CPU if _is_tight(trace, thread, first, last) else _Doing.STARVED]
    since = last - max(REACTION_NS, int(AFTER_SPIN_SHARE * (last - first)))
    found = (_finisher(trace, thread, first, since, last, doing) for doing in doings)
    return next((Poll(first, last, awaited, True) for awaited in found if awaited), None)


def _is_tight(trace: Trace, thread: int, begin: int, end: int) -> bool:
    """Whether its samples show a loop of a few instructions."""
    samples = trace.samples.rows(thread, begin, end)
    counts = np.sort(np.unique(samples["stack"][samples["line"] == 0], return_counts=True)[1])
    is_enough = counts.sum() >= FEWEST_SAMPLES * SPIN_ADDRESSES
    return bool(is_enough and counts[-SPIN_ADDRESSES:].sum() >= NEARLY_ALL * counts.sum())


def _kin(trace: Trace, thread: int) -> Mask:
    """The threads that it may share memory with: its process's, and those of a server's other workers."""
    kin: Mask = trace.owners.siblings(thread) | (trace.owners.pools == trace.owners.pools[thread])
    kin[thread] = kin[: ThreadId.FIRST] = False
    return kin


def _finisher(trace: Trace, thread: int, begin: int, since: int, end: int, doing: _Doing) -> int:
    """The one thread that was taken up with something from `begin` on, and got to its end between `since` and `end`."""
    late = trace.thread_spans.rows(_kin(trace, thread), since, end)
    others = distinct(late["thread"][late["state"] == Status.RUNNING]).tolist()
    found = [other for other in others if _has_finished(trace, other, begin, since, end, doing)]
    return found[0] if len(found) == 1 else 0


def _has_finished(trace: Trace, thread: int, begin: int, since: int, end: int, doing: _Doing) -> bool:
    spans = trace.thread_spans.rows(thread, begin, end + REACTION_NS)
    state, lengths = spans["state"], clipped_lengths(spans, Range(begin, end))
    running, waiting = lengths[state == Status.RUNNING].sum(), lengths[among(state, *WAITING)].sum()
    stuck = lengths[among(state, Status.UNINTERRUPTIBLE, Status.STOPPED)].sum()
    is_asleep = (state == Status.SLEEPING) & np.array([trace.waits_in(call) != Waits.WORK for call in spans["syscall"]])
    if running + waiting + stuck + lengths[is_asleep].max(initial=0) < NEARLY_ALL * (since - begin):
        return False
    if doing is _Doing.STARVED:
        return bool(waiting > MOSTLY * (end - begin))
    if running < MAJORITY * (end - begin):
        return True
    return doing is _Doing.ANYTHING and bool(((state == Status.SLEEPING) & (spans["begin"] >= since)).any())

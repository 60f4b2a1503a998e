"""What a managed runtime was doing, by its threads' names, its samples and the way that its threads stop."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from analyses.base.times import Range
from analyses.model.delays.thresholds import FEWEST_SAMPLES, MAJORITY, MOSTLY, OFTEN, REACTION_NS
from analyses.model.io.syscalls import Waits
from analyses.model.tables import Mark, Reason, Status, ThreadSpan
from analyses.model.threads.runtimes import GIL_INTERVAL_NS, PYTHON_FILE, RUNTIMES
from analyses.native.arrays import Mask, among
from analyses.queries.sched.threads import WAITING, clipped_lengths
from analyses.queries.stacks.tallies import sampled_stretches
from analyses.symbols.frame import Stack
from analyses.trace import Trace, per_trace


class Pause(Enum):
    COLLECTION = auto()
    LIKELY_COLLECTION = auto()
    OTHER = auto()


class _Threads(NamedTuple):
    """Of one runtime, in any process."""

    own: Mask
    stoppers: Mask
    collectors: Mask


@per_trace
def _runtime_threads(trace: Trace) -> dict[int, _Threads]:
    """By runtime, for those that the trace has."""
    named = {
        number: [re.compile(pattern) for pattern in (runtime.threads, runtime.stoppers, runtime.collectors)]
        for number, runtime in enumerate(RUNTIMES)
        if runtime.threads
    }
    return {
        number: _Threads(own, *map(trace.owners.named, others))
        for number, (first, *others) in named.items()
        if (own := trace.owners.named(first)).any()
    }


def pause_of(trace: Trace, span: ThreadSpan, ending: ThreadSpan) -> tuple[Pause, int] | None:
    """If the sleep was in a stop of the world: what for, and by which runtime."""
    waker, owners = ending.waker, trace.owners
    if not waker or trace.waits_in(span.syscall) not in (Waits.FUTEX, Waits.UNTOLD):
        return None
    for number, threads in _runtime_threads(trace).items():
        if threads.own[span.thread] or not owners.may_be_siblings(span.thread, waker):
            continue
        if threads.stoppers[waker]:
            collectors = threads.collectors & owners.siblings(waker)
            return _purpose(trace, waker, collectors, span.begin, ending.end), number
        is_in_runtime = (threads.own & owners.siblings(waker)).any()
        if RUNTIMES[number].stops_by_barrier and is_in_runtime and _follows_barrier(trace, span, ending):
            return Pause.LIKELY_COLLECTION, number
    return None


def _purpose(trace: Trace, stopper: int, collectors: Mask, begin: int, end: int) -> Pause:
    """The JVM also lends its collectors a moment's tidying at any safepoint.

    Serial GC has none, and does its work on the stopper. That naps instead while it waits for a thread to stop.
    """
    stacks = [stack for *_, stack in sampled_stretches(trace, stopper, begin, end)]
    if any(collector_in(stack) is not None for stack in stacks):
        return Pause.COLLECTION
    if collectors.any():
        return Pause.COLLECTION if _share_awake(trace, collectors, begin, end) > OFTEN else Pause.OTHER
    has_names = sum(any("::" in frame.name for frame in stack) for stack in stacks) >= FEWEST_SAMPLES
    is_at_work = _share_awake(trace, stopper, begin, end) > MAJORITY
    return Pause.LIKELY_COLLECTION if is_at_work and not has_names else Pause.OTHER


def _share_awake(trace: Trace, threads: Mask | int, begin: int, end: int) -> float:
    """Of the time since the first of them was."""
    spans = trace.thread_spans.rows(threads, begin, end)
    spans = spans[among(spans["state"], Status.RUNNING, Status.UNINTERRUPTIBLE, *WAITING)]
    since = max(spans["begin"].min(initial=end), begin)
    return float(clipped_lengths(spans, Range(begin, end)).sum() / max(end - since, 1))


def _follows_barrier(trace: Trace, span: ThreadSpan, ending: ThreadSpan) -> bool:
    """After the waker's barrier, the sleeper hardly ran, and the waker hardly rested."""
    barrier = trace.marks.neighbour(ending.waker, ending.end, -1, lambda marks: marks["state"] == Mark.BARRIER)
    if barrier is None or span.begin < barrier.begin - REACTION_NS:
        return False
    since, length = barrier.begin, ending.end - barrier.begin
    own, its = (trace.thread_spans.rows(thread, since, ending.end) for thread in (span.thread, ending.waker))
    ran = clipped_lengths(own[own["state"] == Status.RUNNING], Range(since, ending.end)).sum()
    rested = clipped_lengths(its[its["state"] == Status.SLEEPING], Range(since, ending.end)).sum()
    return bool(max(ran, rested) < (1 - MOSTLY) * length)


@lru_cache(maxsize=4096)
def collector_in(stack: Stack) -> int | None:
    """The runtime, if any, whose collector a sample lies in."""
    names = [frame.name for frame in stack]
    patterns = (re.compile(runtime.collecting) for runtime in RUNTIMES)
    return next((number for number, pattern in enumerate(patterns) if any(map(pattern.fullmatch, names))), None)


def gil_holder(trace: Trace, span: ThreadSpan) -> int:
    """0 unless the sleep is one of a Python thread's waits of 5 ms, or follows one at once."""
    if trace.waits_in(span.syscall) != Waits.FUTEX or span.end - span.overdue - span.begin > 2 * GIL_INTERVAL_NS:
        return 0
    if not _runs_python(trace, int(trace.owners.eldest[span.thread])):
        return 0
    timed: ThreadSpan | None = span
    if span.reason != Reason.TIMER:
        timed = trace.thread_spans.neighbour(span.thread, span.begin, -1, lambda spans: spans["state"] == span.state)
    if timed is None or (timed.reason, timed.syscall) != (Reason.TIMER, span.syscall):
        return 0
    if (
        abs(timed.end - timed.overdue - timed.begin - GIL_INTERVAL_NS) > REACTION_NS
        or span.begin - timed.end > GIL_INTERVAL_NS
    ):
        return 0
    others = trace.owners.siblings(span.thread)
    others[span.thread] = False
    spans = trace.thread_spans.rows(others, timed.begin, timed.end)
    spans = spans[among(spans["state"], Status.RUNNING, Status.UNINTERRUPTIBLE, Status.PREEMPTED)]
    awake = np.bincount(spans["thread"], clipped_lengths(spans, Range(timed.begin, timed.end)), 1)
    return int(awake.argmax()) if awake.max() >= MOSTLY * GIL_INTERVAL_NS else 0


@per_trace
def _runs_python(trace: Trace, leader: int) -> bool:
    """A script or a server has a name of its own, but perf also tells which files it has mapped."""
    names = [trace.thread_name(leader), *trace.symbols.files_of(trace.pid(leader) or 0)]
    return any(re.fullmatch(PYTHON_FILE, name) for name in names)

"""What each CPU did: over a range, and at one instant."""

from dataclasses import dataclass

import numpy as np

from analyses.base.frozen import frozen
from analyses.base.times import Range
from analyses.model.recording import Family
from analyses.model.tables import CpuSpan, CpuState, FrameSpan, FrameState, QueueChange, ThreadId, ThreadSpan
from analyses.native.arrays import Ints
from analyses.queries.sched.shares import Shares
from analyses.trace import Trace

IN_THREAD = (CpuState.USER, CpuState.SYSCALL, CpuState.RUNNING)
IN_INTERRUPT = (CpuState.SOFTIRQ, CpuState.INTERRUPT)
INTERRUPT_FAMILIES = (Family.HARD_IRQS, Family.VECTORS, Family.TIMERS)
_SHOWN_BY = {
    CpuState.IDLE: (Family.SWITCHES,),
    CpuState.RUNNING: (Family.SWITCHES,),
    CpuState.USER: (Family.SYSCALLS,),
    CpuState.SYSCALL: (Family.SYSCALLS,),
    CpuState.SOFTIRQ: (Family.SOFTIRQS,),
    CpuState.INTERRUPT: INTERRUPT_FAMILIES,
}


@dataclass(frozen=True)
class CpuUsage:
    """Time per state, adding up to the range. None for a state that the recorded events cannot show."""

    cpu: int
    unknown_ns: int
    idle_ns: int | None
    user_ns: int | None
    syscall_ns: int | None
    running_ns: int | None
    softirq_ns: int | None
    interrupt_ns: int | None


@frozen
class CpuMoment:
    span: CpuSpan
    thread: ThreadSpan | None  # the current thread's stay on this CPU
    stack: list[FrameSpan]  # outermost first
    waiting: list[ThreadSpan]  # longest-waiting first


def state_times(trace: Trace, cpu: int, begin: int, end: int) -> dict[CpuState, int]:
    (times,) = trace.cpu_spans.profile(cpu, np.array([begin, end])).times.tolist()
    return {state: times[state] for state in CpuState}


def cpu_usage(trace: Trace, within: Range) -> list[CpuUsage]:
    rows = []
    for cpu in trace.cpus:
        times = state_times(trace, cpu, within.begin, within.end)
        known = {
            f"{state.name.lower()}_ns": times[state] if times[state] or any(map(trace.has, families)) else None
            for state, families in _SHOWN_BY.items()
        }
        rows.append(CpuUsage(cpu, unknown_ns=within.length - sum(times[state] for state in _SHOWN_BY), **known))
    return rows


def cpu_shares(trace: Trace, cpu: int, begins: Ints, ends: Ints) -> tuple[Ints, Ints, int]:
    """Over sorted, separate stretches of a CPU's time: the time by thread and by line, and the spans in them."""
    shares = Shares(begins, ends, len(trace.threads), len(trace.lines))
    for spans in trace.cpu_spans.scan_stretches(cpu, begins, ends):
        shares.add(spans)
    by_thread, by_line = shares.by_thread.view()[:, 0], shares.by_line.view()[:, 0]
    by_thread[ThreadId.UNKNOWN] = (ends - begins).sum() - by_thread.sum() - by_line.sum()
    return by_thread, by_line, shares.counted


def cpu_at(trace: Trace, cpu: int, time: int) -> CpuMoment:
    span = trace.cpu_spans.at(cpu, time) or CpuSpan(cpu, time, time + 1, CpuState.UNKNOWN, ThreadId.UNKNOWN, 0)
    stack = []
    if span.state in IN_INTERRUPT:
        frames = trace.frames.rows(None, time, time + 1)
        is_open = (frames["cpu"] == cpu) & (frames["end"] > time) & (frames["state"] != FrameState.RAISED)
        # Under PREEMPT_RT, other threads' softirqs may be open too, switched out.
        frames = frames[is_open & (frames["thread"] == span.thread)]
        stack = [FrameSpan.of(frame) for frame in np.sort(frames, order="depth")]
    waits = (trace.thread_spans.at(thread, time) for thread in queued_threads(trace, cpu, time))
    waiting = sorted((wait for wait in waits if wait is not None), key=lambda wait: wait.begin)
    return CpuMoment(span, trace.thread_spans.at(span.thread, time), stack, waiting)


def queued_threads(trace: Trace, cpu: int, time: int) -> list[int]:
    """The threads on the CPU's run queue, found by going back to where each joined it."""
    now = trace.queues.at(cpu, time)
    if now is None:
        return []
    seen: set[int] = set()
    queued: list[int] = []
    for changes in trace.queues.scan(cpu, 0, time + 1, backwards=True):
        for thread, change in changes[::-1][["thread", "state"]].tolist():
            if change == QueueChange.JOINED and thread not in seen:
                queued.append(thread)
                if len(queued) == now.depth:
                    return queued
            seen.add(thread)
    return queued

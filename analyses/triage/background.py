"""Tells the threads that are the system's or the tracer's own from those that somebody is waiting for."""

import re

import numpy as np

from analyses.model.tables import Status, ThreadSpan, WakerFlag
from analyses.native.arrays import Mask, Table
from analyses.trace import Trace

# For traces with no state dump: names that the kernel gives its own threads.
_KERNEL_NAME = re.compile(
    r"(kworker|ksoftirqd|ktimers|ktimersoftd|migration|watchdog|cpuhp|irq|irq_work|idle_inject|jbd2|rcu[a-z]*)/.*"
    r"|rcu_.*|k(threadd|swapd\d+|compactd\d+|hugepaged|hungtaskd|auditd|devtmpfs|smd)|watchdogd|oom_reaper"
)
_WAITS_FOR_OTHERS = re.compile(r"wait(4|id|pid)|(rt_)?sig(suspend|timedwait.*)|pause|vfork|clone3?")


def _named(trace: Trace, pattern: re.Pattern[str]) -> Mask:
    matches = np.array([bool(pattern.fullmatch(name)) for name in trace.facts.names])
    found: Mask = matches[trace.threads["name"]]
    return found


def kernel_threads(trace: Trace) -> Mask:
    threads = trace.threads
    found: Mask = ((threads["is_kernel"] > 0) | _named(trace, _KERNEL_NAME)) & (threads["made_syscall"] == 0)
    return found


class Background:
    def __init__(self, trace: Trace) -> None:
        threads = trace.threads
        self.kernel = kernel_threads(trace)
        tracers = _named(trace, trace.tracer.own_threads)
        processes = threads["process"][tracers & (threads["process"] > 0)]
        self.tracer: Mask = tracers | np.isin(threads["process"], processes)  # LTTng names each of its threads
        self.threads = self.kernel | self.tracer
        names = (trace.syscall_name(mode) or "" for mode in range(trace.mode_count))
        self._waits_for_others = np.array([bool(_WAITS_FOR_OTHERS.fullmatch(name)) for name in names])

    def waits_for_others(self, sleeps: Table) -> Mask:
        """Which sleeps last as long as a child does, or until a signal comes."""
        found: Mask = self._waits_for_others[sleeps["syscall"]] | (sleeps["waker_flags"] & WakerFlag.EXITING > 0)
        return found

    def waits_for_work(self, stalls: Table) -> Mask:
        """A kernel thread sleeps interruptibly only when it has nothing to do."""
        found: Mask = self.kernel[stalls["thread"]] & (stalls["status"] == Status.SLEEPING)
        return found

    def reason(self, thread: int, blocked: ThreadSpan | None) -> str | None:
        if self.kernel[thread]:
            return "a kernel thread"
        if self.tracer[thread]:
            return "the tracer's own thread"
        if blocked is not None and (blocked.waker_flags & WakerFlag.EXITING or self._waits_for_others[blocked.syscall]):
            return "a wait for a child or a signal"
        return None

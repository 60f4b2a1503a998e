"""Tells the threads that are the system's or the tracer's own from those that somebody is waiting for."""

import numpy as np

from analyses.native.arrays import Mask, Table
from analyses.trace import Trace
from analyses.triage.throttling import are_real_time, is_real_time


class Background:
    """A kernel thread with a real-time priority is a victim like any other, and so is a thread that was asked for."""

    def __init__(self, trace: Trace, asked_for: list[int] | None = None) -> None:
        processes, tracers = trace.threads["process"], trace.threads_named(trace.tracer.own_threads)
        self.kernel = trace.is_kernel_thread.copy()
        self.tracer: Mask = tracers | np.isin(processes, processes[tracers & (processes > 0)])  # each has its own name
        self.kernel[asked_for or []] = self.tracer[asked_for or []] = False
        self.threads = self.kernel | self.tracer

    def holds(self, spans: Table) -> Mask:
        """Which of these spans are in the background."""
        is_urgent = are_real_time(spans["prio"])
        found: Mask = self.tracer[spans["thread"]] | (self.kernel[spans["thread"]] & ~is_urgent)
        return found

    def reason(self, thread: int, prio: int) -> str | None:
        if self.tracer[thread]:
            return "the tracer's own thread"
        return "a kernel thread" if self.kernel[thread] and not is_real_time(prio) else None

"""Tells the threads that are the system's or the tracer's own from those that somebody is waiting for."""

from analyses.detect.candidates import are_real_time
from analyses.model.tables import is_real_time
from analyses.native.arrays import Mask, Table
from analyses.trace import Trace


class Background:
    """A kernel thread with a real-time priority is a victim like any other, and so is a thread that was asked for."""

    def __init__(self, trace: Trace, asked_for: list[int] | None = None) -> None:
        self.kernel, self.tracer = trace.owners.is_kernel.copy(), trace.owners.is_tracer.copy()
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

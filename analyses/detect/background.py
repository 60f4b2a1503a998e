"""Tells the threads that are the system's or the tracer's own from those that somebody is waiting for."""

from analyses.detect.candidates import are_real_time
from analyses.explain.clues.disks import disk_wait
from analyses.explain.delay import Delay
from analyses.model.delays.causes import About
from analyses.model.delays.thresholds import BURST_BYTES, BURST_FACTOR, MAJORITY, NOTABLE_NS, SLOW_STORAGE_NS
from analyses.model.tables import is_real_time
from analyses.model.threads.kernel_threads import STORAGE_THREAD
from analyses.native.arrays import Mask, Table
from analyses.trace import Trace, per_trace

BY_TRACER = "the tracer caused it"


class Background:
    """A kernel thread with a real-time priority is a victim like any other, and so is a thread that was asked for.

    So is a journal or a disk's thread that is held up for long, though the trace may show nobody waiting for it.
    """

    def __init__(self, trace: Trace, asked_for: list[int] | None = None) -> None:
        self._asked_for = set(asked_for or ())
        self.kernel, self.tracer = trace.owners.is_kernel.copy(), trace.owners.is_tracer.copy()
        self.kernel[asked_for or []] = self.tracer[asked_for or []] = False
        self.threads = self.kernel | self.tracer
        self._storage = trace.owners.named(STORAGE_THREAD)

    def holds(self, spans: Table) -> Mask:
        """Which of these spans are in the background."""
        threads = spans["thread"]
        is_urgent = are_real_time(spans["prio"])
        is_urgent |= self._storage[threads] & (spans["end"] - spans["begin"] >= SLOW_STORAGE_NS)
        found: Mask = self.tracer[threads] | (self.kernel[threads] & ~is_urgent)
        return found

    def reason(self, delay: Delay) -> str | None:
        wait = delay.wait
        if self.tracer[wait.thread]:
            return "the tracer's own thread"
        is_urgent = is_real_time(wait.prio) or (self._storage[wait.thread] and wait.length >= SLOW_STORAGE_NS)
        if self.kernel[wait.thread] and not is_urgent:
            return "a kernel thread"
        return BY_TRACER if wait.thread not in self._asked_for and is_tracers_doing(delay) else None


@per_trace
def _tracers(trace: Trace) -> set[int]:
    return set(trace.owners.is_tracer.nonzero()[0].tolist())


def is_tracers_doing(delay: Delay) -> bool:
    """Whether the tracer's threads took most of the time, or had filled the disk that did."""
    trace, tracers, main = delay.trace, _tracers(delay.trace), delay.main
    if not tracers:
        return False
    own = (one for one in delay.totals if one.subject in tracers and one.type.about is About.THREAD)
    if sum(delay.totals[one] for one in own) > MAJORITY * delay.wait.length:
        return True
    sleeps = delay.path.sleeps.get(main)
    if main.type.kind != "disk" or not sleeps or delay.wait.length < NOTABLE_NS:
        return False
    wait = disk_wait(trace, main.subject, sleeps)[0]
    ahead, tids = wait.behind or [], set(map(trace.tid, tracers))
    written = sum(one.bytes for one in ahead if one.tid in tids and not one.likely)
    return written >= max(BURST_BYTES, BURST_FACTOR * wait.bytes, MAJORITY * sum(one.bytes for one in ahead))

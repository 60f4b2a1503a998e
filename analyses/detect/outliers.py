"""The few things in a trace that a zoomed-out timeline must not hide behind the majority state."""

from dataclasses import dataclass

import numpy as np

from analyses.detect.background import Background
from analyses.detect.order.findings import Triage
from analyses.model.delays.thresholds import FLOOR_NS, INTERRUPT_FLOOR_NS, MAJORITY, NOTABLE_NS, UNUSUAL_INTERRUPT
from analyses.model.tables import DelayEnd, DelaySpan, FrameSpan, FrameState
from analyses.native.arrays import Table
from analyses.trace import Trace

_LONG_DELAYS = 2000
_RARE_INSTANCES = 32  # the most of one line


@dataclass(frozen=True, eq=False)
class Outliers:
    long_ns: int  # from this length on, a delay is long
    delays: Table  # the long ones of threads that are not background, longest first
    interrupts: Table  # the long ones


def outliers(trace: Trace, found: Triage) -> Outliers:
    """`found` is the triage of the whole trace, which knows the sleeps and turns that mattered."""
    end = trace.whole.end + 1
    longest = found.longest.worst.wait.length if found.longest else 0
    long_ns = min(NOTABLE_NS, max(FLOOR_NS, int(MAJORITY * longest)))
    blocked = [
        (wait.thread, wait.begin, wait.end, DelayEnd.RAN, wait.cpu, wait.prio)
        for finding in found.findings
        if finding.background is None
        for wait in finding.waits
        if not wait.is_for_cpu and wait.length >= long_ns
    ]
    background = Background(trace)
    delays = trace.delays.longest(~background.tracer, 0, end, _LONG_DELAYS, long_ns, lambda s: ~background.holds(s))
    delays = np.concatenate([delays, np.array(blocked, DelaySpan.dtype)])
    return Outliers(long_ns, delays[np.argsort(delays["begin"] - delays["end"], kind="stable")], _rare(trace, long_ns))


def _rare(trace: Trace, long_ns: int) -> Table:
    end = trace.whole.end + 1
    totals = trace.frames.totals(len(trace.lines))
    parts = [np.empty(0, FrameSpan.dtype)]
    for line, count in enumerate(totals.counts.tolist()):
        mean = int(totals.times[line, FrameState.COMPLETE]) // max(count, 1)
        least = min(max(UNUSUAL_INTERRUPT * mean, INTERRUPT_FLOOR_NS), long_ns)
        parts.append(
            trace.frames.longest(line, 0, end, _RARE_INSTANCES, least, lambda s: s["state"] != FrameState.RAISED)
        )
    return np.concatenate(parts)

"""The few things in a trace that a zoomed-out timeline must not hide behind the majority state."""

from dataclasses import dataclass

import numpy as np

from analyses.kernel.tables import FrameState
from analyses.native.arrays import Table
from analyses.trace import Trace
from analyses.triage.background import Background
from analyses.triage.findings import FLOOR_NS

_LONG_DELAYS = 2000
_RARE_INSTANCES = 32  # a line with no more than this in the whole trace is rare


@dataclass(frozen=True)
class Landmarks:
    delays: Table  # of threads that are not background, longest first
    interrupts: Table  # every instance of the rare lines


def landmarks(trace: Trace) -> Landmarks:
    end = trace.whole.end + 1
    delays = trace.delays.longest(~Background(trace).threads, 0, end, _LONG_DELAYS, FLOOR_NS)
    counts = trace.frames.totals(len(trace.lines)).counts
    rare = np.flatnonzero(counts <= _RARE_INSTANCES).tolist()
    frames = np.concatenate([trace.frames.rows(line, 0, end) for line in rare])
    return Landmarks(delays, frames[frames["state"] != FrameState.RAISED])

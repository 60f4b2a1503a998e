"""CPUs' frequencies and idle states, where the trace has them."""

from collections import defaultdict
from enum import Enum
from itertools import starmap

import numpy as np

from analyses.base.times import Range
from analyses.index.table import SpanTable
from analyses.model.tables import PowerSpan
from analyses.native.arrays import Ints, distinct
from analyses.queries.sched.cells import WIDE_SPANS, time_in_cells
from analyses.trace import Trace


class PowerKind(Enum):
    FREQUENCY = "frequency"
    IDLE = "idle state"

    def describe(self, level: int) -> str:
        if self is PowerKind.IDLE:
            return f"idle state {level}"
        return f"{level / 1e6:.2f} GHz" if level >= 1_000_000 else f"{level // 1000} MHz"


def _table(trace: Trace, power: PowerKind) -> SpanTable[PowerSpan]:
    return trace.frequencies if power is PowerKind.FREQUENCY else trace.idle_states


def cpus_with(trace: Trace, power: PowerKind) -> set[int]:
    return set(_table(trace, power).peaks()[0].tolist())


def level_at(trace: Trace, power: PowerKind, cpu: int, time: int) -> PowerSpan | None:
    return _table(trace, power).at(cpu, time)


def top_frequency(trace: Trace, cpu: int) -> int:
    """The highest that the trace shows."""
    return max((int(spans["level"].max(initial=1)) for spans in trace.frequencies.scan(cpu, 0, 1 << 62)), default=1)


def wide_levels(trace: Trace, power: PowerKind, cpu: int, view: Range, least_ns: int) -> list[PowerSpan]:
    spans = _table(trace, power).longest(cpu, view.begin, view.end, WIDE_SPANS, least_ns)
    return list(starmap(PowerSpan, spans.tolist()))


def level_cells(trace: Trace, power: PowerKind, cpu: int, view: Range, edges: Ints) -> Ints:
    """The frequency or idle state that lasted longest in each cell; -1 where mostly none did. It reads every span."""
    times: dict[int, Ints] = defaultdict(lambda: np.zeros_like(edges[1:]))
    for spans in _table(trace, power).scan(cpu, view.begin, view.end):
        for level in distinct(spans["level"]).tolist():
            times[level] += time_in_cells(spans[spans["level"] == level], edges)
    if not times:
        return np.full(len(edges) - 1, -1)
    by_level = np.array(list(times.values()))
    return np.where(2 * by_level.sum(axis=0) >= np.diff(edges), np.array(list(times))[by_level.argmax(axis=0)], -1)

"""CPUs' frequencies and idle states, where the trace has them."""

from collections import defaultdict
from enum import Enum
from itertools import starmap

import numpy as np

from analyses.base.sizes import format_frequency
from analyses.base.times import Range
from analyses.index.table import SpanTable
from analyses.model.tables import PowerSpan
from analyses.native.arrays import Ints, distinct
from analyses.queries.sched.cells import WIDE_SPANS, time_in_cells
from analyses.trace import Trace, per_trace


class PowerKind(Enum):
    FREQUENCY = "frequency"
    IDLE = "idle state"

    def describe(self, level: int) -> str:
        if self is PowerKind.IDLE:
            return f"idle state {level}"
        return format_frequency(level)


def _table(trace: Trace, power: PowerKind) -> SpanTable[PowerSpan]:
    return trace.frequencies if power is PowerKind.FREQUENCY else trace.idle_states


def cpus_with(trace: Trace, power: PowerKind) -> set[int]:
    return set(_table(trace, power).peaks()[0].tolist())


def level_at(trace: Trace, power: PowerKind, cpu: int, time: int) -> PowerSpan | None:
    return _table(trace, power).at(cpu, time)


def top_frequency(trace: Trace, cpu: int) -> int:
    """The highest that the trace shows."""
    return max((int(spans["level"].max(initial=1)) for spans in trace.frequencies.scan(cpu, 0, 1 << 62)), default=1)


@per_trace
def _cycles(trace: Trace, cpu: int) -> tuple[Ints, Ints, Ints]:
    """Times; and up to each, the sum of kHz over microseconds, and the microseconds with a known frequency."""
    spans = trace.frequencies.rows(cpu, 0, 1 << 62)
    times = np.append(0, np.column_stack([spans["begin"], spans["end"]]))
    lengths = np.column_stack([np.zeros(len(spans)), (spans["end"] - spans["begin"]) / 1000])
    return times, np.append(0, lengths * spans["level"][:, None]).cumsum(), np.append(0, lengths).cumsum()


def mean_frequencies(trace: Trace, cpus: Ints, begins: Ints, ends: Ints) -> Ints:
    """In kHz, for each stretch of a CPU's time; 0 where it is not known."""
    found = np.zeros(len(cpus), np.int64)
    for cpu in distinct(cpus).tolist():
        (times, *sums), there = _cycles(trace, cpu), cpus == cpu
        cycles, known = (np.interp(ends[there], times, one) - np.interp(begins[there], times, one) for one in sums)
        found[there] = np.round(cycles / np.where(known > 0, known, 1))
    return found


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

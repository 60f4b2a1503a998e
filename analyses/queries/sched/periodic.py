"""Threads that their own timers wake at a steady pace: how late they ran, and how many periods they missed."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analyses.base.statistics import joined, spread
from analyses.base.times import Range
from analyses.model.tables import LineKind, Reason, describe_priority
from analyses.native.arrays import Ints
from analyses.queries.sched.threads import is_wakeup
from analyses.trace import Trace

_FEWEST_CYCLES = 10
_STEADY_SHARE = 0.7  # of the gaps between deadlines
_JITTER = 0.15  # of the period: a loop that sleeps for a fixed time adds its work to it
_GRID_ERROR = 0.02  # of the period: only absolute deadlines can be skipped, and they do not drift


class Cycles(NamedTuple):
    deadlines: Ints
    lateness: Ints  # until it had a CPU
    prio: int


@dataclass(frozen=True)
class PeriodicRow:
    id: int
    tid: int | None
    pid: int | None
    comm: str
    priority: str | None
    period_ns: int
    count: int  # of wake-ups
    missed: int  # periods in which it did not sleep and wake
    min_ns: int | None  # of its lateness
    mean_ns: int | None
    p50_ns: int | None
    p99_ns: int | None
    max_ns: int | None
    max_begin_ns: int
    histogram: dict[str, int]  # wake-ups, by the power of two of nanoseconds that their lateness is below


def cycles_by_thread(trace: Trace, within: Range, only: int | None = None) -> dict[int, Cycles]:
    """A timer of the wheel has no event for its deadline, so only hrtimers count."""
    is_hrtimer = np.array([line.kind == LineKind.HRTIMER for line in trace.lines])
    parts: dict[int, list[tuple[Ints, Ints, int]]] = defaultdict(list)
    for spans in trace.thread_spans.scan(only, within.begin, trace.instance_end(within)):
        spans = spans.compress(spans["reason"] == Reason.TIMER)
        spans = spans[is_wakeup(trace, spans, within) & is_hrtimer[spans["subject"]] & ~trace.overlaps_loss(spans)]
        for own in np.split(spans, np.flatnonzero(np.diff(spans["thread"])) + 1) if len(spans) else ():
            deadlines = own["begin"] - own["overdue"]
            parts[int(own["thread"][0])].append((deadlines, own["end"] - deadlines, int(own["prio"][-1])))
    return {
        thread: Cycles(joined([part[0] for part in own]), joined([part[1] for part in own]), own[-1][2])
        for thread, own in parts.items()
    }


def period_of(cycles: Cycles) -> int | None:
    """The usual gap between deadlines. A loop that overruns skips some, so its gaps are multiples of one."""
    gaps = np.sort(np.diff(cycles.deadlines))
    if len(gaps) < _FEWEST_CYCLES - 1:
        return None
    usual, short = int(gaps[len(gaps) // 2]), int(gaps[len(gaps) // 10])
    if usual > 0 and np.mean(abs(gaps - usual) <= _JITTER * usual) >= _STEADY_SHARE:
        return usual
    if short > 0 and np.mean(abs(gaps - (gaps / short).round() * short) <= _GRID_ERROR * short) >= _STEADY_SHARE:
        return short
    return None


def missed_before(trace: Trace, cycles: Cycles, period: int) -> Ints:
    """For each wake-up but the first. Nothing is known of a gap that overlaps a loss."""
    gaps = np.zeros(len(cycles.deadlines) - 1, [("begin", "i8"), ("end", "i8")])
    gaps["begin"], gaps["end"] = cycles.deadlines[:-1], cycles.deadlines[1:]
    missed = ((gaps["end"] - gaps["begin"] + int(_JITTER * period)) // period - 1).clip(0)
    return np.where(trace.overlaps_loss(gaps), 0, missed)


def periodic_stats(trace: Trace, within: Range, threads: tuple[int, ...] = ()) -> list[PeriodicRow]:
    """The latest first. Kernel threads are left out, unless they are asked for."""
    rows = []
    for thread, cycles in cycles_by_thread(trace, within, threads[0] if len(threads) == 1 else None).items():
        is_wanted = thread in threads if threads else not trace.owners.is_kernel[thread]
        if not is_wanted or (period := period_of(cycles)) is None:
            continue
        late, powers = spread(cycles.lateness), np.bincount(np.frexp(cycles.lateness)[1])
        rows.append(
            PeriodicRow(
                thread,
                trace.tid(thread),
                trace.pid(thread),
                trace.thread_name(thread, int(cycles.deadlines[-1])),
                describe_priority(cycles.prio),
                period,
                late.count,
                int(missed_before(trace, cycles, period).sum()),
                *(late.min, late.mean, late.p50, late.p99, late.max),
                int(cycles.deadlines[cycles.lateness.argmax()]),
                {str(1 << power): int(powers[power]) for power in np.flatnonzero(powers).tolist()},
            )
        )
    return sorted(rows, key=lambda row: -(row.max_ns or 0))

"""When a cgroup's CPU quota held its threads back, from the limits and counters that the recorder read.

Source: Documentation/scheduler/sched-bwc.rst. A timer refills the group's quota in each period, and CPUs draw slices
from it. A CPU that can draw none stops running the group until the next refill. The counters prove that this happened
between two readings, and the group's use of the CPUs shows when.
"""

import weakref
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from analyses.base.times import Range
from analyses.explain.clues.refills import period_timers
from analyses.model.cgroups.groups import Group
from analyses.model.cgroups.limits import CPU, Limits
from analyses.model.delays.thresholds import MAJORITY, NEARLY_ALL, QUOTA_SLICE_NS, REACTION_NS, SLOWEST_TICK_NS
from analyses.model.tables import Status
from analyses.native.arrays import Ints, Table
from analyses.queries.sched.groups import group_spans
from analyses.queries.sched.threads import WAITING
from analyses.trace import Trace, per_trace

_PERIODS = "cpu.stat nr_periods"
_THROTTLED = {"cpu.stat throttled_usec": 1000, "cpu.stat throttled_time": 1}  # in v2 and in v1, with their units
_THROTTLES_THREADS_SINCE = (6, 18)  # they then stop only as they return to user code
_WINDOW_NS = 4_000_000_000  # of a group's time that is worked out at once; a period is at most a second
_WINDOWS_KEPT = 64
_MOST_PHASES = 32  # that are tried, and of the waits that they are tried on


class Throttle(NamedTuple):
    begin: int
    end: int
    group: Group | None = None  # whose quota it was


def counted_throttling(trace: Trace, group: Group, begin: int, end: int, is_inside: bool = False) -> int | None:
    """The time that cpu.stat added up, over all CPUs, between the readings around this time, or those inside it."""
    readings, subject = trace.owners.readings, group.path or ""
    for counter, unit in _THROTTLED.items():
        if growth := (readings.growth_inside if is_inside else readings.growth)(subject, counter, begin, end):
            return growth.amount * unit
    return None


def quota_during(trace: Trace, group: Group, begin: int, end: int) -> Limits | None:
    """Its latest limits in this time that have a quota."""
    return next((one for one in reversed(trace.owners.groups.limits_during(group, begin, end)) if one.quota_ns), None)


def suspects(trace: Trace, own: Group, begin: int, end: int) -> dict[Group, int | None]:
    """The group and its ancestors that may have been throttled, innermost first, with the time that was counted.

    The kernel counts a throttle as it ends, so the last readings can miss one that outlasts the trace.
    """
    found: dict[Group, int | None] = {}
    for group in own.lineage:
        is_unseen = not group.is_root and trace.owners.groups.limits(group, end) is None
        if is_unseen or quota_during(trace, group, begin, end):
            counted = counted_throttling(trace, group, begin, end)
            if counted != 0 or end >= trace.whole.end:
                found[group] = counted or None
    return found


def counted_throttles(trace: Trace, group: Group, cpu: int, wait: Range) -> list[Throttle]:
    """The parts of a wait on a CPU's queue, of a thread in the group or below it."""
    found: list[Throttle] = []
    for number in range(wait.begin // _WINDOW_NS, wait.end // _WINDOW_NS + 1):
        window = Range(number * _WINDOW_NS, (number + 1) * _WINDOW_NS)
        inside = wait.clip(window)
        if inside.length and (limits := quota_during(trace, group, inside.begin, inside.end)):
            found += _use(trace, group, limits, window).throttles(cpu, wait)
    return found


@per_trace
def _uses(_: Trace) -> dict[tuple[Group, Limits, Range], "_Use"]:
    return {}


def _use(trace: Trace, group: Group, limits: Limits, window: Range) -> "_Use":
    known, key = _uses(trace), (group, limits, window)
    if (use := known.get(key)) is None:
        if len(known) >= _WINDOWS_KEPT:
            known.clear()
        use = known[key] = _Use(weakref.proxy(trace), *key)
    return use


class _Use:
    """A group's use of its quota, in the periods that end in a window."""

    def __init__(self, trace: Trace, group: Group, limits: Limits, window: Range) -> None:
        self._trace, self._group, self._window = trace, group, window
        self._quota, self._period = limits.quota_ns or 0, limits.period_ns or 1
        self._seen = Range(window.begin - 2 * self._period, window.end + self._period)
        spans = group_spans(trace, group, self._seen, Status.RUNNING, *WAITING, controller=CPU)
        spans = spans[spans["begin"].argsort(kind="stable")]
        is_run = spans["state"] == Status.RUNNING
        self._runs = spans[is_run][["begin", "end", "cpu"]].astype([("begin", "i8"), ("end", "i8"), ("cpu", "i8")])
        waits = spans[~is_run & (spans["end"] < trace.whole.end)]
        self._long_waits = waits[(waits["begin"] - waits["end"]).argsort(kind="stable")[:_MOST_PHASES]]
        self._exhaustions: dict[int, int | None] = {}

    def throttles(self, cpu: int, wait: Range) -> Iterator[Throttle]:
        """No thread of the group ran on the CPU, from when the quota was used up until the refill.

        Setting a new limit also lets all its threads go.
        """
        for begin, end in self._gaps(cpu, wait):
            is_open = end >= self._trace.whole.end
            is_reset = len(self._trace.owners.groups.limits_during(self._group, end - REACTION_NS, end)) > 1
            latest = end + (self._period if is_open or is_reset else REACTION_NS)
            first, last = self._refills.searchsorted([begin, latest], "right")
            for refill in self._refills[first:last].tolist():
                if not self._window.begin <= min(refill, end - 1) < self._window.end:
                    continue
                if (exhausted := self._exhaustion(refill)) is None:
                    continue
                since, until = max(begin, exhausted), min(refill, end)
                counted = counted_throttling(self._trace, self._group, since, end)
                is_counted = counted is not None and counted >= MAJORITY * (until - since)
                is_shown = (counted is None or is_open) and exhausted > refill - self._period
                if until - since >= REACTION_NS and (is_counted or is_shown):
                    yield Throttle(since, until, self._group)

    def _gaps(self, cpu: int, wait: Range) -> list[tuple[int, int]]:
        """The parts of the wait in which no thread of the group was on the CPU."""
        runs = self._runs_by_cpu.get(cpu, self._runs[:0])
        runs = runs[runs["end"].searchsorted(wait.begin, "right") : runs["begin"].searchsorted(wait.end)]
        begins, ends = np.append(wait.begin, runs["end"]), np.append(runs["begin"], wait.end)
        is_long = ends - begins >= REACTION_NS
        return list(zip(begins[is_long].tolist(), ends[is_long].tolist(), strict=True))

    @cached_property
    def _runs_by_cpu(self) -> dict[int, Table]:
        runs = self._runs
        if self._trace.recording.kernel_version >= _THROTTLES_THREADS_SINCE:
            runs = runs[runs["end"] - runs["begin"] >= REACTION_NS]
        return {cpu: runs[runs["cpu"] == cpu] for cpu in np.unique(runs["cpu"]).tolist()}

    @cached_property
    def _curve(self) -> tuple[Ints, Ints]:
        """Times, and the CPU time that it had used by each."""
        times = np.concatenate([[self._seen.begin], self._runs["begin"], self._runs["end"]])
        steps = np.concatenate([[0], np.ones(len(self._runs), np.int64), np.full(len(self._runs), -1)])
        order = times.argsort(kind="stable")
        times, running = times[order], steps[order].cumsum()
        return times, np.append(0, (np.diff(times) * running[:-1]).cumsum())

    @cached_property
    def _debts(self) -> dict[int, float]:
        """By refill: what it had overrun its quota by as the period before that began. It pays that off first."""
        debts, debt = {}, 0.0
        used = np.interp(np.append(self._refills[:1] - self._period, self._refills), *self._curve)
        for refill, amount in zip(self._refills.tolist(), np.diff(used).tolist(), strict=True):
            debts[refill] = debt
            limits = self._trace.owners.groups.limits(self._group, refill - self._period)
            debt = max(debt + amount - self._quota, 0) if limits and limits.quota_ns == self._quota else 0
        return debts

    def _exhaustion(self, refill: int) -> int | None:
        """The earliest that the quota may have run out in the period before this refill; None if it did not.

        Each CPU may hold a slice by then. In a period that began before the trace, it may have been at any time.
        """
        if refill not in self._exhaustions:
            start, (times, used) = refill - self._period, self._curve
            before, after = np.interp([start, refill], times, used)
            runs = self._runs[(self._runs["end"] > start) & (self._runs["begin"] < refill)]
            held, left = QUOTA_SLICE_NS * max(len(np.unique(runs["cpu"])), 1), self._quota - self._debts[refill]
            drawn = min(left, after - before) - held
            if start >= 0 and after - before < NEARLY_ALL * left - held:
                self._exhaustions[refill] = None
            else:
                self._exhaustions[refill] = _reaches(times, used, before + drawn) if start >= 0 < drawn else start
        return self._exhaustions[refill]

    @cached_property
    def _refills(self) -> Ints:
        """A group's timer keeps its phase while it rests, so one firing gives them all."""
        ends = self._long_waits["end"]
        phases = self._timers_phases() or np.unique(ends % self._period).tolist()
        if not phases:
            return np.empty(0, np.int64)
        phase = max(phases, key=self._promptness) if len(phases) > 1 else phases[0]
        first = self._seen.begin + (phase - self._seen.begin) % self._period
        return np.arange(first, self._seen.end, self._period)

    def _promptness(self, phase: int) -> float:
        """How much waiting ended within a tick after refills at this phase, and the sooner the better."""
        waits = self._long_waits
        lags = (waits["end"] - phase) % self._period
        return float(((waits["end"] - waits["begin"]) * (2 - lags / SLOWEST_TICK_NS))[lags <= SLOWEST_TICK_NS].sum())

    def _timers_phases(self) -> list[int]:
        """Of the timers that best match the count of periods in the group's cpu.stat. Hundreds may be running."""
        within = self._seen.clip(self._trace.whole)
        readings = self._trace.owners.readings.around(self._group.path or "", _PERIODS, within.begin, within.end)
        readings = readings[(readings["time"] >= within.begin) & (readings["time"] <= within.end)]
        by_mismatch = defaultdict(list)
        for times in period_timers(self._trace, within):
            lags = (times - times[0] + self._period // 2) % self._period - self._period // 2
            if np.median(abs(lags)) <= SLOWEST_TICK_NS // 2:
                mismatch = abs(np.diff(times.searchsorted(readings["time"])) - np.diff(readings["value"])).sum()
                by_mismatch[int(mismatch)].append(int(times[0] + lags.min()) % self._period)
        return by_mismatch[min(by_mismatch)] if by_mismatch else []


def _reaches(times: Ints, used: Ints, level: float) -> int:
    """When the curve first did."""
    after = min(max(int(used.searchsorted(level)), 1), len(used) - 1)
    return int(np.interp(level, used[after - 1 : after + 1], times[after - 1 : after + 1]))

"""How each cgroup's threads spent their time, and for how long its quota held them back."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.times import GIGA, Range
from analyses.explain.clues.quotas import counted_throttling, quota_during
from analyses.explain.clues.refills import period_timers
from analyses.explain.clues.throttling import first_queue, throttles
from analyses.model.groups import CPU, Group
from analyses.model.limits import Limits
from analyses.model.memberships import NO_GROUP
from analyses.model.recording import Family
from analyses.model.tables import Flag, ThreadId, ThreadSpan
from analyses.model.thresholds import REACTION_NS, SLOWEST_TICK_NS
from analyses.native.arrays import Table, among
from analyses.queries.sched.groups import scan_group
from analyses.queries.sched.threads import WAITING, ThreadStats, thread_stats
from analyses.trace import Trace

_SUMMED = ("switches", "running_ns", "interrupted_ns", "waiting_ns", "blocked_ns", "stopped_ns", "unknown_ns")


@dataclass(frozen=True)
class GroupStats:
    """A group with all that lies in it. The times are those of its threads, summed. None: the trace does not tell."""

    name: str
    path: str | None  # None for a container that is known only by a namespace
    threads: int
    own_threads: int  # those in no subgroup
    throttled_ns: int | None  # by its own quota, summed over CPUs as in cpu.stat
    throttled_by: str | None  # how that is known: "counted" by the kernel, or "likely"
    switches: int | None
    running_ns: int
    interrupted_ns: int | None
    waiting_ns: int
    blocked_ns: int
    stopped_ns: int
    unknown_ns: int
    alive_ns: int
    quota_ns: int | None  # its own limits at the end of the range
    period_ns: int | None
    weight: int | None
    memory_max_bytes: int | None
    memory_high_bytes: int | None
    io_max: str | None  # as in "254:16 wbps=500000"

    @property
    def quota_cpus(self) -> float | None:
        return self.quota_ns / self.period_ns if self.quota_ns and self.period_ns else None


def group_stats(trace: Trace, within: Range, threads: list[ThreadStats] | None = None) -> list[GroupStats]:
    """A row for each group that has threads in the range, parents first. `threads` spares working those out."""
    groups, members = trace.owners.groups, defaultdict(list)
    own: dict[Group, set[int]] = defaultdict(set)
    if not groups.are_known:
        return []
    for group, stats in _stays(trace, within, thread_stats(trace, within) if threads is None else threads):
        own[group].add(stats.id)
        for outer in group.lineage:
            members[outer].append(stats)
    throttling, rows = _Throttling(trace, within), []
    for group in filter(members.__contains__, groups):
        columns = {name: [getattr(one, name) for one in members[group]] for name in (*_SUMMED, "alive_ns")}
        sums = [sum(filter(None, values)) if set(values) != {None} else None for values in columns.values()]
        limits = groups.limits(group, within.end) or Limits()
        io = ", ".join(f"{one.device >> 20}:{one.device & 0xFFFFF} {one.kind}={one.per_second}" for one in limits.io)
        counts = len({one.id for one in members[group]}), len(own[group])
        set_by = limits.quota_ns, limits.period_ns, limits.weight, limits.memory_max, limits.memory_high, io or None
        values: list[Any] = [group.name, group.path, *counts, *throttling.of(group), *sums, *set_by]
        rows.append(GroupStats(*values))
    return rows


def _stays(trace: Trace, within: Range, threads: list[ThreadStats]) -> Iterator[tuple[Group, ThreadStats]]:
    """A thread that moved has a part in each of its groups."""
    groups, members = trace.owners.groups, trace.owners.groups.members()
    threads = [one for one in threads if one.id >= ThreadId.FIRST]
    ids = np.array([one.id for one in threads], np.int64)
    firsts, lasts = (members.stay_at(ids, time).tolist() for time in (within.begin, within.end - 1))
    for whole, first, last in zip(threads, firsts, lasts, strict=True):
        for stay in range(first, max(first, last) + 1):
            part = Range(int(members.begins[stay]), int(members.ends[stay])).clip(within)
            if members.groups[stay] != NO_GROUP:
                for stats in [whole] if first >= last else thread_stats(trace, part, whole.id):
                    yield groups[members.groups[stay]], stats


class _Throttling:
    def __init__(self, trace: Trace, within: Range) -> None:
        self._trace, self._within = trace, within

    def of(self, group: Group) -> tuple[int | None, str | None]:
        """The readings around the range may count more than lies in it, and those well inside it count less."""
        trace, begin, end = self._trace, self._within.begin, self._within.end
        if trace.owners.groups.limits(group, end) is None:
            seen = self._likely.get(group, 0)
            return (seen, "likely") if seen or trace.has(Family.TIMERS) else (None, None)
        if not (limits := quota_during(trace, group, begin, end)):
            return 0, "counted"
        most = counted_throttling(trace, group, begin, end)
        if most is None:
            return self._seen(group), "likely"
        least = counted_throttling(trace, group, begin + (limits.period_ns or 0), end, is_inside=True) or 0
        return most if least == most else min(max(self._seen(group), least), most), "counted"

    def _seen(self, group: Group) -> int:
        return self._add_up(scan_group(self._trace, group, self._within, *WAITING, controller=CPU)).get(group, 0)

    @cached_property
    def _likely(self) -> dict[Group, int]:
        """For all groups at once. A throttle leaves the CPU idle, or ends within a tick after a refill."""
        trace, within = self._trace, self._within
        around = Range(within.begin, within.end + GIGA)
        refills = np.sort(np.concatenate([[-GIGA], *period_timers(trace, around)]))

        def waits() -> Iterator[Table]:
            for spans in trace.thread_spans.scan(None, within.begin, within.end):
                spans = spans[among(spans["state"], *WAITING)]
                lags = spans["end"] - refills[refills.searchsorted(spans["end"], "right") - 1]
                is_late = (lags <= SLOWEST_TICK_NS) & (spans["end"] - spans["begin"] > lags)
                yield spans[is_late | (spans["flags"] & Flag.PASSED_OVER > 0)]

        return self._add_up(waits())

    def _add_up(self, waits: Iterator[Table]) -> dict[Group, int]:
        """Threads that wait together on a CPU count once."""
        parts: dict[tuple[Group, int], list[tuple[int, int]]] = defaultdict(list)
        for spans in waits:
            for span in map(ThreadSpan.of, spans[spans["end"] - spans["begin"] >= REACTION_NS]):
                checkpoint()
                until, cpu = first_queue(self._trace, span)
                for begin, end, group in throttles(self._trace, span, cpu, until):
                    if group:
                        parts[group, cpu].append((max(begin, self._within.begin), min(end, self._within.end)))
        totals: dict[Group, int] = defaultdict(int)
        for (group, _), ranges in parts.items():
            reached = 0
            for begin, end in sorted(ranges):
                totals[group] += max(end - max(begin, reached), 0)
                reached = max(reached, end)
        return totals

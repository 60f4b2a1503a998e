"""How each cgroup's threads spent their time, and for how long its quota held them back."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.times import GIGA, Range
from analyses.explain.clues.queues import queues_of
from analyses.explain.clues.quotas import counted_throttling, quota_during
from analyses.explain.clues.refills import period_timers
from analyses.explain.clues.throttling import throttles
from analyses.model.cgroups.groups import Group
from analyses.model.cgroups.limits import CPU, IO, MEMORY, Limits
from analyses.model.cgroups.memberships import NO_GROUP
from analyses.model.delays.thresholds import REACTION_NS, SLOWEST_TICK_NS
from analyses.model.recording import Family
from analyses.model.tables import Flag, ThreadId, ThreadSpan
from analyses.native.arrays import Table, among
from analyses.queries.criteria import Criteria
from analyses.queries.sched.groups import scan_group
from analyses.queries.sched.process_tree import TIMES, total
from analyses.queries.sched.threads import WAITING, ThreadStats, thread_stats
from analyses.trace import Trace

COUNTED, LIKELY = "counted", "likely"
_SUMMED = ("switches", *TIMES)
_Throttled = tuple[int | None, str | None]


@dataclass(frozen=True)
class GroupStats:
    """The times are those of its own threads, summed. None: the trace does not tell."""

    id: int
    name: str
    path: str | None  # None for a container that is known only by a namespace
    threads: int
    throttled_ns: int | None  # by its own quota, summed over CPUs as in cpu.stat
    throttled_by: str | None  # how that is known: "counted" by the kernel, or "likely"
    tree_running_ns: int  # with its subgroups
    switches: int | None
    running_ns: int
    interrupted_ns: int | None
    waiting_ns: int
    blocked_ns: int
    stopped_ns: int
    unknown_ns: int
    alive_ns: int
    quota_ns: int | None  # its own limits at the end of the range; also None if it has none
    period_ns: int | None
    quota_cpus: float | None
    weight: int | None
    memory_max_bytes: int | None
    memory_high_bytes: int | None
    io_max: str | None  # as in "254:16 wbps=500000"


def group_stats(trace: Trace, within: Range, criteria: Criteria) -> list[GroupStats]:
    """For each group that has threads in the range, or a limit on those of its subgroups. The most throttled first.

    A filter chooses groups, by any of their threads. It leaves their times whole.
    """
    groups, chosen = trace.owners.groups, set(criteria.threads)
    if not groups.are_known:
        return []
    members: dict[Group, list[ThreadStats]] = defaultdict(list)
    running: dict[Group, int] = defaultdict(int)
    homes, above = set[Group](), set[Group]()  # the chosen threads' groups, and all that may limit them
    for group, stay, stats in _stays(trace, within):
        members[group].append(stats)
        for outer in group.lineage:
            running[outer] += stats.running_ns
        if not chosen or (stats.id in chosen and criteria.stay_of(stats.id).overlaps(stay.begin, stay.end)):
            homes.add(group)
            above.update(group.lineage)
    for tree in groups.all_members() - {groups.members()}:
        stays = tree.stays_in(np.arange(groups.count) != NO_GROUP, within.begin, within.end)
        stays &= np.isin(tree.threads, criteria.threads) if chosen else True
        above.update(outer for number in np.unique(tree.groups[stays]).tolist() for outer in groups[number].lineage)
    throttling, rows = Throttling(trace, within), []
    for group in filter(above.__contains__, groups):
        limits, throttled = groups.limits(group, within.end) or Limits(), throttling.of(group)
        if group in homes or throttled[0] or any(map(limits.has, (CPU, MEMORY, IO))):
            rows.append(_row(group, members[group], throttled, running[group], limits))
    return sorted(rows, key=lambda row: (-(row.throttled_ns or 0), -row.running_ns))


def _row(group: Group, threads: list[ThreadStats], throttled: _Throttled, tree_ns: int, limits: Limits) -> GroupStats:
    sums: dict[str, Any] = {key: total(threads, key) if threads else 0 for key in _SUMMED}
    return GroupStats(
        group.number,
        group.name,
        group.path,
        len({thread.id for thread in threads}),
        *throttled,
        tree_ns,
        **sums,
        quota_ns=limits.quota_ns,
        period_ns=limits.period_ns,
        quota_cpus=limits.quota_cpus,
        weight=limits.weight,
        memory_max_bytes=limits.memory_max,
        memory_high_bytes=limits.memory_high,
        io_max=", ".join(map(str, limits.io)) or None,
    )


def threads_in(trace: Trace, within: Range, group: Group) -> list[ThreadStats]:
    """With those of its subgroups, each for the time that it was there."""
    return [stats for own, _, stats in _stays(trace, within) if group in own.lineage]


def _stays(trace: Trace, within: Range) -> Iterator[tuple[Group, Range, ThreadStats]]:
    """A thread that moved has a part in each of its groups."""
    groups, members = trace.owners.groups, trace.owners.groups.members()
    threads = [one for one in thread_stats(trace, within) if one.id >= ThreadId.FIRST]
    ids = np.array([one.id for one in threads], np.int64)
    firsts, lasts = (members.stay_at(ids, time).tolist() for time in (within.begin, within.end - 1))
    for whole, first, last in zip(threads, firsts, lasts, strict=True):
        for stay in range(first, max(first, last) + 1):
            part = Range(int(members.begins[stay]), int(members.ends[stay])).clip(within)
            if members.groups[stay] != NO_GROUP:
                for stats in [whole] if first >= last else thread_stats(trace, part, whole.id):
                    yield groups[members.groups[stay]], part, stats


class Throttling:
    def __init__(self, trace: Trace, within: Range) -> None:
        self._trace, self._within = trace, within

    def of(self, group: Group) -> _Throttled:
        """The readings around the range may count more than lies in it, and those well inside it count less."""
        trace, begin, end = self._trace, self._within.begin, self._within.end
        if trace.owners.groups.limits(group, end) is None:
            seen = self._likely.get(group, 0)
            return (seen, LIKELY) if seen or trace.has(Family.TIMERS) else (None, None)
        if not (limits := quota_during(trace, group, begin, end)):
            return 0, COUNTED
        most = counted_throttling(trace, group, begin, end)
        if most is None:
            return self._seen(group), LIKELY
        least = counted_throttling(trace, group, begin + (limits.period_ns or 0), end, is_inside=True) or 0
        return most if least == most else min(max(self._seen(group), least), most), COUNTED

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
                for cpu, stay in queues_of(self._trace, span):
                    for begin, end, group in throttles(self._trace, span, cpu, stay):
                        if group:
                            parts[group, cpu].append((max(begin, self._within.begin), min(end, self._within.end)))
        totals: dict[Group, int] = defaultdict(int)
        for (group, _), ranges in parts.items():
            reached = 0
            for begin, end in sorted(ranges):
                totals[group] += max(end - max(begin, reached), 0)
                reached = max(reached, end)
        return totals

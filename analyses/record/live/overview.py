"""What the machine did in its latest seconds: the services, the CPUs and the groups."""

from typing import NamedTuple

import numpy as np

from analyses.base.statistics import spread
from analyses.base.times import GIGA, Range
from analyses.explain.group_times import LIKELY, Throttling
from analyses.model.cgroups.memberships import NO_GROUP
from analyses.model.io.requests import RequestFlag
from analyses.model.tables import CpuState, Status, ThreadId
from analyses.native.arrays import Ints, Mask, among, distinct
from analyses.queries.requests.services import service_name
from analyses.queries.requests.table import Requests, requests_of
from analyses.queries.sched.cpus import IN_INTERRUPT, IN_THREAD
from analyses.queries.sched.threads import WAITING, clipped_lengths, stolen_in
from analyses.trace import Trace


class ServiceLoad(NamedTuple):
    """Of the requests that were answered in the range, so that a stalled one counts when it ends."""

    name: str
    rate: float = 0  # a second
    p50_ns: int | None = None
    p99_ns: int | None = None
    max_ns: int | None = None
    overdue: int = 0  # requests that still have no answer, long after the usual time
    oldest_ns: int | None = None  # of those


class CpuLoad(NamedTuple):
    """Shares of the range. `waiting` is summed over threads, so 2 means that two waited all the time."""

    cpu: int
    busy: float | None  # None if its state is unknown throughout
    waiting: float
    longest_ns: int  # of the waits


class GroupLoad(NamedTuple):
    """Shares of the range, summed over its own threads."""

    name: str
    path: str | None
    running: float = 0
    waiting: float = 0
    longest_ns: int = 0
    throttled: float = 0  # by its own quota, summed over CPUs
    is_likely: bool = False  # the kernel's counters do not confirm the throttling
    quota_cpus: float | None = None


class Overview(NamedTuple):
    end: int  # on the trace's clock
    length: int
    services: list[ServiceLoad]
    cpus: list[CpuLoad]
    groups: list[GroupLoad]


def overview(trace: Trace, within: Range, chosen: Mask | None = None) -> Overview:
    """`chosen` has the threads whose services and groups are wanted. The CPUs are always the whole machine's."""
    chosen = np.ones(len(trace.threads), np.bool_) if chosen is None else chosen
    times = _Times(trace, within)
    services = _services(trace, within, chosen)
    return Overview(
        trace.facts.start_clock_ns + within.end, within.length, services, times.cpus(), times.groups(chosen)
    )


def _services(trace: Trace, within: Range, chosen: Mask) -> list[ServiceLoad]:
    requests = requests_of(trace)
    rows = requests.rows
    is_open = rows["flags"] & RequestFlag.UNANSWERED > 0
    has_ended = ~is_open & (rows["end"] >= within.begin) & (rows["end"] < trace.instance_end(within))
    is_overdue = is_open & requests.is_overdue & (rows["begin"] < within.end) & (rows["end"] >= within.end)
    is_request = rows["flags"] & (RequestFlag.UNPROVEN | RequestFlag.DROPPED) == 0
    numbers = np.flatnonzero((has_ended | is_overdue) & is_request & (chosen[rows["client"]] | chosen[rows["server"]]))
    services = rows["service"][numbers]
    by_name: dict[str, list[Ints]] = {}  # a name is all that tells a service from one look to the next
    for service in distinct(services).tolist():
        by_name.setdefault(service_name(trace, requests, service)[0], []).append(numbers[services == service])
    return [_service(name, requests, np.concatenate(parts), within) for name, parts in by_name.items()]


def _service(name: str, requests: Requests, numbers: Ints, within: Range) -> ServiceLoad:
    flags = requests.rows["flags"][numbers]
    is_timed = requests.is_plain[numbers] & (flags & RequestFlag.ANSWER_UNSEEN == 0)
    times = spread(requests.lengths[numbers[is_timed]])
    ages = within.end - requests.rows["begin"][numbers[flags & RequestFlag.UNANSWERED > 0]]
    rate = (len(numbers) - len(ages)) * GIGA / max(within.length, 1)
    return ServiceLoad(name, rate, times.p50, times.p99, times.max, len(ages), int(ages.max()) if len(ages) else None)


class _Waits:
    """For a CPU, by CPU or by group."""

    def __init__(self, count: int) -> None:
        self.total, self.longest = np.zeros((2, count), np.int64)

    def add(self, keys: Ints, inside: Ints, whole: Ints) -> None:
        np.add.at(self.total, keys, inside)
        np.maximum.at(self.longest, keys, whole)


class _Times:
    """One pass over the threads' spans serves the CPUs and the groups."""

    def __init__(self, trace: Trace, within: Range) -> None:
        self._trace, self._within, self._length = trace, within, max(within.length, 1)
        groups = trace.owners.groups
        self._of_cpus, self._of_groups = _Waits(max(trace.cpus, default=0) + 1), _Waits(groups.count)
        self._running = np.zeros(groups.count, np.int64)
        for spans in trace.thread_spans.scan(None, within.begin, within.end):
            threads, cpus, states = spans["thread"], spans["cpu"], spans["state"]
            ends = np.minimum(spans["end"], within.end)
            inside, whole = clipped_lengths(spans, within), ends - spans["begin"]
            homes, is_thread = groups.members().at(threads, ends - 1), threads >= ThreadId.FIRST
            runs, waits = is_thread & (states == Status.RUNNING), is_thread & among(states, *WAITING)
            np.add.at(self._running, homes[runs], (inside - stolen_in(trace, spans, within))[runs])
            self._of_groups.add(homes[waits], inside[waits], whole[waits])
            waits &= (cpus >= 0) & (cpus < len(self._of_cpus.total))
            self._of_cpus.add(cpus[waits], inside[waits], whole[waits])

    def cpus(self) -> list[CpuLoad]:
        trace, waits, rows = self._trace, self._of_cpus, []
        times = trace.cpu_spans.profiles(trace.cpus, np.array([self._within.begin, self._within.end])).times[:, 0]
        for cpu, own in zip(trace.cpus, times.tolist(), strict=True):
            busy = sum(own[state] for state in (*IN_THREAD, *IN_INTERRUPT))
            known = busy + own[CpuState.IDLE]
            waiting = int(waits.total[cpu]) / self._length
            rows.append(CpuLoad(cpu, busy / known if known else None, waiting, int(waits.longest[cpu])))
        return rows

    def groups(self, chosen: Mask) -> list[GroupLoad]:
        """Those in which a chosen thread is, and those above them whose quota has throttled."""
        groups, within, waits = self._trace.owners.groups, self._within, self._of_groups
        members, throttling = groups.members(), Throttling(self._trace, within)
        stays = members.stays_in(np.arange(groups.count) != NO_GROUP, within.begin, within.end)
        stays &= chosen[members.threads] & (members.threads >= ThreadId.FIRST)
        homes = {groups[number] for number in distinct(members.groups[stays]).tolist()}
        rows = []
        for group in {outer for home in homes for outer in home.lineage}:
            limits = groups.limits(group, within.end)
            throttled_ns, known_by = (0, None) if group.is_root else throttling.of(group)
            if group in homes or throttled_ns:
                own = group.number
                running, waiting = (int(total[own]) / self._length for total in (self._running, waits.total))
                quota = (throttled_ns or 0) / self._length, known_by == LIKELY, limits.quota_cpus if limits else None
                rows.append(GroupLoad(group.name, group.path, running, waiting, int(waits.longest[own]), *quota))
        return rows

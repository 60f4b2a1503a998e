"""Many threads that share a CPU, of which none is to blame; and the cgroup that is."""

from collections import defaultdict

import numpy as np

from analyses.base.times import Range
from analyses.describe.explanation import Crowd, CrowdPart, Neighbour
from analyses.explain.clues.quotas import counted_throttling
from analyses.model.cgroups.groups import Group
from analyses.model.cgroups.limits import CPU, USUAL_WEIGHT, Limits
from analyses.model.delays.thresholds import MAJORITY
from analyses.trace import Trace


def find_crowd(trace: Trace, held: dict[int, int], time: int, other_ns: int) -> Crowd | None:
    """`held` has the time for which each thread held the CPU, and `other_ns` is that of the largest other cause.

    They are a crowd if none took half of their time, or if they are the largest cause only together.
    """
    most, together = max(held.values(), default=0), sum(held.values())
    if together <= other_ns or most >= max(MAJORITY * together, other_ns):
        return None
    return _crowd(trace, held, time)


def find_neighbour(trace: Trace, held: dict[int, int], waiter: int, wait: Range) -> Neighbour | None:
    """The innermost group whose threads held the CPU for most of that time, if the thread that waited is not in it."""
    groups = trace.owners.groups
    loser = groups.of(waiter, wait.end - 1)
    if loser is None or not groups.are_known:
        return None
    homes = groups.members().at(np.array(list(held)), wait.end - 1).tolist()
    shares: dict[Group, dict[int, int]] = defaultdict(dict)
    for (thread, length), home in zip(held.items(), homes, strict=True):
        lineage = groups[home].lineage if home and not trace.owners.is_tracer[thread] else []
        for group in lineage if loser.is_root or loser not in lineage else ():
            if group not in loser.lineage and not group.is_root and (group.path or any(group.label)):
                shares[group][thread] = length
    takers = [group for group, own in shares.items() if sum(own.values()) > MAJORITY * sum(held.values())]
    if not takers:
        return None
    taker = max(takers, key=lambda group: len(group.lineage))
    quotas = groups.limiting(waiter, wait.end - 1, CPU)
    has_idle_quota = bool(quotas) and all(
        counted_throttling(trace, one, wait.begin, wait.end) == 0 for one, _ in quotas
    )
    rival = next(group for group in reversed(taker.lineage) if group not in loser.lineage)
    weights = {one: (groups.limits(one, wait.end) or Limits()).weight or USUAL_WEIGHT for one in loser.lineage}
    underdog = next(
        (pair for pair in weights.items() if pair[0].parent is rival.parent and pair[1] < USUAL_WEIGHT), None
    )
    threads = _crowd(trace, shares[taker], wait.end)
    return Neighbour(taker, loser, threads, has_idle_quota, groups.is_version_1(CPU), rival, underdog)


def _crowd(trace: Trace, held: dict[int, int], time: int) -> Crowd:
    threads = np.array(list(held))
    members: dict[str, list[int]] = defaultdict(list)
    process_of = dict(zip(held, trace.threads["process"][threads].tolist(), strict=True))
    for thread, name in zip(held, trace.thread_names(trace.owners.main_threads[threads], time), strict=True):
        members[name].append(thread)
    parts = []
    for name, own in members.items():
        pids = {process_of[thread] for thread in own}
        processes = len(pids) if min(pids) > 0 else None
        pid = pids.pop() if processes == 1 else None
        parts.append(CrowdPart(name, pid, processes, len(own), sum(held[thread] for thread in own)))
    parts.sort(key=lambda part: -part.duration_ns)
    return Crowd(parts, max(members[parts[0].comm], key=held.__getitem__))

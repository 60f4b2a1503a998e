"""Who used a CPU quota up."""

import re
from collections.abc import Iterable
from heapq import nlargest

import numpy as np

from analyses.base.times import Range
from analyses.describe.explanation import Pool, Quota
from analyses.explain.clues.quotas import counted_throttling, quota_during
from analyses.explain.clues.refills import period_before
from analyses.model.cgroups.groups import Group
from analyses.model.cgroups.limits import CPU
from analyses.model.tables import Status
from analyses.queries.sched.groups import group_spans
from analyses.queries.sched.threads import clipped_lengths
from analyses.trace import Trace

_MOST_THROTTLES = 16  # whose periods are looked at


def describe_quota(trace: Trace, group: Group, held: Group, throttles: Iterable[Range]) -> Quota:
    """`held` is the group of the thread that waited, and `throttles` are its waits for the quota."""
    looked_at = nlargest(_MOST_THROTTLES, throttles, key=lambda throttle: throttle.length)
    longest = looked_at[0]
    limits = quota_during(trace, group, longest.begin, longest.end)
    period = limits.period_ns if limits and limits.period_ns else period_before(trace, longest)
    periods: list[Range] = []
    for throttle in sorted(looked_at, key=lambda throttle: throttle.end):
        begin = throttle.end + -throttle.length // period * period  # an overrun takes several to pay off
        periods.append(Range(max(begin, periods[-1].end) if periods else begin, throttle.end))
    groups, until = trace.owners.groups, periods[-1].end  # a throttle is counted only as it ends
    is_counted = any(counted_throttling(trace, one, longest.begin, until) for one in groups.sharing_quota(group, until))
    return Quota(held, limits, is_counted, groups.is_version_1(CPU), _pools(trace, group, periods))


def _pools(trace: Trace, group: Group, periods: list[Range]) -> list[Pool]:
    """The threads of one subgroup whose names differ only in digits count together. The largest comes first."""
    runs = [group_spans(trace, group, one, Status.RUNNING, controller=CPU) for one in periods]
    groups, end = trace.owners.groups, periods[-1].end
    threads, places = np.unique(np.concatenate([one["thread"] for one in runs]), return_inverse=True)
    times = np.bincount(places, np.concatenate(list(map(clipped_lengths, runs, periods)))).astype(np.int64)
    homes = groups.members().at(threads, end - 1)
    keys = trace.owners.pools[threads] * groups.count + homes
    pools = []
    for key in np.unique(keys).tolist():
        own = threads[keys == key]
        names = set(trace.thread_names(own, end))
        name = min(names) if len(names) == 1 else re.sub(r"[-_#/:. ]*\d+", "", min(names)) or min(names)
        home = groups[key % groups.count] if key % groups.count else group
        pools.append(Pool(name, tuple(own.tolist()), home, int(times[keys == key].sum())))
    return sorted(pools, key=lambda pool: -pool.duration_ns)

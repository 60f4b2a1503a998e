"""Who used a CPU quota up."""

import re

import numpy as np

from analyses.base.times import Range
from analyses.describe.explanation import Pool, Quota
from analyses.explain.clues.quotas import counted_throttling, quota_during
from analyses.explain.clues.refills import period_before
from analyses.model.groups import Group
from analyses.model.limits import CPU
from analyses.model.tables import Status
from analyses.queries.sched.groups import group_spans
from analyses.queries.sched.threads import clipped_lengths
from analyses.trace import Trace


def describe_quota(trace: Trace, group: Group, held: Group, throttle: Range) -> Quota:
    """`held` is the group of the thread that waited, and `throttle` its longest wait for the quota."""
    limits = quota_during(trace, group, throttle.begin, throttle.end)
    period = limits.period_ns if limits and limits.period_ns else period_before(trace, throttle)
    is_counted = bool(counted_throttling(trace, group, throttle.begin, throttle.end))
    periods = -(-throttle.length // period)  # an overrun takes several to pay off
    users = _pools(trace, group, Range(throttle.end - periods * period, throttle.end))
    return Quota(held, limits, is_counted, trace.owners.groups.is_version_1(CPU), users)


def _pools(trace: Trace, group: Group, within: Range) -> list[Pool]:
    """The threads of one subgroup whose names differ only in digits count together. The largest comes first."""
    runs, groups = group_spans(trace, group, within, Status.RUNNING, controller=CPU), trace.owners.groups
    threads, places = np.unique(runs["thread"], return_inverse=True)
    times = np.bincount(places, clipped_lengths(runs, within)).astype(np.int64)
    homes = groups.members().at(threads, within.end - 1)
    keys = trace.owners.pools[threads] * groups.count + homes
    pools = []
    for key in np.unique(keys).tolist():
        own = threads[keys == key]
        names = set(trace.thread_names(own, within.end))
        name = min(names) if len(names) == 1 else re.sub(r"[-_#/:. ]*\d+", "", min(names)) or min(names)
        home = groups[key % groups.count] if key % groups.count else group
        pools.append(Pool(name, tuple(own.tolist()), home, int(times[keys == key].sum())))
    return sorted(pools, key=lambda pool: -pool.duration_ns)

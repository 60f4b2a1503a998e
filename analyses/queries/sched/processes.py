"""Which threads belong together."""

from dataclasses import dataclass

import numpy as np

from analyses.base.times import Range
from analyses.model.records import Missing
from analyses.model.tables import Status, ThreadId
from analyses.native.arrays import Ints
from analyses.queries.sched.threads import WAITING, times_by_status
from analyses.trace import Trace

_MOST_RANKED = 10_000  # threads: a range's times cost a block for each


@dataclass(frozen=True)
class ThreadGroups:
    """Every thread once. In each list, the one that ran or waited longest comes first."""

    processes: list[list[int]]  # a thread whose process is not known is alone in its list
    kernel: list[int]
    never_ran: list[int]


def thread_groups(trace: Trace) -> ThreadGroups:
    times = trace.thread_spans.totals(len(trace.threads)).times
    active = times[:, [Status.RUNNING, *WAITING]].sum(axis=1)
    order = np.argsort(-active[ThreadId.FIRST :], kind="stable") + ThreadId.FIRST
    has_run, is_kernel = active[order] > 0, trace.owners.is_kernel[order]
    users = order[has_run & ~is_kernel]
    processes: dict[int, list[int]] = {}
    for thread, pid in zip(users.tolist(), trace.threads["process"][users].tolist(), strict=True):
        key = -thread if pid == Missing.VALUE else pid  # no pid is negative
        processes.setdefault(key, []).append(thread)
    return ThreadGroups(list(processes.values()), order[has_run & is_kernel].tolist(), order[~has_run].tolist())


def process_name(trace: Trace, thread: int) -> str:
    return trace.process_names(np.array([thread]))[0]


def members_of(trace: Trace, firsts: list[int]) -> list[int]:
    """All threads of the processes whose first threads these are."""
    members: list[int] = np.flatnonzero(np.isin(trace.owners.eldest, firsts)).tolist()
    return members


def can_rank_threads(trace: Trace) -> bool:
    return len(trace.threads) <= _MOST_RANKED


def activity(trace: Trace, within: Range) -> Ints:
    """By thread: how long it ran, wanted to, or was in uninterruptible sleep."""
    found: Ints = times_by_status(trace, within)[:, [Status.RUNNING, *WAITING, Status.UNINTERRUPTIBLE]].sum(axis=1)
    return found

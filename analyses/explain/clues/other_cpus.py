"""What the rest of the machine did while a thread queued for one CPU."""

from collections import Counter

import numpy as np

from analyses.describe.explanation import OtherCpus
from analyses.explain.ledger import Stretches
from analyses.model.delays.thresholds import MAJORITY, MOSTLY
from analyses.model.recording import Family
from analyses.model.tables import CpuState, ThreadId
from analyses.model.threads.kernel_threads import HOTPLUG_THREAD
from analyses.native.arrays import Ints
from analyses.queries.sched.cpus import cpu_shares
from analyses.trace import Trace

_LONGEST = 16  # stretches, which stand for them all


def other_cpus(trace: Trace, queued: list[Stretches]) -> OtherCpus | None:
    """Those that were idle. If there were none, and migrations were not recorded: what kept them all busy."""
    if len(trace.cpus) < 2:
        return None
    waits = {wait for one in queued for wait in zip(one.begins.tolist(), one.ends.tolist(), strict=True)}
    edges = np.array(sorted(sorted(waits, key=lambda wait: (wait[0] - wait[1], wait))[:_LONGEST]))
    cpus, whole = sorted(trace.cpus), int(np.diff(edges).sum())
    times = trace.cpu_spans.profiles(cpus, edges.reshape(-1)).times[:, ::2].sum(axis=1)
    idle = [cpu for cpu, own in zip(cpus, times, strict=True) if own[CpuState.IDLE] >= MOSTLY * whole]
    if idle := [cpu for cpu in idle if not _may_be_offline(trace, cpu, int(edges.min()), int(edges.max()))]:
        return OtherCpus(idle)
    busy = np.delete(times, [CpuState.IDLE, CpuState.UNKNOWN], axis=1).sum(axis=1)
    if not trace.has(Family.MIGRATIONS) and busy.min() >= MOSTLY * whole:
        return OtherCpus([], len(cpus), _busiest(trace, edges[:, 0].copy(), edges[:, 1].copy()))
    return None


def _may_be_offline(trace: Trace, cpu: int, begin: int, end: int) -> bool:
    """It has done nothing at all since it ran a thread that takes CPUs down."""
    idle = trace.cpu_spans.at(cpu, begin)
    last = trace.cpu_spans.at(cpu, idle.begin - 1) if idle and idle.begin and idle.end >= end else None
    return last is not None and bool(HOTPLUG_THREAD.fullmatch(trace.thread_name(last.thread)))


def _busiest(trace: Trace, begins: Ints, ends: Ints) -> list[str]:
    """The one or two programs that ran longest."""
    by_thread = np.sum([cpu_shares(trace, cpu, begins, ends)[0] for cpu in trace.cpus], axis=0)
    threads, times = np.flatnonzero(by_thread[ThreadId.FIRST :]) + ThreadId.FIRST, Counter[str]()
    for name, length in zip(trace.process_names(threads), by_thread[threads].tolist(), strict=True):
        times[name] += length
    top = times.most_common(2)
    return [name for name, _ in (top[:1] if top and top[0][1] > MAJORITY * times.total() else top)]

"""How each thread spent its time, and how to find one."""

from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from analyses.cpus import INTERRUPT_FAMILIES, state_times
from analyses.errors import TraceError
from analyses.kernel.recording import Family
from analyses.kernel.records import Missing
from analyses.kernel.tables import Change, CpuState, Flag, Priority, Status, ThreadId, ThreadSpan
from analyses.names import decode
from analyses.native.arrays import Ints, Mask, Table
from analyses.statistics import rounded_mean
from analyses.times import Range
from analyses.trace import Trace

WAITING = (Status.WOKEN, Status.PREEMPTED)
BLOCKED = (Status.SLEEPING, Status.UNINTERRUPTIBLE, Status.KERNEL_IDLE)
_COMM_BYTES = 15


@dataclass(frozen=True, slots=True)
class ThreadStats:
    """The six times from `running_ns` on add up to `alive_ns`. None: the events for it were not recorded."""

    id: int
    tid: int
    pid: int | None
    comm: str
    priority: str | None
    switches: int | None
    wakeups: int | None
    wakeup_mean_ns: int | None
    wakeup_max_ns: int | None
    running_ns: int
    interrupted_ns: int | None
    waiting_ns: int
    blocked_ns: int
    stopped_ns: int
    unknown_ns: int
    alive_ns: int
    migrations: int | None
    page_faults: int | None


def describe_priority(prio: int) -> str | None:
    """A kernel priority as `chrt` and `nice` would put it."""
    if prio == Missing.VALUE:
        return None
    if prio < 0:
        return "deadline"
    return f"real-time {99 - prio}" if prio < Priority.FIRST_NORMAL else f"nice {prio - 120}"


def is_wakeup(trace: Trace, spans: Table, within: Range) -> Mask:
    """Which spans are wake-up latencies that count in the range."""
    served: Mask = (spans["state"] == Status.WOKEN) & (spans["flags"] & Flag.SERVED > 0)
    return served & trace.begins_in(spans, within)


def clipped_lengths(spans: Table, within: Range) -> Ints:
    lengths: Ints = spans["end"].clip(within.begin, within.end) - spans["begin"].clip(within.begin, within.end)
    return lengths


def _stolen(trace: Trace, spans: Table, within: Range) -> Ints:
    stolen = spans["stolen"].copy()
    for index in np.flatnonzero((stolen > 0) & ((spans["begin"] < within.begin) | (spans["end"] > within.end))):
        span = ThreadSpan.of(spans[index])
        part = Range(span.begin, span.end).clip(within)
        times = state_times(trace, span.cpu, part.begin, part.end)
        softirqs = 0 if trace.threads["runs_softirqs"][span.thread] else times[CpuState.SOFTIRQ]
        stolen[index] = times[CpuState.INTERRUPT] + softirqs
    return stolen


def thread_stats(trace: Trace, within: Range, only: int | None = None) -> list[ThreadStats]:
    """A row for each thread that is alive in the range."""
    count, end = len(trace.threads), trace.instance_end(within)
    times = np.zeros(count * len(Status), np.int64)
    changes = np.zeros(count * len(Change), np.int64)
    stolen, switches, wakeups, wakeup_total, wakeup_max = np.zeros((5, count), np.int64)
    priorities = np.full(count, Missing.VALUE, np.int64)
    for spans in trace.thread_spans.scan(only, within.begin, end):
        threads = spans["thread"]
        np.add.at(times, threads * len(Status) + spans["state"], clipped_lengths(spans, within))
        np.add.at(stolen, threads, _stolen(trace, spans, within))
        np.add.at(switches, threads[(spans["flags"] & Flag.SWITCHED_IN > 0) & trace.begins_in(spans, within)], 1)
        woken = is_wakeup(trace, spans, within)
        latencies = (spans["end"] - spans["begin"])[woken]
        np.add.at(wakeups, threads[woken], 1)
        np.add.at(wakeup_total, threads[woken], latencies)
        np.maximum.at(wakeup_max, threads[woken], latencies)
        last = np.flatnonzero(np.diff(threads, append=-1))
        priorities[threads[last]] = spans["prio"][last]
    for spans in trace.changes.scan(only, within.begin, end):
        np.add.at(changes, spans["thread"] * len(Change) + spans["state"], 1)

    by_status, by_change = times.reshape(count, -1), changes.reshape(count, -1)
    alive = by_status[:, : Status.DEAD].sum(axis=1)
    has_interrupts = any(map(trace.has, (*INTERRUPT_FAMILIES, Family.SOFTIRQS)))

    def if_recorded(family: Family, value: int) -> int | None:
        return int(value) if trace.has(family) else None

    def row(thread: int) -> ThreadStats:
        spent, changed = by_status[thread].tolist(), by_change[thread].tolist()
        return ThreadStats(
            id=thread,
            tid=int(trace.threads["tid"][thread]),
            pid=trace.pid(thread),
            comm=trace.thread_name(thread, end - 1),
            priority=describe_priority(int(priorities[thread])),
            switches=if_recorded(Family.SWITCHES, switches[thread]),
            wakeups=if_recorded(Family.WAKEUPS, wakeups[thread]),
            wakeup_mean_ns=rounded_mean(int(wakeup_total[thread]), int(wakeups[thread])),
            wakeup_max_ns=int(wakeup_max[thread]) if wakeups[thread] else None,
            running_ns=spent[Status.RUNNING] - int(stolen[thread]),
            interrupted_ns=int(stolen[thread]) if has_interrupts or stolen[thread] else None,
            waiting_ns=sum(spent[status] for status in WAITING),
            blocked_ns=sum(spent[status] for status in BLOCKED),
            stopped_ns=spent[Status.STOPPED],
            unknown_ns=spent[Status.UNKNOWN],
            alive_ns=int(alive[thread]),
            migrations=if_recorded(Family.MIGRATIONS, changed[Change.MOVE] + changed[Change.WAKE_MOVE]),
            page_faults=if_recorded(Family.FAULTS, changed[Change.PAGE_FAULT]),
        )

    return [row(thread) for thread in np.flatnonzero(alive + switches).tolist()]


def find_threads(trace: Trace, name_or_tid: str) -> list[int]:
    """The threads with this tid, or that ever had this name. It is an error if there are none."""
    wanted = name_or_tid.strip()
    if wanted.isdecimal() and len(wanted) < 10 and int(wanted):
        with_tid = np.flatnonzero(trace.threads["tid"] == int(wanted)).tolist()
        if with_tid:
            return [int(thread) for thread in with_tid]
    names = trace.facts.names
    in_use = {names[number]: number for number in np.unique(trace.renames["name"]).tolist()}
    # The kernel keeps only the first 15 bytes of a name.
    for spelling in (name_or_tid, wanted, decode(wanted.encode(errors="surrogateescape")[:_COMM_BYTES])):
        if spelling in in_use:
            found = np.unique(trace.renames["thread"][trace.renames["name"] == in_use[spelling]])
            # A child has its parent's name until it takes its own.
            kept = found[trace.threads["name"][found] == in_use[spelling]]
            return [int(thread) for thread in (kept if len(kept) else found)]
    close = [name for name in in_use if wanted.lower() in name.lower()][:5] or get_close_matches(wanted, in_use)
    hint = f"did you mean {', '.join(close)}?" if close else "`lttui threads` lists them"
    raise TraceError(f"no thread has the name or tid {name_or_tid!r}; {hint}")


def find_process(trace: Trace, name_or_pid: str) -> list[int]:
    """All threads of the processes that `find_threads` finds a thread of."""
    wanted, processes = name_or_pid.strip(), trace.threads["process"]
    if wanted.isdecimal() and len(wanted) < 10 and (processes == int(wanted)).any():
        return [int(thread) for thread in np.flatnonzero(processes == int(wanted))]
    members = find_threads(trace, name_or_pid)
    pids = [pid for pid in map(trace.pid, members) if pid is not None]
    if not pids:
        raise TraceError(f"the trace does not say which process {wanted!r} belongs to; use --thread instead")
    return sorted({*members, *np.flatnonzero(np.isin(processes, pids)).tolist()} - {ThreadId.UNKNOWN})

"""How each thread spent its time, and how to find one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.errors import TraceError
from analyses.base.names import decode
from analyses.base.times import Range
from analyses.index.format import ThreadSums
from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.model.tables import Change, CpuState, Flag, Status, ThreadId, ThreadSpan, describe_priority
from analyses.native.arrays import Ints, Mask, Table, distinct
from analyses.queries.sched.cpus import INTERRUPT_FAMILIES, state_times
from analyses.trace import Trace

ALWAYS = Range(0, 1 << 62)
WAITING = (Status.WOKEN, Status.PREEMPTED)
BLOCKED = (Status.SLEEPING, Status.UNINTERRUPTIBLE, Status.KERNEL_IDLE)
ASLEEP = (*BLOCKED, Status.STOPPED)
_COMM_BYTES = 15
_ROWS_AT_ONCE = 8192
_NONE = int(Missing.VALUE)
_TEXTS = ("comm", "priority", "group")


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
    group: str | None = None  # at the end of the range
    inner_pid: int | None = None  # its process's, in a container


_LAYOUT = np.dtype([(field.name, object if field.name in _TEXTS else np.int64) for field in fields(ThreadStats)])


def is_wakeup(trace: Trace, spans: Table, within: Range) -> Mask:
    """Which spans are wake-up latencies that count in the range."""
    served: Mask = (spans["state"] == Status.WOKEN) & (spans["flags"] & Flag.SERVED > 0)
    return served & trace.begins_in(spans, within)


def clipped_lengths(spans: Table, within: Range) -> Ints:
    lengths: Ints = spans["end"].clip(within.begin, within.end) - spans["begin"].clip(within.begin, within.end)
    return lengths


def longest_part(spans: Table, within: Range) -> Range | None:
    """The longest of the spans, once each is cut to the range."""
    if not len(spans):
        return None
    longest = spans[clipped_lengths(spans, within).argmax()]
    return Range(int(longest["begin"]), int(longest["end"])).clip(within)


def stolen_in(trace: Trace, spans: Table, within: Range) -> Ints:
    stolen = spans["stolen"].copy()
    for index in np.flatnonzero((stolen > 0) & ((spans["begin"] < within.begin) | (spans["end"] > within.end))):
        span = ThreadSpan.of(spans[index])
        part = Range(span.begin, span.end).clip(within)
        times = state_times(trace, span.cpu, part.begin, part.end)
        softirqs = 0 if trace.threads["runs_softirqs"][span.thread] else times[CpuState.SOFTIRQ]
        stolen[index] = times[CpuState.INTERRUPT] + softirqs
    return stolen


class _Totalled:
    """By thread. What is added later has the later priority."""

    def __init__(self, trace: Trace, within: Range, only: int | None) -> None:
        self._trace, self._within, count = trace, within, len(trace.threads)
        split = trace.thread_spans.split(only, within.begin, trace.instance_end(within))
        self.times = trace.thread_spans.times_of(split.blocks, count)
        self.sums = np.zeros(count, ThreadSums.dtype)
        self.sums["last_prio"] = Missing.VALUE
        for spans in split.early:
            self._add_spans(spans)
        if len(split.blocks):
            self._add(split.tracks, trace.thread_spans.sums(split.blocks))
        for spans in split.late:
            self._add_spans(spans)

    def _add_spans(self, spans: Table) -> None:
        trace, within = self._trace, self._within
        cells = spans["thread"] * self.times.shape[1] + spans["state"]
        np.add.at(self.times.reshape(-1), cells, clipped_lengths(spans, within))
        sums = np.empty(len(spans), ThreadSums.dtype)
        sums["stolen"], sums["last_prio"] = stolen_in(trace, spans, within), spans["prio"]
        sums["switches"] = (spans["flags"] & Flag.SWITCHED_IN > 0) & trace.begins_in(spans, within)
        sums["wakeups"] = is_wakeup(trace, spans, within)
        sums["wakeup_total"] = sums["wakeup_max"] = sums["wakeups"] * (spans["end"] - spans["begin"])
        self._add(spans["thread"], sums)

    def _add(self, threads: Ints, sums: Table) -> None:
        firsts = np.flatnonzero(np.diff(threads, prepend=-1))
        own = threads[firsts]
        for name in ("stolen", "switches", "wakeups", "wakeup_total"):
            self.sums[name][own] += np.add.reduceat(sums[name], firsts)
        np.maximum.at(self.sums["wakeup_max"], own, np.maximum.reduceat(sums["wakeup_max"], firsts))
        self.sums["last_prio"][own] = sums["last_prio"][np.flatnonzero(np.diff(threads, append=-1))]


def thread_stats(trace: Trace, within: Range, only: int | None = None) -> list[ThreadStats]:
    """A row for each thread that is alive in the range."""
    return list(stats_of(thread_table(trace, within, only)))


def stats_of(table: Table) -> Iterator[ThreadStats]:
    for first in range(0, len(table), _ROWS_AT_ONCE):
        checkpoint()
        columns = (table[field.name][first : first + _ROWS_AT_ONCE] for field in fields(ThreadStats))
        yield from map(ThreadStats, *(np.where(one == _NONE, np.array(None), one).tolist() for one in columns))


def stats_in(row: np.void) -> ThreadStats:
    values: list[Any] = [None if value == _NONE else value for value in row.item()]
    return ThreadStats(*values)


def thread_table(trace: Trace, within: Range, only: int | None = None) -> Table:
    """The same rows in a third of the memory. A number that is None there is Missing.VALUE here."""
    count, end, tally = len(trace.threads), trace.instance_end(within), _Totalled(trace, within, only)
    stolen, switches, wakeups, wakeup_total, wakeup_max, priorities = (tally.sums[name] for name in ThreadSums.columns)
    changes = np.zeros(count * len(Change), np.int64)
    for spans in trace.changes.scan(only, within.begin, end):
        np.add.at(changes, spans["thread"] * len(Change) + spans["state"], 1)

    spent, changed = tally.times.T, changes.reshape(count, -1).T
    alive = spent.sum(axis=0) - spent[Status.DEAD]
    listed = np.flatnonzero(alive + switches)
    pids = trace.threads["process"]
    has_interrupts = any(map(trace.has, (*INTERRUPT_FAMILIES, Family.SOFTIRQS)))

    def column(values: Ints, is_known: Mask | bool = True) -> Ints:
        return np.where(is_known, values, _NONE)[listed]

    priority_names = {prio: describe_priority(prio) for prio in distinct(priorities).tolist()}
    columns = {
        "id": listed,
        "tid": column(trace.threads["tid"]),
        "pid": column(pids),
        "comm": trace.thread_names(listed, end - 1),
        "priority": [priority_names[prio] for prio in column(priorities).tolist()],
        "switches": column(switches, trace.has(Family.SWITCHES)),
        "wakeups": column(wakeups, trace.has(Family.WAKEUPS)),
        "wakeup_mean_ns": column((2 * wakeup_total + wakeups) // (2 * wakeups.clip(1)), wakeups > 0),
        "wakeup_max_ns": column(wakeup_max, wakeups > 0),
        "running_ns": column(spent[Status.RUNNING] - stolen),
        "interrupted_ns": column(stolen, has_interrupts | (stolen != 0)),
        "waiting_ns": column(spent[list(WAITING)].sum(axis=0)),
        "blocked_ns": column(spent[list(BLOCKED)].sum(axis=0)),
        "stopped_ns": column(spent[Status.STOPPED]),
        "unknown_ns": column(spent[Status.UNKNOWN]),
        "alive_ns": column(alive),
        "migrations": column(changed[Change.MOVE] + changed[Change.WAKE_MOVE], trace.has(Family.MIGRATIONS)),
        "page_faults": column(changed[Change.PAGE_FAULT], trace.has(Family.FAULTS)),
        "group": trace.owners.groups.names_at(listed, within.end - 1),
        "inner_pid": column(trace.owners.inner_pids, trace.owners.inner_pids > 0),
    }
    table = np.empty(len(listed), _LAYOUT)
    for field in fields(ThreadStats):
        table[field.name] = columns.pop(field.name)
    return table


def times_by_status(trace: Trace, within: Range) -> Ints:
    """By thread and status."""
    return trace.thread_spans.times_in(len(trace.threads), within.begin, within.end)


def count_thread_spans(trace: Trace, within: Range) -> int:
    """Quickly, and so perhaps a few hundred too many for each thread."""
    return trace.thread_spans.count_at_most(None, within.begin, within.end)


def find_threads(trace: Trace, name_or_tid: str) -> list[int]:
    """The threads with this tid or label, or that ever had this name. It is an error if there are none."""
    wanted = name_or_tid.strip()
    if wanted.isdecimal() and len(wanted) < 10 and int(wanted):
        with_tid = np.flatnonzero(trace.threads["tid"] == int(wanted)).tolist()
        if with_tid:
            return [int(thread) for thread in with_tid]
    names = trace.facts.names
    in_use = {names[number]: number for number in distinct(trace.renames["name"]).tolist()}
    for spelling in _spellings(name_or_tid):
        if spelling in in_use:
            found = distinct(trace.renames["thread"][trace.renames["name"] == in_use[spelling]])
            # A child has its parent's name until it takes its own.
            kept = found[trace.threads["name"][found] == in_use[spelling]]
            return [int(thread) for thread in (kept if len(kept) else found)]
    if labelled := labelled_threads(trace, wanted):
        return labelled
    close = [name for name in in_use if wanted.lower() in name.lower()][:5] or get_close_matches(wanted, in_use)
    hint = f"did you mean {', '.join(close)}?" if close else f"`{trace.command('threads')}` lists them"
    raise TraceError(f"no thread has the name or tid {name_or_tid!r}; {hint}")


def labelled_threads(trace: Trace, label: str) -> list[int]:
    """Those that `apt (2724)` or `apt 2724` stands for."""
    match = re.fullmatch(r"(.*\S)\s+\(?([0-9]{1,9})\)?", label)
    if match is None:
        return []
    return [
        thread
        for thread in np.flatnonzero(trace.threads["tid"] == int(match[2])).tolist()
        if any(trace.facts.names[name] in _spellings(match[1]) for name in trace.renames_of(thread)["name"].tolist())
    ]


def while_named(trace: Trace, thread: int, name_or_tid: str) -> Range:
    """From when a thread that `find_threads` found took that name until it last gave it up. A tid holds for ever."""
    renames = trace.renames_of(thread)
    spellings = _spellings(name_or_tid)
    places = [place for place, name in enumerate(renames["name"].tolist()) if trace.facts.names[name] in spellings]
    if not places:
        return ALWAYS
    times = [0, *renames["time"][1:].tolist(), ALWAYS.end]
    return Range(times[places[0]], times[places[-1] + 1])


def _spellings(name: str) -> tuple[str, ...]:
    """The kernel keeps only the first 15 bytes of a name."""
    return name, name.strip(), decode(name.strip().encode(errors="surrogateescape")[:_COMM_BYTES])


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

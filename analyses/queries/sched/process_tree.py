"""Processes: who forked whom, what each ran, how it ended, and where its time went."""

import re
import signal
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analyses.base.times import Range
from analyses.derived.calls.table import calls_of, has_calls
from analyses.model.io.calls import Ending
from analyses.model.io.syscalls import Use
from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.model.tables import Change, ThreadId
from analyses.native.arrays import Mask
from analyses.queries.sched.processes import process_name
from analyses.queries.sched.threads import ThreadStats, thread_stats
from analyses.trace import Trace

TIMES = ("running_ns", "interrupted_ns", "waiting_ns", "blocked_ns", "stopped_ns", "unknown_ns", "alive_ns")
_STEM = re.compile(r"/.*")  # kernel threads differ in their CPUs
# Those that end a process by default, and have one number on all architectures.
_FATAL = {number: signal.Signals(number).name for number in (1, 2, 3, 4, 6, 8, 9, 11, 13, 14, 15)}


@dataclass(frozen=True)
class ProcessRow:
    """The times are those of its threads in the range, summed."""

    id: int  # of its first thread
    parent_id: int | None
    pid: int | None
    ppid: int | None
    comm: str
    path: str | None  # of its last exec
    begin_ns: int | None  # None if it is before the trace
    end_ns: int | None  # None if it is after
    exit_code: int | None
    signal: str | None  # that likely ended it
    threads: int
    running_ns: int
    interrupted_ns: int | None
    waiting_ns: int
    blocked_ns: int
    stopped_ns: int
    unknown_ns: int
    alive_ns: int
    group: str | None = None  # at the end of the range
    inner_pid: int | None = None  # in its container


def process_stats(trace: Trace, within: Range) -> list[ProcessRow]:
    """In the order of their births. A thread whose process is not known counts as one."""
    members: dict[int, list[ThreadStats]] = defaultdict(list)
    firsts, facts = trace.owners.eldest.tolist(), trace.threads
    for row in thread_stats(trace, within):
        members[firsts[row.id]].append(row)
    born, died, parents = (facts[column].tolist() for column in ("born", "died", "parent"))
    dumped_parents = trace.holders(facts["parent_process"], facts["born"]).tolist()
    paths, ends = _paths(trace, within), _ends(trace)
    endings = calls_of(trace).endings if has_calls(trace) and any(ends[first] >= 0 for first in members) else {}
    rows, is_stand_in = [], _are_stand_ins(trace).tolist()
    for first, threads in members.items():
        if is_stand_in[first]:
            born[first] = parents[first] = 0
        name = threads[0].comm if threads[0].id == first else trace.thread_name(first, within.end)
        parent = firsts[parents[first] or dumped_parents[first]]
        ending = endings.get(first) if ends[first] >= 0 else None
        rows.append(
            ProcessRow(
                first,
                parent if ThreadId.FIRST <= parent != first else None,
                trace.pid(first) or trace.tid(first),
                (trace.pid(parent) or trace.tid(parent)) if parent >= ThreadId.FIRST else _dumped_ppid(trace, first),
                process_name(trace, first) if is_stand_in[first] else name,
                paths.get(first),
                born[first] if born[first] or parents[first] else None,
                ends[first] if ends[first] >= 0 and died[first] >= 0 else None,
                ending.code if ending and ending.code != Missing.VALUE else None,
                _fatal_signal(trace, ending),
                len(threads),
                **{key: total(threads, key) for key in TIMES},
                group=threads[0].group,
                inner_pid=threads[0].inner_pid,
            )
        )
    return sorted(rows, key=lambda row: (row.begin_ns or 0, row.pid or 0))


def total(threads: list[ThreadStats], key: str) -> Any:
    values = [value for thread in threads if (value := getattr(thread, key)) is not None]
    return sum(values) if values else None


def _dumped_ppid(trace: Trace, thread: int) -> int | None:
    ppid = int(trace.threads["parent_process"][thread])
    return None if ppid == Missing.VALUE else ppid


def _fatal_signal(trace: Trace, ending: Ending | None) -> str | None:
    """A process that ends with no call to exit was killed, likely by the last signal that it was sent."""
    return _FATAL.get(ending.signal) if ending and ending.code == Missing.VALUE and trace.has(Family.SYSCALLS) else None


def _paths(trace: Trace, within: Range) -> dict[int, str]:
    """From the scheduler's exec events, or else from the syscalls."""
    paths: dict[int, str] = {}
    for spans in trace.changes.scan(None, 0, trace.instance_end(within)):
        for thread, name in spans[(spans["state"] == Change.EXEC) & (spans["new"] > 0)][["thread", "new"]].tolist():
            paths[int(trace.owners.eldest[thread])] = trace.facts.names[name]
    if not paths and any("execve" in (trace.syscall_name(mode) or "") for mode in range(trace.mode_count)):
        calls = calls_of(trace)
        spans = calls.spans.rows(calls.uses == Use.EXECUTES, 0, trace.instance_end(within))
        for thread, file in spans[(spans["ret"] == 0) & (spans["file"] > 0)][["thread", "file"]].tolist():
            paths[int(trace.owners.eldest[thread])] = calls.path(file) or ""
    return paths


def _are_stand_ins(trace: Trace) -> Mask:
    """For a first thread that slept through the trace, and so lives all through it."""
    found: Mask = trace.threads["tid"][trace.owners.eldest] != trace.threads["process"]
    return found & (trace.threads["process"] > 0)


def _ends(trace: Trace) -> list[int]:
    """By first thread: when the last of its process died, or -1."""
    died, never = trace.threads["died"], 1 << 62
    last = np.full(len(died), -1, np.int64)
    np.maximum.at(last, trace.owners.eldest, np.where((died < 0) | _are_stand_ins(trace), never, died))
    ends: list[int] = np.where(last == never, -1, last).tolist()
    return ends


def with_descendants(trace: Trace, rows: list[ProcessRow], threads: tuple[int, ...]) -> list[ProcessRow]:
    """The processes of these threads, and all that they led to. With no threads, all."""
    if not threads:
        return rows
    children = defaultdict(list)
    for row in rows:
        children[row.parent_id].append(row.id)
    kept, pending = set[int](), trace.owners.eldest[list(threads)].tolist()
    while pending:
        kept.add(process := pending.pop())
        pending += children.pop(process, ())
    return [row for row in rows if row.id in kept]


@dataclass
class Brood:
    """Processes of one name whose parents are in one brood."""

    name: str
    depth: int
    members: list[ProcessRow]
    children: list["Brood"] = field(default_factory=list)
    running_ns: int = 0  # with all below it


def folded(rows: list[ProcessRow]) -> list[Brood]:
    """The tree from top to bottom. At each level, what ran longest comes first."""
    present, children = {row.id for row in rows}, defaultdict(list)
    for row in rows:
        children[row.parent_id if row.parent_id in present else None].append(row)
    made = [top := Brood("", -1, [])]
    for brood in made:  # which grows meanwhile, as a chain of forks may be deeper than Python's stack
        by_name = defaultdict(list)
        parents: list[int | None] = [row.id for row in brood.members] or [None]
        for parent in parents:
            for row in children[parent]:
                by_name[_STEM.sub("", row.comm) if row.path is None else row.comm].append(row)
        brood.children = [Brood(name, brood.depth + 1, members) for name, members in by_name.items()]
        made += brood.children
    for brood in reversed(made):
        brood.running_ns = sum(one.running_ns for one in brood.members) + sum(one.running_ns for one in brood.children)
    ordered, pending = [], [top]
    while pending:
        ordered.append(brood := pending.pop())
        pending += sorted(brood.children, key=lambda child: child.running_ns)
    return ordered[1:]

"""One thread in depth: its waits, its wakers and its history."""

from dataclasses import dataclass

import numpy as np

from analyses.base.statistics import joined, largest_first
from analyses.base.times import Range
from analyses.model.lists import Rename
from analyses.model.tables import Change, ChangeSpan, DelaySpan, Flag, Status, ThreadId, describe_priority
from analyses.native.arrays import Ints, Table, distinct
from analyses.queries.sched.cpus import cpu_shares
from analyses.queries.sched.threads import BLOCKED, WAITING, is_wakeup, longest_part
from analyses.trace import Trace


@dataclass(frozen=True)
class Relation:
    """A thread or an interrupt line, and how often or how long it had to do with the thread."""

    thread: int
    line: int
    amount: int
    name: str


@dataclass(frozen=True)
class Milestone:
    time: int
    text: str


def wakeup_latencies(trace: Trace, thread: int, within: Range) -> Ints:
    parts = trace.thread_spans.scan(thread, within.begin, trace.instance_end(within))
    return joined([(spans["end"] - spans["begin"])[is_wakeup(trace, spans, within)] for spans in parts])


def longest_waits(trace: Trace, thread: int, within: Range, blocked: bool, count: int) -> Table:
    """Its longest waits for a CPU, or its longest sleeps."""
    statuses = BLOCKED if blocked else WAITING
    return trace.thread_spans.longest(
        thread, within.begin, within.end, count, keep=lambda spans: np.isin(spans["state"], statuses)
    )


def longest_delay(trace: Trace, thread: int, within: Range) -> DelaySpan | None:
    found = trace.delays.longest(thread, within.begin, within.end, 1)
    return DelaySpan.of(found[0]) if len(found) else None


def longest_stay_on(trace: Trace, thread: int, cpu: int, within: Range) -> Range | None:
    """Of the thread's stays on a CPU, each cut to the range."""
    spans = trace.thread_spans.rows(thread, within.begin, within.end)
    return longest_part(spans[(spans["cpu"] == cpu) & (spans["state"] == Status.RUNNING)], within)


def _relations(trace: Trace, by_thread: Ints, by_line: Ints) -> list[Relation]:
    found = [
        Relation(thread, 0, amount, "an idle CPU" if thread == ThreadId.IDLE else trace.thread_label(thread))
        for thread, amount in largest_first(by_thread)
    ]
    found += [Relation(ThreadId.UNKNOWN, line, n, trace.line_label(line)) for line, n in largest_first(by_line)]
    return sorted(found, key=lambda relation: -relation.amount)


def _tallies(trace: Trace) -> tuple[Ints, Ints]:
    return np.zeros(len(trace.threads), np.int64), np.zeros(len(trace.lines), np.int64)


def wakers(trace: Trace, thread: int, within: Range) -> list[Relation]:
    by_thread, by_line = _tallies(trace)
    for spans in trace.thread_spans.scan(thread, within.begin, trace.instance_end(within)):
        woken = spans[is_wakeup(trace, spans, within)]
        np.add.at(by_thread, woken["waker"][woken["waker_line"] == 0], 1)
        np.add.at(by_line, woken["waker_line"][woken["waker_line"] > 0], 1)
    return _relations(trace, by_thread, by_line)


def woken_by(trace: Trace, thread: int, within: Range) -> list[Relation]:
    """Whom the thread woke. This reads every thread's spans."""
    by_thread, by_line = _tallies(trace)
    for spans in trace.thread_spans.scan(None, within.begin, trace.instance_end(within)):
        np.add.at(by_thread, spans["thread"][(spans["waker"] == thread) & is_wakeup(trace, spans, within)], 1)
    return _relations(trace, by_thread, by_line)


def ran_while_waiting(trace: Trace, thread: int, within: Range) -> list[Relation]:
    """What held the CPU that the thread went on to get, and for how long."""
    by_thread, by_line = _tallies(trace)
    for spans in trace.thread_spans.scan(thread, within.begin, within.end):
        waits = spans[np.isin(spans["state"], WAITING) & (spans["flags"] & Flag.STRAYED == 0)]
        for cpu in distinct(waits["cpu"]).tolist():
            own = waits[waits["cpu"] == cpu]
            threads, lines, _ = cpu_shares(trace, cpu, own["begin"].clip(within.begin), own["end"].clip(0, within.end))
            by_thread[: len(threads)] += threads
            by_line[: len(lines)] += lines
    return _relations(trace, by_thread, by_line)


def history(trace: Trace, thread: int, within: Range, limit: int) -> list[Milestone]:
    """Its birth, names, priorities, run queues and death, in order: the first `limit` in the range."""
    facts, end = trace.threads[thread], trace.instance_end(within)
    renames = map(Rename.of, trace.renames_of(thread))
    found = [Milestone(rename.time, f"named {trace.facts.names[rename.name]}") for rename in renames]
    if facts["parent"]:
        parent = trace.thread_label(int(facts["parent"]), int(facts["born"]))
        found.insert(0, Milestone(int(facts["born"]), f"forked by {parent}"))
    for spans in trace.changes.scan(thread, within.begin, end):
        changes = map(
            ChangeSpan.of,
            spans[np.isin(spans["state"], (Change.WAKE_MOVE, Change.MOVE, Change.PRIORITY, Change.EXEC))][:limit],
        )
        found += (Milestone(change.begin, _describe_change(trace, change)) for change in changes)
        if sum(within.begin <= step.time < spans["begin"].max(initial=0) for step in found) >= limit:
            break
    if facts["died"] >= 0:
        found.append(Milestone(int(facts["died"]), "exited"))
    return sorted((step for step in found if within.begin <= step.time < end), key=lambda step: step.time)[:limit]


def _describe_change(trace: Trace, change: ChangeSpan) -> str:
    if change.state == Change.PRIORITY:
        return f"priority {describe_priority(change.old)} to {describe_priority(change.new)}"
    if change.state == Change.EXEC:
        return f"exec {trace.facts.names[max(change.new, 0)]}"
    return f"run queue CPU {change.old} to CPU {change.new}" + (
        ", on waking" if change.state == Change.WAKE_MOVE else ""
    )

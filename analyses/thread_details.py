"""One thread in depth: its waits, its wakers, its syscalls and its history."""

from dataclasses import dataclass

import numpy as np

from analyses.kernel.tables import Change, ChangeSpan, CpuState, Flag, Mode, Status, ThreadId
from analyses.native.arrays import Ints, Table
from analyses.statistics import joined, largest_first
from analyses.threads import BLOCKED, WAITING, describe_priority, is_wakeup
from analyses.times import Range
from analyses.trace import Trace
from analyses.triage.charging import cpu_shares


@dataclass(frozen=True)
class Relation:
    """A thread or an interrupt line, and how often or how long it had to do with the thread."""

    thread: int
    line: int
    amount: int


@dataclass(frozen=True)
class SyscallStats:
    name: str
    count: int  # of calls that begin in the range and whose return is in the trace
    total_ns: int  # entry to return, blocked time included
    max_ns: int
    max_begin_ns: int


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


def _relations(by_thread: Ints, by_line: Ints) -> list[Relation]:
    found = [Relation(thread, 0, amount) for thread, amount in largest_first(by_thread)]
    found += [Relation(ThreadId.UNKNOWN, line, amount) for line, amount in largest_first(by_line)]
    return sorted(found, key=lambda relation: -relation.amount)


def _tallies(trace: Trace) -> tuple[Ints, Ints]:
    return np.zeros(len(trace.threads), np.int64), np.zeros(len(trace.lines), np.int64)


def wakers(trace: Trace, thread: int, within: Range) -> list[Relation]:
    by_thread, by_line = _tallies(trace)
    for spans in trace.thread_spans.scan(thread, within.begin, trace.instance_end(within)):
        woken = spans[is_wakeup(trace, spans, within)]
        np.add.at(by_thread, woken["waker"][woken["waker_line"] == 0], 1)
        np.add.at(by_line, woken["waker_line"][woken["waker_line"] > 0], 1)
    return _relations(by_thread, by_line)


def woken_by(trace: Trace, thread: int, within: Range) -> list[Relation]:
    """Whom the thread woke. This reads every thread's spans."""
    by_thread, by_line = _tallies(trace)
    for spans in trace.thread_spans.scan(None, within.begin, trace.instance_end(within)):
        np.add.at(by_thread, spans["thread"][(spans["waker"] == thread) & is_wakeup(trace, spans, within)], 1)
    return _relations(by_thread, by_line)


def ran_while_waiting(trace: Trace, thread: int, within: Range) -> list[Relation]:
    """What held the CPU that the thread went on to get, and for how long."""
    by_thread, by_line = _tallies(trace)
    for spans in trace.thread_spans.scan(thread, within.begin, within.end):
        waits = spans[np.isin(spans["state"], WAITING) & (spans["flags"] & Flag.STRAYED == 0)]
        for cpu in np.unique(waits["cpu"]).tolist():
            own = waits[waits["cpu"] == cpu]
            threads, lines, _ = cpu_shares(trace, cpu, own["begin"].clip(within.begin), own["end"].clip(0, within.end))
            by_thread[: len(threads)] += threads
            by_line[: len(lines)] += lines
    return _relations(by_thread, by_line)


def _mode_changes(trace: Trace, thread: int, begin: int, end: int) -> tuple[Ints, Ints]:
    """When the thread entered each mode, from the spans of the CPUs that it ran on."""
    times, modes = [], []
    for cpu in trace.cpus:
        for spans in trace.cpu_spans.scan(cpu, begin, end):
            own = spans[(spans["thread"] == thread) & (spans["state"] < CpuState.SOFTIRQ)]
            times.append(own["begin"].copy())
            modes.append(own["detail"].copy())
    order = np.argsort(joined(times), kind="stable")
    all_times, all_modes = joined(times)[order], joined(modes)[order]
    is_change = np.diff(all_modes, prepend=-1) != 0
    return all_times[is_change], all_modes[is_change]


def syscall_stats(trace: Trace, thread: int, within: Range) -> list[SyscallStats]:
    # A call belongs, whole, to the range in which it begins, so look one stay on a CPU past each end.
    def is_running(spans: Table) -> np.ndarray:
        return np.asarray(spans["state"] == Status.RUNNING)

    before = trace.thread_spans.neighbour(thread, within.begin, -1, is_running)
    begin, end = min(before.end, within.begin) - 1 if before else within.begin, within.end
    times, modes = _mode_changes(trace, thread, begin, end)
    while len(modes) and modes[-1] >= Mode.FIRST_SYSCALL and times[-1] < within.end:
        stay = trace.thread_spans.at(thread, end)
        if stay is None or stay.state != Status.RUNNING:
            stay = trace.thread_spans.neighbour(thread, end, 1, is_running)
        if stay is None:
            break
        more_times, more_modes = _mode_changes(trace, thread, max(stay.begin, end), stay.end)
        is_new = np.diff(more_modes, prepend=modes[-1]) != 0
        times, modes, end = np.append(times, more_times[is_new]), np.append(modes, more_modes[is_new]), stay.end
    is_call = (modes[:-1] >= Mode.FIRST_SYSCALL) & (times[:-1] >= within.begin) & (times[:-1] < within.end)
    if len(modes) > 1:  # after a gap the mode is unknown, and so is when the call returned
        unknown = trace.thread_spans.rows(thread, begin, end)
        broken = times.searchsorted(unknown["begin"][unknown["state"] == Status.UNKNOWN], "right") - 1
        is_call[broken[(broken >= 0) & (broken < len(is_call))]] = False
    begins, lengths, calls = times[:-1][is_call], np.diff(times)[is_call], modes[:-1][is_call]
    rows = []
    for call in np.unique(calls).tolist():
        own = calls == call
        longest = lengths[own].argmax()
        name = trace.syscall_name(call) or ""
        rows.append(
            SyscallStats(
                name, int(own.sum()), int(lengths[own].sum()), int(lengths[own][longest]), int(begins[own][longest])
            )
        )
    return sorted(rows, key=lambda row: -row.total_ns)


def history(trace: Trace, thread: int, within: Range, limit: int) -> list[Milestone]:
    """Its birth, names, priorities, run queues and death, in order: the first `limit` in the range."""
    facts, end = trace.threads[thread], trace.instance_end(within)
    found = [Milestone(time, f"named {trace.facts.names[name]}") for _, time, name in trace.renames_of(thread).tolist()]
    if facts["parent"]:
        parent = trace.thread_label(int(facts["parent"]), int(facts["born"]))
        found.insert(0, Milestone(int(facts["born"]), f"forked by {parent}"))
    for spans in trace.changes.scan(thread, within.begin, end):
        changes = map(ChangeSpan.of, spans[spans["state"] != Change.PAGE_FAULT][:limit])
        found += (Milestone(change.begin, _describe_change(trace, change)) for change in changes)
        if len(found) > 2 * limit:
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

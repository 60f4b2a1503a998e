"""Collects what the trackers have produced."""

from collections.abc import Iterable

import numpy as np

from analyses.kernel.pages import Pages
from analyses.kernel.state import Cpu, Grace, Hole, OpenBlockRequest, OpenEnd, Thread
from analyses.kernel.tracker import Tracker
from analyses.model.lists import ChannelEnd, Rename, ThreadFacts
from analyses.model.tables import TABLES, BlockState, DelayEnd, DelaySpan, PowerSpan, QueueSpan, ThreadId
from analyses.native.arrays import Ints, Table
from analyses.native.rows import Rows
from analyses.native.struct import Struct

_JOB_BYTES = 1 << 17  # so few that they are packed while still in the processor's cache


def _pages(tracker: Tracker) -> dict[str, Pages]:
    scheduler = tracker.scheduler
    return {
        "cpu": tracker.cpus.spans,
        "thread": scheduler.spans,
        "frame": tracker.interrupts.spans,
        "delay": scheduler.delays,
        "request": tracker.disks.spans,
        "message": tracker.calls.channels.messages,
        "reclaim": tracker.reclaims,
        "queue": scheduler.queues.spans,
        "change": scheduler.changes,
        "mark": tracker.calls.marks,
        "anomaly": tracker.machine.anomalies,
        "off_cpu": scheduler.stacks.absences,
        "sample": scheduler.stacks.samples,
        "frequency": tracker.frequencies.spans,
        "idle": tracker.idle_states.spans,
    }


def take_spans(tracker: Tracker, everything: bool = False) -> dict[str, Pages]:
    """Spans that have ended, by table: all of them, or only whole pages once there are enough to be worth a job."""
    pages = _pages(tracker).items()
    return {name: table.take(everything) for name, table in pages if everything or table.is_due(_JOB_BYTES)}


def table_of(rows: Rows, layout: type[Struct]) -> Table:
    table: Table = rows.view().view(layout.dtype)[:, 0]
    return table


def _columns(table: Table, names: Iterable[str]) -> Ints:
    return np.column_stack([table[name] for name in names])


def add_open_delays(tracker: Tracker) -> None:
    """For `open_spans`, where no end of coverage will close them. One that a loss falls in may have ended unseen."""
    machine = tracker.machine
    threads = table_of(machine.threads, Thread)[ThreadId.FIRST :]
    delayed = threads[(threads["delay_begin"] > machine.lost_until) & (threads["delay_begin"] < machine.now)]
    delayed["begin"], delayed["end"], delayed["state"] = delayed["delay_begin"], machine.now, DelayEnd.UNSEEN
    tracker.scheduler.delays.add_all(_columns(delayed, DelaySpan.columns))


def open_spans(tracker: Tracker) -> dict[str, Pages]:
    """The spans that have not been taken, and those that are under way, as if they ended now."""
    machine = tracker.machine
    tracker.calls.channels.output_open()
    cpus, threads = table_of(machine.cpus, Cpu), table_of(machine.threads, Thread)[ThreadId.FIRST :]
    queues = table_of(tracker.scheduler.queues.open_spans, QueueSpan)
    requests = table_of(tracker.disks.open_requests, OpenBlockRequest)
    requests = requests[requests["disk"] > 0]
    requests["state"] = BlockState.OPEN
    reclaims = threads[(threads["reclaim_begin"] >= 0) & (threads["died"] < 0)]
    for column in ("begin", "cpu"):
        reclaims[column] = reclaims[f"reclaim_{column}"]
    reclaims["state"] = reclaims["reclaim_kind"]
    absences = threads[(threads["stack"] > 0) | (threads["user_stack"] > 0)]
    absences["begin"], absences["state"] = absences["left_at"], absences["left_as"]
    frequencies, idle = (table_of(one.open_spans, PowerSpan) for one in (tracker.frequencies, tracker.idle_states))
    under_way = {
        "frequency": frequencies[frequencies["end"] > 0],
        "idle": idle[idle["end"] > 0],
        "cpu": cpus[cpus["is_listed"] > 0],
        "thread": threads,
        "queue": queues[queues["depth"] > 0],
        "request": requests,
        "reclaim": reclaims,
        "off_cpu": absences[absences["begin"] < machine.now],
    }
    for name, table in under_way.items():
        rows = _columns(table, TABLES[name].columns)
        rows[:, TABLES[name].columns.index("end")] = machine.now
        _pages(tracker)[name].add_all(rows)
    return take_spans(tracker, everything=True)


def lists(tracker: Tracker) -> dict[str, Ints]:
    """What the numbers in the tables stand for."""
    renames = table_of(tracker.machine.renames, Rename)
    return {
        "threads": _columns(table_of(tracker.machine.threads, Thread), ThreadFacts.columns),
        "renames": _columns(renames[np.argsort(renames["thread"], kind="stable")], Rename.columns),
        "lines": tracker.interrupts.lines.view().copy(),
        "syscalls": tracker.calls.labels.view().copy(),
        "channel_ends": _columns(table_of(tracker.calls.channels.ends, OpenEnd), ChannelEnd.columns),
        "resting_leaders": tracker.lives.resting_leaders.view().copy(),
        "disks": tracker.disks.labels.view().copy(),
    }


def missing_cpus(tracker: Tracker, end: int) -> list[int]:
    """CPUs that threads were sent to, in time to run before the end, and that the trace has no stream for."""
    cpus = table_of(tracker.machine.cpus, Cpu)
    had_time = tracker.machine.lists_cpus | (cpus["needed_since"] < end - Grace.WAKE_NS)
    return [int(cpu) for cpu in np.flatnonzero((cpus["is_needed"] > cpus["is_listed"]) & had_time)]


def gaps(tracker: Tracker) -> list[Hole]:
    return [Hole.of(row) for row in table_of(tracker.machine.gaps, Hole)]

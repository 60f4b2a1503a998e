"""Collects what the trackers have produced."""

import numpy as np

from analyses.kernel.pages import Pages
from analyses.kernel.state import Cpu, Thread
from analyses.kernel.tracker import Tracker
from analyses.model.lists import ThreadFacts
from analyses.model.tables import CpuSpan, QueueSpan, ThreadId, ThreadSpan
from analyses.native.arrays import Ints

_JOB_BYTES = 1 << 20


def _pages(tracker: Tracker) -> dict[str, Pages]:
    scheduler = tracker.scheduler
    return {
        "cpu": tracker.cpus.spans,
        "thread": scheduler.spans,
        "frame": tracker.interrupts.spans,
        "delay": scheduler.delays,
        "stall": scheduler.stalls.spans,
        "queue": scheduler.queues.spans,
        "change": scheduler.changes,
        "anomaly": tracker.machine.anomalies,
    }


def take_spans(tracker: Tracker, everything: bool = False) -> dict[str, Pages]:
    """Spans that have ended, by table: all of them, or only whole pages once there are enough to be worth a job."""
    pages = _pages(tracker).items()
    return {name: table.take(everything) for name, table in pages if everything or table.is_due(_JOB_BYTES)}


def open_spans(tracker: Tracker) -> dict[str, Pages]:
    """The spans that have not been taken, and those that are under way, as if they ended now."""
    machine = tracker.machine
    cpus, queues = machine.cpus.view(), tracker.scheduler.queues.open_spans.view()
    spans = {
        "cpu": cpus[cpus[:, Cpu.columns.index("is_listed")] > 0, : CpuSpan.width].copy(),
        "thread": machine.threads.view()[ThreadId.FIRST :, : ThreadSpan.width].copy(),
        "queue": queues[queues[:, QueueSpan.columns.index("depth")] > 0],
    }
    for name, rows in spans.items():
        rows[:, CpuSpan.columns.index("end")] = machine.now
        _pages(tracker)[name].add_all(rows)
    return take_spans(tracker, everything=True)


def lists(tracker: Tracker) -> dict[str, Ints]:
    """What the numbers in the tables stand for."""
    renames = tracker.machine.renames.view()
    facts = [Thread.columns.index(column) for column in ThreadFacts.columns]
    return {
        "threads": np.ascontiguousarray(tracker.machine.threads.view()[:, facts]),
        "renames": renames[np.argsort(renames[:, 0], kind="stable")],
        "lines": tracker.interrupts.lines.view().copy(),
        "syscalls": tracker.syscalls.view().copy(),
        "disks": tracker.disks.view().copy(),
    }


def missing_cpus(tracker: Tracker) -> list[int]:
    """CPUs that threads were sent to, but that the trace has no stream for."""
    cpus = tracker.machine.cpus.view().view(Cpu.dtype)[:, 0]
    return [int(cpu) for cpu in np.flatnonzero(cpus["is_named"] > cpus["is_listed"])]

"""Collects what the trackers have produced, as arrays."""

import numpy as np

from analyses.kernel.state import Cpu, Thread, ThreadFacts
from analyses.kernel.tables import CpuSpan, QueueSpan, ThreadId, ThreadSpan
from analyses.kernel.tracker import Tracker
from analyses.native.arrays import Ints


def take_spans(tracker: Tracker) -> dict[str, Ints]:
    """The spans that have ended since the last call, by table."""
    scheduler = tracker.scheduler
    return {
        "cpu": tracker.cpus.spans.take(),
        "thread": scheduler.spans.take(),
        "frame": tracker.interrupts.spans.take(),
        "delay": scheduler.delays.take(),
        "stall": scheduler.stalls.spans.take(),
        "queue": scheduler.queues.spans.take(),
        "change": scheduler.changes.take(),
        "anomaly": tracker.machine.anomalies.take(),
    }


def open_spans(tracker: Tracker) -> dict[str, Ints]:
    """The spans that are under way, as if they ended now."""
    machine = tracker.machine
    cpus, queues = machine.cpus.view(), tracker.scheduler.queues.open_spans.view()
    spans = {
        "cpu": cpus[cpus[:, Cpu.columns.index("is_listed")] > 0, : CpuSpan.width].copy(),
        "thread": machine.threads.view()[ThreadId.FIRST :, : ThreadSpan.width].copy(),
        "queue": queues[queues[:, QueueSpan.columns.index("depth")] > 0],
    }
    for rows in spans.values():
        rows[:, CpuSpan.columns.index("end")] = machine.now
    return spans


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

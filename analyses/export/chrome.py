"""A range in Chrome's Trace Event format, which Perfetto opens. Times count from the trace's first event."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
from typing import Any, BinaryIO

from analyses.base.times import Range
from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import finding_row
from analyses.export.tables import batches
from analyses.queries.criteria import Criteria
from analyses.queries.summary import summarize
from analyses.trace import Trace

Event = dict[str, Any]
# Rows that are not threads need ids too. Linux gives out none past 2**22.
_CPUS_PID = 1 << 23
_TRIAGE_PID = _CPUS_PID - 1
_FINDINGS = 20


def _rows(trace: Trace, name: str, within: Range) -> Iterator[dict[str, Any]]:
    for batch in batches(trace, name, within):
        for values in zip(*(column.tolist() for column in batch.values()), strict=True):
            yield dict(zip(batch, values, strict=True))


def _label(kind: str, pid: int, tid: int, name: str) -> Event:
    return {"ph": "M", "name": f"{kind}_name", "pid": pid, "tid": tid, "args": {"name": name}}


def _slice(category: str, name: str, pid: int, tid: int, row: dict[str, Any], *keys: str) -> Event:
    details = {key: row[key] for key in keys if row[key] is not None}
    if row.get("uncertain"):
        details["uncertain"] = True
    place = {"pid": pid, "tid": tid, "ts": row["begin_ns"] / 1000, "dur": row["duration_ns"] / 1000}
    return {"ph": "X", "cat": category, "name": name, **place, "args": details}


def _cpu_track(cpu: int, is_interrupts: bool = False) -> int:
    return _CPUS_PID + 2 * cpu + (2 if is_interrupts else 1)


def _cpus(trace: Trace, within: Range) -> Iterator[Event]:
    yield _label("process", _CPUS_PID, _CPUS_PID, "CPUs")
    for cpu in trace.cpus:
        yield _label("thread", _CPUS_PID, _cpu_track(cpu), f"CPU {cpu}")
        yield _label("thread", _CPUS_PID, _cpu_track(cpu, True), f"CPU {cpu} interrupts")
    for row in _rows(trace, "interrupts", within):
        name = f"IRQ {row['number']} {row['name']}" if row["kind"] == "hard" else f"{row['kind']} {row['name']}"
        yield _slice(row["kind"], name, _CPUS_PID, _cpu_track(row["cpu"], True), row, "self_ns", "raise_ns", "ret")


def _threads(trace: Trace, within: Range) -> Iterator[Event]:
    """Each thread's statuses on a track of its own, and its running time also on its CPU's."""
    current = None
    for row in _rows(trace, "thread_spans", within):
        thread, tid, status = row["thread_id"], row["tid"], row["status"]
        pid = row["pid"] or tid
        if thread != current:
            current, name = thread, trace.thread_name(thread, within.end)
            yield _label("thread", pid, tid, name)
            if pid == tid:
                yield _label("process", pid, tid, name)
        if status != "unknown":
            details = "cpu", "prio", "syscall", "waker_tid", "waker_interrupt", "stack"
            yield _slice("status", status, pid, tid, row, *details)
        if status == "running" and row["cpu"] is not None:
            yield _slice("sched", row["comm"], _CPUS_PID, _cpu_track(row["cpu"]), row, "tid", "prio")


def _samples(trace: Trace, within: Range) -> Iterator[Event]:
    """Each is an instant on its thread's track, named for its innermost frame."""
    for row in _rows(trace, "samples", within):
        pid, tid = (row["pid"] or row["tid"], row["tid"]) if row["tid"] else (_CPUS_PID, _cpu_track(row["cpu"], True))
        place = {"pid": pid, "tid": tid, "ts": row["begin_ns"] / 1000, "s": "t"}
        yield {"ph": "i", "cat": "sample", "name": row["stack"][0], **place, "args": {"stack": row["stack"]}}


def _triage(trace: Trace, within: Range) -> Iterator[Event]:
    """Findings overlap, so each has a track. So do the losses of different CPUs."""
    yield _label("process", _TRIAGE_PID, _TRIAGE_PID, "lttui triage")
    findings = triage(trace, within, Criteria(), _FINDINGS).findings[:_FINDINGS]
    for rank, finding in enumerate(map(finding_row, findings), 1):
        track = _TRIAGE_PID - _FINDINGS - 1 + rank
        yield _label("thread", _TRIAGE_PID, track, f"{finding.incident:02}. {finding.comm}")
        details = "tid", "count", "causes", "advice", "stack"
        yield _slice("delay", finding.summary, _TRIAGE_PID, track, asdict(finding), *details)
    for loss in trace.losses_in(within.begin, within.end):
        part = Range(loss.begin_ns, loss.end_ns).clip(within)
        track = 2 * _CPUS_PID + loss.cpu
        yield _label("thread", _TRIAGE_PID, track, f"CPU {loss.cpu} losses")
        row = {"begin_ns": part.begin, "duration_ns": part.length, "events": loss.events, "packets": loss.packets}
        yield _slice("loss", loss.reason, _TRIAGE_PID, track, row, "events", "packets")


def write_chrome(trace: Trace, within: Range, file: BinaryIO) -> int:
    """Returns the number of events."""
    head = json.dumps({"displayTimeUnit": "ns", "otherData": asdict(summarize(trace))})
    file.write(f'{head[:-1]}, "traceEvents": ['.encode())
    encode = json.JSONEncoder(separators=(",", ":")).encode
    count = 0
    events = chain.from_iterable(part(trace, within) for part in (_triage, _cpus, _threads, _samples))
    for count, event in enumerate(events, 1):
        separator = "," if count > 1 else ""
        file.write(f"{separator}\n{encode(event)}".encode())
    file.write(b"\n]}\n")
    return count

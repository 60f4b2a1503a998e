"""What threads read, wrote and synced, by file and by thread."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analyses.base.statistics import GroupFigures
from analyses.base.times import Range
from analyses.derived.calls.table import calls_of
from analyses.model.io.calls import DESCRIPTOR_DUMP, CallState
from analyses.model.io.syscalls import COPIES, COUNTS_MESSAGES, Use
from analyses.model.recording import Family
from analyses.model.tables import BlockState
from analyses.native.arrays import Ints, Mask, Table
from analyses.queries.criteria import Criteria
from analyses.queries.io.disks import SECTOR_BYTES, chosen_requests
from analyses.queries.io.syscalls import add_up_calls, busy_lengths, kept_rows
from analyses.trace import Trace

IO_USES = (Use.READS, Use.WRITES, Use.SYNCS, *COPIES, Use.OPENS, Use.CLOSES)


@dataclass(frozen=True)
class FileRow:
    """Of the calls that opened, read, wrote, synced or closed it."""

    name: str
    comm: str | None  # whose descriptor it is, if it is known only by its number
    pid: int | None
    count: int
    bytes: int
    read_bytes: int
    written_bytes: int
    total_ns: int
    mean_ns: int
    p50_ns: int
    p99_ns: int
    max_ns: int
    busy_ns: int  # without the waits for input
    busy_max_ns: int
    sync_ns: int
    id: int


@dataclass(frozen=True)
class ThreadIoRow:
    """The same calls, and the block requests that it submitted. None where either kind was not recorded."""

    name: str
    tid: int | None
    pid: int | None
    id: int
    count: int | None = None
    bytes: int | None = None
    read_bytes: int | None = None
    written_bytes: int | None = None
    total_ns: int | None = None
    mean_ns: int | None = None
    p50_ns: int | None = None
    p99_ns: int | None = None
    max_ns: int | None = None
    busy_ns: int | None = None
    busy_max_ns: int | None = None
    sync_ns: int | None = None
    requests: int | None = None
    request_bytes: int | None = None


def io_calls(chosen: Criteria) -> Criteria:
    return replace(chosen, uses=IO_USES)


class _IoFigures:
    def __init__(self, trace: Trace, most_keys: int) -> None:
        self._calls, self._longest = calls_of(trace), trace.whole.end
        self._gives_bytes = np.array([not COUNTS_MESSAGES.fullmatch(name) for name in self._calls.names])
        self.figures = GroupFigures(most_keys, self._longest)

    def add(self, keys: Ints, spans: Table, reading: tuple[int, ...], writing: tuple[int, ...]) -> None:
        def is_among(uses: tuple[int, ...]) -> Mask:
            found: Mask = np.isin(self._calls.uses, uses)[spans["call"]]
            return found

        sizes, busy = np.where(self._gives_bytes[spans["call"]], spans["ret"].clip(0), 0), busy_lengths(spans)
        read, written = (np.where(is_among(uses), sizes, 0) for uses in (reading, writing))
        every = np.ones(len(spans), np.bool_)
        self.figures.add(
            keys,
            (spans["end"] - spans["begin"]).clip(0, self._longest),
            every,
            count=every,
            bytes=read + written,
            read_bytes=read,
            written_bytes=written,
            busy_ns=busy,
            busy_max_ns=busy,
            sync_ns=np.where(is_among((Use.SYNCS,)), busy, 0),
        )


def file_stats(trace: Trace, within: Range, chosen: Criteria) -> list[FileRow]:
    """Most busy time first. A copy counts for both of its files, and an open that failed for none."""
    calls = calls_of(trace)
    io = _IoFigures(trace, len(calls.files))

    def add(spans: Table) -> None:
        has_file = (spans["file"] > 0) & ((calls.uses[spans["call"]] != Use.OPENS) | (spans["ret"] >= 0))
        spans = kept_rows(spans, has_file & (spans["state"] == CallState.DONE))
        io.add(calls.same_files[spans["file"]], spans, (Use.READS, *COPIES), (Use.WRITES,))
        if len(copies := spans.compress(spans["target"] > 0)):
            io.add(calls.same_files[copies["target"]], copies, (), COPIES)

    add_up_calls(trace, within, io_calls(chosen), add)
    rows = []
    for file, own in io.figures.rows().items():
        owner = 0 if calls.files["name"][file] else int(calls.files["process"][file])
        comm, pid = (trace.thread_name(owner), trace.pid(owner) or trace.tid(owner)) if owner else (None, None)
        rows.append(FileRow(name=calls.path(file) or "", comm=comm, pid=pid, id=file, **own))
    return sorted(rows, key=lambda row: (-row.busy_ns, row.name))


def thread_io_stats(trace: Trace, within: Range, chosen: Criteria) -> list[ThreadIoRow]:
    """Most busy time first; without syscalls, most bytes to a disk."""
    io = _IoFigures(trace, len(trace.threads))

    def add(spans: Table) -> None:
        spans = kept_rows(spans, spans["state"] == CallState.DONE)
        io.add(spans["thread"], spans, (Use.READS, *COPIES), (Use.WRITES, *COPIES))

    add_up_calls(trace, within, io_calls(chosen), add)
    counts, sizes = np.zeros((2, len(trace.threads)), np.int64)
    for spans in chosen_requests(trace, within, chosen):
        spans = spans[(spans["state"] == BlockState.DONE) & (spans["thread"] > 0)]
        np.add.at(counts, spans["thread"], 1)
        np.add.at(sizes, spans["thread"], spans["sectors"] * SECTOR_BYTES)
    figures, rows = io.figures.rows(), []
    sums = ("count", "bytes", "read_bytes", "written_bytes", "total_ns", "busy_ns", "sync_ns")
    no_calls: dict[str, Any] = dict.fromkeys(sums, 0) if trace.has(Family.SYSCALLS) else {}
    for thread in sorted({*figures, *np.flatnonzero(counts).tolist()}):
        own = figures.get(thread, no_calls)
        if trace.has(Family.DISK_REQUESTS):
            own = own | {"requests": int(counts[thread]), "request_bytes": int(sizes[thread])}
        rows.append(
            ThreadIoRow(trace.thread_name(thread, within.end), trace.tid(thread), trace.pid(thread), thread, **own)
        )
    return sorted(rows, key=lambda row: (-(row.busy_ns or 0), -(row.request_bytes or 0)))


def describe_lack(trace: Trace) -> list[str]:
    """Why files may have no names."""
    if not trace.has(Family.SYSCALLS):
        return []
    if trace.descriptors:
        return []
    if Family.STATE_DUMP not in trace.tracer.events:
        return ["this trace has no paths, so files are known by their descriptors; `lttui record` and LTTng give them"]
    if DESCRIPTOR_DUMP not in trace.facts.event_counts:
        command = f"lttng enable-event -k {DESCRIPTOR_DUMP}"
        return [f"files that were open before the trace are known by their descriptors. To name them: {command}"]
    return []

"""The index's spans with tids and names in place of our own numbers, a bounded batch at a time.

Spans of a state are clipped to the range. Anything else belongs, whole, to the range in which it begins.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

from analyses.base.times import Range
from analyses.derived.calls.table import calls_of
from analyses.detect.guessed_requests import all_requests
from analyses.detect.order.findings import Finding
from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import finding_row
from analyses.explain.group_times import GroupStats, group_stats
from analyses.index.table import SpanTable
from analyses.model.io.calls import CallState
from analyses.model.records import Missing
from analyses.model.tables import BlockState, CpuState, DelayEnd, FrameState, Mode, Status, ThreadId
from analyses.native.arrays import Ints, Mask, Table, among
from analyses.queries.criteria import Criteria
from analyses.queries.events.arguments import error_name
from analyses.queries.io.disks import SECTOR_BYTES, is_chosen, operations
from analyses.queries.io.syscalls import busy_lengths, failed
from analyses.queries.noise.audit import NoiseRow, audit
from analyses.queries.requests.services import chosen_requests, request_rows
from analyses.queries.sched.cpus import IN_INTERRUPT
from analyses.queries.sched.irqs import describe_line
from analyses.queries.stacks.tallies import sample_lengths, stacks_of
from analyses.symbols.frame import Stack, names_of
from analyses.trace import Trace

Column = np.ma.MaskedArray[Any, Any]  # of int64, bool, str or list objects; what was not recorded is masked
Batch = dict[str, Column]
CAUSE_KEYS = ("kind", "name", "duration_ns", "role", "path", "stack")
_NO_LINE = 0
_FINDINGS = 100
_SERVED_IN_BATCH = 16_384


def _column(values: Any, missing: Mask | bool = False) -> Column:
    return np.ma.MaskedArray(values, missing)


def _recorded(values: Ints, missing: int = Missing.VALUE) -> Column:
    return _column(values.copy(), values == missing)


def _texts(texts: Iterable[str | None]) -> Column:
    """A list to look numbers up in."""
    array = np.array(list(texts), object)
    return _column(array, np.array([text is None for text in array], np.bool_))


def _attributes(rows: Sequence[object], kind: type, *keys: str) -> Batch:
    batch = {}
    for key in keys:
        found = [getattr(row, key) for row in rows]
        values = (kind() if value is None else value for value in found) if kind is int else found
        batch[key] = _column(np.fromiter(values, kind, len(found)), np.array([one is None for one in found], np.bool_))
    return batch


def _described(numbers: Ints, describe: Callable[[int], str | None]) -> Column:
    used, places = np.unique(numbers, return_inverse=True)
    texts: Column = _texts(map(describe, used.tolist()))[places]
    return texts


def _stacks(stacks: list[Stack]) -> Column:
    """Each is a list of names."""
    lists = {stack: names_of(stack) or None for stack in set(stacks)}
    missing = np.array([not stack for stack in stacks], np.bool_)
    return _column(np.fromiter(map(lists.get, stacks), object, len(stacks)), missing)


def _enum_names(members: type[IntEnum]) -> Column:
    """To look values up in. It is an error if they have a gap."""
    return _texts(members(value).name.lower() for value in range(len(members)))


class _Namer:
    """Each public method makes a batch of one table."""

    def __init__(self, trace: Trace, within: Range) -> None:
        self._trace = trace
        self._within = within
        self._names = _texts([*trace.facts.names, "idle", None])
        self._idle_name, self._no_name = range(len(trace.facts.names), len(self._names))
        lines = [describe_line(trace, line) for line in range(1, len(trace.lines))]
        self._kinds = _texts([None, *(line.kind for line in lines)])
        numbers = (Missing.VALUE if line.number is None else line.number for line in lines)
        self._numbers = _recorded(np.array([Missing.VALUE, *numbers]))
        self._line_names = _texts([None, *(line.name for line in lines)])
        self._line_labels = _texts([None, *map(trace.line_label, range(1, len(trace.lines)))])

    def _comms(self, threads: Ints, times: Ints) -> Column:
        """As `Trace.thread_name` gives them."""
        numbers = self._trace.name_numbers(threads, times)
        numbers[threads == ThreadId.IDLE] = self._idle_name
        numbers[threads == ThreadId.UNKNOWN] = self._no_name
        comms: Column = self._names[numbers]
        return comms

    def _tids(self, threads: Ints) -> Column:
        return _column(self._trace.threads["tid"][threads], threads == ThreadId.UNKNOWN)

    def _who(self, threads: Ints, times: Ints) -> Batch:
        pids, groups = self._trace.threads["process"][threads], self._trace.owners.groups.names_at(threads, times)
        return {
            "thread_id": _column(threads.copy(), threads < ThreadId.FIRST),
            "tid": self._tids(threads),
            "pid": _column(pids, (pids == Missing.VALUE) | (threads == ThreadId.UNKNOWN)),
            "comm": self._comms(threads, times),
            "group": _column(groups, np.equal(groups, np.array(None))),
            "inner_pid": _recorded(self._trace.owners.inner_pids[threads], 0),
        }

    def _when(self, spans: Table, same_cpu: bool) -> Batch:
        return {
            "begin_ns": _column(spans["begin"].copy()),
            "duration_ns": _column(spans["end"] - spans["begin"]),
            "cpu": _recorded(spans["cpu"] if "cpu" in (spans.dtype.names or ()) else np.full(len(spans), -1), -1),
            "uncertain": _column(self._trace.overlaps_loss(spans, same_cpu)),
        }

    def _clipped(self, spans: Table) -> Table:
        for edge in ("begin", "end"):
            spans[edge] = spans[edge].clip(self._within.begin, self._within.end)
        return spans[spans["end"] > spans["begin"]]

    def cpu_spans(self, spans: Table) -> Batch:
        spans = self._clipped(spans)
        states, details = spans["state"], spans["detail"]
        return {
            **self._when(spans, same_cpu=True),
            "state": _enum_names(CpuState)[states],
            **self._who(spans["thread"], spans["begin"]),
            "syscall": _described(
                np.where(states == CpuState.SYSCALL, details, Mode.UNKNOWN), self._trace.syscall_name
            ),
            "interrupt": self._line_labels[np.where(among(states, *IN_INTERRUPT), details, _NO_LINE)],
        }

    def thread_spans(self, spans: Table) -> Batch:
        spans = self._clipped(spans[spans["state"] != Status.DEAD])
        is_woken = spans["state"] == Status.WOKEN
        by_thread = is_woken & (spans["waker_line"] == _NO_LINE)
        return {
            **self._when(spans, same_cpu=False),
            "status": _enum_names(Status)[spans["state"]],
            **self._who(spans["thread"], spans["begin"]),
            "prio": _recorded(spans["prio"]),
            "syscall": _described(
                np.where(spans["state"] == Status.RUNNING, Mode.UNKNOWN, spans["syscall"]), self._trace.syscall_name
            ),
            "waker_tid": self._tids(np.where(by_thread, spans["waker"], ThreadId.UNKNOWN)),
            "waker_interrupt": self._line_labels[np.where(is_woken, spans["waker_line"], _NO_LINE)],
            "stack": self._stacks_off_cpu(spans),
        }

    def _stacks_off_cpu(self, spans: Table) -> Column:
        stacks: list[Stack] = [()] * len(spans)
        threads, begins = spans["thread"], spans["begin"]
        for thread in () if self._trace.off_cpu.is_empty else np.unique(threads).tolist():
            rows = np.flatnonzero((threads == thread) & (spans["state"] != Status.RUNNING))
            absences = self._trace.off_cpu.rows(thread, int(begins[rows].min(initial=1 << 62)), int(spans["end"].max()))
            named, places = stacks_of(self._trace, absences), absences["begin"].searchsorted(begins[rows], "right") - 1
            for row, place in zip(rows.tolist(), places.tolist(), strict=True):
                if place >= 0 and begins[row] < absences["end"][place]:
                    stacks[row] = named[place]
        return _stacks(stacks)

    def samples(self, spans: Table) -> Batch:
        return {
            **self._when(spans, same_cpu=True),
            "duration_ns": _column(sample_lengths(self._trace, spans)),
            **self._who(spans["thread"], spans["begin"]),
            "interrupt": self._line_labels[spans["line"]],
            "stack": _stacks(stacks_of(self._trace, spans) if len(spans) else []),
        }

    def interrupts(self, spans: Table) -> Batch:
        spans = spans[(spans["state"] == FrameState.COMPLETE) & self._trace.begins_in(spans, self._within)]
        return {
            **self._when(spans, same_cpu=True),
            "kind": self._kinds[spans["line"]],
            "number": self._numbers[spans["line"]],
            "name": self._line_names[spans["line"]],
            "self_ns": _column(spans["self_time"].copy()),
            "raise_ns": _recorded(spans["raise_latency"], -1),
            "ret": _recorded(spans["ret"]),
            "depth": _column(spans["depth"].copy()),
            **self._who(spans["thread"], spans["begin"]),
        }

    def delays(self, spans: Table) -> Batch:
        end = self._trace.whole.end
        spans = spans[self._trace.begins_in(spans, self._within) & (spans["thread"] >= ThreadId.FIRST)]
        is_unfinished = (spans["state"] == DelayEnd.UNSEEN) | (spans["end"] > end)
        spans["end"] = spans["end"].clip(0, end)
        return {
            **self._when(spans, same_cpu=False),
            "unfinished": _column(is_unfinished),
            **self._who(spans["thread"], spans["end"]),
        }

    def syscalls(self, spans: Table) -> Batch:
        trace, calls = self._trace, calls_of(self._trace)
        spans = spans[trace.begins_in(spans, self._within)]
        is_done = spans["state"] == CallState.DONE
        return {
            **self._when(spans, same_cpu=False),
            "uncertain": _column(spans["state"] == CallState.UNCERTAIN),
            "unfinished": _column(spans["state"] == CallState.UNFINISHED),
            **self._who(spans["thread"], spans["begin"]),
            "name": _texts(calls.names)[spans["call"]],
            "busy_ns": _column(busy_lengths(spans)),
            "ret": _column(spans["ret"].copy(), ~is_done),
            "error": _described(np.where(failed(spans), spans["ret"], 0), partial(error_name, trace.recording.machine)),
            "path": _described(spans["file"], calls.path),
        }

    def requests(self, spans: Table) -> Batch:
        trace = self._trace
        spans = spans[is_chosen(trace, self._within, Criteria(), spans)]
        is_unissued = spans["issued"] < 0
        return {
            **self._when(spans, same_cpu=False),
            "duration_ns": _column(spans["end"] - spans["begin"], spans["state"] == BlockState.START_UNSEEN),
            "unfinished": _column(spans["state"] == BlockState.OPEN),
            **self._who(spans["thread"], spans["begin"]),
            "name": _described(spans["disk"], trace.disk_name),
            "operation": _column(operations(trace, spans)),
            "bytes": _column(spans["sectors"] * SECTOR_BYTES),
            "queued_ns": _column(spans["issued"] - spans["begin"], is_unissued),
            "service_ns": _column(spans["end"] - spans["issued"], is_unissued),
        }

    def served(self, numbers: Ints) -> Batch:
        requests = all_requests(self._trace)
        spans, rows = requests.rows[numbers], list(request_rows(self._trace, requests, numbers))
        return {
            **self._when(spans, same_cpu=False),
            **self._who(spans["server"], spans["end"]),
            **_attributes(rows, object, "service", "server", "client", "peer", "known_by"),
            **_attributes(rows, int, "queued_ns"),
            **_attributes(rows, bool, "likely", "unanswered", "overlapped", "slow"),
        }

    def _whole_range(self, count: int) -> Batch:
        within = self._within
        return {
            "begin_ns": _column(np.full(count, within.begin)),
            "duration_ns": _column(np.full(count, within.length)),
        }

    def noise(self, rows: list[NoiseRow]) -> Batch:
        return {
            **self._whole_range(len(rows)),
            **_attributes(rows, int, "cpu", "number", "count", "uncertain_count", "total_ns", "max_ns", "max_begin_ns"),
            **_attributes(rows, object, "kind", "name", "setting", "advice"),
        }

    def groups(self, rows: list[GroupStats]) -> Batch:
        numbers = [field.name for field in fields(GroupStats) if field.type in (int, int | None) and field.name != "id"]
        return {
            **self._whole_range(len(rows)),
            **_attributes(rows, object, "name", "path", "throttled_by", "io_max"),
            **_attributes(rows, int, *numbers),
        }

    def incidents(self, findings: list[Finding]) -> Batch:
        rows, waits = list(map(finding_row, findings)), [finding.worst.wait for finding in findings]
        spans = np.array(
            [(wait.thread, wait.begin, wait.end, wait.cpu) for wait in waits],
            [(name, np.int64) for name in ("thread", "begin", "end", "cpu")],
        )
        causes = ([{key: getattr(cause, key) for key in CAUSE_KEYS} for cause in row.causes] for row in rows)
        return {
            **self._when(spans, same_cpu=False),
            **self._who(spans["thread"], spans["end"]),
            **_attributes(rows, int, "incident", "count"),
            "is_head": _column(np.array([finding.is_head for finding in findings], np.bool_)),
            **_attributes(rows, bool, "background", "unfinished"),
            **_attributes(rows, object, "cause_kind", "cause_name", "cause_group", "summary", "stack"),
            "causes": _column(np.fromiter(causes, object, len(rows))),
            **_attributes(rows, int, "requests"),
        }


_SOURCES: dict[str, Callable[[Trace], SpanTable[Any]]] = {
    "cpu_spans": lambda trace: trace.cpu_spans,
    "thread_spans": lambda trace: trace.thread_spans,
    "interrupts": lambda trace: trace.frames,
    "delays": lambda trace: trace.delays,
    "samples": lambda trace: trace.samples,
    "syscalls": lambda trace: calls_of(trace).spans,
    "requests": lambda trace: trace.block_requests,
}
TABLES = (*_SOURCES, "served", "incidents", "groups", "noise")


def batches(trace: Trace, name: str, within: Range) -> Iterator[Batch]:
    """Rows come grouped by their track. There is at least one batch, so that the columns are known."""
    namer = _Namer(trace, within)
    if name == "incidents":
        yield namer.incidents(triage(trace, within, Criteria(), _FINDINGS).findings[:_FINDINGS])
        return
    if name == "groups":
        yield namer.groups(group_stats(trace, within, Criteria()))
        return
    if name == "noise":
        yield namer.noise(audit(trace, within, Criteria()).rows)
        return
    if name == "served":
        numbers = chosen_requests(trace, all_requests(trace), within, Criteria())
        yield from map(namer.served, np.array_split(numbers, len(numbers) // _SERVED_IN_BATCH + 1))
        return
    source = _SOURCES[name](trace)
    convert: Callable[[Table], Batch] = getattr(namer, name)
    is_empty = True
    for spans in source.scan(None, within.begin, trace.instance_end(within)):
        batch = convert(spans)
        if len(batch["begin_ns"]):
            is_empty = False
            yield batch
    if is_empty:
        yield convert(source.rows(None, -1, -1))

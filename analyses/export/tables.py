"""The index's spans with tids and names in place of our own numbers, a bounded batch at a time.

Spans of a state are clipped to the range. An interrupt or a delay belongs, whole, to the range in which it begins.
"""

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import Any

import numpy as np

from analyses.base.times import Range
from analyses.model.records import Missing
from analyses.model.tables import CpuState, DelayEnd, FrameState, Status, ThreadId
from analyses.native.arrays import Ints, Mask, Table
from analyses.queries.irqs import describe_line
from analyses.trace import Trace

Column = np.ma.MaskedArray[Any, Any]  # of int64, bool or str objects; what was not recorded is masked
Batch = dict[str, Column]


def _column(values: Any, missing: Mask | bool = False) -> Column:
    return np.ma.MaskedArray(values, missing)


def _recorded(values: Ints, missing: int = Missing.VALUE) -> Column:
    return _column(values.copy(), values == missing)


def _texts(texts: Iterable[str | None]) -> Column:
    """A list to look numbers up in."""
    array = np.array(list(texts), object)
    return _column(array, np.array([text is None for text in array], np.bool_))


def _enum_names(members: type[IntEnum]) -> Column:
    return _texts(member.name.lower() for member in members)


class _Namer:
    """Each public method makes a batch of one table."""

    def __init__(self, trace: Trace, within: Range) -> None:
        self._trace = trace
        self._within = within
        self._names = _texts([*trace.facts.names, "idle", None])
        lines = [describe_line(trace, line) for line in range(1, len(trace.lines))]
        self._kinds = _texts([None, *(kind for kind, _, _ in lines)])
        self._numbers = _recorded(np.array([Missing.VALUE, *(Missing.VALUE if n is None else n for _, n, _ in lines)]))
        self._line_names = _texts([None, *(name for _, _, name in lines)])
        self._line_labels = _texts([None, *map(trace.line_label, range(1, len(trace.lines)))])
        # Renames are sorted by thread and time. With times as ranks, both fit in one key.
        self._rename_times = np.unique(trace.renames["time"])
        self._rename_keys = self._key(trace.renames["thread"], trace.renames["time"])

    def _key(self, threads: Ints, times: Ints) -> Ints:
        return threads * (len(self._rename_times) + 1) + self._rename_times.searchsorted(times, "right")

    def _comms(self, threads: Ints, times: Ints) -> Column:
        """As `Trace.thread_name` gives them."""
        renames, numbers = self._trace.renames, self._trace.threads["name"][threads]
        first, last = (self._rename_keys.searchsorted(self._key(threads + n, np.full(1, -1))) for n in (0, 1))
        current = np.maximum(self._rename_keys.searchsorted(self._key(threads, times), "right") - 1, first)
        renamed = last - first > 1
        numbers[renamed] = renames["name"][current[renamed]]
        numbers[threads == ThreadId.IDLE] = -2
        numbers[threads == ThreadId.UNKNOWN] = -1
        comms: Column = self._names[numbers]
        return comms

    def _tids(self, threads: Ints) -> Column:
        return _column(self._trace.threads["tid"][threads], threads == ThreadId.UNKNOWN)

    def _who(self, threads: Ints, times: Ints) -> Batch:
        pids = self._trace.threads["process"][threads]
        return {
            "thread_id": _column(threads.copy(), threads < ThreadId.FIRST),
            "tid": self._tids(threads),
            "pid": _column(pids, (pids == Missing.VALUE) | (threads == ThreadId.UNKNOWN)),
            "comm": self._comms(threads, times),
        }

    def _syscalls(self, modes: Ints) -> Column:
        used, places = np.unique(modes, return_inverse=True)
        return _texts(map(self._trace.syscall_name, used.tolist()))[places]

    def _when(self, spans: Table, same_cpu: bool) -> Batch:
        return {
            "begin_ns": _column(spans["begin"].copy()),
            "duration_ns": _column(spans["end"] - spans["begin"]),
            "cpu": _recorded(spans["cpu"], -1),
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
            "syscall": self._syscalls(details * (states == CpuState.SYSCALL)),
            "interrupt": self._line_labels[details * (states >= CpuState.SOFTIRQ)],
        }

    def thread_spans(self, spans: Table) -> Batch:
        spans = self._clipped(spans[spans["state"] != Status.DEAD])
        is_woken = spans["state"] == Status.WOKEN
        return {
            **self._when(spans, same_cpu=False),
            "status": _enum_names(Status)[spans["state"]],
            **self._who(spans["thread"], spans["begin"]),
            "prio": _recorded(spans["prio"]),
            "syscall": self._syscalls(spans["syscall"] * (spans["state"] != Status.RUNNING)),
            "waker_tid": self._tids(spans["waker"] * (is_woken & (spans["waker_line"] == 0))),
            "waker_interrupt": self._line_labels[spans["waker_line"] * is_woken],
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


# Each table's source in the index.
TABLES = {"cpu_spans": "cpu_spans", "thread_spans": "thread_spans", "interrupts": "frames", "delays": "delays"}


def batches(trace: Trace, name: str, within: Range) -> Iterator[Batch]:
    """Rows come grouped by CPU, thread or line. There is at least one batch, so that the columns are known."""
    source = getattr(trace, TABLES[name])
    convert: Callable[[Table], Batch] = getattr(_Namer(trace, within), name)
    is_empty = True
    for spans in source.scan(None, within.begin, trace.instance_end(within)):
        batch = convert(spans)
        if len(batch["begin_ns"]):
            is_empty = False
            yield batch
    if is_empty:
        yield convert(source.rows(None, -1, -1))

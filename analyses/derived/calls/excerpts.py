"""Finds the few events that tell one syscall's file: its own, and those that changed its process's descriptors."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from analyses.derived.calls.descriptors import CHANGES_DESCRIPTORS, table_owners
from analyses.model.io.calls import DESCRIPTOR_DUMP, Move
from analyses.model.io.syscalls import Use, meaning
from analyses.model.records import Listed
from analyses.model.tables import CpuState, Status, ThreadId
from analyses.native.arrays import Ints, Mask, Table, among, distinct
from analyses.sources.formats.listing import NO_RULE, Projection
from analyses.sources.tracers.tracer import Rule
from analyses.trace import Trace, per_trace

_MOST_SHARE = 4  # past a quarter of the trace, the whole table is the better buy, as it is kept
_DUMP = Projection({DESCRIPTOR_DUMP: Rule(DESCRIPTOR_DUMP, Move.DUMP_DESCRIPTOR, Listed)}.get)


class Excerpt(NamedTuple):
    threads: Mask
    begins: Ints  # of stretches of time, in rising order
    ends: Ints  # the latest so far, each inside its stretch

    def touches(self, begins: Ints, ends: Ints) -> Mask:
        last = self.begins.searchsorted(ends, "right") - 1
        found: Mask = (last >= 0) & (self.ends[last] >= begins)
        return found

    def pieces(self, trace: Trace) -> list[int]:
        pieces, origin = trace.pieces[: len(trace.kernel_pieces)], trace.facts.start_clock_ns
        is_touched = self.touches(pieces["first_time"] - origin, pieces["last_time"] - origin)
        return list(compress(trace.kernel_pieces, is_touched))


def excerpt_for(trace: Trace, thread: int, time: int) -> Excerpt | None:
    """For the call that the thread is in. None if that would save too little."""
    most_pieces = len(trace.kernel_pieces) // _MOST_SHARE
    dump_end = _dump_end(trace, most_pieces)
    if dump_end is None or _has_coarse_clock(trace):
        return None
    owners = table_owners(trace)
    processes = _lineage(trace, owners, thread)
    threads = np.isin(owners, processes)
    changes = _changing_calls(trace)
    entered, left = _outside_calls(trace, thread, time, backwards=True), _outside_calls(trace, thread, time)
    runs = trace.thread_spans.rows(thread, entered, left)
    moments = entered, left, *trace.threads["born"][processes]
    stretches = [
        np.array([(0, dump_end), *((moment, moment) for moment in moments)]),
        changes[threads[changes[:, 0]], 1:],
        _bounds(runs[runs["state"] == Status.RUNNING]).clip(entered, left),
    ]
    begins, ends = np.concatenate(stretches).T
    is_needed = begins <= max(left, dump_end, *(note.time for note in trace.descriptors[-1:]))
    order = np.flatnonzero(is_needed)[begins[is_needed].argsort()]
    excerpt = Excerpt(threads, begins[order], np.maximum.accumulate(ends[order]))
    return excerpt if len(excerpt.pieces(trace)) <= most_pieces else None


@per_trace
def _changing_calls(trace: Trace) -> Ints:
    """The thread, the beginning and the end of each stay in a call that changes descriptors."""
    uses = [meaning(trace.syscall_name(mode)).use for mode in range(trace.mode_count)]
    is_changing = np.isin(uses, [*CHANGES_DESCRIPTORS, Use.EXITS])
    found = [np.empty((0, 3), np.int64)]
    for spans in trace.cpu_spans.scan(None, 0, trace.whole.end) if is_changing.any() else ():
        calls = spans.compress((spans["state"] == CpuState.SYSCALL) & is_changing.take(spans["detail"], mode="clip"))
        found.append(np.column_stack([calls["thread"], _bounds(calls)]))
    return np.concatenate(found)


def _outside_calls(trace: Trace, thread: int, time: int, backwards: bool = False) -> int:
    """When the thread was next in no call, or last; or else the trace's edge."""
    for spans in trace.thread_spans.scan(thread, *((0, time) if backwards else (time, trace.whole.end)), backwards):
        runs = spans[spans["state"] == Status.RUNNING]
        for cpu, begin, end in runs[["cpu", "begin", "end"]][:: -1 if backwards else 1].tolist():
            own = trace.cpu_spans.rows(cpu, begin, end)
            own = own[(own["thread"] == thread) & among(own["state"], CpuState.USER, CpuState.RUNNING)]
            times = own["end"][own["end"] <= time][::-1] if backwards else own["begin"][own["begin"] > time]
            if len(times):
                return int(times[0])
    return 0 if backwards else trace.whole.end


@per_trace
def _has_coarse_clock(trace: Trace) -> bool:
    """Then many events share a time, and a call that seems to take none leaves no span."""
    events = trace.open_piece(int(trace.pieces["count"][: len(trace.kernel_pieces)].argmax())).events
    return 10 * len(distinct(events["time"])) < 9 * len(events)


def _bounds(spans: Table) -> Ints:
    return np.column_stack([spans["begin"], spans["end"]])


def _lineage(trace: Trace, owners: Ints, thread: int) -> list[int]:
    """Its process, and those from which that may have inherited descriptors."""
    processes: list[int] = []
    while thread >= ThreadId.FIRST and (process := int(owners[thread])) not in processes:
        processes.append(process)
        thread = int(trace.threads["parent"][process])
    return processes


@per_trace
def _dump_end(trace: Trace, most_pieces: int) -> int | None:
    """When LTTng has listed all descriptors. None if that is not within the first pieces."""
    left, end = trace.facts.event_counts.get(DESCRIPTOR_DUMP, 0), trace.facts.start_clock_ns
    for piece in trace.pieces["first_time"][: len(trace.kernel_pieces)].argsort()[:most_pieces].tolist():
        if left <= 0:
            break
        events = trace.open_piece(piece, _DUMP).events
        times = events["time"][events["kind"] != NO_RULE]
        left, end = left - len(times), int(times.max(initial=end))
    return None if left > 0 else end - trace.facts.start_clock_ns

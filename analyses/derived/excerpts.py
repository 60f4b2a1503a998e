"""Finds the few events that tell one syscall's file: its own, and those that changed its process's descriptors."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from analyses.derived.descriptors import CHANGES_DESCRIPTORS, table_owners
from analyses.model.calls import DESCRIPTOR_DUMP, Move
from analyses.model.syscalls import Use, meaning
from analyses.model.tables import CpuState, ThreadId
from analyses.native.arrays import Ints, Mask, Table
from analyses.sources.formats.listing import NO_RULE, Listed, Projection
from analyses.sources.tracers.tracer import Rule
from analyses.trace import Trace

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
    uses = [meaning(trace.syscall_name(mode)).use for mode in range(trace.mode_count)]
    is_changing = np.isin(uses, [*CHANGES_DESCRIPTORS, Use.EXITS])
    entered, left = 0, trace.whole.end
    stretches = [np.array([(0, dump_end), *((born, born) for born in trace.threads["born"][processes])])]
    for spans in trace.cpu_spans.scan(None, 0, trace.whole.end):
        own = spans[threads[spans["thread"]]]
        calls = own[own["state"] == CpuState.SYSCALL]
        stretches.append(_bounds(calls[is_changing[calls["detail"]]]))
        outside = own[(own["thread"] == thread) & np.isin(own["state"], (CpuState.USER, CpuState.RUNNING))]
        entered = outside["end"][outside["end"] <= time].max(initial=entered)
        left = outside["begin"][outside["begin"] > time].min(initial=left)
    stretches.append(np.array([(entered, entered), (left, left)]))
    for spans in trace.cpu_spans.scan(None, int(entered), int(left)):
        stretches.append(_bounds(spans[spans["thread"] == thread]))
    begins, ends = np.concatenate(stretches).T
    is_needed = begins <= max(left, dump_end, *(note.time for note in trace.descriptors[-1:]))
    order = np.flatnonzero(is_needed)[begins[is_needed].argsort()]
    excerpt = Excerpt(threads, begins[order], np.maximum.accumulate(ends[order]))
    return excerpt if len(excerpt.pieces(trace)) <= most_pieces else None


def _has_coarse_clock(trace: Trace) -> bool:
    """Then many events share a time, and a call that seems to take none leaves no span."""
    events = trace.open_piece(int(trace.pieces["count"][: len(trace.kernel_pieces)].argmax())).events
    return 10 * len(np.unique(events["time"])) < 9 * len(events)


def _bounds(spans: Table) -> Ints:
    return np.column_stack([spans["begin"], spans["end"]])


def _lineage(trace: Trace, owners: Ints, thread: int) -> list[int]:
    """Its process, and those from which that may have inherited descriptors."""
    processes: list[int] = []
    while thread >= ThreadId.FIRST and (process := int(owners[thread])) not in processes:
        processes.append(process)
        thread = int(trace.threads["parent"][process])
    return processes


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

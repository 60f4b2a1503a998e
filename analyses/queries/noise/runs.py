"""Shares out a CPU's time among the runs of handlers, threads and functions. Each nanosecond goes to the innermost."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from analyses.base.times import Range
from analyses.derived.callbacks import Run, RunKind, holders_of
from analyses.model.recording import Family
from analyses.model.tables import Change, FrameSpan, FrameState, ThreadId
from analyses.native.arrays import Ints, Table, distinct, joined, table_from
from analyses.trace import Trace, per_trace

_FRAMES_AT_ONCE = 1_000_000


class Stretches(NamedTuple):
    """They tile a range of one CPU's time."""

    edges: Ints  # where each begins, and the last one's end
    holders: Ints
    runs: Ints  # the row of the run that each belongs to, or -1


def frames_by_cpu(trace: Trace, cpus: Sequence[int], within: Range) -> Iterator[tuple[int, Table]]:
    """Each CPU's frames, by their beginnings. They are stored by line, so several CPUs share a pass over them."""
    end = trace.instance_end(within)
    passes = trace.frames.count_at_most(None, within.begin, end) * len(cpus) // (_FRAMES_AT_ONCE * len(trace.cpus) or 1)
    for some in np.array_split(np.array(cpus, np.int64), max(min(passes + 1, len(cpus)), 1)):
        parts = [np.empty(0, FrameSpan.dtype)]
        for spans in trace.frames.scan(None, within.begin, end):
            parts.append(spans.compress(np.isin(spans["cpu"], some) & (spans["state"] != FrameState.RAISED)))
        frames = joined(parts)
        del parts
        for cpu in some.tolist():
            own = frames.compress(frames["cpu"] == cpu)
            yield cpu, own.take(own["begin"].argsort(kind="stable"))


@per_trace
def work_items(trace: Trace) -> Table:
    """Runs with no CPU, as a worker may sleep in one and go on elsewhere. Across a loss, the end may be another's."""
    if not trace.has(Family.WORK_ITEMS):
        return np.empty(0, Run.dtype)
    parts = [part[part["state"] == Change.WORK] for part in trace.changes.scan(None, 0, trace.whole.end + 1)]
    if not parts:
        return np.empty(0, Run.dtype)
    changes = joined(parts)
    is_last = np.diff(changes["thread"], append=-1) != 0
    ends = np.where(is_last, trace.whole.end, np.roll(changes["begin"], -1))
    function = {"name": changes["old"], "address": changes["new"]}
    runs = table_from(Run, begin=changes["begin"], end=ends, holder=changes["thread"], kind=RunKind.WORK, **function)
    runs["cpu"] = -1
    begun: Table = runs[((runs["name"] != 0) | (runs["address"] != 0)) & ~trace.overlaps_loss(runs)]
    return begun


def holders_on(trace: Trace, cpu: int, within: Range) -> tuple[Ints, Ints, Ints]:
    """When the CPU's holder or its current thread changes, and to which. Time with no span is the unknown thread's."""
    parts, end = [np.array([[within.begin], [ThreadId.UNKNOWN], [ThreadId.UNKNOWN]])], within.begin
    for spans in trace.cpu_spans.scan(cpu, within.begin, within.end):
        if len(spans):
            rows = np.stack([spans["begin"].clip(within.begin), holders_of(spans), spans["thread"]])
            parts.append(rows[:, np.append(True, (rows[1:, 1:] != rows[1:, :-1]).any(axis=0))])
            end = int(spans["end"][-1])
    parts.append(np.array([[end], [ThreadId.UNKNOWN], [ThreadId.UNKNOWN]]))
    rows = np.concatenate(parts, axis=1)
    begins, holders, threads = rows[:, np.diff(rows[0].clip(max=within.end), append=within.end) > 0]
    return begins, holders, threads


def stays(cpu: int, begins: Ints, threads: Ints, within: Range) -> Table:
    """A run for each time that a thread had the CPU."""
    firsts = np.flatnonzero(np.diff(threads, prepend=-1))
    ends = np.append(begins[firsts], within.end)[1:]
    runs = table_from(Run, cpu=cpu, begin=begins[firsts], end=ends, holder=threads[firsts])
    return runs[runs["holder"] >= ThreadId.FIRST]


def share_out(begins: Ints, holders: Ints, runs: Table, within: Range) -> Stretches:
    """A stretch is the function's that its holder is in, or else the holder's own latest run's."""
    is_own = runs["kind"] == RunKind.OWN
    functions = np.flatnonzero(~is_own)
    cuts = np.concatenate([begins, runs["begin"], runs["end"][functions], [within.end]])
    edges = distinct(cuts.clip(within.begin, within.end))
    holders = holders[begins.searchsorted(edges[:-1], "right") - 1]
    own, inner = (_latest(edges, holders, runs, rows) for rows in (np.flatnonzero(is_own), functions))
    is_inside = edges[:-1] < np.append(runs["end"], -1)[inner]
    return Stretches(edges, holders, np.where(is_inside, inner, own))


def _latest(edges: Ints, holders: Ints, runs: Table, rows: Ints) -> Ints:
    """For each stretch, the last of these runs that its holder has begun, or -1."""
    if not len(rows):
        return np.full(len(holders), -1)
    scale = len(edges) + 1  # with times as ranks, a holder and a time fit in one key
    rows = rows[np.lexsort((runs["end"][rows], runs["begin"][rows], runs["holder"][rows]))]
    keys = runs["holder"][rows] * scale + edges.searchsorted(runs["begin"][rows])
    places = keys.searchsorted(holders * scale + np.arange(len(holders)), "right") - 1
    return np.where((places >= 0) & (runs["holder"][rows[places]] == holders), rows[places], -1)

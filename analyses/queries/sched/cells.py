"""The rows of a timeline, summed into cells. `edges` holds the time at which each cell begins, and the last one's end.

The cost is about the same at any zoom, except where a function says that it reads every span. Where it takes a
list of rows, that is in rising order, and its arrays are by row and cell: NumPy is then called once for all.
"""

from dataclasses import dataclass

import numpy as np

from analyses.base.times import Range
from analyses.model.tables import CpuSpan, CpuState, FrameSpan, FrameState, LineKind, Status, ThreadId, ThreadSpan
from analyses.native.arrays import Ints, Mask, Table, among, distinct
from analyses.queries.sched.cpus import IN_INTERRUPT, IN_THREAD
from analyses.trace import Trace

_BUSY = np.array([*IN_THREAD, *IN_INTERRUPT])
WIDE_SPANS = 24  # as many as a row has room to label


@dataclass(frozen=True)
class CpuCells:
    busy_ns: Ints
    idle_ns: Ints
    states: Ints  # what the CPU was most busy with, if with anything
    threads: Ints  # the one that held it for most of the cell, or ThreadId.UNKNOWN


@dataclass(frozen=True)
class ThreadCells:
    is_seen: Mask
    statuses: Ints  # the one that it spent longest in, apart from running; both kinds of waiting count as WOKEN
    status_ns: Ints
    cpus: Ints  # where it mostly was
    running_ns: Ints
    waiting_ns: Ints
    delayed_ns: Ints
    longest_delay_ns: Ints  # of those that touch the cell


@dataclass(frozen=True)
class StackCells:
    """One level of a CPU's interrupt stack."""

    hard_ns: Ints  # in anything but a softirq
    soft_ns: Ints
    wide: list[FrameSpan]


def cells_of(edges: Ints, times: Ints) -> Ints:
    """The cell that holds each time, or the nearest one."""
    found: Ints = (edges.searchsorted(times, "right") - 1).clip(0, len(edges) - 2)
    return found


def load_cells(trace: Trace, edges: Ints) -> tuple[Ints, Mask]:
    """The mean time for which a CPU was busy, rounded up; and whether the state of any is known."""
    times = trace.cpu_spans.profile(None, edges).times
    busy, count = times[:, _BUSY].sum(axis=1), max(len(trace.cpus), 1)
    return (busy + count - 1) // count, busy + times[:, CpuState.IDLE] > 0


def cpu_cells(trace: Trace, cpus: list[int], edges: Ints) -> CpuCells:
    profile, lengths = trace.cpu_spans.profiles(cpus, edges), np.diff(edges)
    by_state, idle = profile.times[..., _BUSY], profile.times[..., CpuState.IDLE]
    busy = by_state.sum(axis=-1)
    at_rest = np.where(2 * idle >= lengths, CpuState.IDLE, CpuState.UNKNOWN)
    states = np.where(busy > 0, _BUSY[by_state.argmax(axis=-1)], at_rest)
    is_held = among(states, *IN_THREAD) & (2 * profile.lead > lengths)
    return CpuCells(busy, idle, states, np.where(is_held, profile.owner, ThreadId.UNKNOWN))


def thread_cells(trace: Trace, threads: list[int], edges: Ints) -> ThreadCells:
    profile, delays = trace.thread_spans.profiles(threads, edges), trace.delays.profiles(threads, edges)
    others = np.moveaxis(profile.times, -1, 0).copy()  # by status first, over which NumPy is far quicker
    running = others[Status.RUNNING].copy()
    others[Status.WOKEN] += others[Status.PREEMPTED]
    others[Status.RUNNING] = 0
    longest = others.max(axis=0)
    return ThreadCells(
        is_seen=longest + running > 0,
        statuses=others.argmax(axis=0),
        status_ns=longest,
        cpus=profile.owner,
        running_ns=running,
        waiting_ns=others[Status.WOKEN],
        delayed_ns=delays.times.sum(axis=-1),
        longest_delay_ns=delays.longest,
    )


def line_cells(trace: Trace, lines: list[int], edges: Ints) -> tuple[Ints, Ints]:
    """The time busy, and the time raised."""
    times = trace.frames.profiles(lines, edges).times
    return times[..., FrameState.COMPLETE] + times[..., FrameState.CUT], times[..., FrameState.RAISED]


def wide_cpu_spans(trace: Trace, cpus: list[int], view: Range, least_ns: int) -> list[list[CpuSpan]]:
    """The longest few of each, longest first."""
    return trace.cpu_spans.wide(cpus, view.begin, view.end, WIDE_SPANS, least_ns)


def wide_thread_spans(trace: Trace, threads: list[int], view: Range, least_ns: int) -> list[list[ThreadSpan]]:
    return trace.thread_spans.wide(threads, view.begin, view.end, WIDE_SPANS, least_ns)


def wide_frames(trace: Trace, lines: list[int], view: Range, least_ns: int) -> list[list[FrameSpan]]:
    return trace.frames.wide(lines, view.begin, view.end, WIDE_SPANS, least_ns)


def stack_cells(trace: Trace, cpu: int, view: Range, edges: Ints, levels: int, over_ns: int) -> list[StackCells]:
    """Outermost first. Frames longer than `over_ns` count as wide. This reads every span in view."""
    is_softirq = np.array([line.kind == LineKind.SOFTIRQ for line in trace.lines])
    found = [StackCells(np.zeros_like(edges[1:]), np.zeros_like(edges[1:]), []) for _ in range(levels)]
    for spans in trace.frames.scan(None, view.begin, view.end):
        spans = spans[(spans["cpu"] == cpu) & (spans["state"] != FrameState.RAISED)]
        for depth in distinct(spans["depth"][spans["depth"] < levels]).tolist():
            level, own = found[depth], spans[spans["depth"] == depth]
            is_soft = is_softirq[own["line"]]
            level.hard_ns[:] += time_in_cells(own[~is_soft], edges)
            level.soft_ns[:] += time_in_cells(own[is_soft], edges)
            level.wide.extend(map(FrameSpan.of, own[own["end"] - own["begin"] > over_ns]))
    return found


def time_in_cells(spans: Table, edges: Ints) -> Ints:
    offsets = edges - edges[0]

    def time_since(times: Ints) -> Ints:
        """At each edge, the sum of how long ago each of the times was."""
        times = np.sort(times.clip(edges[0], edges[-1])) - edges[0]
        passed = times.searchsorted(offsets)
        total: Ints = passed * offsets - np.append(0, times.cumsum())[passed]
        return total

    return np.diff(time_since(spans["begin"]) - time_since(spans["end"]))


def queue_cells(trace: Trace, cpu: int, view: Range, edges: Ints, most: int) -> Ints:
    """The most threads that waited at once in each cell, counted up to `most`. This reads every span in view."""
    peaks = np.zeros_like(edges[1:])
    for spans in trace.queues.scan(cpu, view.begin, view.end):
        spans = spans[spans["end"] > spans["begin"]]
        depths = spans["depth"].clip(0, most)
        for depth in distinct(depths).tolist():
            deep = spans[depths == depth]
            np.maximum(peaks, depth, out=peaks, where=_touched(edges, deep["begin"], deep["end"]))
    return peaks


def anomalous_cells(trace: Trace, cpu: int, view: Range, edges: Ints) -> Mask:
    found = np.zeros(len(edges) - 1, np.bool_)
    for spans in trace.anomalies.scan(cpu, view.begin, view.end):
        found[cells_of(edges, (spans["begin"] + spans["end"]) // 2)] = True
    return found


def lost_cells(trace: Trace, cpu: int | None, view: Range, edges: Ints) -> Mask:
    """Those that overlap a loss on the CPU; with None, on any."""
    losses = trace.losses_in(view.begin, view.end, cpu)
    if not losses:
        return np.zeros(len(edges) - 1, np.bool_)
    return _touched(edges, np.array([loss.begin_ns for loss in losses]), np.array([loss.end_ns for loss in losses]))


def covered_cells(trace: Trace, edges: Ints) -> Mask:
    """Whether every CPU was being recorded, so that an interrupt would have been seen."""
    facts = trace.facts
    if not facts.is_complete:
        return np.ones(len(edges) - 1, np.bool_)
    begins = np.sort([begin for _, begin, _ in facts.coverage])
    ends = np.sort([end for _, _, end in facts.coverage])
    middles = (edges[:-1] + edges[1:]) // 2
    found: Mask = begins.searchsorted(middles, "right") - ends.searchsorted(middles) >= len(facts.cpus)
    return found


def _touched(edges: Ints, begins: Ints, ends: Ints) -> Mask:
    """The cells that any of these stretches overlaps. One that takes no time touches the cell it is in."""
    width = len(edges) - 1
    first = (edges.searchsorted(begins, "right") - 1).clip(0, width)
    after = edges.searchsorted(np.maximum(ends, begins + 1)).clip(0, width)
    changes = np.bincount(first, minlength=width + 1) - np.bincount(after, minlength=width + 1)
    found: Mask = changes.cumsum()[:-1] > 0
    return found

"""Paints the rows of CPUs, disks, threads and interrupt lines. A row costs about the same at any zoom."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np
from textual.strip import Strip

from analyses.base.times import format_length
from analyses.detect.outliers import Outliers
from analyses.model.tables import CpuSpan, CpuState, FrameSpan, FrameState, LineKind, Status, ThreadId, ThreadSpan
from analyses.native.arrays import Ints, Mask, Table, among
from analyses.queries.io import disks
from analyses.queries.sched import cells as query
from analyses.queries.sched.cpus import IN_INTERRUPT
from analyses.queries.sched.irqs import line_kind
from analyses.queries.sched.threads import BLOCKED, WAITING
from analyses.trace import Trace
from tui.drawing.look import Ink
from tui.drawing.scale import Scale
from tui.timeline.cells import CODES, NARROWEST_LABEL, OTHERS_HATCH, OWN_HATCH, Cells, codes_by_state, runs
from tui.timeline.details import describe_request
from tui.timeline.tracks import Track, TrackKind

_CPU_INKS = {
    CpuState.UNKNOWN: Ink.UNKNOWN,
    CpuState.IDLE: Ink.IDLE,
    CpuState.USER: Ink.USER,
    CpuState.SYSCALL: Ink.SYSCALL,
    CpuState.RUNNING: Ink.KERNEL,
    CpuState.SOFTIRQ: Ink.SOFTIRQ,
    CpuState.INTERRUPT: Ink.INTERRUPT,
}
_STATUS_INKS = {
    Status.UNKNOWN: Ink.UNKNOWN,
    Status.RUNNING: Ink.USER,
    Status.WOKEN: Ink.WAITING,
    Status.PREEMPTED: Ink.WAITING,
    Status.SLEEPING: Ink.SLEEPING,
    Status.UNINTERRUPTIBLE: Ink.STUCK,
    Status.KERNEL_IDLE: Ink.SLEEPING,
    Status.STOPPED: Ink.STOPPED,
    Status.DEAD: Ink.NOTHING,
}
_SEEN_FROM_CELLS = 4
_HELD_UP = (Status.WOKEN, Status.UNINTERRUPTIBLE, Status.STOPPED)
_CPU_CODES, _STATUS_CODES = codes_by_state(CpuState, _CPU_INKS), codes_by_state(Status, _STATUS_INKS)


class Painter:
    """For one view of one trace. It remembers the rows that it has painted."""

    def __init__(self, trace: Trace, scale: Scale, marks: Outliers | None) -> None:
        self._trace = trace
        self._scale = scale
        self._marks = marks
        self._rare_delays = marks.delays if marks else None
        self._rare_interrupts = marks.interrupts if marks else None
        self._rows: dict[tuple[TrackKind, int], Strip] = {}
        self._cpu_states: dict[int, Ints] = {}
        self._wide_ns = 2 * NARROWEST_LABEL * scale.step  # from this length on, a span is labelled

    def row(self, track: Track) -> Strip:
        if (track.kind, track.number) not in self._rows:
            self.prepare([track])
        return self._rows[track.kind, track.number]

    def prepare(self, tracks: list[Track]) -> None:
        """Paint those of each kind together, in half the time."""
        paints: dict[TrackKind, Callable[[list[int]], Iterator[Cells]]] = {
            TrackKind.CPU: self._cpus,
            TrackKind.DISK: lambda numbers: map(self._disk, numbers),
            TrackKind.THREAD: self._threads,
            TrackKind.LINE: self._lines,
        }
        for kind, paint in paints.items():
            numbers = sorted({one.number for one in tracks if one.kind == kind and one[:2] not in self._rows})
            for number, cells in zip(numbers, paint(numbers) if numbers else (), strict=True):
                self._rows[kind, number] = cells.strip()

    def _cpu_cells(self, cpus: list[int]) -> query.CpuCells:
        found = query.cpu_cells(self._trace, cpus, self._scale.edges)
        self._cpu_states.update(zip(cpus, found.states, strict=True))
        return found

    def _cpus(self, cpus: list[int]) -> Iterator[Cells]:
        trace, scale, found = self._trace, self._scale, self._cpu_cells(cpus)
        together = Cells(backdrop(found, scale))
        together.paint((found.busy_ns > 0) & (together.inks == CODES[Ink.IDLE]), Ink.BRIEF)
        together.shade(found.busy_ns, scale.lengths, _CPU_CODES[found.states])
        wide = query.wide_cpu_spans(trace, cpus, scale.view, self._wide_ns)
        rare = np.maximum(
            self._hidden(self._rare_interrupts, "cpu", cpus), self._hidden(self._rare_delays, "cpu", cpus)
        )
        for cpu, cells, owners, spans, lengths in zip(cpus, together.rows(), found.threads, wide, rare, strict=True):
            cells.mark_rare(lengths)
            cells.mark(query.anomalous_cells(trace, cpu, scale.view, scale.edges), Ink.ANOMALY)
            for thread, first, after in _stays(owners):
                cells.label(first, after, trace.thread_name(thread, scale.time(after - 1)), may_shorten=True)
            for span in spans:
                self._label(cells, span, self._name_cpu_span(span))
            cells.hatch(lost_cells(trace, scale, cpu), OWN_HATCH)
            yield cells

    def _name_cpu_span(self, span: CpuSpan) -> str | None:
        if span.state in IN_INTERRUPT:
            return self._trace.line_label(span.detail)
        return self._trace.syscall_name(span.detail) if span.state == CpuState.SYSCALL else None

    def _threads(self, threads: list[int]) -> Iterator[Cells]:
        trace, scale = self._trace, self._scale
        found = query.thread_cells(trace, threads, scale.edges)
        running, waiting = found.running_ns, found.waiting_ns
        together = Cells(np.where(found.is_seen, _STATUS_CODES[found.statuses], CODES[Ink.NOTHING]))
        is_held_up = among(found.statuses, *_HELD_UP) & (found.status_ns > running)
        together.paint(~is_held_up & (running + waiting > 0), Ink.BRIEF)
        together.shade(np.where(is_held_up, 0, running), scale.lengths, self._modes(found))
        together.paint(2 * (found.delayed_ns - running - waiting) > scale.lengths, Ink.OVERDUE)
        rare = self._hidden(self._rare_delays, "thread", threads)
        if self._marks:
            longest = found.longest_delay_ns
            rare = np.where((longest >= self._marks.long_ns) & (longest < 2 * scale.step), longest, rare)
        wide = query.wide_thread_spans(trace, threads, scale.view, self._wide_ns)
        for cells, spans, lengths in zip(together.rows(), wide, rare, strict=True):
            cells.mark_rare(lengths)
            for span in spans:
                self._label(cells, span, self._name_thread_span(span))
            cells.hatch(self._lost, OTHERS_HATCH)
            yield cells

    def _modes(self, found: query.ThreadCells) -> Ints:
        """Where a thread ran for most of a cell, its CPU's row tells user from syscall from interrupted."""
        on_cpu = 2 * found.running_ns > self._scale.lengths
        cpus = set(found.cpus[on_cpu].tolist()).intersection(self._trace.cpus)
        if unread := sorted(cpus.difference(self._cpu_states)):
            self._cpu_cells(unread)
        modes = np.full(on_cpu.shape, CODES[Ink.USER])
        for cpu in cpus:
            modes = np.where(on_cpu & (found.cpus == cpu), _CPU_CODES[self._cpu_states[cpu]], modes)
        return modes

    def _name_thread_span(self, span: ThreadSpan) -> str | None:
        if span.state == Status.RUNNING:
            return f"CPU {span.cpu}"
        if span.state in WAITING:
            return f"waits {format_length(span.end - span.begin)}"
        return self._trace.syscall_name(span.syscall) if span.state in BLOCKED else None

    def _lines(self, lines: list[int]) -> Iterator[Cells]:
        trace, scale = self._trace, self._scale
        busy, raised = query.line_cells(trace, lines, scale.edges)
        inks = [Ink.SOFTIRQ if line_kind(trace, line) == LineKind.SOFTIRQ else Ink.INTERRUPT for line in lines]
        together = Cells(np.tile(self._quiet, (len(lines), 1)))
        together.paint(raised > 0, Ink.BRIEF)
        together.shade(busy, scale.lengths, np.array([[CODES[ink]] for ink in inks]), Ink.BRIEF)
        together.paint(2 * (raised - busy) > scale.lengths, Ink.WAITING)
        wide = query.wide_frames(trace, lines, scale.view, self._wide_ns)
        rare = self._hidden(self._rare_interrupts, "line", lines)
        for cells, spans, lengths in zip(together.rows(), wide, rare, strict=True):
            cells.mark_rare(lengths)
            for span in spans:
                self._label(cells, span, _name_frame(span))
            cells.hatch(self._lost, OTHERS_HATCH)
            yield cells

    def _disk(self, disk: int) -> Cells:
        trace, scale = self._trace, self._scale
        open_ns, cells = disks.depth_cells(trace, disk, scale.edges), Cells(self._quiet)
        cells.shade(open_ns, scale.lengths, CODES[Ink.DISK], Ink.BRIEF)
        cells.count((2 * open_ns + scale.lengths) // (2 * scale.lengths), Ink.DISK, least=2)
        for request in disks.describe_requests(trace, [disks.wide_requests(trace, disk, scale.view, self._wide_ns)]):
            first, after = scale.covered(request.begin_ns, request.begin_ns + (request.duration_ns or 0))
            cells.label(first, after, describe_request(request))
        cells.hatch(self._lost, OTHERS_HATCH)
        return cells

    def _label(self, cells: Cells, span: CpuSpan | ThreadSpan | FrameSpan, text: str | None) -> None:
        if text:
            cells.label(*self._scale.covered(span.begin, span.end), text)

    def _hidden(self, spans: Table | None, column: str, rows: list[int]) -> Ints:
        """By row and cell, the longest of the spans around it that are too short to be seen for what they are."""
        scale, longest = self._scale, np.zeros((len(rows), self._scale.width), np.int64)
        if spans is not None:
            lengths, places = spans["end"] - spans["begin"], np.searchsorted(rows, spans[column]).clip(0, len(rows) - 1)
            in_view = (spans["end"] > scale.view.begin) & (spans["begin"] < scale.view.end)
            is_hidden = in_view & (lengths < _SEEN_FROM_CELLS * scale.step) & (np.take(rows, places) == spans[column])
            middles = (spans["begin"] + lengths // 2)[is_hidden]
            np.maximum.at(longest, (places[is_hidden], scale.cells(middles)), lengths[is_hidden])
        return longest

    @cached_property
    def _lost(self) -> Mask:
        return lost_cells(self._trace, self._scale, None)

    @cached_property
    def _quiet(self) -> Ints:
        return np.where(query.covered_cells(self._trace, self._scale.edges), CODES[Ink.IDLE], CODES[Ink.UNKNOWN])


def backdrop(found: query.CpuCells, scale: Scale) -> Ints:
    return np.where(2 * (found.busy_ns + found.idle_ns) >= scale.lengths, CODES[Ink.IDLE], CODES[Ink.UNKNOWN])


def _stays(owners: Ints) -> Iterator[tuple[int, int, int]]:
    """Each thread's runs of cells. Where only slivers part them, the widest stands for them all."""
    numbers = owners.tolist()
    wide = [range(first, after) for first, after in runs(owners) if after - first >= NARROWEST_LABEL]
    for thread, group in groupby(wide, lambda run: numbers[run.start]):
        if thread >= ThreadId.FIRST:
            widest = max(group, key=len)
            yield thread, widest.start, widest.stop


def _name_frame(span: FrameSpan) -> str:
    what = "raised" if span.state == FrameState.RAISED else format_length(span.end - span.begin)
    return f"{what} on CPU {span.cpu}"


def lost_cells(trace: Trace, scale: Scale, cpu: int | None) -> Mask:
    return query.lost_cells(trace, cpu, scale.view, scale.edges)


painter = lru_cache(maxsize=8)(Painter)

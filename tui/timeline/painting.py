"""Paints the rows of CPUs, disks, threads and interrupt lines. A row costs about the same at any zoom."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np
from textual.strip import Strip

from analyses.base.times import format_length
from analyses.model.tables import CpuSpan, CpuState, FrameSpan, FrameState, LineKind, Status, ThreadId, ThreadSpan
from analyses.native.arrays import Ints, Mask, Table
from analyses.queries import cells as query
from analyses.queries import disks
from analyses.queries.cpus import IN_INTERRUPT
from analyses.queries.irqs import line_kind
from analyses.queries.threads import BLOCKED, WAITING
from analyses.trace import Trace
from analyses.triage.landmarks import Landmarks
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


def line_ink(trace: Trace, line: int) -> Ink:
    return Ink.SOFTIRQ if line_kind(trace, line) == LineKind.SOFTIRQ else Ink.INTERRUPT


class Painter:
    """For one view of one trace. It remembers the rows that it has painted."""

    def __init__(self, trace: Trace, scale: Scale, marks: Landmarks | None) -> None:
        self._trace = trace
        self._scale = scale
        self._marks = marks
        self._rows: dict[Track, Strip] = {}
        self._cpus: dict[int, query.CpuCells] = {}
        self._wide_ns = 2 * NARROWEST_LABEL * scale.step  # from this length on, a span is labelled

    def row(self, track: Track) -> Strip:
        if track not in self._rows:
            paint = {
                TrackKind.CPU: self._cpu,
                TrackKind.DISK: self._disk,
                TrackKind.THREAD: self._thread,
                TrackKind.LINE: self._line,
            }[track.kind]
            self._rows[track] = paint(track.number).strip()
        return self._rows[track]

    def _cpu_cells(self, cpu: int) -> query.CpuCells:
        if cpu not in self._cpus:
            self._cpus[cpu] = query.cpu_cells(self._trace, cpu, self._scale.edges)
        return self._cpus[cpu]

    def _cpu(self, cpu: int) -> Cells:
        trace, scale, found = self._trace, self._scale, self._cpu_cells(cpu)
        cells = Cells(backdrop(found, scale))
        cells.shade(found.busy_ns, scale.lengths, _CPU_CODES[found.states])
        if marks := self._marks:
            frames = marks.interrupts[marks.interrupts["cpu"] == cpu]
            cells.mark_rare(np.maximum(self._hidden(frames), self._hidden(marks.delays[marks.delays["cpu"] == cpu])))
        cells.mark(query.anomalous_cells(trace, cpu, scale.view, scale.edges), Ink.ANOMALY)
        for thread, first, after in _stays(found.threads):
            cells.label(first, after, trace.thread_name(thread, scale.time(after - 1)), may_shorten=True)
        if found.longest_ns >= self._wide_ns:
            for span in query.wide_cpu_spans(trace, cpu, scale.view, self._wide_ns):
                self._label(cells, span, self._name_cpu_span(span))
        cells.hatch(lost_cells(trace, scale, cpu), OWN_HATCH)
        return cells

    def _name_cpu_span(self, span: CpuSpan) -> str | None:
        if span.state in IN_INTERRUPT:
            return self._trace.line_label(span.detail)
        return self._trace.syscall_name(span.detail) if span.state == CpuState.SYSCALL else None

    def _thread(self, thread: int) -> Cells:
        trace, scale = self._trace, self._scale
        found = query.thread_cells(trace, thread, scale.edges)
        running, waiting = found.running_ns, found.waiting_ns
        on_cpu = 2 * running > scale.lengths  # then its CPU's row tells user from syscall from interrupted
        modes = np.full(scale.width, CODES[Ink.USER])
        for cpu in set(found.cpus[on_cpu].tolist()).intersection(trace.cpus):
            own = on_cpu & (found.cpus == cpu)
            modes[own] = _CPU_CODES[self._cpu_cells(cpu).states[own]]
        cells = Cells(np.where(found.is_seen, _STATUS_CODES[found.statuses], CODES[Ink.NOTHING]))
        is_held_up = np.isin(found.statuses, _HELD_UP) & (found.status_ns > running)
        cells.paint(~is_held_up & (running + waiting > 0), Ink.BRIEF)
        cells.shade(np.where(is_held_up, 0, running), scale.lengths, modes)
        cells.paint(2 * (found.delayed_ns - running - waiting) > scale.lengths, Ink.OVERDUE)
        if marks := self._marks:
            is_hidden = (found.longest_delay_ns >= marks.long_ns) & (found.longest_delay_ns < 2 * scale.step)
            ranked = self._hidden(marks.delays[marks.delays["thread"] == thread])
            cells.mark_rare(np.where(is_hidden, found.longest_delay_ns, ranked))
        if found.longest_ns >= self._wide_ns:
            for span in query.wide_thread_spans(trace, thread, scale.view, self._wide_ns):
                self._label(cells, span, self._name_thread_span(span))
        cells.hatch(self._lost, OTHERS_HATCH)
        return cells

    def _name_thread_span(self, span: ThreadSpan) -> str | None:
        if span.state == Status.RUNNING:
            return f"CPU {span.cpu}"
        if span.state in WAITING:
            return f"waits {format_length(span.end - span.begin)}"
        return self._trace.syscall_name(span.syscall) if span.state in BLOCKED else None

    def _line(self, line: int) -> Cells:
        trace, scale = self._trace, self._scale
        found = query.line_cells(trace, line, scale.edges)
        raised, busy = found.raised_ns, found.busy_ns
        cells = Cells(self._quiet)
        cells.paint(raised > 0, Ink.BRIEF)
        cells.shade(busy, scale.lengths, CODES[line_ink(trace, line)], Ink.BRIEF)
        cells.paint(2 * (raised - busy) > scale.lengths, Ink.WAITING)
        if self._marks:
            cells.mark_rare(self._hidden(self._marks.interrupts[self._marks.interrupts["line"] == line]))
        if found.longest_ns >= self._wide_ns:
            for span in query.wide_frames(trace, line, scale.view, self._wide_ns):
                self._label(cells, span, _name_frame(span))
        cells.hatch(self._lost, OTHERS_HATCH)
        return cells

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

    def _hidden(self, spans: Table) -> Ints:
        """For each cell, the longest of those around it that are too short to be seen for what they are."""
        scale, lengths = self._scale, spans["end"] - spans["begin"]
        in_view = (spans["end"] > scale.view.begin) & (spans["begin"] < scale.view.end)
        is_hidden = in_view & (lengths < _SEEN_FROM_CELLS * scale.step)
        longest = np.zeros(scale.width, np.int64)
        np.maximum.at(longest, scale.cells((spans["begin"] + lengths // 2)[is_hidden]), lengths[is_hidden])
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


@lru_cache(maxsize=8)
def painter(trace: Trace, scale: Scale, marks: Landmarks | None) -> Painter:
    return Painter(trace, scale, marks)

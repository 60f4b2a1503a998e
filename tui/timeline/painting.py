"""Paints the rows of CPUs, threads and interrupt lines. A row costs about the same at any zoom."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np
from textual.strip import Strip

from analyses.base.times import format_length
from analyses.index.table import Profile, Row, SpanTable
from analyses.model.tables import CpuSpan, CpuState, FrameSpan, FrameState, LineKind, Status, ThreadId, ThreadSpan
from analyses.native.arrays import Ints, Mask, Table
from analyses.queries.threads import BLOCKED, WAITING
from analyses.trace import Trace
from analyses.triage.landmarks import Landmarks
from tui.drawing.look import Ink
from tui.drawing.scale import Scale
from tui.timeline.cells import CODES, NARROWEST_LABEL, OTHERS_HATCH, OWN_HATCH, Cells, codes, runs
from tui.timeline.tracks import Kind, Track

_CPU_INKS = codes(Ink.UNKNOWN, Ink.IDLE, Ink.USER, Ink.SYSCALL, Ink.KERNEL, Ink.SOFTIRQ, Ink.INTERRUPT)
_BUSY = slice(CpuState.USER, len(CpuState))
STATUS_INKS = {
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
_STATUS_INKS = codes(*STATUS_INKS.values())
_WIDE_SPANS = 24  # labelled in one row
_CELLS_PER_DELAY = 8  # a CPU's row marks no more delays than this leaves room for


def line_ink(trace: Trace, line: int) -> Ink:
    return Ink.SOFTIRQ if trace.lines[line].kind == LineKind.SOFTIRQ else Ink.INTERRUPT


class Painter:
    """For one view of one trace. It remembers the rows that it has painted."""

    def __init__(self, trace: Trace, scale: Scale, marks: Landmarks | None) -> None:
        self._trace = trace
        self._scale = scale
        self._marks = marks
        self._rows: dict[Track, Strip] = {}
        self._cpus: dict[int, tuple[Profile, Ints]] = {}

    def row(self, track: Track) -> Strip:
        if track not in self._rows:
            paint = {Kind.CPU: self._cpu, Kind.THREAD: self._thread, Kind.LINE: self._line}[track.kind]
            self._rows[track] = paint(track.number).strip()
        return self._rows[track]

    def _cpu_states(self, cpu: int) -> tuple[Profile, Ints]:
        """The state that stands for each cell: what the CPU was most busy with, if with anything."""
        if cpu not in self._cpus:
            profile = self._trace.cpu_spans.profile(cpu, self._scale.edges)
            busy = profile.times[:, _BUSY]
            is_idle = 2 * profile.times[:, CpuState.IDLE] >= self._scale.lengths
            rest = np.where(is_idle, CpuState.IDLE, CpuState.UNKNOWN)
            self._cpus[cpu] = profile, np.where(busy.any(axis=1), CpuState.USER + busy.argmax(axis=1), rest)
        return self._cpus[cpu]

    def _cpu(self, cpu: int) -> Cells:
        trace, scale = self._trace, self._scale
        profile, states = self._cpu_states(cpu)
        cells = Cells(_CPU_INKS[states])
        cells.shade(profile.times[:, _BUSY].sum(axis=1), scale.lengths)
        if self._marks:
            self._tick(cells, self._marks.interrupts[self._marks.interrupts["cpu"] == cpu])
            delays = self._narrow(self._marks.delays[self._marks.delays["cpu"] == cpu], NARROWEST_LABEL)
            cells.mark(self._middles(delays[: scale.width // _CELLS_PER_DELAY]), Ink.DELAY)
        if cpu in self._anomalous_cpus:
            cells.mark(self._anomalies(cpu), Ink.ANOMALY)
        is_thread = (states >= CpuState.USER) & (states < CpuState.SOFTIRQ) & (2 * profile.lead > scale.lengths)
        owners = np.where(is_thread, profile.owner, ThreadId.UNKNOWN)
        for thread, first, after in _stays(owners):
            cells.label(first, after, trace.thread_name(thread, scale.time(after - 1)), may_shorten=True)
        self._label_spans(cells, trace.cpu_spans, CpuSpan, cpu, profile, self._name_cpu_span)
        cells.hatch(lost_cells(trace, scale, cpu), OWN_HATCH)
        return cells

    def _name_cpu_span(self, span: CpuSpan) -> str | None:
        if span.state >= CpuState.SOFTIRQ:
            return self._trace.line_label(span.detail)
        return self._trace.syscall_name(span.detail) if span.state == CpuState.SYSCALL else None

    def _thread(self, thread: int) -> Cells:
        trace, scale = self._trace, self._scale
        profile = trace.thread_spans.profile(thread, scale.edges)
        times = profile.times
        running, waiting = times[:, Status.RUNNING], times[:, Status.WOKEN] + times[:, Status.PREEMPTED]
        inks = np.where(times.any(axis=1), _STATUS_INKS[times.argmax(axis=1)], CODES[Ink.NOTHING])
        is_stuck = 2 * times[:, Status.UNINTERRUPTIBLE] > scale.lengths
        active = np.where(is_stuck, 0, running + waiting)
        mostly = np.where(waiting > running, CODES[Ink.WAITING], CODES[Ink.USER])
        inks = np.where(active > 0, mostly, inks)
        on_cpu = 2 * running > scale.lengths  # then its CPU's row tells user from syscall from interrupted
        for cpu in set(profile.owner[on_cpu].tolist()).intersection(trace.cpus):
            own = on_cpu & (profile.owner == cpu)
            inks[own] = _CPU_INKS[self._cpu_states(cpu)[1][own]]
        cells = Cells(inks)
        cells.shade(active, scale.lengths)
        delays = trace.delays.profile(thread, scale.edges)
        delayed = delays.times.sum(axis=1)
        cells.paint(2 * (delayed - running - waiting) > scale.lengths, Ink.OVERDUE)
        if self._marks:
            is_hidden = (delays.longest >= self._marks.long_ns) & (delays.longest < 2 * scale.step)
            cells.mark(is_hidden, Ink.DELAY)
            blocked = self._narrow(self._marks.delays[self._marks.delays["thread"] == thread], NARROWEST_LABEL)
            cells.mark(self._middles(blocked), Ink.DELAY)
        self._label_spans(cells, trace.thread_spans, ThreadSpan, thread, profile, self._name_thread_span)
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
        profile = trace.frames.profile(line, scale.edges)
        raised = profile.times[:, FrameState.RAISED]
        busy = profile.times[:, FrameState.COMPLETE] + profile.times[:, FrameState.CUT]
        quiet = np.where(self._is_covered, CODES[Ink.IDLE], CODES[Ink.UNKNOWN])
        is_raised = (raised > 0) & ((busy == 0) | (2 * (raised - busy) > scale.lengths))
        cells = Cells(np.select([is_raised, busy > 0], [CODES[Ink.WAITING], CODES[line_ink(trace, line)]], quiet))
        cells.shade(np.where(is_raised, raised, busy), scale.lengths)
        if self._marks:
            self._tick(cells, self._marks.interrupts[self._marks.interrupts["line"] == line])
        self._label_spans(cells, trace.frames, FrameSpan, line, profile, _name_frame)
        cells.hatch(self._lost, OTHERS_HATCH)
        return cells

    def _label_spans(
        self,
        cells: Cells,
        table: SpanTable[Row],
        row: type[Row],
        track: int,
        profile: Profile,
        name: Callable[[Row], str | None],
    ) -> None:
        scale, least = self._scale, 2 * NARROWEST_LABEL * self._scale.step
        if profile.longest.max() < least:
            return
        for values in table.longest(track, scale.view.begin, scale.view.end, _WIDE_SPANS, least).tolist():
            if text := name(row(*values)):
                cells.label(*scale.covered(*values[1:3]), text)

    def _narrow(self, spans: Table, cells: int) -> Table:
        """Those in view that are too short to be seen for what they are."""
        view = self._scale.view
        in_view = (spans["end"] > view.begin) & (spans["begin"] < view.end)
        return spans.compress(in_view & (spans["end"] - spans["begin"] < cells * self._scale.step))

    def _middles(self, spans: Table) -> Ints:
        return self._scale.cells((spans["begin"] + spans["end"]) // 2)

    def _tick(self, cells: Cells, frames: Table) -> None:
        for frame in self._narrow(frames, 1):
            cells.mark(self._middles(frame), line_ink(self._trace, int(frame["line"])))

    @cached_property
    def _lost(self) -> Mask:
        return lost_cells(self._trace, self._scale, None)

    @cached_property
    def _is_covered(self) -> Mask:
        """Whether every CPU was being recorded, so that an interrupt would have been seen."""
        facts, edges = self._trace.facts, self._scale.edges
        if not facts.is_complete:
            return np.ones(self._scale.width, np.bool_)
        begins, ends = np.sort(np.array(facts.coverage, np.int64).reshape(-1, 3)[:, 1:], axis=0).T
        middles = (edges[:-1] + edges[1:]) // 2
        found: Mask = begins.searchsorted(middles, "right") - ends.searchsorted(middles) >= len(facts.cpus)
        return found

    @cached_property
    def _anomalous_cpus(self) -> set[int]:
        return set(self._trace.anomalies.peaks()[0].tolist())

    def _anomalies(self, cpu: int) -> Mask:
        found = np.zeros(self._scale.width, np.bool_)
        for spans in self._trace.anomalies.scan(cpu, self._scale.view.begin, self._scale.view.end):
            found[self._middles(spans)] = True
        return found


def _stays(owners: Ints) -> Iterator[tuple[int, int, int]]:
    """Each thread's runs of cells. Where only slivers part them, the widest stands for them all."""
    numbers = owners.tolist()
    wide = [(numbers[first], first, after) for first, after in runs(owners) if after - first >= NARROWEST_LABEL]
    for thread, group in groupby(wide, lambda run: run[0]):
        if thread >= ThreadId.FIRST:
            yield max(group, key=lambda run: run[2] - run[1])


def _name_frame(span: FrameSpan) -> str:
    what = "raised" if span.state == FrameState.RAISED else format_length(span.end - span.begin)
    return f"{what} on CPU {span.cpu}"


def lost_cells(trace: Trace, scale: Scale, cpu: int | None) -> Mask:
    losses = trace.losses_in(scale.view.begin, scale.view.end, cpu)
    if not losses:
        return np.zeros(scale.width, np.bool_)
    return scale.touched(*np.array([(loss.begin_ns, loss.end_ns) for loss in losses]).T)


@lru_cache(maxsize=8)
def painter(trace: Trace, scale: Scale, marks: Landmarks | None) -> Painter:
    return Painter(trace, scale, marks)

"""Where a step, or a jump to a related thread, takes the cursor."""

from typing import Any

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.times import Range, format_time
from analyses.index.table import SpanTable
from analyses.model.tables import CpuState, FrameState, Status, ThreadId, WakerFlag
from analyses.queries.threads import BLOCKED
from analyses.trace import Trace
from tui.timeline.tracks import CPU_KINDS, HEADINGS, Kind, Track


def _table(trace: Trace, track: Track) -> SpanTable[Any]:
    tables: dict[Kind, SpanTable[Any]] = {
        Kind.QUEUE: trace.queues,
        Kind.LINE: trace.frames,
        Kind.THREAD: trace.thread_spans,
    }
    return tables.get(track.kind, trace.cpu_spans)


def span_at(trace: Trace, track: Track, time: int) -> Range | None:
    """The stretch that the row shows as one state."""
    if track.kind in HEADINGS:
        return None
    if track.kind == Kind.STACK:
        frames = trace.frames.rows(None, time, time + 1)
        is_own = (frames["cpu"] == track.number) & (frames["depth"] == track.level)
        frames = frames[is_own & (frames["state"] != FrameState.RAISED)]
        return Range(int(frames["begin"][0]), int(frames["end"][0])) if len(frames) else None
    span = _table(trace, track).at(track.number, time)
    return Range(*span.values()[1:3]).clip(trace.whole) if span else None


def step(trace: Trace, track: Track, time: int, direction: int) -> int | None:
    """When the row next changes state, or last did."""
    if track.kind in HEADINGS:
        return None
    keep = (lambda spans: spans["state"] >= CpuState.SOFTIRQ) if track.kind == Kind.STACK else None
    found = [_table(trace, track).neighbour(track.number, time, direction, keep)]
    if track.kind == Kind.THREAD:
        found.append(trace.delays.neighbour(track.number, time, direction))
        stay = trace.thread_spans.at(track.number, time - (direction < 0))
        if stay and stay.state == Status.RUNNING:  # its CPU's row has its syscalls and interrupts
            found.append(trace.cpu_spans.neighbour(stay.cpu, time, direction))
    times = [span.values()[1] for span in found if span]
    return min((t for t in times if t <= trace.whole.end), key=lambda t: direction * t, default=None)


def thread_on(trace: Trace, track: Track, time: int) -> int:
    """The thread that a row is about at that time."""
    thread: int = ThreadId.UNKNOWN
    if track.kind in (Kind.THREAD, Kind.PROCESS):
        thread = track.number
    elif track.kind in CPU_KINDS and (span := trace.cpu_spans.at(track.number, time)):
        thread = span.thread
    elif track.kind == Kind.LINE and (frame := trace.frames.at(track.number, time)):
        thread = frame.thread
    if thread < ThreadId.FIRST:
        raise TraceError("no thread is under the cursor")
    return thread


def interrupt_on(trace: Trace, track: Track, time: int) -> int | None:
    """The line that is innermost on the row's CPU."""
    span = trace.cpu_spans.at(track.number, time) if track.kind in CPU_KINDS else None
    return span.detail if span and span.state >= CpuState.SOFTIRQ else None


def delayed_on(trace: Trace, track: Track, time: int) -> list[int]:
    """The threads that were delayed on the row's CPU at that time, or else the row's own."""
    frame = trace.frames.at(track.number, time) if track.kind == Kind.LINE else None
    if frame or track.kind in CPU_KINDS:
        delays = trace.delays.rows(None, time, time + 1)
        if threads := delays["thread"][delays["cpu"] == (frame.cpu if frame else track.number)].tolist():
            return list(threads)
    return [thread_on(trace, track, time)]


def waker(trace: Trace, thread: int, time: int) -> tuple[Track, int, str]:
    """What ends the sleep that the thread is in, or ended its last one: its row, the time, and that in words."""
    span = trace.thread_spans.at(thread, time)
    if span and span.state in BLOCKED:
        when = span.end
    else:
        span = trace.thread_spans.neighbour(thread, time + 1, -1, lambda spans: spans["state"] == Status.WOKEN)
        when = span.begin if span else time
    name = trace.thread_label(thread, when)
    if span is None or not (span.waker_line or span.waker >= ThreadId.FIRST):
        raise TraceError(f"the trace does not show what woke {name}")
    if span.waker_line:
        track, who = Track(Kind.CPU, span.waker_cpu), trace.line_label(span.waker_line)
    else:
        track, who = Track(Kind.THREAD, span.waker), trace.thread_label(span.waker, when)
    likely = " likely" if span.waker_flags & WakerFlag.GUESSED else ""
    return track, when, f"{who}{likely} woke {name} at {format_time(when)}, on CPU {span.waker_cpu}"


def next_run(trace: Trace, thread: int, time: int) -> tuple[Track, int, str]:
    span = trace.thread_spans.neighbour(thread, time, 1, lambda spans: np.asarray(spans["state"] == Status.RUNNING))
    name = trace.thread_label(thread, time)
    if span is None:
        raise TraceError(f"{name} does not run again in this trace")
    return Track(Kind.CPU, span.cpu), span.begin, f"{name} next runs on CPU {span.cpu}, at {format_time(span.begin)}"

"""Where a step, or a jump to a related thread, takes the cursor."""

from collections.abc import Callable
from typing import NamedTuple

from analyses.base.errors import TraceError
from analyses.base.times import Range, format_time
from analyses.model.application import AppSpan
from analyses.model.tables import BlockSpan, CpuSpan, FrameSpan, PowerSpan, QueueSpan, ThreadId, ThreadSpan, WakerFlag
from analyses.queries.events.listing import Event
from analyses.queries.io import disks
from analyses.queries.sched import moments, power, steps
from analyses.queries.sched.cpus import IN_INTERRUPT
from analyses.trace import Trace
from tui.timeline.tracks import CPU_KINDS, HEADINGS, POWERS, Track, TrackKind

_STEPS: dict[TrackKind, Callable[[Trace, int, int, int], int | None]] = {
    TrackKind.CPU: steps.cpu_step,
    TrackKind.STACK: steps.stack_step,
    TrackKind.QUEUE: steps.queue_step,
    TrackKind.LINE: steps.line_step,
    TrackKind.THREAD: steps.thread_step,
    TrackKind.DISK: steps.disk_step,
    TrackKind.FREQUENCY: steps.frequency_step,
    TrackKind.IDLE: steps.idle_step,
}


class Jump(NamedTuple):
    track: Track
    time: int
    message: str


def track_of(trace: Trace, event: Event) -> Track | None:
    """The row of its CPU. An application's event may name none, or one that the kernel's trace lacks."""
    return Track(TrackKind.CPU, event.cpu) if event.cpu is not None and event.cpu in trace.cpus else None


def span_at(trace: Trace, track: Track, time: int) -> Range | None:
    """The stretch that the row shows as one state."""
    span: AppSpan | CpuSpan | FrameSpan | PowerSpan | QueueSpan | BlockSpan | ThreadSpan | None
    match track.kind:
        case TrackKind.CPU:
            span = moments.cpu_span_at(trace, track.number, time)
        case TrackKind.STACK:
            span = moments.stack_frame_at(trace, track.number, track.level, time)
        case TrackKind.QUEUE:
            span = moments.queue_span_at(trace, track.number, time)
        case TrackKind.LINE:
            span = moments.frame_at(trace, track.number, time)
        case TrackKind.THREAD:
            span = moments.thread_span_at(trace, track.number, time)
        case TrackKind.DISK:
            span = next(iter(disks.requests_at(trace, track.number, time)), None)
        case TrackKind.FREQUENCY | TrackKind.IDLE:
            span = power.level_at(trace, POWERS[track.kind], track.number, time)
        case TrackKind.OWN:
            span = next(iter(track.own.spans_at(time)), None) if track.own else None
        case TrackKind.SECTION | TrackKind.GROUP | TrackKind.PROCESS:
            span = None
    return Range(span.begin, span.end).clip(trace.whole) if span else None


def step(trace: Trace, track: Track, time: int, direction: int) -> int | None:
    """When the row next changes state, or last did."""
    if track.own:
        return track.own.step(time, direction)
    return None if track.kind in HEADINGS else _STEPS[track.kind](trace, track.number, time, direction)


def cpu_of(trace: Trace, track: Track, time: int) -> int | None:
    """The CPU that a row is about at that time."""
    if track.kind == TrackKind.LINE and (frame := moments.frame_at(trace, track.number, time)):
        return frame.cpu
    return track.number if track.kind in CPU_KINDS else None


def thread_on(trace: Trace, track: Track, time: int) -> int:
    """The thread that a row is about at that time."""
    thread: int = ThreadId.UNKNOWN
    if track.kind in (TrackKind.THREAD, TrackKind.PROCESS, TrackKind.OWN):
        thread = track.number
    elif track.kind in CPU_KINDS and (span := moments.cpu_span_at(trace, track.number, time)):
        thread = span.thread
    elif track.kind == TrackKind.LINE and (frame := moments.frame_at(trace, track.number, time)):
        thread = frame.thread
    elif track.kind == TrackKind.DISK and (requests := disks.requests_at(trace, track.number, time)):
        thread = requests[0].thread
    if thread < ThreadId.FIRST:
        raise TraceError("no thread is under the cursor")
    return thread


def interrupt_on(trace: Trace, track: Track, time: int) -> int | None:
    """The line that is innermost on the row's CPU."""
    span = moments.cpu_span_at(trace, track.number, time) if track.kind in CPU_KINDS else None
    return span.detail if span and span.state in IN_INTERRUPT else None


def delayed_on(trace: Trace, track: Track, time: int) -> list[int]:
    """The threads that were delayed on the row's CPU at that time, or else the row's own."""
    cpu = cpu_of(trace, track, time)
    delayed = [] if cpu is None else moments.delayed_threads(trace, cpu, time)
    return delayed or [thread_on(trace, track, time)]


def waker(trace: Trace, thread: int, time: int) -> Jump:
    """What ends the sleep that the thread is in, or ended its last one."""
    waking = moments.waking_at(trace, thread, time)
    span, when = (waking.span, waking.time) if waking else (None, time)
    name = trace.thread_label(thread, when)
    if span is None or not (span.waker_line or span.waker >= ThreadId.FIRST):
        raise TraceError(f"the trace does not show what woke {name}")
    if span.waker_line:
        track, who = Track(TrackKind.CPU, span.waker_cpu), trace.line_label(span.waker_line)
    else:
        track, who = Track(TrackKind.THREAD, span.waker), trace.thread_label(span.waker, when)
    likely = " likely" if span.waker_flags & WakerFlag.GUESSED else ""
    return Jump(track, when, f"{who}{likely} woke {name} at {format_time(when)}, on CPU {span.waker_cpu}")


def woken(trace: Trace, thread: int, time: int) -> Jump:
    """Of those that it woke in its present or last stay on a CPU: the next, or else the last."""
    spans, name = moments.woken_from(trace, thread, time), trace.thread_label(thread, time)
    if not spans:
        raise TraceError(f"{name} woke no thread around here")
    span = next((span for span in spans if span.begin >= time), spans[-1])
    message = f"{name} woke {trace.thread_label(span.thread, span.begin)} at {format_time(span.begin)}"
    return Jump(Track(TrackKind.THREAD, span.thread), span.begin, message)


def next_run(trace: Trace, thread: int, time: int) -> Jump:
    span = steps.next_stay(trace, thread, time)
    name = trace.thread_label(thread, time)
    if span is None:
        raise TraceError(f"{name} does not run again in this trace")
    message = f"{name} next runs on CPU {span.cpu}, at {format_time(span.begin)}"
    return Jump(Track(TrackKind.CPU, span.cpu), span.begin, message)

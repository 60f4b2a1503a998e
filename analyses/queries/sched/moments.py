"""What a CPU, a thread or an interrupt line was in at one instant. None: the trace shows nothing there."""

from dataclasses import dataclass

from analyses.model.tables import AnomalySpan, CpuSpan, DelaySpan, FrameSpan, FrameState, QueueSpan, Status, ThreadSpan
from analyses.queries.sched.threads import BLOCKED, WAITING
from analyses.trace import Trace

_NEAR_NS = 50_000_000


@dataclass(frozen=True)
class ThreadMoment:
    span: ThreadSpan
    delay: DelaySpan | None
    cpu: CpuSpan | None  # what the CPU did that the thread ran on, or waited for


@dataclass(frozen=True)
class Waking:
    time: int
    span: ThreadSpan  # whose waker columns say who it was


def cpu_span_at(trace: Trace, cpu: int, time: int) -> CpuSpan | None:
    return trace.cpu_spans.at(cpu, time)


def thread_span_at(trace: Trace, thread: int, time: int) -> ThreadSpan | None:
    return trace.thread_spans.at(thread, time)


def queue_span_at(trace: Trace, cpu: int, time: int) -> QueueSpan | None:
    return trace.queues.at(cpu, time)


def frame_at(trace: Trace, line: int, time: int) -> FrameSpan | None:
    """If the line is busy on several CPUs, the instance that ends last."""
    return trace.frames.at(line, time)


def stack_frame_at(trace: Trace, cpu: int, depth: int, time: int) -> FrameSpan | None:
    frames = trace.frames.rows(None, time, time + 1)
    frames = frames[(frames["cpu"] == cpu) & (frames["depth"] == depth) & (frames["state"] != FrameState.RAISED)]
    return FrameSpan.of(frames[0]) if len(frames) else None


def anomaly_at(trace: Trace, cpu: int, time: int) -> AnomalySpan | None:
    spans = trace.anomalies.rows(cpu, time, time + 1)
    return AnomalySpan.of(spans[0]) if len(spans) else None


def thread_at(trace: Trace, thread: int, time: int) -> ThreadMoment | None:
    span = trace.thread_spans.at(thread, time)
    if span is None or span.state in (Status.DEAD, Status.UNKNOWN):
        return None
    on_cpu = trace.cpu_spans.at(span.cpu, time) if span.state in (Status.RUNNING, *WAITING) else None
    return ThreadMoment(span, trace.delays.at(thread, time), on_cpu)


def why_unseen(trace: Trace, thread: int, time: int) -> str:
    """For when `thread_at` has nothing."""
    facts = trace.threads[thread]
    if time < facts["born"]:
        return "not yet started"
    return "exited" if 0 <= facts["died"] <= time else "unknown"


def delayed_threads(trace: Trace, cpu: int, time: int) -> list[int]:
    delays = trace.delays.rows(None, time, time + 1)
    threads: list[int] = delays["thread"][delays["cpu"] == cpu].tolist()
    return threads


def waking_at(trace: Trace, thread: int, time: int) -> Waking | None:
    """The end of the sleep that the thread is in, or else of its last one."""
    span = trace.thread_spans.at(thread, time)
    if span and span.state in BLOCKED:
        return Waking(span.end, span)
    span = trace.thread_spans.neighbour(thread, time + 1, -1, lambda spans: spans["state"] == Status.WOKEN)
    return Waking(span.begin, span) if span else None


def woken_from(trace: Trace, thread: int, time: int) -> list[ThreadSpan]:
    """The wake-ups that the thread made in its present or last stay on a CPU, near that time. The first come first."""
    stay = trace.thread_spans.neighbour(thread, time + 1, -1, lambda spans: spans["state"] == Status.RUNNING)
    if stay is None:
        return []
    middle = min(time, stay.end)
    begin, end = max(stay.begin, middle - _NEAR_NS), min(stay.end, middle + _NEAR_NS) + 1
    found: list[ThreadSpan] = []
    for spans in trace.thread_spans.scan(None, begin, end):
        is_its = (spans["state"] == Status.WOKEN) & (spans["waker"] == thread) & (spans["waker_line"] == 0)
        found += map(ThreadSpan.of, spans[is_its & (spans["begin"] >= begin)])
    return sorted(found, key=lambda span: span.begin)

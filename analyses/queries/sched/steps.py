"""When something next changes after a time, or with the direction -1 last did before it. None: it does not."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from analyses.index.table import SpanTable
from analyses.model.tables import Anomaly, CpuSpan, DelaySpan, Status, ThreadSpan
from analyses.native.arrays import among
from analyses.queries.health import ANOMALY_NAMES
from analyses.queries.sched.cpus import IN_INTERRUPT
from analyses.trace import Trace


@dataclass(frozen=True)
class Flaw:
    """An anomaly, or the beginning of a loss."""

    time: int
    cpu: int
    what: str


def _nearest(trace: Trace, direction: int, *spans: CpuSpan | DelaySpan | ThreadSpan | None) -> int | None:
    times = [span.begin for span in spans if span and span.begin <= trace.whole.end]
    return min(times, key=lambda time: direction * time, default=None)


def _step_in(
    table: Callable[[Trace], SpanTable[Any]], trace: Trace, track: int, time: int, direction: int
) -> int | None:
    return _nearest(trace, direction, table(trace).neighbour(track, time, direction))


cpu_step = partial(_step_in, lambda trace: trace.cpu_spans)
queue_step = partial(_step_in, lambda trace: trace.queues)
line_step = partial(_step_in, lambda trace: trace.frames)
disk_step = partial(_step_in, lambda trace: trace.block_requests)
frequency_step = partial(_step_in, lambda trace: trace.frequencies)
idle_step = partial(_step_in, lambda trace: trace.idle_states)


def stack_step(trace: Trace, cpu: int, time: int, direction: int) -> int | None:
    """To where the CPU enters an interrupt, or returns to one."""
    span = trace.cpu_spans.neighbour(cpu, time, direction, lambda spans: among(spans["state"], *IN_INTERRUPT))
    return _nearest(trace, direction, span)


def thread_step(trace: Trace, thread: int, time: int, direction: int) -> int | None:
    """To a new status or a delay; while it runs, also to its syscalls and interrupts."""
    stay = trace.thread_spans.at(thread, time if direction > 0 else time - 1)
    on_cpu = trace.cpu_spans.neighbour(stay.cpu, time, direction) if stay and stay.state == Status.RUNNING else None
    status = trace.thread_spans.neighbour(thread, time, direction)
    return _nearest(trace, direction, status, trace.delays.neighbour(thread, time, direction), on_cpu)


def next_stay(trace: Trace, thread: int, time: int) -> ThreadSpan | None:
    """The thread's next stay on a CPU."""
    return trace.thread_spans.neighbour(thread, time, 1, lambda spans: spans["state"] == Status.RUNNING)


def next_flaw(trace: Trace, time: int, direction: int) -> Flaw | None:
    flaws = [Flaw(max(loss.begin_ns, 0), loss.cpu, loss.reason) for loss in trace.facts.losses]
    if span := trace.anomalies.neighbour(None, time, direction):
        flaws.append(Flaw(span.begin, span.cpu, ANOMALY_NAMES[Anomaly(span.state)]))
    ahead = (flaw for flaw in flaws if direction * (flaw.time - time) > 0 and flaw.cpu in trace.cpus)
    return min(ahead, key=lambda flaw: direction * flaw.time, default=None)

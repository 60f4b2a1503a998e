"""What is under the cursor, in words."""

from collections.abc import Iterator

from analyses.base.sizes import format_size
from analyses.base.times import format_length
from analyses.model.records import Missing
from analyses.model.tables import (
    Anomaly,
    CpuSpan,
    CpuState,
    FrameSpan,
    FrameState,
    Reason,
    Status,
    ThreadId,
    ThreadSpan,
    WakerFlag,
    describe_priority,
)
from analyses.queries.events.application import OwnEvents
from analyses.queries.health import ANOMALY_NAMES
from analyses.queries.io import disks
from analyses.queries.io.disks import RequestRow
from analyses.queries.sched.cpus import IN_INTERRUPT, cpu_at
from analyses.queries.sched.irqs import line_at
from analyses.queries.sched.moments import anomaly_at, thread_at, waking_at, why_unseen, woken_from
from analyses.queries.sched.power import PowerKind, level_at
from analyses.queries.sched.threads import WAITING
from analyses.queries.stacks.tallies import stack_at
from analyses.symbols.frame import names_of
from analyses.symbols.meaning import without_scheduler
from analyses.trace import Trace
from tui.timeline.tracks import CPU_KINDS, Track, TrackKind, tree
from tui.words import CPU_STATE_WORDS, STATUS_WORDS, describe_limits, describe_owner, plural

Detail = tuple[str, str]  # a heading, which may be empty, and its text
CAUTION = "caution"
_WAITERS_NAMED = 6
_WOKEN_NAMED = 2
_SPANS_NAMED = 8


def details(trace: Trace, track: Track, time: int) -> list[Detail]:
    """The most important first."""
    if track.kind in CPU_KINDS:
        found = list(_cpu(trace, track.number, time))
    elif track.kind == TrackKind.THREAD:
        found = list(_thread(trace, track.number, time))
    elif track.kind == TrackKind.LINE:
        found = list(_line(trace, track.number, time))
    elif track.kind == TrackKind.DISK:
        found = list(_disk(trace, track.number, time))
    elif track.own:
        found = list(_own(trace, track.own, time))
    else:
        rows = "", f"{plural(len(tree(trace).children[track]), 'row')}; space folds or unfolds them"
        return [rows, *_group(trace, track.number, time)] if track.kind == TrackKind.GROUP else [rows]
    found[1:1] = _cautions(trace, track.number if track.kind in CPU_KINDS else None, time)
    return found


def _group(trace: Trace, number: int, time: int) -> Iterator[Detail]:
    group = trace.owners.groups[number]
    yield "limits", describe_limits(trace.owners.groups.limits(group, time))
    if group.path:
        yield "path", group.path


def _joined(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def _lasting(trace: Trace, begin: int, end: int) -> str:
    is_cut = begin <= 0 or end >= trace.whole.end
    length = format_length(min(end, trace.whole.end) - max(begin, 0))
    return f"for at least {length}" if is_cut else f"for {length}"


def _mode(trace: Trace, span: CpuSpan) -> str:
    if span.state in IN_INTERRUPT:
        doing = f"in {trace.line_label(span.detail)}"
    elif span.state == CpuState.SYSCALL:
        doing = f"in {trace.syscall_name(span.detail) or 'a syscall'}"
    else:
        doing = CPU_STATE_WORDS[CpuState(span.state)]
    return f"{doing} {_lasting(trace, span.begin, span.end)}"


def _who(trace: Trace, span: ThreadSpan, time: int) -> str:
    group, inner_pid = trace.owners.group_of(span.thread, time), int(trace.owners.inner_pids[span.thread])
    whose = describe_owner(trace.pid(span.thread) if inner_pid else None, inner_pid, group.name if group else None)
    return _joined(trace.thread_label(span.thread, time), whose, describe_priority(span.prio))


def _cpu(trace: Trace, cpu: int, time: int) -> Iterator[Detail]:
    moment = cpu_at(trace, cpu, time)
    span, stay = moment.span, moment.thread
    if span.thread >= ThreadId.FIRST and stay:
        is_whole_stay = (stay.begin, stay.end) == (span.begin, span.end)
        on_cpu = "" if is_whole_stay else f"; on the CPU {_lasting(trace, stay.begin, stay.end)}"
        yield "", f"{_who(trace, stay, time)}, {_mode(trace, span)}{on_cpu}"
    elif span.state == CpuState.UNKNOWN:
        yield "", "unknown: the trace does not show what this CPU did here"
    else:
        yield "", _mode(trace, span)
    if levels := _power(trace, cpu, time):
        yield "power", levels
    if moment.stack:
        lines = (trace.line_label(frame.line) for frame in moment.stack)
        yield "stack", " > ".join([trace.thread_name(span.thread, time), *lines])
    for place, wait in enumerate(moment.waiting[:_WAITERS_NAMED]):
        count = f" (the longest of {len(moment.waiting):,})" if place == 0 and len(moment.waiting) > 1 else ""
        yield "waiting", f"{_who(trace, wait, time)}, {_so_far(trace, wait.begin, wait.end, time)}{count}"


def _power(trace: Trace, cpu: int, time: int) -> str:
    spans = {kind: span for kind in PowerKind if (span := level_at(trace, kind, cpu, time))}
    return ", ".join(f"{kind.describe(one.level)} {_lasting(trace, one.begin, one.end)}" for kind, one in spans.items())


def _so_far(trace: Trace, begin: int, end: int, time: int) -> str:
    return _joined(_lasting(trace, begin, end), f"{format_length(time - begin)} so far" if time > begin else None)


def _thread(trace: Trace, thread: int, time: int) -> Iterator[Detail]:
    moment = thread_at(trace, thread, time)
    if moment is None:
        yield "", f"{trace.thread_label(thread, time)}: {why_unseen(trace, thread, time)}"
        return
    span, on_cpu = moment.span, moment.cpu
    status, syscall = STATUS_WORDS[Status(span.state)], trace.syscall_name(span.syscall)
    if span.state == Status.RUNNING:
        status += f" on CPU {span.cpu}"
    elif span.state in WAITING and span.cpu >= 0:
        status = f"{'woken' if span.state == Status.WOKEN else status}, waiting for CPU {span.cpu}"
    elif syscall:
        status += f" in {syscall}"
    yield "", f"{_who(trace, span, time)}, {status} {_lasting(trace, span.begin, span.end)}"
    if delay := moment.delay:
        yield "delayed", f"{_so_far(trace, delay.begin, delay.end, time)}; x explains why"
    if on_cpu and span.state == Status.RUNNING:
        yield "now", _mode(trace, on_cpu)
    elif on_cpu:
        holder = trace.thread_label(on_cpu.thread, time) if on_cpu.thread >= ThreadId.FIRST else None
        yield f"CPU {span.cpu}", _joined(holder, _mode(trace, on_cpu))
    if levels := on_cpu and _power(trace, span.cpu, time):
        yield "power", levels
    yield from _wakings(trace, thread, time)
    if stack := stack_at(trace, thread, time):
        yield "stack", " ← ".join(names_of(without_scheduler(stack)))


def _wakings(trace: Trace, thread: int, time: int) -> Iterator[Detail]:
    """Who ends or last ended its sleep, and whom it woke in its present or last stay on a CPU."""
    waking = waking_at(trace, thread, time)
    woken = list(dict.fromkeys(span.thread for span in woken_from(trace, thread, time)))
    names = [trace.thread_label(one, time) for one in woken[:_WOKEN_NAMED]]
    whom = ", ".join(names) + (f" and {len(woken) - len(names):,} more" if len(woken) > len(names) else "")
    if waking and (waking.span.waker or waking.span.waker_line):
        who = f"{describe_waker(trace, waking.span)}, on CPU {waking.span.waker_cpu}"
        yield "waker", who + (whom and f"; this thread woke {whom}")
    elif whom:
        yield "woke", whom


def _own(trace: Trace, own: OwnEvents, time: int) -> Iterator[Detail]:
    spans = own.spans_at(time)
    texts = [f"{own.name(trace, span)} {_lasting(trace, span.begin, span.end)}" for span in spans[:_SPANS_NAMED]]
    yield "", f"in {texts[0]}" if spans else "in no span"
    if texts[1:]:
        yield "inside", " ← ".join(texts[1:])
    if event := own.event_before(time):
        yield "event", f"{own.name(trace, event)}, {format_length(time - event.time)} before"


def describe_request(request: RequestRow) -> str:
    size = f" of {format_size(request.bytes)}" if request.bytes else ""
    return f"{request.operation}{size}" + (f" by {request.comm}" if request.comm else "")


def _disk(trace: Trace, disk: int, time: int) -> Iterator[Detail]:
    spans = disks.requests_at(trace, disk, time)
    yield "", f"{plural(len(spans), 'request')} open" if spans else "no request is open"
    for span in spans[:_WAITERS_NAMED]:
        request = disks.describe_request(trace, span)
        times = {"queued": request.queued_ns, "served in": request.service_ns}
        parts = [f"{what} {format_length(ns)}" for what, ns in times.items() if ns is not None]
        doubt = "its end is not in the trace" if request.unfinished else None
        yield "", _joined(describe_request(request), *([doubt] if doubt else parts))


def describe_waker(trace: Trace, span: ThreadSpan) -> str:
    who = trace.line_label(span.waker_line) if span.waker_line else trace.thread_label(span.waker, span.end)
    disk = f", for {trace.disk_name(span.subject)}" if span.reason == Reason.DISK else ""
    likely = "likely " if span.waker_flags & WakerFlag.GUESSED else ""
    return f"{likely}{who}{disk}"


def _frame(trace: Trace, span: FrameSpan) -> str:
    length = format_length(span.end - span.begin)
    if span.state == FrameState.RAISED:
        return f"raised, and waiting for {length}"
    return _joined(
        f"busy for {length}" if span.state == FrameState.COMPLETE else "busy, and its exit is not in the trace",
        f"self {format_length(span.self_time)}" if span.self_time != span.end - span.begin else None,
        f"raised {format_length(span.raise_latency)} before" if span.raise_latency >= 0 else None,
        f"returned {span.ret}" if span.ret != Missing.VALUE else None,
        f"landed on {trace.thread_label(span.thread, span.begin)}",
    )


def _line(trace: Trace, line: int, time: int) -> Iterator[Detail]:
    moment = line_at(trace, line, time)
    yield "", f"{trace.line_label(line)} is {moment.state}"
    yield from ((f"CPU {span.cpu}", _frame(trace, span)) for span in moment.spans)


def _cautions(trace: Trace, cpu: int | None, time: int) -> Iterator[Detail]:
    for loss in trace.losses_in(time, time + 1, cpu)[:1]:
        what = f"{plural(loss.events, 'event')} lost" if loss.events else loss.reason
        yield CAUTION, f"{what} on CPU {loss.cpu} around here, so this is uncertain"
    if cpu is not None and (anomaly := anomaly_at(trace, cpu, time)):
        yield CAUTION, f"anomaly: {ANOMALY_NAMES[Anomaly(anomaly.state)]} ({anomaly.number})"

"""Finds what a thread is in at some time, whether or not the ranking would list it."""

import numpy as np

from analyses.base.times import Range, format_length, format_time
from analyses.detect.background import Background
from analyses.detect.candidates import Candidate, blocked_wait, plain_wait
from analyses.detect.judging import REAL_DELAYS, verdict, wait_of
from analyses.detect.order import budget
from analyses.detect.order.findings import Finding
from analyses.explain.delay import Delay
from analyses.model.delays.waits import Evidence, Wait
from analyses.model.tables import CpuState, Status, ThreadSpan
from analyses.queries.sched.threads import ASLEEP
from analyses.trace import Trace

_PRINTED_NS = 1000


def finding_at(trace: Trace, thread: int, time: int) -> Finding | None:
    """A delay that mattered; else any wait; else the thread's stay on a CPU. None if its status is unknown."""
    span = trace.thread_spans.at(thread, time)
    if span is None or span.begin >= trace.whole.end:
        return None
    waits = _candidates_around(trace, thread, time)
    for wait in waits:
        if wait.begin <= time < wait.end:
            explained = Delay(trace, wait)
            if verdict(explained) in REAL_DELAYS:
                return _finding(explained)
    if (delay := trace.delays.at(thread, time)) and delay.begin < trace.whole.end:
        return _finding(Delay(trace, plain_wait(trace, delay)))
    if span.state in ASLEEP:
        known = (wait for wait in waits if wait.request or wait.blocked == span)
        return _finding(Delay(trace, next(known, None) or blocked_wait(trace, span, Evidence.NONE)))
    return _finding(Delay(trace, _stay(trace, span))) if span.state == Status.RUNNING else None


def _candidates_around(trace: Trace, thread: int, time: int) -> list[Wait]:
    """Longest first. A sleep counts together with the wait for a CPU that follows it."""
    chosen = np.arange(len(trace.threads)) == thread
    plan = budget.everything(trace, chosen)
    if thread in plan.windows:
        plan.windows[thread] = [window for window in plan.windows[thread] if window.begin <= time < window.end]
    delay = trace.delays.at(thread, time)
    around = Range(delay.begin - 1 if delay else time, time + 1)
    waits = [
        wait_of(trace, Candidate.of(row))
        for found in budget.candidates(trace, plan, 1)
        for row in found[(found["begin"] < around.end) & (found["end"] > around.begin)]
    ]
    return sorted(filter(None, waits), key=lambda wait: -wait.length)


def _stay(trace: Trace, span: ThreadSpan) -> Wait:
    end = min(span.end, trace.whole.end)
    return Wait(span.thread, span.begin, end, span.cpu, span.prio, Evidence.RUNNING, span.end >= trace.whole.end)


def _finding(delay: Delay) -> Finding:
    return Finding(delay, verdict(delay).value or Background(delay.trace).reason(delay), [delay.wait])


def peers(trace: Trace, wait: Wait, most: int) -> tuple[list[int], list[int]]:
    """When the thread's comparable waits began, and their lengths: the `most` nearest in time."""
    table = trace.delays if wait.blocked is None else trace.thread_spans
    begins: list[int] = []
    lengths: list[int] = []
    for begin, end, backwards in ((0, wait.begin, True), (wait.begin, trace.whole.end, False)):
        found = 0
        for spans in table.scan(wait.thread, begin, end, backwards):
            alike = spans["begin"] >= begin
            if wait.blocked is not None:
                alike &= (spans["state"] == wait.blocked.state) & (spans["syscall"] == wait.blocked.syscall)
            begins += spans["begin"][alike].tolist()
            lengths += (spans["end"] - spans["begin"])[alike].tolist()
            found += int(alike.sum())
            if found >= most // 2:
                break
    return begins, lengths


def _finding_from(trace: Trace, thread: int, time: int) -> Finding | None:
    """Reports cut times to the microsecond, so a pasted one is just before the wait that it stands for."""
    if time % _PRINTED_NS == 0:
        later = finding_at(trace, thread, min(time + _PRINTED_NS - 1, trace.whole.end))
        if later and later.worst.wait.evidence != Evidence.RUNNING:
            return later
    return finding_at(trace, thread, time)


def findings_at(trace: Trace, threads: list[int], time: int) -> tuple[list[Finding], list[str]]:
    """The waits that these threads are in. Failing that, their stays on a CPU, and a note on what they were doing."""
    found = [finding for thread in threads if (finding := _finding_from(trace, thread, time))]
    waits = [finding for finding in found if finding.worst.wait.evidence != Evidence.RUNNING]
    findings = sorted(waits or found, key=lambda finding: finding.rank)
    for number, finding in enumerate(findings, 1):
        finding.incident = number
    if not found:
        return [], [f"the trace does not show that thread at {format_time(time)}"]
    return findings, [] if waits else [_activity(trace, findings[0], time)]


def _activity(trace: Trace, stay: Finding, time: int) -> str:
    wait = stay.worst.wait
    doing, span = "", trace.cpu_spans.at(wait.cpu, time)
    if span and span.state == CpuState.SYSCALL:
        doing = f", in {trace.syscall_name(span.detail)}"
    elif span and span.state == CpuState.USER:
        doing = ", in its own code"
    return (
        f"{trace.thread_label(wait.thread, time)} was in no wait at {format_time(time)}: it had been running on "
        f"CPU {wait.cpu} for {format_length(time - wait.begin)}{doing}"
    )

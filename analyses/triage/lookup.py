"""Finds what a thread is in at some time, whether or not the ranking would list it."""

import numpy as np

from analyses.base.times import Range
from analyses.model.tables import Status, ThreadSpan
from analyses.queries.threads import ASLEEP
from analyses.trace import Trace
from analyses.triage import survey
from analyses.triage.background import Background
from analyses.triage.delay import Delay
from analyses.triage.evidence import Candidate, Evidence
from analyses.triage.findings import Finding
from analyses.triage.judging import Verdict, verdict, wait_of
from analyses.triage.waits import Wait, blocked_wait, plain_wait


def finding_at(trace: Trace, thread: int, time: int) -> Finding | None:
    """A delay that mattered; else any wait; else the thread's stay on a CPU. None if its status is unknown."""
    span = trace.thread_spans.at(thread, time)
    if span is None or span.begin >= trace.whole.end:
        return None
    waits = _surveyed_around(trace, thread, time)
    for wait in waits:
        if wait.begin <= time < wait.end:
            explained = Delay(trace, wait)
            if verdict(explained) is Verdict.MATTERED:
                return _finding(explained)
    if (delay := trace.delays.at(thread, time)) and delay.begin < trace.whole.end:
        return _finding(Delay(trace, plain_wait(trace, delay)))
    if span.state in ASLEEP:
        known = (wait for wait in waits if wait.blocked and wait.begin == span.begin)
        return _finding(Delay(trace, next(known, None) or blocked_wait(trace, span, Evidence.NONE)))
    return _finding(Delay(trace, _stay(trace, span))) if span.state == Status.RUNNING else None


def _surveyed_around(trace: Trace, thread: int, time: int) -> list[Wait]:
    """Longest first. A sleep counts together with the wait for a CPU that follows it."""
    chosen = np.arange(len(trace.threads)) == thread
    plan = survey.everything(trace, chosen)
    if thread in plan.windows:
        plan.windows[thread] = [window for window in plan.windows[thread] if window.begin <= time < window.end]
    delay = trace.delays.at(thread, time)
    around = Range(delay.begin - 1 if delay else time, time + 1)
    waits = [
        wait_of(trace, Candidate.of(row))
        for found in survey.survey(trace, plan, 1)
        for row in found[(found["begin"] < around.end) & (found["end"] > around.begin)]
    ]
    return sorted(filter(None, waits), key=lambda wait: -wait.length)


def _stay(trace: Trace, span: ThreadSpan) -> Wait:
    end = min(span.end, trace.whole.end)
    return Wait(span.thread, span.begin, end, span.cpu, span.prio, Evidence.RUNNING, span.end >= trace.whole.end)


def _finding(delay: Delay) -> Finding:
    wait = delay.wait
    return Finding(delay, verdict(delay).value or Background(delay.trace).reason(wait.thread, wait.prio), [wait])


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

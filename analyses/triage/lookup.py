"""Finds the wait that a thread is in at some time, whether or not the ranking would list it."""

from analyses.model.tables import Status, ThreadSpan
from analyses.queries.threads import BLOCKED
from analyses.trace import Trace
from analyses.triage.background import Background
from analyses.triage.delay import Delay, Wait, blocked_wait, plain_wait
from analyses.triage.findings import Finding
from analyses.triage.judging import Judge, Verdict, is_mostly_blocked


def finding_at(trace: Trace, thread: int, time: int) -> Finding | None:
    """None if the thread is running its own code then, or its status is unknown."""
    delay, span = trace.delays.at(thread, time), trace.thread_spans.at(thread, time)
    if delay is not None and delay.begin < trace.whole.end:
        before = trace.thread_spans.at(thread, delay.begin - 1)
        if before and before.state in BLOCKED and is_mostly_blocked(before, delay.end):
            whole = _judged(trace, before)
            if whole.background is None:
                return whole
        return _finding(trace, Delay(trace, plain_wait(trace, *delay.values())), None)
    if span is not None and span.state in (*BLOCKED, Status.STOPPED) and span.begin < trace.whole.end:
        return _judged(trace, span)
    return None


def finding_before(trace: Trace, thread: int, time: int) -> Finding | None:
    """The thread's last delay that began before `time`."""
    delay = trace.delays.neighbour(thread, min(time, trace.whole.end), -1)
    return finding_at(trace, thread, delay.begin) if delay else None


def _judged(trace: Trace, span: ThreadSpan) -> Finding:
    delay = Delay(trace, blocked_wait(trace, span))
    stall = trace.stalls.at(span.thread, span.begin)
    verdict = Judge(trace).verdict(delay, stall.state) if stall else Verdict.HARMLESS
    return _finding(trace, delay, verdict.value)


def _finding(trace: Trace, delay: Delay, reason: str | None) -> Finding:
    wait = delay.wait
    return Finding(delay, reason or Background(trace).reason(wait.thread, wait.blocked), [wait])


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

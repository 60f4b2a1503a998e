"""Stretches of threads' time that may have mattered, as rows and as waits."""

import numpy as np

from analyses.model.delays.waits import Evidence, Wait
from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.model.tables import DelayEnd, DelaySpan, Priority, Status, ThreadSpan
from analyses.native.arrays import Ints, Mask, Table
from analyses.native.struct import Struct
from analyses.trace import Trace

UNJUDGED = (Evidence.ASKED_ONCE, Evidence.UNJUDGED_REQUEST, Evidence.OVERLAPPED_REQUEST)
NEVER_MATTERS = (Evidence.HABIT, *UNJUDGED)
ALWAYS_MATTERS = (
    Evidence.WANTED_CPU,
    Evidence.UNCHOSEN,
    Evidence.ASKED,
    Evidence.MID_SPAN,
    Evidence.HELD_UP_TURN,
    Evidence.OVERRUN,
    Evidence.SLOW_REQUEST,
)


class Candidate(Struct):
    thread: int
    begin: int
    end: int
    cpu: int
    prio: int
    evidence: int
    usual: int  # how long such a sleep or turn takes as a rule, or 0
    is_unfinished: int
    may_be_rest: int  # it is in a call in which daemons rest
    request: int  # its number, where the evidence is of a request


def candidate_table(spans: Table, evidence: Ints | int, usual: Ints | int = 0) -> Table:
    """From rows of the thread table or of the delay table."""
    table = np.zeros(len(spans), Candidate.dtype)
    for column in ("thread", "begin", "end", "cpu", "prio"):
        table[column] = spans[column]
    table["evidence"], table["usual"] = evidence, usual
    return table


def plain_wait(trace: Trace, delay: DelaySpan) -> Wait:
    is_unfinished = delay.state == DelayEnd.UNSEEN or delay.end > trace.whole.end
    end = min(delay.end, trace.whole.end)
    return Wait(delay.thread, delay.begin, end, delay.cpu, delay.prio, is_unfinished=is_unfinished)


def blocked_wait(trace: Trace, span: ThreadSpan, evidence: Evidence, usual_ns: int = 0) -> Wait:
    """A sleep, and the wait for a CPU after it."""
    end, cpu = min(span.end, trace.whole.end), span.cpu
    if after := trace.delays.at(span.thread, span.end):
        rest = plain_wait(trace, after)
        end, cpu, is_unfinished = rest.end, rest.cpu, rest.is_unfinished
    else:
        following = trace.thread_spans.at(span.thread, span.end)
        has_run = following is not None and following.state == Status.RUNNING
        is_unfinished = span.end >= trace.whole.end or (span.waker_cpu < 0 and not has_run)
    return Wait(span.thread, span.begin, end, cpu, span.prio, evidence, is_unfinished, span, usual_ns)


def are_real_time(prios: Ints) -> Mask:
    return (prios > Missing.VALUE) & (prios < Priority.FIRST_NORMAL)


def may_be_kernel(trace: Trace) -> Mask:
    """By thread. Only syscalls, a process's id or a state dump would tell that it is a program's."""
    return ~trace.owners.is_program & (not trace.has(Family.STATE_DUMP))

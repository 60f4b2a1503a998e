"""A delay before it is explained."""

from dataclasses import dataclass

from analyses.model.tables import DelayEnd, DelaySpan, Status, ThreadSpan
from analyses.trace import Trace
from analyses.triage.evidence import TURNS, Evidence


@dataclass(frozen=True)
class Wait:
    """`blocked` is the sleep that it starts with, if that counts."""

    thread: int
    begin: int
    end: int
    cpu: int
    prio: int
    evidence: Evidence = Evidence.WANTED_CPU
    is_unfinished: bool = False
    blocked: ThreadSpan | None = None
    usual_ns: int = 0  # of such a sleep or turn, if known

    @property
    def length(self) -> int:
        return self.end - self.begin

    @property
    def is_turn(self) -> bool:
        return self.evidence in TURNS

    @property
    def is_for_cpu(self) -> bool:
        """If not, its critical path may lead to other threads."""
        return self.evidence == Evidence.WANTED_CPU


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

"""One delay, explained: its causes, and what kind of trouble they amount to."""

from dataclasses import dataclass
from functools import cached_property

from analyses.model.records import Missing
from analyses.model.tables import DelayEnd, Priority, Status, ThreadSpan
from analyses.queries.threads import WAITING
from analyses.trace import Trace
from analyses.triage.background import kernel_threads
from analyses.triage.charging import CauseKind, Culprit, Role
from analyses.triage.path import MAX_SPANS, Leg, Path

INTERRUPT_KINDS = (CauseKind.HARD, CauseKind.VECTOR, CauseKind.SOFTIRQ, CauseKind.HRTIMER)
THREAD_KINDS = (CauseKind.THREAD, CauseKind.IRQS_OFF, CauseKind.THROTTLED, CauseKind.SLEEP)
_INVERTED_SHARE = 0.5


@dataclass(frozen=True)
class Cause:
    kind: str
    name: str
    duration_ns: int
    tid: int | None = None
    cpu: int | None = None
    role: str | None = None


@dataclass(frozen=True)
class Wait:
    """A delay before it is explained. `blocked` is the sleep that it starts with, if that counts."""

    thread: int
    begin: int
    end: int
    cpu: int
    is_unfinished: bool = False
    blocked: ThreadSpan | None = None

    @property
    def length(self) -> int:
        return self.end - self.begin


def is_real_time(prio: int) -> bool:
    return Missing.VALUE < prio < Priority.FIRST_NORMAL


def plain_wait(trace: Trace, thread: int, begin: int, end: int, state: int, cpu: int) -> Wait:
    """From a row of the delay table."""
    return Wait(thread, begin, min(end, trace.whole.end), cpu, state == DelayEnd.UNSEEN or end > trace.whole.end)


def blocked_wait(trace: Trace, span: ThreadSpan) -> Wait:
    """A sleep, and the wait for a CPU after it."""
    after = trace.delays.at(span.thread, span.end)
    if after is None:
        is_unfinished = span.end >= trace.whole.end or span.waker_cpu < 0
        return Wait(span.thread, span.begin, min(span.end, trace.whole.end), span.cpu, is_unfinished, span)
    rest = plain_wait(trace, *after.values())
    return Wait(span.thread, span.begin, rest.end, rest.cpu, rest.is_unfinished, span)


class Delay:
    def __init__(self, trace: Trace, wait: Wait, max_spans: int = MAX_SPANS, max_idle_ns: int | None = None) -> None:
        self.trace = trace
        self.wait = wait
        self.path = Path(trace, wait.thread, wait.begin, wait.end, max_spans, max_idle_ns)
        self.totals = self.path.ledger.totals
        self.main = max(self.totals, key=self.totals.__getitem__)
        self.is_uncertain = bool(trace.losses_in(wait.begin, wait.end))

    @cached_property
    def culprits(self) -> list[Culprit]:
        """Largest first."""
        return sorted(self.totals, key=self.totals.__getitem__, reverse=True)

    @property
    def causes(self) -> list[Cause]:
        return [self.cause(culprit) for culprit in self.culprits]

    def cause(self, culprit: Culprit) -> Cause:
        trace, (kind, subject, detail) = self.trace, culprit
        if kind in THREAD_KINDS:
            name = trace.thread_name(subject, self.wait.end)
        elif kind in INTERRUPT_KINDS:
            name = trace.line_name(subject)
        elif kind is CauseKind.DISK:
            name = trace.disk_name(subject)
        else:
            name = f"CPU {subject}" if kind is CauseKind.IDLE else str(detail)
        return Cause(
            str(kind),
            name,
            self.totals[culprit],
            tid=trace.tid(subject) if kind in THREAD_KINDS else None,
            cpu=self.path.ledger.cpus.get(culprit, (0, None))[1],
            role=str(detail) if isinstance(detail, Role) else None,
        )

    def share(self, *kinds: CauseKind) -> float:
        return sum(length for culprit, length in self.totals.items() if culprit.kind in kinds) / self.wait.length

    def priority_of(self, thread: int) -> int:
        """Its most urgent priority during the delay."""
        self.path.steps += 1
        spans = self.trace.thread_spans.rows(thread, self.wait.begin, self.wait.end)
        known = spans["prio"][spans["prio"] != Missing.VALUE]
        return int(known.min()) if len(known) else Missing.VALUE

    @property
    def was_only_interrupted(self) -> bool:
        return all(leg.status == Status.RUNNING and not leg.depth for leg in self.path.legs) and bool(self.path.legs)

    @cached_property
    def held_up(self) -> Leg | None:
        """The longest wait for a CPU by another thread on the path, if any on the CPU of the largest cause."""
        waits = (leg for leg in self.path.legs if leg.depth and leg.status in WAITING)
        cpu = self.cause(self.main).cpu
        return max(waits, key=lambda leg: (leg.cpu == cpu, leg.end - leg.begin), default=None)

    @cached_property
    def is_inversion(self) -> bool:
        """A real-time thread mostly waited for one that threads less urgent than itself kept from running."""
        blocked = self.wait.blocked
        if blocked is None or self.held_up is None or not is_real_time(blocked.prio):
            return False
        holders = [culprit for culprit in self.culprits if culprit.detail is Role.HELD_CPU]
        needed = _INVERTED_SHARE * self.wait.length
        if sum(self.totals[culprit] for culprit in holders) < needed:
            return False
        for holder in holders:
            needed -= self.totals[holder] if self.priority_of(holder.subject) > blocked.prio else 0
            if needed <= 0:
                return blocked.state != Status.SLEEPING or not kernel_threads(self.trace)[self.wait.thread]
        return False

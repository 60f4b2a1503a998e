"""Walks the critical path of a stretch of one thread's time, and charges every nanosecond of it."""

from dataclasses import dataclass

from analyses.base.cancel import checkpoint
from analyses.model.recording import Family
from analyses.model.tables import Change, CpuState, Flag, Status, ThreadId, ThreadSpan, WakerFlag
from analyses.queries.threads import BLOCKED, WAITING
from analyses.trace import Trace
from analyses.triage.charging import CauseKind, Claim, Culprit, Ledger, Why

MAX_DEPTH = 64
MAX_SPANS = 20_000
_SPANS_PER_STEP = 10  # looking a waker up costs as much as walking this many


@dataclass(frozen=True)
class Leg:
    """A stretch in which the path is on one thread."""

    thread: int
    begin: int
    end: int
    status: int
    depth: int
    cpu: int = -1  # that it ran on or waited for


class Path:
    """While a thread is blocked, the path is on the thread that went on to wake it."""

    def __init__(
        self,
        trace: Trace,
        thread: int,
        begin: int,
        end: int,
        max_spans: int = MAX_SPANS,
        max_idle_ns: int | None = None,
    ) -> None:
        """Past `max_spans`, or once sleeps add up to more than `max_idle_ns`, the rest is left unknown."""
        self._trace = trace
        self.ledger = Ledger(trace, trace.has(Family.HARD_IRQS))
        self.legs: list[Leg] = []
        self.is_guessed = False  # it follows a waker that may only have been interrupted
        self.steps = self._idle_ns = 0
        self._pending = [(thread, begin, end, 0)]
        while self._pending:
            thread, begin, end, depth = self._pending.pop()
            is_too_idle = max_idle_ns is not None and self._idle_ns > max_idle_ns
            if depth > MAX_DEPTH or len(self.legs) + _SPANS_PER_STEP * self.steps > max_spans or is_too_idle:
                self.ledger.charge_unknown(Why.TOO_FAR, end - begin)
            else:
                self._follow(thread, begin, end, depth)
        self.ledger.settle()
        self.legs.sort(key=lambda leg: leg.begin)

    def _follow(self, thread: int, begin: int, end: int, depth: int) -> None:
        checkpoint()
        self.steps += 1
        facts = self._trace.threads[thread]
        born = min(int(facts["born"]), end)
        if begin < born and facts["parent"] >= ThreadId.FIRST:  # before its fork, the work was its parent's
            self._pending.append((int(facts["parent"]), begin, born, depth + 1))
            begin = born
        unexplained = end - begin
        for values in self._trace.thread_spans.rows(thread, begin, end).tolist():
            span = ThreadSpan(*values)
            first, last = max(span.begin, begin), min(span.end, end)
            if first < last and self._charge(span, first, last, depth):
                unexplained -= last - first
        self.ledger.charge_unknown(Why.NOT_RECORDED, unexplained)

    def _charge(self, span: ThreadSpan, begin: int, end: int, depth: int) -> bool:
        if span.state in BLOCKED or span.state == Status.STOPPED:
            self._blocked(span, begin, end, depth)
            return True
        if span.state == Status.RUNNING:
            self.ledger.claim(span.cpu, Claim.RUNS, span.thread, begin, end)
        elif span.state in WAITING:
            self._waiting(span, begin, end)
        elif span.waker and span.begin == self._trace.threads["born"][span.thread] > 0:
            self._pending.append((span.waker, begin, end, depth + 1))  # forked, and not yet woken
            return True
        else:
            return False
        self.legs.append(Leg(span.thread, begin, end, span.state, depth, span.cpu))
        return True

    def _blocked(self, span: ThreadSpan, begin: int, end: int, depth: int) -> None:
        due = min(max(span.end - span.overdue, begin), end)
        if due < end:
            claim = Claim.WAITS if span.waker_flags & WakerFlag.SOFT_TIMER else Claim.OVERDUE
            self.ledger.claim(span.waker_cpu, claim, span.thread, due, end)
            self.legs.append(Leg(span.thread, due, end, Status.WOKEN, depth, span.waker_cpu))
        if due == begin:
            return
        if self._trace.losses_in(span.begin, span.end):  # its real wake-up may be among them
            self.ledger.charge_unknown(Why.LOST, due - begin)
        elif span.disk:
            self.ledger.charge(Culprit(CauseKind.DISK, span.disk), due - begin)
        elif span.waker:
            self.is_guessed |= bool(span.waker_flags & WakerFlag.GUESSED)
            self._pending.append((span.waker, begin, due, depth + 1))
            return
        else:
            self.ledger.charge(Culprit(CauseKind.SLEEP, span.thread), due - begin)
            self._idle_ns += due - begin
        self.legs.append(Leg(span.thread, begin, due, span.state, depth))

    def _waiting(self, span: ThreadSpan, begin: int, end: int) -> None:
        if span.flags & Flag.STRAYED:
            self.ledger.charge_unknown(Why.MOVED, end - begin)
            return
        queues = [(span.end, span.cpu)]  # until when it was on which CPU's queue
        if span.flags & Flag.MOVED:
            moves = self._trace.changes.rows(span.thread, span.begin, span.end + 1)
            queues[:0] = moves[moves["state"] == Change.MOVE][["begin", "old"]].tolist()
        throttled_from = self._went_idle(span, *queues[0])
        since = span.begin
        for until, cpu in queues:
            first, last = max(since, begin), min(until, end)
            split = min(max(throttled_from, first), last) if since == span.begin else last
            if first < split:
                self.ledger.claim(cpu, Claim.WAITS, span.thread, first, split)
            if first <= split < last:
                self.ledger.claim(cpu, Claim.THROTTLED, span.thread, split, last)
            since = until

    def _went_idle(self, span: ThreadSpan, until: int, cpu: int) -> int:
        """When the CPU that a runnable thread was switched out of went idle without it; else `until`."""
        if span.flags & Flag.PASSED_OVER:
            for spans in self._trace.cpu_spans.scan(cpu, span.begin, until):
                for time in spans["begin"][spans["state"] == CpuState.IDLE][:1]:
                    return int(time)
        return until

"""Walks the critical path of a stretch of one thread's time, and charges every nanosecond of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.base.frozen import frozen
from analyses.base.times import Range
from analyses.explain.causes import unknown
from analyses.explain.causes.blocked import SLEEPS
from analyses.explain.causes.on_cpu import FLAGGED, LONG_CALL, Claim, quota_of, worked
from analyses.explain.causes.polling import POLLED, SPUN
from analyses.explain.causes.sleep import Sleep
from analyses.explain.clues.polling import poll_in
from analyses.explain.clues.queues import interrupt_bursts, likely_queues, queues_of
from analyses.explain.clues.throttling import runs_unseen, throttles
from analyses.explain.intervals import Interval, intervals_of, long_collection
from analyses.explain.ledger import Ledger
from analyses.explain.stages import Stage
from analyses.model.delays.causes import Activity, Culprit, Link
from analyses.model.delays.thresholds import FLOOR_NS, LONG_CALL_SHARE, NOTABLE_NS
from analyses.model.io.syscalls import Waits
from analyses.model.losses import LossReason
from analyses.model.tables import CpuState, Flag, Mode, Reason, Status, ThreadId, ThreadSpan, WakerFlag
from analyses.native.arrays import among
from analyses.queries.sched.threads import ASLEEP, WAITING
from analyses.trace import Trace

MAX_DEPTH = 64
MAX_SPANS = 20_000
SPANS_PER_STEP = 10  # looking a waker up costs as much as walking this many


@frozen
class Leg:
    """A stretch in which the path is on one thread."""

    thread: int
    begin: int
    end: int
    status: int
    depth: int
    cpu: int = -1  # that it ran on or waited for
    culprit: Culprit | None = None  # of a sleep


class Part(NamedTuple):
    """Some of one thread's time, to be followed."""

    thread: int
    begin: int
    end: int
    depth: int = 1
    culprit: Culprit | None = None


class _Visit(NamedTuple):
    thread: int
    begin: int
    end: int
    depth: int
    client: int  # the nearest thread on the way here that is not the kernel's own

    def to(self, thread: int, begin: int, end: int) -> "_Visit":
        return _Visit(thread, begin, end, self.depth + 1, self.client)


class Path:
    """While a thread is blocked, the path is on the thread that went on to wake it."""

    def __init__(
        self,
        trace: Trace,
        thread: int,
        begin: int,
        end: int,
        max_spans: int = MAX_SPANS,
        parts: Sequence[Stage | Part] = (),
    ) -> None:
        """Past `max_spans`, the rest is left unknown. With `parts`, such as a request's stages, it follows those."""
        self._trace = trace
        self._length = end - begin
        self._is_inner = any(isinstance(part, Part) for part in parts)
        self.ledger = Ledger(trace)
        self.legs: list[Leg] = []
        self.sleeps: dict[Culprit, list[tuple[ThreadSpan, int, int]]] = defaultdict(list)  # with the part charged
        self.blocked: dict[Culprit, list[tuple[int, int, int]]] = defaultdict(list)  # the same parts, with the client
        self.inside: dict[Culprit, list[Part]] = defaultdict(list)  # of a cause that goes on
        self.links: Counter[tuple[Link | None, int]] = Counter()  # how long it followed each to which thread
        self.rests: list[tuple[int, int]] = []  # times at which a thread that it follows slept until new work came
        self.is_guessed = False  # it follows a waker that may only have been interrupted
        self.steps = 0
        self.runs: dict[int, list[Leg]] = defaultdict(list)
        self._pending = [] if parts else [_Visit(thread, begin, end, 0, thread)]
        for part in parts:
            self._begin(part)
        while self._pending:
            visit = self._pending.pop()
            if visit.depth > MAX_DEPTH or self.cost > max_spans:
                self.ledger.charge(Culprit(unknown.TOO_FAR), visit.end - visit.begin)
            else:
                self._follow(visit)
        self.ledger.settle()
        self.legs.sort(key=lambda leg: leg.begin)
        if self.ledger.totals.get(Culprit(worked, thread), 0) >= FLOOR_NS:
            for call, length in self.long_calls(thread).items():
                self.ledger.transfer(Culprit(worked, thread), Culprit(LONG_CALL, thread, call), length)

    @property
    def cost(self) -> int:
        """In spans."""
        return len(self.legs) + SPANS_PER_STEP * self.steps

    def long_calls(self, thread: int) -> dict[int, int]:
        """By syscall, the time on the path that the thread ran in single calls which are a good part of the whole."""
        parts = []
        for cpu in {leg.cpu for leg in self.runs[thread]}:
            begins, ends = np.array(sorted((leg.begin, leg.end) for leg in self.runs[thread] if leg.cpu == cpu)).T
            for spans in self._trace.cpu_spans.scan_stretches(cpu, begins, ends):
                spans = spans[(spans["thread"] == thread) & among(spans["state"], CpuState.USER, CpuState.SYSCALL)]
                run = ends.searchsorted(spans["begin"], "right").clip(0, len(ends) - 1)
                for edge in ("begin", "end"):
                    spans[edge] = spans[edge].clip(begins[run], ends[run])
                parts.append(spans[spans["end"] > spans["begin"]])
        if not any(map(len, parts)):
            return {}
        spans = np.concatenate(parts)
        spans = spans[spans["begin"].argsort()]
        firsts = np.flatnonzero(np.diff(spans["detail"], prepend=-1))
        calls, lengths = spans["detail"][firsts], np.add.reduceat(spans["end"] - spans["begin"], firsts)
        is_long = (calls >= Mode.FIRST_SYSCALL) & (lengths >= max(FLOOR_NS, LONG_CALL_SHARE * self._length))
        found: dict[int, int] = defaultdict(int)
        for call, length in zip(calls[is_long].tolist(), lengths[is_long].tolist(), strict=True):
            found[call] += length
        return found

    def _begin(self, part: Stage | Part) -> None:
        thread, begin, end, culprit = part.thread, part.begin, part.end, part.culprit
        if culprit is None:
            self._pending.append(_Visit(thread, begin, end, part.depth, thread))
            return
        self.ledger.charge(culprit, end - begin)
        self.ledger.sufferers[culprit][thread] += end - begin
        self.blocked[culprit].append((thread, begin, end))
        self.legs.append(Leg(thread, begin, end, Status.SLEEPING, part.depth, culprit=culprit))

    def _follow(self, visit: _Visit) -> None:
        checkpoint()
        self.steps += 1
        trace, (thread, begin, end, *_) = self._trace, visit
        if not trace.owners.is_kernel[thread]:
            visit = visit._replace(client=thread)
        facts = trace.threads[thread]
        born = min(int(facts["born"]), end)
        if begin < born and facts["parent"] >= ThreadId.FIRST:  # before its fork, the work was its parent's
            self._pending.append(visit.to(int(facts["parent"]), begin, born))
            begin = born
        spans = trace.thread_spans.rows(thread, begin, end)
        if poll := poll_in(trace, spans, begin, end):
            culprit = Culprit(SPUN if poll.is_spin else POLLED, poll.awaited)
            self._set_apart(Interval(poll.begin, poll.end, culprit), poll.awaited, visit._replace(begin=begin))
            return
        intervals = intervals_of(trace, thread, begin, end, with_samples=self._length >= NOTABLE_NS)
        if not self._is_inner and (collection := long_collection(trace, intervals, spans)):
            self._set_apart(collection, thread, visit._replace(begin=begin))
            return
        unexplained = end - begin
        later_sleep = None
        for values in reversed(spans.tolist()):
            span = ThreadSpan(*values)
            first, last = max(span.begin, begin), min(span.end, end)
            if first >= last:
                continue
            if span.state in ASLEEP:
                if later_sleep is None or not self._goes_on_in(span, later_sleep, visit):
                    later_sleep = span if span.state != Status.UNINTERRUPTIBLE else later_sleep
                    self._blocked(Sleep(trace, span, span), first, last, visit)
                else:
                    self._blocked(Sleep(trace, span, later_sleep), first, last, visit)
            elif span.state == Status.RUNNING:
                self._running(span, first, last, visit, intervals)
            elif span.state in WAITING:
                self._waiting(span, first, last)
                self.legs.append(Leg(thread, first, last, span.state, visit.depth, span.cpu))
            elif span.waker and span.begin == facts["born"] > 0:
                self._pending.append(visit.to(span.waker, first, last))  # forked, and not yet woken
            elif self._is_omitted(first, last):
                self.ledger.charge(Culprit(unknown.OMITTED, thread), last - first)
            else:
                continue
            unexplained -= last - first
        self.ledger.charge(Culprit(unknown.NOT_RECORDED), unexplained)

    def _is_omitted(self, begin: int, end: int) -> bool:
        return any(loss.reason == LossReason.OMITTED for loss in self._trace.losses_in(begin, end))

    def _set_apart(self, interval: Interval, awaited: int, visit: _Visit) -> None:
        """Charges it whole, and leaves what the awaited thread did in it to an inner path."""
        begin, end, culprit = interval
        self._begin(Part(visit.thread, begin, end, visit.depth, culprit))
        self.inside[culprit].append(Part(awaited, begin, end))
        around = visit._replace(end=begin), visit._replace(begin=end)
        self._pending += (rest for rest in around if rest.begin < rest.end)

    def _goes_on_in(self, span: ThreadSpan, later: ThreadSpan, visit: _Visit) -> bool:
        """Whether a sleep is an earlier part of a later one, which waits for the same thing.

        That holds for a wait that timed out and was resumed. It also holds for a server or a kernel worker at rest,
        which other clients woke in between: it could not answer until the later wake-up.
        """
        if (span.state, span.syscall) != (later.state, later.syscall):
            return False
        waits = self._trace.waits_in(span.syscall)
        has_timed_out = span.reason == Reason.TIMER and waits not in (Waits.PAUSE, Waits.UNTOLD)
        if later.reason == Reason.TIMER or later.waker_cpu < 0:
            return has_timed_out and later.waker_cpu < 0 and later.end >= self._trace.whole.end
        if has_timed_out:
            return True
        is_worker = bool(self._trace.owners.is_kernel[span.thread])
        is_serving = is_worker or waits in (Waits.WORK, Waits.READY)
        return visit.depth > 0 and is_serving and not span.waker_flags & WakerFlag.ANSWER

    def _running(self, span: ThreadSpan, begin: int, end: int, visit: _Visit, intervals: list[Interval]) -> None:
        self.legs.append(Leg(span.thread, begin, end, span.state, visit.depth, span.cpu))
        for first, last, culprit in intervals:
            if first < end and last > begin:
                self._work(span, begin, first, visit)
                self.ledger.claim(span.cpu, Claim.INTERVAL, span.thread, max(first, begin), min(last, end), culprit)
                begin = min(last, end)
        self._work(span, begin, end, visit)

    def _work(self, span: ThreadSpan, begin: int, end: int, visit: _Visit) -> None:
        if begin < end:
            self.ledger.claim(span.cpu, Claim.RUNS, span.thread, begin, end)
            self.runs[span.thread].append(Leg(span.thread, begin, end, span.state, visit.depth, span.cpu))

    def _blocked(self, sleep: Sleep, begin: int, end: int, visit: _Visit) -> None:
        span, ending = sleep.span, sleep.ending
        due = min(max(ending.end - ending.overdue, begin), end)
        if due < end:
            claim = Claim.WAITS if ending.waker_flags & WakerFlag.DEFERRED else Claim.OVERDUE
            self.ledger.claim(ending.waker_cpu, claim, span.thread, due, end)
            self.legs.append(Leg(span.thread, due, end, Status.WOKEN, visit.depth, ending.waker_cpu))
        if due == begin:
            return
        if visit.depth and self._trace.waits_in(span.syscall) == Waits.WORK:
            self.rests.append((begin, due))
        culprit = SLEEPS.find(sleep)
        if culprit is None:
            self.is_guessed |= bool(ending.waker_flags & WakerFlag.GUESSED)
            self._pending.append(visit.to(sleep.waker, begin, due))
            self.links[sleep.link, sleep.waker] += due - begin
            return
        awaited = sleep.waker if culprit.type.activity is Activity.FILES else culprit.subject  # of a daemon
        if culprit.type.goes_on and awaited:
            self.inside[culprit].append(Part(awaited, begin, due))
        self.ledger.charge(culprit, due - begin)
        self.ledger.sufferers[culprit][visit.client] += due - begin
        self.sleeps[culprit].append((ending, begin, due))
        self.blocked[culprit].append((visit.client, begin, due))
        self.legs.append(Leg(span.thread, begin, due, span.state, visit.depth, culprit=culprit))

    def _waiting(self, span: ThreadSpan, begin: int, end: int) -> None:
        if span.flags & Flag.STRAYED:  # so it is no sign of anything that its first CPU went idle
            queues = likely_queues(self._trace, span)
            span.flags &= ~Flag.PASSED_OVER
        else:
            queues = queues_of(self._trace, span)
        for cpu, stay in queues:
            last = min(max(stay.end, begin), end)
            if cpu < 0:
                self.ledger.charge(Culprit(unknown.MOVED), last - begin)
            elif begin < last:
                self._queueing(span, cpu, self._throttled(span, cpu, stay, begin, last), last)
            begin = last

    def _throttled(self, span: ThreadSpan, cpu: int, wait: Range, begin: int, end: int) -> int:
        """Charges the wait up to the end of its last throttle, and gives that time."""
        for part in throttles(self._trace, span, cpu, wait):
            held_from, held_until = (min(max(edge, begin), end) for edge in (part.begin, part.end))
            self.ledger.claim(cpu, Claim.WAITS, span.thread, begin, held_from)
            if part.group is None and runs_unseen(self._trace, span.thread):
                self.ledger.charge(Culprit(unknown.NOT_RECORDED), held_until - held_from)
            else:
                culprit = quota_of(self._trace, part.group, span.thread, held_from) if part.group else None
                self.ledger.claim(cpu, Claim.THROTTLED, span.thread, held_from, held_until, culprit)
            begin = held_until
        return begin

    def _queueing(self, span: ThreadSpan, cpu: int, begin: int, end: int) -> None:
        for burst in interrupt_bursts(self._trace, span, cpu, begin, end):
            self.ledger.claim(cpu, Claim.WAITS, span.thread, begin, burst.begin)
            self.ledger.claim(cpu, Claim.INTERVAL, span.thread, burst.begin, burst.end, Culprit(FLAGGED, cpu))
            begin = burst.end
        self.ledger.claim(cpu, Claim.WAITS, span.thread, begin, end)

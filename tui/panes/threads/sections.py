"""The queries behind the Threads pane's sections, with rows ready to show."""

from dataclasses import dataclass

from textual.strip import Strip

from analyses.base.times import Range
from analyses.derived.calls.table import has_calls
from analyses.model.tables import Status, ThreadSpan
from analyses.queries.criteria import Criteria
from analyses.queries.io.syscalls import SyscallRow, syscall_stats
from analyses.queries.sched import thread_details
from analyses.queries.sched.thread_details import Milestone, Relation
from analyses.queries.sched.threads import WAITING
from analyses.trace import Trace
from tui.drawing import charts
from tui.timeline.details import describe_waker
from tui.words import STATUS_WORDS

_LONGEST = 100
MILESTONES = 2000


@dataclass(frozen=True)
class WaitRow:
    begin_ns: int
    duration_ns: int
    what: str
    cpu: int | None
    waker: str | None


@dataclass(frozen=True)
class ChosenThread:
    """One thread, in one range."""

    trace: Trace
    thread: int
    within: Range

    def latencies(self, width: int, height: int) -> list[Strip]:
        lengths = thread_details.wakeup_latencies(self.trace, self.thread, self.within)
        return charts.histogram(lengths, width, height, empty="no wake-ups")

    def waits(self) -> list[WaitRow]:
        return self._longest(blocked=False)

    def sleeps(self) -> list[WaitRow]:
        return self._longest(blocked=True)

    def wakers(self) -> list[Relation]:
        return thread_details.wakers(self.trace, self.thread, self.within)

    def woken(self) -> list[Relation]:
        return thread_details.woken_by(self.trace, self.thread, self.within)

    def rivals(self) -> list[Relation]:
        return thread_details.ran_while_waiting(self.trace, self.thread, self.within)

    def syscalls(self) -> list[SyscallRow]:
        if not self.trace.facts.is_complete or not has_calls(self.trace):
            return []
        return syscall_stats(self.trace, self.within, Criteria(threads=(self.thread,)))

    def history(self) -> list[Milestone]:
        return thread_details.history(self.trace, self.thread, self.within, MILESTONES)

    def _longest(self, blocked: bool) -> list[WaitRow]:
        trace, rows = self.trace, []
        for span in map(
            ThreadSpan.of, thread_details.longest_waits(trace, self.thread, self.within, blocked, _LONGEST)
        ):
            what = "woken" if span.state == Status.WOKEN else STATUS_WORDS[Status(span.state)]
            if span.state not in WAITING:
                what = trace.syscall_name(span.syscall) or what
            waker = describe_waker(trace, span) if span.waker or span.waker_line else None
            length = min(span.end, trace.whole.end) - span.begin
            rows.append(WaitRow(span.begin, length, what, span.cpu if span.cpu >= 0 else None, waker))
        return rows

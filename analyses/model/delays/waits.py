"""A delay before it is explained, and why it may have mattered."""

from enum import IntEnum

from analyses.base.frozen import frozen
from analyses.model.delays.thresholds import FAIR_WAIT_NS, MAJORITY, NOTABLE_NS
from analyses.model.io.requests import Request
from analyses.model.tables import ThreadSpan, is_real_time


class Evidence(IntEnum):
    NONE = 0
    WANTED_CPU = 1  # it was overdue, runnable or interrupted
    # Of one sleep:
    UNCHOSEN = 2  # uninterruptible, stopped, or in a call that does not wait for input
    UNCHOSEN_AS_USUAL = 3  # uninterruptible, and no longer than usual
    ASKED = 4  # the answer took far longer than usual
    LOCKSTEP = 5  # the same, between two threads that only ever wait for each other
    MID_TURN = 6  # nothing shows that it asked, but the sleep made its turn far longer than usual
    REAL_TIME = 7  # a real-time thread, woken by another thread
    OUTSIDE_CALL = 8  # another thread ended a sleep outside any syscall: it may have been frozen
    HABIT = 9  # asked for or unchosen, and no longer than usual
    ASKED_ONCE = 10  # too seldom to tell what is usual
    # Of a turn that was far longer than usual:
    HELD_UP_TURN = 11  # and mostly off the CPU
    DOUBTFUL_TURN = 12  # partly in sleeps that may have been rests
    OVERRUN = 13  # mostly on the CPU, and for so long that new work had to wait
    BUSY_TURN = 14  # mostly on the CPU
    # Only where a user asks:
    RUNNING = 15
    # Of one sleep, where the trace does not tell kernel threads from others:
    ONLY_REST = 16  # uninterruptible, by a thread that has no other rest and is handed work by others
    # Of a request:
    SLOW_REQUEST = 17  # far slower than usual for its service, or sent again
    OFTEN_SLOW_REQUEST = 18  # the same, time after time
    UNJUDGED_REQUEST = 19  # its service had too few to tell what is usual
    OVERLAPPED_REQUEST = 20  # another followed on its channel before any answer
    USUAL_REQUEST = 21
    # Of one sleep:
    MID_SPAN = 22  # it made one of the application's spans far longer than usual
    MAY_BE_REST = 23  # uninterruptible, by a thread that hardly sleeps otherwise and may be the kernel's
    # Of a turn:
    LATE_TURN = 24  # mostly on the CPU, and it lasted into the thread's next period


REQUESTS = (Evidence.SLOW_REQUEST, Evidence.OFTEN_SLOW_REQUEST, Evidence.UNJUDGED_REQUEST, Evidence.OVERLAPPED_REQUEST)
TURNS = (Evidence.HELD_UP_TURN, Evidence.DOUBTFUL_TURN, Evidence.OVERRUN, Evidence.BUSY_TURN, Evidence.LATE_TURN)


@frozen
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
    usual_ns: int = 0  # of such a sleep, turn or request, if known
    request: Request | None = None
    has_fired: bool = False  # the flight recorder saved the trace for it, and saw all of it

    @property
    def length(self) -> int:
        return self.end - self.begin

    @property
    def long_ns(self) -> int:
        """From this length on, a delay of its thread stands out whatever else the trace holds."""
        return NOTABLE_NS if is_real_time(self.prio) else FAIR_WAIT_NS

    @property
    def is_turn(self) -> bool:
        return self.evidence in TURNS

    @property
    def was_queued(self) -> bool:
        """Whether it is a request that mostly lay unread."""
        return self.request is not None and (self.request.queued_ns or 0) > MAJORITY * self.length

    @property
    def is_for_cpu(self) -> bool:
        """If not, its critical path may lead to other threads."""
        return self.evidence == Evidence.WANTED_CPU

"""Picks out the blocked waits that may have mattered, so that triage need not walk every sleep."""

import cython
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.state import Chain, Thread, Waker
from cython.cimports.analyses.model.records import Missing
from cython.cimports.analyses.model.tables import Priority, StallSpan, Status, Suspicion
from cython.cimports.analyses.native.rows import Rows

from analyses.model import tables


def pass_on_lull(thread: Thread, source: Thread, now: int) -> int:
    """Note the last stretch of this wait in which its chain of wakers was asleep, and give its length."""
    begin, end = thread.begin, now - thread.overdue
    if source.thread:
        begin, end = max(begin, source.lull_begin), source.lull_end
    if end <= begin:
        return 0
    thread.lull_begin, thread.lull_end = begin, end
    return end - begin


class Stalls:
    def __init__(self) -> None:
        self.spans = Pages(tables.StallSpan.width)
        # Per thread: who woke it and when, who had woken that thread and when, and so on.
        self.chains = Rows(2 * Chain.LENGTH)

    def reserve(self, threads: int, extra: int) -> None:
        self.chains.count = threads
        self.chains.reserve(extra)

    def wake(self, thread: Thread, waker: Waker, source: Thread, now: int) -> None:
        """Call this while the thread's open span is still the wait that the wake-up ends."""
        suspicion = -1
        is_uninterruptible = thread.state == Status.UNINTERRUPTIBLE
        if waker.thread and (is_uninterruptible or thread.state == Status.SLEEPING):
            if self.is_round_trip(thread, waker.thread):
                suspicion = Suspicion.ROUND_TRIP
            elif Missing.VALUE < thread.prio < Priority.FIRST_NORMAL:
                suspicion = Suspicion.REAL_TIME
        if suspicion < 0 and is_uninterruptible and (waker.thread or waker.disk):
            suspicion = Suspicion.UNINTERRUPTIBLE
        lull = 0 if waker.disk else pass_on_lull(thread, source, now)
        if suspicion >= 0 and 2 * lull <= now - thread.begin:  # else its wakers mostly slept: it only listened
            span = cython.cast(cython.pointer[StallSpan], self.spans.add(thread.thread))
            span.thread, span.begin, span.end = thread.thread, thread.begin, now
            span.state, span.syscall, span.status = suspicion, thread.syscall, thread.state
            span.prio, span.waker_flags = thread.prio, waker.flags

        if is_uninterruptible:  # a thread that waited for the disk is still serving the same request
            return
        chain = self.chains.at(thread.thread)
        chain[0], chain[1] = waker.thread, now
        if waker.thread:
            earlier = self.chains.at(waker.thread)
            for index in range(2, 2 * Chain.LENGTH):
                chain[index] = earlier[index - 2]

    def is_round_trip(self, thread: Thread, waker: int) -> bool:
        """Whether the waker's work began with a wake-up by `thread`, which otherwise only listened."""
        chain = self.chains.at(waker)
        for index in range(0, 2 * Chain.LENGTH, 2):
            if not chain[index] or chain[index + 1] < thread.begin - Chain.REQUEST_NS:
                return False
            if chain[index] == thread.thread:
                return True
        return False

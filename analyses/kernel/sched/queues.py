"""Counts the threads that wait on each CPU's run queue."""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.state import Thread
from cython.cimports.analyses.model.tables import QueueChange, QueueSpan
from cython.cimports.analyses.native.rows import Rows

from analyses.model import tables


class Queues:
    def __init__(self) -> None:
        self.spans = Pages(tables.QueueSpan.width)
        self.open_spans = Rows(tables.QueueSpan.width, Limit.CPUS)
        self.open_spans.count = Limit.CPUS

    def move(self, thread: Thread, cpu: int, now: int) -> None:
        """Put the thread on that CPU's queue, or with -1 on none."""
        if thread.queue == cpu:
            return
        if thread.queue >= 0:
            self.change(thread.queue, QueueChange.LEFT, thread.thread, now)
        if cpu >= 0:
            self.change(cpu, QueueChange.JOINED, thread.thread, now)
            thread.cpu = cpu
        thread.queue = cpu

    def has_waiters(self, cpu: int) -> bool:
        return cython.cast(cython.pointer[QueueSpan], self.open_spans.at(cpu)).depth > 0

    def change(self, cpu: int, change: int, thread: int, now: int) -> None:
        span = cython.cast(cython.pointer[QueueSpan], self.open_spans.data) + cpu
        if span.depth:  # an empty queue needs no span
            ended = cython.cast(cython.pointer[QueueSpan], self.spans.add(cpu))
            ended[0] = span[0]
            ended.end = now
        span.cpu, span.begin, span.state, span.thread = cpu, now, change, thread
        span.depth += 1 if change == QueueChange.JOINED else -1

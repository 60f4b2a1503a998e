"""Remembers who set each thread to work, to tell an answer from news that nobody asked for."""

import cython
from cython.cimports.analyses.kernel.state import Chain, Link, Thread
from cython.cimports.analyses.model.tables import Status
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state


class Askers:
    def __init__(self) -> None:
        # Per thread: who woke it and when, who had woken that thread and when, and so on.
        self.chains = Rows(state.Link.width * Chain.LENGTH)

    def reserve(self, threads: int, extra: int) -> None:
        self.chains.count = threads
        self.chains.reserve(extra)

    def chain(self, thread: int) -> Link:
        return cython.cast(cython.pointer[Link], self.chains.at(thread))

    def answers(self, waker: int, thread: Thread) -> bool:
        """Whether the waker's work began with a wake-up by `thread`, since that thread last slept."""
        chain = self.chain(waker)
        for index in range(Chain.LENGTH):
            if not chain[index].thread or chain[index].time < thread.awake_since:
                return False
            if chain[index].thread == thread.thread:
                return True
        return False

    def wake(self, thread: Thread, waker: int, now: int) -> None:
        """Call this while the thread's open span is still the wait that ends. `waker` may be unknown."""
        if thread.state == Status.UNINTERRUPTIBLE:  # after a wait for the disk, it still serves the same request
            return
        thread.awake_since = now
        chain, earlier = self.chain(thread.thread), self.chain(waker)
        chain.thread, chain.time = waker, now
        if waker:
            for index in range(1, Chain.LENGTH):
                chain[index] = earlier[index - 1]

"""Threads that do jobs for one caller, who does some too whenever it has to wait."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Job(Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        self._work: Callable[[], T] | None = work
        self._begun, self._unfinished = threading.Lock(), threading.Lock()
        self._unfinished.acquire()
        self._outcome: list[T] = []
        self._error: Exception | None = None

    @property
    def is_done(self) -> bool:
        return not self._unfinished.locked()

    def run(self) -> None:
        """Unless another thread has begun it."""
        if self._begun.acquire(blocking=False) and self._work:
            try:
                self._outcome.append(self._work())
            except Exception as error:
                self._error = error
            finally:
                self._work = None
                self._unfinished.release()

    def take(self) -> T:
        """Its result, once. A job that was done out of turn lingers in the queue, and must not hold on to memory."""
        with self._unfinished:
            if self._error:
                raise self._error
            return self._outcome.pop()


class Pool:
    def __init__(self, jobs: int) -> None:
        """`jobs` counts the caller's thread."""
        self._queue = SimpleQueue[Job[Any] | None]()
        # A search that is left half read keeps its pool, and must not keep the program from ending.
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(jobs - 1)]
        self.is_alone = not self._threads
        for thread in self._threads:
            thread.start()

    def _serve(self) -> None:
        while job := self._queue.get():
            job.run()

    def submit(self, work: Callable[[], T]) -> Job[T]:
        """If the caller is alone, the job waits until its result is asked for."""
        job = Job(work)
        if not self.is_alone:
            self._queue.put(job)
        return job

    def result(self, job: Job[T]) -> T:
        job.run()
        with suppress(Empty):
            while not job.is_done and (other := self._queue.get_nowait()):
                other.run()
        return job.take()

    def close(self) -> None:
        """Drops the jobs that have not begun, and waits for the others."""
        with suppress(Empty):
            while True:
                self._queue.get_nowait()
        for _ in self._threads:
            self._queue.put(None)
        for thread in () if sys.is_finalizing() else self._threads:  # by then they can no longer run
            thread.join()

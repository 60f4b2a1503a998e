"""Opens the trace in a thread of its own, so that the app can start meanwhile and show what is indexed so far."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from analyses.base.cancel import is_cancelled
from analyses.locating import Options
from analyses.opening import open_trace
from analyses.trace import Trace

_NEARLY_DONE = 0.25  # of the trace, indexed by the first snapshot


class Opening(Protocol):
    """Where the app gets its trace."""

    progress: float
    is_shown: threading.Event

    @property
    def trace(self) -> Trace | None: ...


class Opener:
    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self.progress = 0.0
        self.has_news = threading.Event()  # a first snapshot, the whole trace, or an error
        self.is_shown = threading.Event()
        self._snapshot: Trace | None = None
        self._unwanted = threading.Event()
        self._pool = ThreadPoolExecutor(1, "open")
        self._whole: Future[Trace] = self._pool.submit(self._open, options)
        self._whole.add_done_callback(lambda _: self.has_news.set())

    @property
    def trace(self) -> Trace | None:
        """As much of it as there is. If opening it failed, this raises that error."""
        return self._whole.result() if self._whole.done() else self._snapshot

    def close(self) -> None:
        """Returns once a half-built index has been removed."""
        self._unwanted.set()
        self.is_shown.set()
        self._pool.shutdown()

    def _open(self, options: Options) -> Trace:
        is_cancelled.set(self._unwanted.is_set)
        whole = open_trace(self.path, options, self._note_progress, self._note_snapshot)
        whole.invocation = whole.invocation.absolute()  # its commands are for another shell, or for a ticket
        self._snapshot = whole  # which lets go of the last part
        return whole

    def _note_progress(self, fraction: float) -> None:
        self.progress = fraction

    def _note_snapshot(self, trace: Trace) -> None:
        self._snapshot = trace
        self.has_news.set()
        if self.progress < _NEARLY_DONE:
            self.is_shown.wait()  # indexing would keep the interpreter from the app while that starts

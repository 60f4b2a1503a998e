"""One line on a terminal's standard error, which tells how far a slow command has come."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from analyses.base.cancel import QUIET_S, Progress, on_progress

_TICK_S = 0.1


class ProgressLine:
    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._lock = threading.RLock()
        self._progress: Progress | None = None  # until work begins: the trace may still be being pasted
        self._began = self._last_output = time.monotonic()
        self._shown = ""

    def tell(self, progress: Progress) -> None:
        self._progress = progress

    def draw(self, now: float) -> None:
        with self._lock:
            if self._progress and now - self._last_output >= QUIET_S:
                self._show(self._progress.describe(now - self._began).replace("…", ""))

    def write(self, stream: TextIO, text: str) -> int:
        """The line stays away from other output, and from a pager that has stopped reading it."""
        with self._lock:
            self._show("")
            written = stream.write(text)
            self._last_output = time.monotonic()
            return written

    def _show(self, text: str) -> None:
        """From the line's start, as an echoed ^C moves the cursor."""
        if text != self._shown:
            before, self._shown = self._shown, text
            print(f"\r{text:<{len(before)}}\r", end="", file=self._terminal, flush=True)  # in one write


class _Sharing:
    """A stream whose text may reach the same terminal."""

    def __init__(self, stream: TextIO, line: ProgressLine) -> None:
        self._stream, self._line = stream, line

    def write(self, text: str) -> int:
        return self._line.write(self._stream, text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def showing_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    line, is_over = ProgressLine(sys.stderr), threading.Event()

    def tick() -> None:
        while not is_over.wait(_TICK_S):
            line.draw(time.monotonic())

    ticker = threading.Thread(target=tick, daemon=True)
    with ExitStack() as undo:
        undo.callback(on_progress.reset, on_progress.set(line.tell))
        undo.callback(line.write, sys.stderr, "")
        undo.enter_context(redirect_stderr(cast(TextIO, _Sharing(sys.stderr, line))))
        if sys.stdout.isatty() or not sys.stdout.seekable():  # a file never reaches it
            undo.enter_context(redirect_stdout(cast(TextIO, _Sharing(sys.stdout, line))))
        ticker.start()
        undo.callback(ticker.join)
        undo.callback(is_over.set)
        yield

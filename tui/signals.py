"""Signals that ask lttui to end. Each unwinds the program as Ctrl-C does, so that nothing is left behind."""

import signal
import threading
from collections.abc import Callable, Iterable
from types import FrameType

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_GRACE_S = 10  # for cleaning up; then SIGALRM ends the process
_has_come = threading.Event()


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.status = 128 + number


def unwind(number: int) -> None:
    raise Stopped(number)


def on_signal(numbers: Iterable[int], react: Callable[[int], object]) -> None:
    """React to the first of them only: a hang-up often comes twice, and the second would cut the cleaning up short.

    A signal that is ignored, as under nohup, stays ignored.
    """

    def handle(number: int, _: FrameType | None) -> None:
        if not _has_come.is_set():
            _has_come.set()
            signal.alarm(_GRACE_S)
            react(number)

    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handle)

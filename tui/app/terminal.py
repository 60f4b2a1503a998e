"""What a Textual 8.2 app needs in order to behave on a remote terminal."""

import asyncio
import os
import select
import signal
import sys
import threading
from collections.abc import Sequence
from typing import ClassVar, TypeVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.filter import LineFilter

from tui.drawing.look import AsciiFilter

Result = TypeVar("Result")
_OUTPUT = 2  # Textual draws on standard error
_ENDING_SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
_GRACE_S = 3


class TerminalApp(App[Result]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", "Quit", show=False, priority=True)]

    def __init__(self, use_ascii: bool) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # the terminal's own colours, and its own background
        self.animation_level = "none"
        self._ascii: list[LineFilter] = [AsciiFilter()] * use_ascii

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.AppBlur | events.AppFocus):  # each would repaint the whole screen
            await super().on_event(event)

    def on_load(self) -> None:
        if not self.is_headless:
            for number in _ENDING_SIGNALS:
                asyncio.get_running_loop().add_signal_handler(number, self._end_by, number)

    def _end_by(self, number: int) -> None:
        """By the way out that restores the terminal, unless that takes too long."""
        signal.alarm(_GRACE_S)
        self.exit(return_code=128 + number)

    @property
    def is_output_full(self) -> bool:
        """Whether the link is still busy with earlier frames, so that another would only queue behind them."""
        return not self.is_headless and not select.select([], [_OUTPUT], [], 0)[1]


def end_on_hang_up() -> None:
    """No SIGHUP reaches a program under sudo or setsid, and Textual would go on reading the dead terminal."""

    def watch() -> None:
        poll = select.poll()
        poll.register(_OUTPUT, 0)  # a hang-up is always reported
        poll.poll()
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in (sys.__stdin__, sys.__stdout__, sys.__stderr__):
            if stream:
                os.dup2(nothing, stream.fileno())
        os.kill(os.getpid(), signal.SIGHUP)

    threading.Thread(target=watch, daemon=True).start()

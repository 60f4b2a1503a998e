"""What a Textual 8.2 app needs in order to behave on a remote terminal."""

import asyncio
import os
import select
import signal
import sys
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, TypeVar

import click
from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.drivers.linux_driver import LinuxDriver
from textual.filter import LineFilter

from tui import signals
from tui.drawing.look import AsciiFilter
from tui.streams import INPUT, OUTPUT, disconnect

Result = TypeVar("Result")
_ENDING_SIGNALS = (*signals.ENDING, signal.SIGQUIT)


class _Driver(LinuxDriver):
    """Draws on standard output. Textual's own draws on standard error, which may be going to a log."""

    def __init__(self, app: App[object], **options: Any) -> None:
        super().__init__(app, **options)
        self._file = sys.__stdout__


class TerminalApp(App[Result]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", "Quit", show=False, priority=True)]

    def __init__(self, use_ascii: bool) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # the terminal's own colours, and its own background
        self.animation_level = "none"
        self._ascii: list[LineFilter] = [AsciiFilter()] if use_ascii else []
        self._ended_by: int | None = None

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    @property
    def is_closing(self) -> bool:
        """Its screens may be gone, while messages are still delivered."""
        return self.return_code is not None or not self.screen_stack

    async def on_event(self, event: events.Event) -> None:
        if self.return_code is not None and isinstance(event, events.InputEvent):  # it came together with `q`
            return
        if not isinstance(event, events.AppBlur | events.AppFocus):  # each would repaint the whole screen
            await super().on_event(event)

    def run_on_terminal(self) -> Result | None:
        """If a signal ends the app, this raises `Stopped`, once the terminal is restored."""
        self.driver_class = _Driver
        _end_on_hang_up()
        try:
            result = self.run()
        finally:
            signals.on_signal(_ENDING_SIGNALS, signals.unwind)
        if self._ended_by is not None:
            signals.unwind(self._ended_by)
        if self.return_code:  # Textual has printed the traceback
            raise click.exceptions.Exit(os.EX_SOFTWARE)
        return result

    def on_load(self) -> None:
        loop = asyncio.get_running_loop()

        def end(number: int) -> None:
            self._ended_by = number
            if not loop.is_closed():
                loop.call_soon_threadsafe(self.exit)

        if not self.is_headless:
            signals.on_signal(_ENDING_SIGNALS, end)

    @property
    def is_output_full(self) -> bool:
        """Whether the link is still busy with earlier frames, so that another would only queue behind them."""
        return not self.is_headless and not select.select([], [OUTPUT], [], 0)[1]


@cache  # one watcher serves every app
def _end_on_hang_up() -> None:
    """No SIGHUP reaches a program under sudo or setsid, and Textual would go on reading the dead terminal."""

    def watch() -> None:
        poll = select.poll()
        poll.register(OUTPUT, 0)  # a hang-up is always reported
        poll.poll()
        disconnect(INPUT)
        disconnect(OUTPUT)
        os.kill(os.getpid(), signal.SIGHUP)

    threading.Thread(target=watch, daemon=True).start()

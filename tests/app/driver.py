"""Drives the app by keys, with no terminal, from plain test functions."""

import asyncio
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import ClassVar

from textual import events
from textual.css.stylesheet import Stylesheet
from textual.keys import _character_to_key

from analyses.locating import Options
from tests.support.needs import trace_path
from tui.app.explorer import Explorer, Stale
from tui.app.opener import Opener
from tui.target import Target

_GIVE_UP_S = 120
_POLL_S = 0.02  # for conditions that no frame announces

_parse_rules, _parsed_rules = Stylesheet._parse_rules, {}


def _parse_rules_once(sheet, *arguments, **options):
    """Every app has the same style sheets, and Textual 8.2 would parse them twice for each."""
    key = repr((sheet._variables, arguments, options))
    if key not in _parsed_rules:
        _parsed_rules[key] = _parse_rules(sheet, *arguments, **options)
    return _parsed_rules[key]


Stylesheet._parse_rules = _parse_rules_once


class SharingOpener(Opener):
    """Opens each path once for all apps, so that what is worked out from a trace is too. A trace never changes."""

    _opened: ClassVar = {}

    def _open(self, options):
        if self.path not in self._opened:
            self._opened[self.path] = super()._open(options)
        return self._opened[self.path]


class Driver:
    def __init__(
        self, trace, size=(80, 24), use_ascii=False, begin=None, end=None, opener=None, is_sharing=False, **more
    ):
        target = Target(trace if isinstance(trace, Path) else trace_path(trace), Options(), begin, end, **more)
        new_opener = SharingOpener if is_sharing and isinstance(trace, str) else Opener
        self._opener = opener or new_opener(target.path, target.options)
        self._start(lambda: Explorer(target, self._opener, use_ascii), size, self._opener.close)
        if opener is None:
            self.settle()

    def _start(self, new_app, size, close):
        async def create():
            return new_app()

        self._runner, self._stack, self._close = asyncio.Runner(), AsyncExitStack(), close
        self._is_drawing = asyncio.Event()
        self.app = self.run(create())
        self.pilot = self.run(self._stack.enter_async_context(self.app.run_test(size=size, message_hook=self._note)))

    def _note(self, message):
        if isinstance(message, Stale):
            self._is_drawing.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.run(self._stack.aclose())
        finally:
            self._close()
            self._runner.close()

    def run(self, work):
        return self._runner.run(work)

    def wait_until(self, condition):
        async def wait():
            async with asyncio.timeout(_GIVE_UP_S):
                while True:
                    self._is_drawing.clear()
                    await self.pilot.pause(0)
                    if condition() or self.app.return_code is not None:
                        return
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_POLL_S):
                            await self._is_drawing.wait()

        self.run(wait())
        return self

    def settle(self):
        return self.wait_until(lambda: self.app.is_settled)

    def send(self, *keys):
        """All at once, as when they are typed ahead."""

        async def post():
            for key in keys:
                is_character = len(key) == 1
                self.app.post_message(
                    events.Key(_character_to_key(key) if is_character else key, key if is_character else None)
                )

        self.run(post())
        return self

    def press(self, *keys):
        for key in keys:
            self.send(key).settle()
        return self

    def answer(self, key, text):
        return self.press(key).send(*text, "enter").settle()

    def click(self, x, y, times=1):
        self.run(self.pilot.click(offset=(x, y), times=times))
        return self.settle()

    def mouse(self, kind, x, y):
        """One event as a terminal sends it, with the first button held."""

        async def post():
            self.app.post_message(getattr(events, kind)(None, x, y, 0, 0, 1, False, False, False))

        self.run(post())
        return self.wait_until(lambda: True).settle()

    def resize(self, width, height):
        self.run(self.pilot.resize_terminal(width, height))
        return self.settle()

    @property
    def session(self):
        return self.app.widgets.session

    @property
    def position(self):
        return self.session.position

    @property
    def strips(self):
        """As Textual would send them to a terminal."""

        async def render():
            return self.app.screen._compositor.render_strips()

        return self.run(render())

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def prose(self):
        """The screen with its line breaks undone."""
        return " ".join(self.text.split())

    def line(self, part):
        found = [line for line in self.lines if part in line]
        assert found, f"{part!r} is not on the screen:\n{self.text}"
        return found[0]

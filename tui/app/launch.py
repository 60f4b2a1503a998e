"""Starts the app. The trace is already being opened while Textual is imported."""

import codecs
import os
import sys
from dataclasses import replace

from analyses.base.errors import SeveralTracesError
from analyses.native.memory import share_one_heap
from tui.app.opener import Opener
from tui.collector import collect_in_small_steps
from tui.target import Target

_ERROR_WAIT_S = 0.3  # an error that comes this soon is printed without a flash of the screen
_SWITCH_INTERVAL_S = 0.0005  # how long a query may keep the interpreter from the screen's thread


def prepare_for_app() -> None:
    """Before Textual is imported."""
    os.environ.setdefault("TEXTUAL_FPS", "1000")  # a drawn frame waits for the next tick before it is sent
    share_one_heap()


def needs_ascii() -> bool:
    return codecs.lookup(sys.stdout.encoding).name != "utf-8"


def favour_the_screen() -> None:
    sys.setswitchinterval(_SWITCH_INTERVAL_S)


def choose(heading: str, lines: list[str], use_ascii: bool, first: int = 0, note: str = "") -> int | None:
    """The place of the line that the user chooses."""
    prepare_for_app()
    from tui.app.chooser import Chooser

    return Chooser(heading, lines, use_ascii or needs_ascii(), first, note).run_on_terminal()


def launch(target: Target, use_ascii: bool) -> None:
    prepare_for_app()
    try:
        _explore(target, use_ascii or needs_ascii())
    except SeveralTracesError as error:
        heading = f"Enter opens one of these {len(error.choices)} kernel traces, and q quits. They are in {target.path}"
        lines = [f"{path.relative_to(target.path)}  {about}" for path, about in error.choices]
        if (place := choose(heading, lines, use_ascii)) is not None:
            launch(replace(target, path=error.choices[place][0]), use_ascii)


def _explore(target: Target, use_ascii: bool) -> None:
    opener = Opener(target.path, target.options)
    try:
        from tui.app.explorer import Explorer

        collect_in_small_steps()
        opener.has_news.wait(_ERROR_WAIT_S)
        app = Explorer(target, opener, use_ascii)
        favour_the_screen()
        error = app.run_on_terminal()
    finally:
        opener.close()
    if error:
        raise error

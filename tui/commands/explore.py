"""`lttui TRACE`."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from tui.commands.options import Output, UserPath, opens_trace, pair_option
from tui.commands.triage import print_triage
from tui.progress import showing_progress
from tui.target import Target


@click.command("open")
@opens_trace
@click.option("--ascii", "use_ascii", is_flag=True, help="Draw with ASCII only.")
@click.option("--baseline", type=UserPath(), metavar="TRACE", help="A good run, for the Compare view.")
@pair_option
def open_(target: Target, use_ascii: bool, baseline: Path | None, pair: tuple[str, ...]) -> None:
    """Explore a trace by keyboard (the default). With no terminal, print its triage.

    \b
    Example:
      lttui trace/ --begin 1.2s --end 1.5s
    """
    explore(replace(target, baseline=baseline, pairs=pair), use_ascii)


def has_screen() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM", "dumb") != "dumb"


def explore(target: Target, use_ascii: bool = False) -> None:
    if has_screen() and str(target.path) == "-" and not sys.stdin.isatty():
        target = _take_keys_from_terminal(target)
    if has_screen() and sys.stdin.isatty():
        from tui.app.launch import launch

        launch(target, use_ascii)
    else:
        with showing_progress():
            print_triage(target, Output("text", None))


def _take_keys_from_terminal(target: Target) -> Target:
    """The trace comes through standard input, so that moves aside for the keyboard."""
    try:
        terminal = os.open("/dev/tty", os.O_RDWR)
    except OSError:
        return target
    options = replace(target.options, input_descriptor=os.dup(0))
    os.dup2(terminal, 0)
    os.close(terminal)
    return replace(target, options=options)

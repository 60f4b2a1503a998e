"""`lttui TRACE`."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from tui.commands.options import Output, UserPath, opens_trace, pair_option
from tui.commands.triage import print_triage
from tui.request import Request


@click.command("open")
@opens_trace
@click.option("--ascii", "use_ascii", is_flag=True, help="Draw with ASCII only.")
@click.option("--baseline", type=UserPath(), metavar="TRACE", help="A good run, for the Compare view.")
@pair_option
def open_(request: Request, use_ascii: bool, baseline: Path | None, pair: tuple[str, ...]) -> None:
    """Explore a trace by keyboard (the default). With no terminal, print its triage.

    \b
    Example:
      lttui trace/ --begin 1.2s --end 1.5s
    """
    explore(replace(request, baseline=baseline, pairs=pair), use_ascii)


def explore(request: Request, use_ascii: bool = False) -> None:
    has_screen = sys.stdout.isatty() and os.environ.get("TERM", "dumb") != "dumb"
    if has_screen and str(request.path) == "-" and not sys.stdin.isatty():
        request = _take_keys_from_terminal(request)
    if has_screen and sys.stdin.isatty():
        from tui.app.launch import launch

        launch(request, use_ascii)
    else:
        print_triage(request, Output("text", None))


def _take_keys_from_terminal(request: Request) -> Request:
    """The trace comes through standard input, so that moves aside for the keyboard."""
    try:
        terminal = os.open("/dev/tty", os.O_RDWR)
    except OSError:
        return request
    options = replace(request.options, input_descriptor=os.dup(0))
    os.dup2(terminal, 0)
    os.close(terminal)
    return replace(request, options=options)

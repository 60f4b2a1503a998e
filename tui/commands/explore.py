"""`lttui TRACE`."""

import os
import sys

import click

from tui.commands.options import Output, opens_trace
from tui.commands.triage import print_triage
from tui.request import Request


@click.command("open")
@opens_trace
@click.option("--ascii", "use_ascii", is_flag=True, help="Draw with ASCII only.")
def open_(request: Request, use_ascii: bool) -> None:
    """Explore a trace by keyboard (the default). With no terminal, print its triage.

    \b
    Example:
      lttui trace/ --begin 1.2s --end 1.5s
    """
    if sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM", "dumb") != "dumb":
        from tui.app.launch import launch

        launch(request, use_ascii)
    else:
        print_triage(request, Output("text", None))

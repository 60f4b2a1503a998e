"""`lttui info`."""

import click

from tui.commands.options import Output, prints_report
from tui.target import Target


@click.command()
@prints_report
def info(target: Target, output: Output) -> None:
    """Check a trace: coverage, losses and missing events.

    \b
    Example:
      lttui info trace/
    """
    from tui.reports.info import info_report

    output.print(info_report(*target.open()))

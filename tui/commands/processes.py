"""`lttui processes`."""

from typing import Any

import click

from tui.commands.options import Output, group_option, prints_table, process_option
from tui.target import Target


@click.command()
@prints_table
@process_option
@group_option
@click.option("--flat", is_flag=True, help="A row for each process, as --json, --csv and --sort give.")
def processes(target: Target, output: Output, flat: bool, **filters: Any) -> None:
    """The tree of forks and execs, with lifetimes, exits and times.

    \b
    Example:
      lttui processes trace/ --process nginx
    """
    from tui.reports.processes import processes_report

    trace, within, criteria = target.select(**filters)
    as_tree = output.form == "text" and not flat and output.sort is None
    output.print(processes_report(trace, within, criteria.threads, as_tree))

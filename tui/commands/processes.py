"""`lttui processes`."""

import click

from tui.commands.options import (
    Output,
    prints_table,
    process_option,
)
from tui.target import Target


@click.command()
@prints_table
@process_option
@click.option("--flat", is_flag=True, help="A row for each process, as --json, --csv and --sort give.")
def processes(target: Target, output: Output, process: tuple[str, ...], flat: bool) -> None:
    """The tree of forks and execs, with lifetimes, exits and times.

    \b
    Example:
      lttui processes trace/ --process nginx
    """
    from analyses.queries.criteria import criteria_in
    from tui.reports.processes import processes_report

    trace, within = target.open()
    as_tree = output.form == "text" and not flat and output.sort is None
    output.print(processes_report(trace, within, criteria_in(trace, processes=process).threads, as_tree))

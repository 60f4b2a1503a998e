"""`lttui requests`."""

from dataclasses import replace
from typing import Any

import click

from tui.commands.options import (
    Output,
    explain_option,
    group_option,
    log_option,
    min_option,
    prints_table,
    process_option,
    thread_option,
)
from tui.target import Target


@click.command()
@prints_table
@click.option("--service", "-s", multiple=True, metavar="NAME_OR_PORT", help="Only this service; repeatable.")
@thread_option
@process_option
@group_option
@min_option
@log_option
@explain_option
def requests(
    target: Target, output: Output, service: tuple[str, ...], log: bool, explain: int | None, **filters: Any
) -> None:
    """Each server's requests, and why the slowest was slow.

    \b
    Examples:
      lttui requests trace/
      lttui requests trace/ --service database --explain 2
      lttui requests trace/ --log --min 100ms
    """
    from tui.reports.io import Ordering
    from tui.reports.requests import served_report, services_report, with_explanation

    trace, within, criteria = target.select(**filters)
    chosen = replace(criteria, names=service)
    if log:
        report = served_report(trace, within, chosen, Ordering(output.sort, output.limit))
    else:
        report = services_report(trace, within, chosen)
    if explain or (output.form == "text" and not log and not output.sort):
        report = with_explanation(report, chosen, explain or 1)
    output.print(report)

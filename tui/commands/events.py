"""`lttui events`."""

from dataclasses import replace
from typing import Any

import click

from tui.commands.options import Output, cpu_option, group_option, prints_report, process_option, thread_option
from tui.target import Target


@click.command()
@prints_report
@click.option("--name", "-e", multiple=True, metavar="PATTERN", help="Only this event or syscall; * is a wildcard.")
@cpu_option
@thread_option
@process_option
@group_option
@click.option("--text", "--grep", multiple=True, metavar="TEXT", help="Only events whose name or fields hold this.")
def events(target: Target, output: Output, name: tuple[str, ...], text: tuple[str, ...], **filters: Any) -> None:
    """Raw events, with all their fields and contexts.

    \b
    Examples:
      lttui events trace/ --name futex --thread nginx
      lttui events trace/ --begin 627ms --cpu 1 --name 'sched_*' --limit 20
    """
    from analyses.queries.events.listing import name_patterns
    from tui.reports.events import events_report

    trace, within, criteria = target.select(**filters)
    chosen = replace(criteria, names=name_patterns(name), words=text)
    output.print(events_report(trace, within, chosen, output.form == "text"))

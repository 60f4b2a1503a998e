"""`lttui breakdown`."""

import click

from tui.commands.options import Output, group_option, prints_report, process_option, thread_option
from tui.target import Target


@click.command()
@prints_report
@thread_option
@process_option
@group_option
def breakdown(
    target: Target, output: Output, thread: tuple[str, ...], process: tuple[str, ...], group: tuple[str, ...]
) -> None:
    """Say where a thread's or process's wall time went.

    \b
    Example:
      lttui breakdown trace/ --process nginx --begin 600ms --end +200ms
    """
    from analyses.explain import breakdown as query
    from tui.reports.breakdown import breakdown_report

    if not thread and not process and not group:
        raise click.UsageError("Missing option '--thread', '--process' or '--group'.")
    trace, within = target.open()
    output.print(
        breakdown_report(
            trace, within, query.breakdown(trace, query.named_times(trace, within, thread, process, group))
        )
    )

"""`lttui syscalls` and `lttui io`."""

from dataclasses import replace
from typing import Any

import click

from tui.commands.options import (
    Output,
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
@thread_option
@process_option
@group_option
@click.option("--name", "-e", multiple=True, metavar="PATTERN", help="Only syscalls with this name; * is a wildcard.")
@min_option
@click.option("--failed", is_flag=True, help="Only calls that returned an error.")
@click.option("--per-thread", is_flag=True, help="A row for each syscall and thread.")
@log_option
def syscalls(
    target: Target, output: Output, name: tuple[str, ...], failed: bool, per_thread: bool, log: bool, **filters: Any
) -> None:
    """Counts, errors and times of syscalls, and the slowest calls.

    \b
    Examples:
      lttui syscalls trace/ --process nginx
      lttui syscalls trace/ --log --sort busy_ns --limit 20
    """
    from analyses.queries.events.listing import name_patterns
    from tui.reports.io import Ordering, call_log_report, syscalls_report

    trace, within, criteria = target.select(**filters)
    chosen = replace(criteria, names=name_patterns(map(str.lower, name)), only_failed=failed)
    if log:
        output.print(call_log_report(trace, within, chosen, Ordering(output.sort, output.limit)))
    else:
        output.print(syscalls_report(trace, within, chosen, per_thread))


@click.command()
@prints_table
@click.option(
    "--by", type=click.Choice(["device", "file", "thread"]), default="device", show_default=True, help="What a row is."
)
@thread_option
@process_option
@group_option
@min_option
@log_option
def io(target: Target, output: Output, by: str, log: bool, **filters: Any) -> None:
    """Bytes and latency, by disk, file or thread.

    \b
    Examples:
      lttui io trace/ --by file --limit 10
      lttui io trace/ --log --min 10ms
    """
    from analyses.queries.io.files import io_calls
    from tui.reports import io as reports

    trace, within, criteria = target.select(**filters)
    order = reports.Ordering(output.sort, output.limit)
    if log and by == "file":
        report = reports.call_log_report(trace, within, io_calls(criteria), order)
    elif log:
        report = reports.request_log_report(trace, within, criteria, order)
    elif by == "device":
        report = reports.devices_report(trace, within, criteria)
    else:
        report = (reports.files_report if by == "file" else reports.thread_io_report)(trace, within, criteria)
    output.print(report)

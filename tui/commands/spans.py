"""`lttui spans`."""

from dataclasses import replace
from typing import Any

import click

from tui.commands.options import (
    Output,
    explain_option,
    group_option,
    min_option,
    pair_option,
    prints_table,
    process_option,
    thread_option,
)
from tui.target import Target

_SPANS_IN_TEXT = 20


@click.command()
@prints_table
@pair_option
@click.option("--name", "-e", multiple=True, metavar="PATTERN", help="Only spans with this name; * is a wildcard.")
@thread_option
@process_option
@group_option
@min_option
@explain_option
def spans(
    target: Target, output: Output, pair: tuple[str, ...], name: tuple[str, ...], explain: int | None, **filters: Any
) -> None:
    """The application's slowest spans, and why they were slow.

    \b
    Examples:
      lttui spans trace/ --min 10ms
      lttui spans trace/ --pair syscall_entry_write,syscall_exit_write --explain 2
    """
    from analyses.queries.events.spans import parse_pairs
    from tui.reports.spans import spans_report

    trace, within, criteria = target.select(**filters)
    if output.form == "text":
        output = replace(output, limit=_SPANS_IN_TEXT if output.limit is None else output.limit)
        explain = explain or (None if output.sort else 1)
    output.print(spans_report(trace, within, replace(criteria, names=name), parse_pairs(trace, pair), explain))

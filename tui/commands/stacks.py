"""`lttui stacks`."""

from dataclasses import replace
from typing import Any

import click

from tui.commands.options import Output, group_option, prints_report, process_option, thread_option
from tui.target import Target


@click.command()
@prints_report
@thread_option
@process_option
@group_option
@click.option("--off-cpu", is_flag=True, help="Where threads were blocked or preempted. This is the default.")
@click.option("--on-cpu", is_flag=True, help="Where threads were sampled while they ran.")
@click.option("--folded", is_flag=True, help="Print the lines that flame-graph tools read, with nanoseconds.")
def stacks(target: Target, output: Output, off_cpu: bool, on_cpu: bool, folded: bool, **filters: Any) -> None:
    """Call stacks, with the time spent in each.

    \b
    Examples:
      lttui stacks trace/ --thread nginx --begin 600ms --end +200ms
      lttui stacks trace/ --on-cpu --folded | flamegraph.pl > cpu.svg
    """
    from tui.reports.stacks import folded_lines, stacks_report

    if off_cpu and on_cpu:
        raise click.UsageError("Choose one of --off-cpu and --on-cpu.")
    if folded and output.form != "text":
        raise click.UsageError(f"Choose one of --folded and --{output.form}.")
    trace, within, criteria = target.select(**filters)
    report = stacks_report(trace, within, criteria, on_cpu, output.limit)
    if folded:
        output, report = replace(output, form="bare"), replace(report, prose=folded_lines)
    output.print(report)

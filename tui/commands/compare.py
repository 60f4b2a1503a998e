"""`lttui compare`."""

from dataclasses import replace
from pathlib import Path

import click

from tui.commands.options import Output, UserPath, group_option, prints_report, process_option, thread_option
from tui.target import Target


def _with_range(target: Target, option: str, text: str | None) -> Target:
    if text is None:
        return target
    begin, found, end = text.partition("..")
    if not found:
        raise click.UsageError(f"{option} takes two times, as in 1s..2.5s; either may be left out.")
    return replace(target, begin=begin.strip() or None, end=end.strip() or None)


@click.command()
@prints_report
@click.argument("later", type=UserPath(), required=False, metavar="[AFTER]")
@click.option("--before", metavar="TIME..TIME", help="The range of the first trace.")
@click.option("--after", metavar="TIME..TIME", help="The range of the second, or another of the first.")
@thread_option
@process_option
@group_option
@click.option("--all", "shows_all", is_flag=True, help="Also the changes that are too small to tell.")
def compare(
    target: Target,
    output: Output,
    later: Path | None,
    before: str | None,
    after: str | None,
    thread: tuple[str, ...],
    process: tuple[str, ...],
    group: tuple[str, ...],
    shows_all: bool,
) -> None:
    """Say what differs between a good run and a bad one.

    \b
    Examples:
      lttui compare good/ bad/
      lttui compare trace/ --before ..300ms --after 600ms..900ms
    """
    from analyses.detect import compare as comparing
    from tui.reports.compare import comparison_report

    if later is None and (before is None or after is None):
        raise click.UsageError("Name a second trace, or give both --before and --after.")
    first, second = _with_range(target, "--before", before), _with_range(target, "--after", after)
    earlier = comparing.Run(*first.open())
    if later is None or later == target.path:
        runs = earlier, comparing.Run(earlier.trace, second.range_in(earlier.trace))
    else:
        runs = earlier, comparing.Run(*replace(second, path=later).open())
    found = (
        comparing.compare_times(*runs, thread, process, group)
        if thread or process or group
        else comparing.compare(*runs)
    )
    output.print(comparison_report(*runs, found, shows_all))

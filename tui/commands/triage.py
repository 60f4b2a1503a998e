"""`lttui triage` and `lttui explain`."""

import sys
from typing import Any

import click

from analyses.base.errors import TraceError
from analyses.base.names import printable
from analyses.base.times import Range, format_length
from tui.commands.options import Length, Output, cpu_option, group_option, prints_report, process_option, thread_option
from tui.target import Target

DEFAULT_ROWS = 20
_min_option = click.option("--min", "min_ns", type=Length(), help="Only delays at least this long.")


def print_triage(
    target: Target, output: Output, fail_over: int | None = None, at: str | None = None, **filters: Any
) -> None:
    from analyses.describe.sentences import sentence
    from analyses.detect.gate import Measured, check, require_kernel_events
    from analyses.detect.order.ranking import triage as rank
    from analyses.explain.finishing import finish
    from analyses.queries.criteria import instant_in, period_in
    from tui.reports.triage import triage_report

    trace, within, criteria = target.select(**filters)
    require_kernel_events(trace)
    if at is not None:
        within = period_in(trace, at) or Range(instant := instant_in(trace, at), instant + 1)
    limit = DEFAULT_ROWS if output.limit is None else output.limit
    result = rank(trace, within, criteria, limit)
    output.print(triage_report(trace, within, result, limit, folds=output.limit is None and criteria.min_ns is None))
    if fail_over is None:
        return
    delay, doubt = check(trace, within, criteria, fail_over)
    worst = Measured(delay.wait.length, sentence(finish(delay))) if delay else result.measured
    if worst and worst.length > fail_over:
        length, bound, told = format_length(worst.length), format_length(fail_over), worst.sentence
        print(printable(f"lttui: a delay of {length} is over the limit of {bound}: {told}"), file=sys.stderr)
        raise click.exceptions.Exit(1)
    if doubt:
        raise TraceError(f"--fail-over cannot tell, as {doubt}")


@click.command()
@prints_report
@thread_option
@process_option
@group_option
@cpu_option
@_min_option
@click.option("--at", metavar="TIME", help="Only delays at this time; 14:03:07 means that whole second.")
@click.option(
    "--fail-over",
    type=Length(),
    help="Exit with status 1 if a foreground delay is longer than this, or 2 if one could be unseen.",
)
def triage(target: Target, output: Output, at: str | None, fail_over: int | None, **filters: Any) -> None:
    """Rank what was late, and say why.

    \b
    Examples:
      lttui triage trace/
      lttui triage trace/ --process nginx --fail-over 5ms
    """
    if at is not None and (target.begin is not None or target.end is not None):
        raise click.UsageError("--at chooses the range; leave out --begin and --end.")
    print_triage(target, output, fail_over, at, **filters)


@click.command()
@prints_report
@click.option("--thread", "-t", multiple=True, metavar="NAME_OR_TID", help="The thread to explain; repeatable.")
@process_option
@group_option
@click.option("--at", metavar="TIME", help="The wait that it is in then; for 14:03:07, its worst in that second.")
@cpu_option
@_min_option
def explain(target: Target, output: Output, at: str | None, **filters: Any) -> None:
    """Say why a thread or a process was late, with the critical path.

    \b
    Examples:
      lttui explain trace/ --thread control-loop
      lttui explain trace/ --thread 238 --at 640ms
      lttui explain trace/ --process nginx
    """
    from analyses.detect.lookup import findings_at
    from analyses.detect.order.ranking import triage as rank
    from analyses.queries.criteria import instant_in, period_in
    from tui.reports.triage import explain_report

    if not filters["thread"] and not filters["process"] and not filters["group"]:
        raise click.UsageError("Missing option '--thread', '--process' or '--group'.")
    if at is not None and (filters["cpu"] or filters["min_ns"] is not None):
        raise click.UsageError("--at chooses one wait; leave out --cpu and --min.")
    trace, within, criteria = target.select(**filters)
    period = None if at is None else period_in(trace, at)
    notes: list[str] = []
    if at is None or period:
        within = period or within
        findings = rank(trace, within, criteria, output.limit or DEFAULT_ROWS).findings
    else:
        findings, notes = findings_at(trace, list(criteria.threads), instant_in(trace, at))
    output.print(explain_report(trace, within, findings, notes, output.limit))

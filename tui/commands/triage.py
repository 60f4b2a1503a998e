"""`lttui triage` and `lttui explain`."""

import sys
from dataclasses import replace

import click

from analyses.base.errors import TraceError
from analyses.base.times import format_length
from analyses.model.recording import Family
from tui.commands.options import Length, Output, cpu_option, prints_report, process_option, thread_option
from tui.request import Request, warn

DEFAULT_ROWS = 20
_min_option = click.option("--min", "min_ns", type=Length(), help="Only delays at least this long.")


def print_triage(
    request: Request,
    output: Output,
    thread: tuple[str, ...] = (),
    process: tuple[str, ...] = (),
    cpu: tuple[int, ...] = (),
    min_ns: int | None = None,
    fail_over: int | None = None,
) -> None:
    from analyses.queries.choosing import criteria_in
    from analyses.triage.ranking import Selection
    from analyses.triage.ranking import triage as rank
    from tui.reports.triage import triage_report

    trace, within = request.open()
    selection = Selection.of(within, criteria_in(trace, cpus=cpu, threads=thread, processes=process, min_ns=min_ns))
    limit = DEFAULT_ROWS if output.limit is None else output.limit
    result = rank(trace, selection, max(limit, DEFAULT_ROWS))
    output.print(triage_report(trace, within, result, limit, request.path))
    if fail_over is None:
        return
    longest = rank(trace, replace(selection, min_ns=fail_over + 1), DEFAULT_ROWS).longest
    if longest is None and not trace.has(Family.SWITCHES):
        raise TraceError("--fail-over cannot judge a trace without sched_switch; `lttui recipe` records one with it")
    if trace.losses_in(within.begin, within.end):
        warn(["the trace has losses, so --fail-over may be wrong either way"])
    if longest is not None:
        length = format_length(longest.worst.wait.length)
        print(f"lttui: a delay of {length} is over the limit of {format_length(fail_over)}", file=sys.stderr)
        raise click.exceptions.Exit(1)


@click.command()
@prints_report
@thread_option
@process_option
@cpu_option
@_min_option
@click.option("--fail-over", type=Length(), help="Exit with status 1 if a foreground delay is longer than this.")
def triage(
    request: Request,
    output: Output,
    thread: tuple[str, ...],
    process: tuple[str, ...],
    cpu: tuple[int, ...],
    min_ns: int | None,
    fail_over: int | None,
) -> None:
    """Rank what was late, and say why.

    \b
    Examples:
      lttui triage trace/
      lttui triage trace/ --process nginx --fail-over 5ms
    """
    print_triage(request, output, thread, process, cpu, min_ns, fail_over)


@click.command()
@prints_report
@click.option(
    "--thread", "-t", required=True, multiple=True, metavar="NAME_OR_TID", help="The thread to explain; repeatable."
)
@click.option("--at", metavar="TIME", help="The wait that it is in at this time, and not its worst ones.")
@cpu_option
@_min_option
def explain(
    request: Request, output: Output, thread: tuple[str, ...], at: str | None, cpu: tuple[int, ...], min_ns: int | None
) -> None:
    """Say why one thread was late, with the critical path.

    \b
    Examples:
      lttui explain trace/ --thread control-loop
      lttui explain trace/ --thread 238 --at 640ms
    """
    from analyses.queries.choosing import criteria_in, instant_in
    from analyses.triage.ranking import Selection
    from analyses.triage.ranking import triage as rank
    from analyses.triage.rows import findings_at
    from tui.reports.triage import explain_report

    if at is not None and (cpu or min_ns is not None):
        raise click.UsageError("--at chooses one wait; leave out --cpu and --min.")
    trace, within = request.open()
    criteria = criteria_in(trace, cpus=cpu, threads=thread, min_ns=min_ns)
    notes: list[str] = []
    if at is None:
        result = rank(trace, Selection.of(within, criteria), max(output.limit or 0, DEFAULT_ROWS))
        findings = result.findings
    else:
        findings, notes = findings_at(trace, list(criteria.threads), instant_in(trace, at))
    output.print(explain_report(trace, within, findings, notes, output.limit))

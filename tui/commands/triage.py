"""`lttui triage` and `lttui explain`."""

import sys
from dataclasses import replace

import click

from analyses.errors import TraceError
from analyses.times import format_length
from tui.commands.options import Length, Output, Request, check_cpu, cpu_option, prints_report

DEFAULT_ROWS = 20
_min_option = click.option("--min", "min_ns", type=Length(), help="Only delays at least this long.")


def print_triage(
    request: Request,
    output: Output,
    thread: tuple[str, ...] = (),
    process: tuple[str, ...] = (),
    cpu: int | None = None,
    min_ns: int | None = None,
    fail_over: int | None = None,
) -> None:
    from analyses.threads import find_process, find_threads
    from analyses.triage.ranking import Selection
    from analyses.triage.ranking import triage as rank
    from tui.reports.triage import triage_report

    trace, within = request.open()
    check_cpu(trace, cpu)
    filters = ((find_threads, thread), (find_process, process))
    chosen = [{found for name in names for found in find(trace, name)} for find, names in filters if names]
    selection = Selection(within, sorted(set.intersection(*chosen)) if chosen else None, cpu, min_ns)
    limit = DEFAULT_ROWS if output.limit is None else output.limit
    result = rank(trace, selection, max(limit, DEFAULT_ROWS))
    output.print(triage_report(trace, within, result, limit, request.path))
    if fail_over is None:
        return
    longest = rank(trace, replace(selection, min_ns=fail_over + 1), DEFAULT_ROWS).longest
    if trace.losses_in(within.begin, within.end):
        print("lttui: warning: the trace has losses, so --fail-over may be wrong either way", file=sys.stderr)
    if longest is not None:
        length = format_length(longest.worst.wait.length)
        print(f"lttui: a delay of {length} is over the limit of {format_length(fail_over)}", file=sys.stderr)
        raise click.exceptions.Exit(1)


@click.command()
@prints_report
@click.option("--thread", "-t", multiple=True, metavar="NAME_OR_TID", help="Only this victim.")
@click.option("--process", "--pid", "-p", multiple=True, metavar="NAME_OR_PID", help="Only this process's threads.")
@cpu_option
@_min_option
@click.option("--fail-over", type=Length(), help="Exit with status 1 if a foreground delay is longer than this.")
def triage(
    request: Request,
    output: Output,
    thread: tuple[str, ...],
    process: tuple[str, ...],
    cpu: int | None,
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
@click.option("--thread", "-t", required=True, metavar="NAME_OR_TID", help="The thread to explain.")
@click.option("--at", metavar="TIME", help="The wait that it is in at this time, and not its worst ones.")
@cpu_option
@_min_option
def explain(request: Request, output: Output, thread: str, at: str | None, cpu: int | None, min_ns: int | None) -> None:
    """Say why one thread was late, with the critical path.

    \b
    Examples:
      lttui explain trace/ --thread control-loop
      lttui explain trace/ --thread 238 --at 640ms
    """
    from analyses.threads import find_threads
    from analyses.triage.ranking import Selection
    from analyses.triage.ranking import triage as rank
    from tui.reports.triage import explain_report, findings_at

    trace, within = request.open()
    check_cpu(trace, cpu)
    threads = find_threads(trace, thread)
    if at is None:
        result = rank(trace, Selection(within, threads, cpu, min_ns), max(output.limit or 0, DEFAULT_ROWS))
        findings, notes = result.findings, []
    else:
        time = trace.parse_time(at)
        if not trace.whole.begin <= time <= trace.whole.end:
            raise TraceError(f"{at} is outside the trace, {trace.describe_extent()}")
        findings, notes = findings_at(trace, threads, time)
    output.print(explain_report(trace, within, findings, notes, output.limit))

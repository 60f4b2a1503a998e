"""The commands that say where time went: breakdown, syscalls, io, processes, periodic, spans and compare."""

from dataclasses import replace
from pathlib import Path

import click

from tui.commands.options import (
    Length,
    Output,
    UserPath,
    pair_option,
    prints_report,
    prints_table,
    process_option,
    thread_option,
)
from tui.request import Request

_SPANS_IN_TEXT = 20
_min_option = click.option("--min", "min_ns", type=Length(), help="Only those at least this long.")
_log_option = click.option("--log", is_flag=True, help="List every one, in time order.")


@click.command()
@prints_report
@thread_option
@process_option
def breakdown(request: Request, output: Output, thread: tuple[str, ...], process: tuple[str, ...]) -> None:
    """Say where a thread's or process's wall time went.

    \b
    Example:
      lttui breakdown trace/ --process nginx --begin 600ms --end +200ms
    """
    from analyses.explain import breakdown as query
    from tui.reports.trees import breakdown_report

    if not thread and not process:
        raise click.UsageError("Missing option '--thread' or '--process'.")
    trace, within = request.open()
    output.print(
        breakdown_report(trace, within, query.breakdown(trace, query.named_times(trace, within, thread, process)))
    )


@click.command()
@prints_table
@thread_option
@process_option
@click.option("--name", "-e", multiple=True, metavar="PATTERN", help="Only syscalls with this name; * is a wildcard.")
@_min_option
@click.option("--failed", is_flag=True, help="Only calls that returned an error.")
@click.option("--per-thread", is_flag=True, help="A row for each syscall and thread.")
@_log_option
def syscalls(
    request: Request,
    output: Output,
    thread: tuple[str, ...],
    process: tuple[str, ...],
    name: tuple[str, ...],
    min_ns: int | None,
    failed: bool,
    per_thread: bool,
    log: bool,
) -> None:
    """Counts, errors and times of syscalls, and the slowest calls.

    \b
    Examples:
      lttui syscalls trace/ --process nginx
      lttui syscalls trace/ --log --sort busy_ns --limit 20
    """
    from analyses.queries.criteria import criteria_in
    from analyses.queries.events.listing import name_patterns
    from analyses.queries.io.syscalls import CallFilter
    from tui.reports.usage import Ordering, call_log_report, syscalls_report

    trace, within = request.open()
    criteria = criteria_in(trace, threads=thread, processes=process, min_ns=min_ns)
    chosen = CallFilter.of(criteria, name_patterns(map(str.lower, name)), failed)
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
@_min_option
@_log_option
def io(
    request: Request,
    output: Output,
    by: str,
    thread: tuple[str, ...],
    process: tuple[str, ...],
    min_ns: int | None,
    log: bool,
) -> None:
    """Bytes and latency, by disk, file or thread.

    \b
    Examples:
      lttui io trace/ --by file --limit 10
      lttui io trace/ --log --min 10ms
    """
    from analyses.queries.criteria import criteria_in
    from analyses.queries.io.disks import RequestFilter
    from analyses.queries.io.files import io_calls
    from analyses.queries.io.syscalls import CallFilter
    from tui.reports import usage

    trace, within = request.open()
    criteria = criteria_in(trace, threads=thread, processes=process, min_ns=min_ns)
    calls, requests = CallFilter.of(criteria), RequestFilter(None, criteria.threads, min_ns)
    order = usage.Ordering(output.sort, output.limit)
    if log and by == "file":
        report = usage.call_log_report(trace, within, io_calls(calls), order)
    elif log:
        report = usage.request_log_report(trace, within, requests, order)
    elif by == "device":
        report = usage.devices_report(trace, within, requests)
    else:
        report = (usage.files_report if by == "file" else usage.thread_io_report)(trace, within, calls)
    output.print(report)


@click.command()
@prints_table
@process_option
@click.option("--flat", is_flag=True, help="A row for each process, as --json, --csv and --sort give.")
def processes(request: Request, output: Output, process: tuple[str, ...], flat: bool) -> None:
    """The tree of forks and execs, with lifetimes, exits and times.

    \b
    Example:
      lttui processes trace/ --process nginx
    """
    from analyses.queries.criteria import criteria_in
    from tui.reports.trees import processes_report

    trace, within = request.open()
    as_tree = output.form == "text" and not flat and output.sort is None
    output.print(processes_report(trace, within, criteria_in(trace, processes=process).threads, as_tree))


@click.command()
@prints_table
@thread_option
@process_option
def periodic(request: Request, output: Output, thread: tuple[str, ...], process: tuple[str, ...]) -> None:
    """How late periodic threads ran, and their missed periods.

    \b
    Example:
      lttui periodic trace/
    """
    from analyses.queries.criteria import criteria_in
    from tui.reports.usage import periodic_report

    trace, within = request.open()
    output.print(
        periodic_report(trace, within, criteria_in(trace, threads=thread, processes=process).threads, output.limit)
    )


@click.command()
@prints_table
@pair_option
@click.option("--name", "-e", multiple=True, metavar="PATTERN", help="Only spans with this name; * is a wildcard.")
@thread_option
@process_option
@_min_option
@click.option("--explain", type=click.IntRange(1, 1 << 40), metavar="N", help="Explain the Nth slowest, not the first.")
def spans(
    request: Request,
    output: Output,
    pair: tuple[str, ...],
    name: tuple[str, ...],
    thread: tuple[str, ...],
    process: tuple[str, ...],
    min_ns: int | None,
    explain: int | None,
) -> None:
    """The application's slowest spans, and why they were slow.

    \b
    Examples:
      lttui spans trace/ --min 10ms
      lttui spans trace/ --pair syscall_entry_write,syscall_exit_write --explain 2
    """
    from analyses.queries.criteria import criteria_in
    from analyses.queries.events.spans import SpanFilter, parse_pairs
    from tui.reports.spans import spans_report

    trace, within = request.open()
    threads = criteria_in(trace, threads=thread, processes=process).threads
    if output.form == "text":
        output = replace(output, limit=_SPANS_IN_TEXT if output.limit is None else output.limit)
        explain = explain or (None if output.sort else 1)
    output.print(spans_report(trace, within, SpanFilter(parse_pairs(trace, pair), name, threads, min_ns), explain))


def _with_range(request: Request, option: str, text: str | None) -> Request:
    if text is None:
        return request
    begin, found, end = text.partition("..")
    if not found:
        raise click.UsageError(f"{option} takes two times, as in 1s..2.5s; either may be left out.")
    return replace(request, begin=begin.strip() or None, end=end.strip() or None)


@click.command()
@prints_report
@click.argument("later", type=UserPath(), required=False, metavar="[AFTER]")
@click.option("--before", metavar="TIME..TIME", help="The range of the first trace.")
@click.option("--after", metavar="TIME..TIME", help="The range of the second, or another of the first.")
@thread_option
@process_option
@click.option("--all", "shows_all", is_flag=True, help="Also the changes that are too small to tell.")
def compare(
    request: Request,
    output: Output,
    later: Path | None,
    before: str | None,
    after: str | None,
    thread: tuple[str, ...],
    process: tuple[str, ...],
    shows_all: bool,
) -> None:
    """Say what differs between a good run and a bad one.

    \b
    Examples:
      lttui compare good/ bad/
      lttui compare trace/ --before ..300ms --after 600ms..900ms
    """
    from analyses.detect import compare as comparing
    from tui.reports.comparing import comparison_report

    if later is None and (before is None or after is None):
        raise click.UsageError("Name a second trace, or give both --before and --after.")
    first, second = _with_range(request, "--before", before), _with_range(request, "--after", after)
    earlier = comparing.Run(*first.open())
    if later is None or later == request.path:
        runs = earlier, comparing.Run(earlier.trace, second.range_in(earlier.trace))
    else:
        runs = earlier, comparing.Run(*replace(second, path=later).open())
    found = comparing.compare_times(*runs, thread, process) if thread or process else comparing.compare(*runs)
    output.print(comparison_report(*runs, found, shows_all))


COMMANDS = [breakdown, syscalls, io, processes, periodic, spans, compare]

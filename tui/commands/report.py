"""The commands that print one table: info, cpus, irqs, threads, stacks and events."""

from dataclasses import replace

import click

from tui.commands.options import Length, Output, cpu_option, prints_report, prints_table, process_option, thread_option
from tui.request import Request


@click.command()
@prints_report
def info(request: Request, output: Output) -> None:
    """Check a trace: coverage, losses and missing events.

    \b
    Example:
      lttui info trace/
    """
    from tui.reports.info import info_report

    output.print(info_report(*request.open()))


@click.command()
@prints_table
@cpu_option
def cpus(request: Request, output: Output, cpu: tuple[int, ...]) -> None:
    """Time per state on each CPU.

    \b
    Example:
      lttui cpus trace/ --begin 600ms --end 700ms
    """
    from analyses.queries.criteria import criteria_in
    from tui.reports.tables import cpus_report

    trace, within = request.open()
    output.print(cpus_report(trace, within, criteria_in(trace, cpus=cpu)))


@click.command()
@prints_table
@cpu_option
@click.option("--min", "min_ns", type=Length(), help="Only instances at least this long.")
@click.option("--max", "max_ns", type=Length(), help="Only instances at most this long.")
@click.option("--log", is_flag=True, help="List every instance, in time order.")
@click.option("--per-cpu", is_flag=True, help="A row for each line and CPU.")
def irqs(
    request: Request,
    output: Output,
    cpu: tuple[int, ...],
    min_ns: int | None,
    max_ns: int | None,
    log: bool,
    per_cpu: bool,
) -> None:
    """Time in hard IRQs, vectors, softirqs and timer callbacks.

    \b
    Examples:
      lttui irqs trace/ --sort max_ns
      lttui irqs trace/ --min 100us --cpu 1 --log
    """
    from analyses.queries.criteria import criteria_in
    from analyses.queries.sched.irqs import IrqFilter
    from tui.reports.tables import irq_log_report, irqs_report

    if min_ns is not None and max_ns is not None and min_ns > max_ns:
        raise click.UsageError("--min is longer than --max.")
    trace, within = request.open()
    chosen = IrqFilter.of(criteria_in(trace, cpus=cpu, min_ns=min_ns, max_ns=max_ns))
    report = irq_log_report(trace, within, chosen) if log else irqs_report(trace, within, chosen, per_cpu)
    output.print(report)


@click.command()
@prints_table
@thread_option
@process_option
def threads(request: Request, output: Output, thread: tuple[str, ...], process: tuple[str, ...]) -> None:
    """Time per status, switches and wake-up latency of each thread.

    \b
    Example:
      lttui threads trace/ --sort wakeup_max_ns --limit 10
    """
    from analyses.queries.criteria import criteria_in
    from tui.reports.tables import threads_report

    trace, within = request.open()
    criteria = criteria_in(trace, threads=thread, processes=process)
    output.print(threads_report(trace, within, criteria).sorted_by("running_ns"))


@click.command()
@prints_report
@thread_option
@process_option
@click.option("--off-cpu", is_flag=True, help="Where threads were blocked or preempted. This is the default.")
@click.option("--on-cpu", is_flag=True, help="Where threads were sampled while they ran.")
@click.option("--folded", is_flag=True, help="Print the lines that flame-graph tools read, with nanoseconds.")
def stacks(
    request: Request,
    output: Output,
    thread: tuple[str, ...],
    process: tuple[str, ...],
    off_cpu: bool,
    on_cpu: bool,
    folded: bool,
) -> None:
    """Call stacks, with the time spent in each.

    \b
    Examples:
      lttui stacks trace/ --thread nginx --begin 600ms --end +200ms
      lttui stacks trace/ --on-cpu --folded | flamegraph.pl > cpu.svg
    """
    from analyses.queries.criteria import criteria_in
    from tui.reports.stacks import folded_lines, stacks_report

    if off_cpu and on_cpu:
        raise click.UsageError("Choose one of --off-cpu and --on-cpu.")
    if folded and output.form != "text":
        raise click.UsageError(f"Choose one of --folded and --{output.form}.")
    trace, within = request.open()
    report = stacks_report(trace, within, criteria_in(trace, threads=thread, processes=process), on_cpu, output.limit)
    if folded:
        output, report = replace(output, form="bare"), replace(report, prose=folded_lines)
    output.print(report)


@click.command()
@prints_report
@click.option("--name", "-e", multiple=True, metavar="PATTERN", help="Only events with this name; * is a wildcard.")
@cpu_option
@thread_option
@process_option
@click.option("--text", "--grep", multiple=True, metavar="TEXT", help="Only events whose name or fields hold this.")
def events(
    request: Request,
    output: Output,
    name: tuple[str, ...],
    cpu: tuple[int, ...],
    thread: tuple[str, ...],
    process: tuple[str, ...],
    text: tuple[str, ...],
) -> None:
    """Raw events, with all their fields and contexts.

    \b
    Example:
      lttui events trace/ --begin 627ms --cpu 1 --name 'sched_*' --limit 20
    """
    from analyses.queries.criteria import criteria_in
    from analyses.queries.events.listing import EventFilter, name_patterns
    from tui.reports.tables import events_report

    trace, within = request.open()
    criteria = criteria_in(trace, cpus=cpu, threads=thread, processes=process)
    output.print(events_report(trace, within, EventFilter(name_patterns(name), criteria.cpus, criteria.threads, text)))


COMMANDS = [info, cpus, irqs, threads, stacks, events]

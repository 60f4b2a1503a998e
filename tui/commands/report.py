"""The commands that print one table: info, cpus, irqs, threads and events."""

import click

from tui.commands.options import Length, Output, Request, check_cpu, cpu_option, prints_report

_sort_option = click.option("--sort", metavar="KEY", help="Sort by this JSON key; numbers go largest first.")
_thread_option = click.option("--thread", "-t", multiple=True, metavar="NAME_OR_TID", help="Only this thread.")


@click.command()
@prints_report
def info(request: Request, output: Output) -> None:
    """Describe a trace and its health: coverage, losses, anomalies and missing events.

    \b
    Example:
      lttui info trace/
    """
    from tui.reports.info import info_report

    output.print(info_report(*request.open()))


@click.command()
@prints_report
@cpu_option
@_sort_option
def cpus(request: Request, output: Output, cpu: int | None, sort: str | None) -> None:
    """Time per state on each CPU.

    \b
    Example:
      lttui cpus trace/ --begin 600ms --end 700ms
    """
    from tui.reports.tables import cpus_report

    trace, within = request.open()
    check_cpu(trace, cpu)
    output.print(cpus_report(trace, within, cpu).sorted_by(sort))


@click.command()
@prints_report
@cpu_option
@click.option("--min", "min_ns", type=Length(), help="Only instances at least this long.")
@click.option("--max", "max_ns", type=Length(), help="Only instances at most this long.")
@click.option("--log", is_flag=True, help="List every instance, in time order.")
@click.option("--per-cpu", is_flag=True, help="A row for each line and CPU.")
@_sort_option
def irqs(
    request: Request,
    output: Output,
    cpu: int | None,
    min_ns: int | None,
    max_ns: int | None,
    log: bool,
    per_cpu: bool,
    sort: str | None,
) -> None:
    """Statistics of hard IRQs, x86 vectors, softirqs and timer callbacks.

    \b
    Examples:
      lttui irqs trace/ --sort max_ns
      lttui irqs trace/ --min 100us --cpu 1 --log
    """
    from analyses.irqs import IrqFilter
    from tui.reports.tables import irq_log_report, irqs_report

    if min_ns is not None and max_ns is not None and min_ns > max_ns:
        raise click.UsageError("--min is longer than --max.")
    trace, within = request.open()
    check_cpu(trace, cpu)
    chosen = IrqFilter(cpu, min_ns, max_ns)
    report = irq_log_report(trace, within, chosen) if log else irqs_report(trace, within, chosen, per_cpu)
    output.print(report.sorted_by(sort))


@click.command()
@prints_report
@_thread_option
@_sort_option
def threads(request: Request, output: Output, thread: tuple[str, ...], sort: str | None) -> None:
    """Time per status, switches and wake-up latency of each thread.

    \b
    Example:
      lttui threads trace/ --sort wakeup_max_ns --limit 10
    """
    from analyses.threads import find_threads
    from tui.reports.tables import threads_report

    trace, within = request.open()
    chosen = {found for name in thread for found in find_threads(trace, name)}
    output.print(threads_report(trace, within, chosen).sorted_by(sort or "running_ns"))


@click.command()
@prints_report
@click.option("--name", "-e", multiple=True, metavar="PATTERN", help="Only events with this name; * is a wildcard.")
@cpu_option
@_thread_option
@click.option("--text", "--grep", multiple=True, metavar="TEXT", help="Only events whose name or fields hold this.")
def events(
    request: Request,
    output: Output,
    name: tuple[str, ...],
    cpu: int | None,
    thread: tuple[str, ...],
    text: tuple[str, ...],
) -> None:
    """Raw events, with all their fields and contexts.

    \b
    Example:
      lttui events trace/ --begin 627ms --cpu 1 --name 'sched_*' --limit 20
    """
    from analyses.events import EventFilter
    from analyses.threads import find_threads
    from tui.reports.tables import events_report

    trace, within = request.open()
    check_cpu(trace, cpu)
    names = tuple(pattern.strip() for patterns in name for pattern in patterns.split(","))
    chosen = tuple(found for wanted in thread for found in find_threads(trace, wanted))
    output.print(events_report(trace, within, EventFilter(names, cpu, chosen, text)))


COMMANDS = [info, cpus, irqs, threads, events]

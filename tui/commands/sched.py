"""`lttui cpus`, `irqs`, `threads` and `periodic`."""

import click

from tui.commands.options import (
    Length,
    Output,
    cpu_option,
    prints_table,
    process_option,
    thread_option,
)
from tui.target import Target


@click.command()
@prints_table
@cpu_option
def cpus(target: Target, output: Output, cpu: tuple[int, ...]) -> None:
    """Time per state on each CPU.

    \b
    Example:
      lttui cpus trace/ --begin 600ms --end 700ms
    """
    from analyses.queries.criteria import criteria_in
    from tui.reports.sched import cpus_report

    trace, within = target.open()
    output.print(cpus_report(trace, within, criteria_in(trace, cpus=cpu)))


@click.command()
@prints_table
@cpu_option
@click.option("--min", "min_ns", type=Length(), help="Only instances at least this long.")
@click.option("--max", "max_ns", type=Length(), help="Only instances at most this long.")
@click.option("--log", is_flag=True, help="List every instance, in time order.")
@click.option("--per-cpu", is_flag=True, help="A row for each line and CPU.")
def irqs(
    target: Target,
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
    from tui.reports.sched import irq_log_report, irqs_report

    if min_ns is not None and max_ns is not None and min_ns > max_ns:
        raise click.UsageError("--min is longer than --max.")
    trace, within = target.open()
    chosen = criteria_in(trace, cpus=cpu, min_ns=min_ns, max_ns=max_ns)
    report = irq_log_report(trace, within, chosen) if log else irqs_report(trace, within, chosen, per_cpu)
    output.print(report)


@click.command()
@prints_table
@thread_option
@process_option
def threads(target: Target, output: Output, thread: tuple[str, ...], process: tuple[str, ...]) -> None:
    """Time per status, switches and wake-up latency of each thread.

    \b
    Example:
      lttui threads trace/ --sort wakeup_max_ns --limit 10
    """
    from analyses.queries.criteria import criteria_in
    from tui.reports.sched import threads_report

    trace, within = target.open()
    criteria = criteria_in(trace, threads=thread, processes=process)
    output.print(threads_report(trace, within, criteria).sorted_by("running_ns"))


@click.command()
@prints_table
@thread_option
@process_option
def periodic(target: Target, output: Output, thread: tuple[str, ...], process: tuple[str, ...]) -> None:
    """How late periodic threads ran, and their missed periods.

    \b
    Example:
      lttui periodic trace/
    """
    from analyses.queries.criteria import criteria_in
    from tui.reports.sched import periodic_report

    trace, within = target.open()
    output.print(
        periodic_report(trace, within, criteria_in(trace, threads=thread, processes=process).threads, output.limit)
    )

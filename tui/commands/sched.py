"""`lttui cpus`, `irqs`, `noise`, `threads`, `groups` and `periodic`."""

from typing import Any

import click

from tui.commands.options import Length, Output, cpu_option, group_option, prints_table, process_option, thread_option
from tui.target import Target


@click.command()
@prints_table
@cpu_option
def cpus(target: Target, output: Output, **filters: Any) -> None:
    """Time per state on each CPU.

    \b
    Example:
      lttui cpus trace/ --begin 600ms --end 700ms
    """
    from tui.reports.sched import cpus_report

    output.print(cpus_report(*target.select(**filters)))


@click.command()
@prints_table
@cpu_option
@click.option("--min", "min_ns", type=Length(), help="Only instances at least this long.")
@click.option("--max", "max_ns", type=Length(), help="Only instances at most this long.")
@click.option("--log", is_flag=True, help="List every instance, in time order.")
@click.option("--per-cpu", is_flag=True, help="A row for each line and CPU.")
def irqs(target: Target, output: Output, log: bool, per_cpu: bool, **filters: Any) -> None:
    """Time in hard IRQs, vectors, softirqs and timer callbacks.

    \b
    Examples:
      lttui irqs trace/ --sort max_ns
      lttui irqs trace/ --min 100us --cpu 1 --log
    """
    from tui.reports.sched import irq_log_report, irqs_report

    if filters["max_ns"] is not None and (filters["min_ns"] or 0) > filters["max_ns"]:
        raise click.UsageError("--min is longer than --max.")
    chosen = target.select(**filters)
    output.print(irq_log_report(*chosen) if log else irqs_report(*chosen, per_cpu))


@click.command()
@prints_table
@cpu_option
@click.option("--thread", "-t", multiple=True, metavar="NAME_OR_TID", help="This thread is the workload; repeatable.")
@click.option("--process", "-p", multiple=True, metavar="NAME_OR_PID", help="This process is the workload; repeatable.")
@click.option("--group", multiple=True, metavar="NAME_OR_PATH", help="This unit, container or pod is; repeatable.")
def noise(target: Target, output: Output, **filters: Any) -> None:
    """What disturbs each CPU, and the setting that removes it.

    Noise is all that a CPU does besides idling and running its workload. Unless you name that, it is the thread that
    had the CPU for most of the time, if one did.

    \b
    Examples:
      lttui noise trace/
      lttui noise trace/ --cpu 1
    """
    from tui.reports.noise import noise_report

    output.print(noise_report(*target.select(**filters), output.room))


@click.command()
@prints_table
@thread_option
@process_option
@group_option
def threads(target: Target, output: Output, **filters: Any) -> None:
    """Time per status, switches and wake-up latency of each thread.

    \b
    Example:
      lttui threads trace/ --sort wakeup_max_ns --limit 10
    """
    from tui.reports.sched import threads_report

    output.print(threads_report(*target.select(**filters)).sorted_by("running_ns"))


@click.command()
@prints_table
@thread_option
@process_option
@group_option
def groups(target: Target, output: Output, **filters: Any) -> None:
    """Each unit's, container's or pod's time, limits and throttling.

    \b
    Example:
      lttui groups trace/ --sort waiting_ns --limit 10
    """
    from tui.reports.groups import groups_report

    output.print(groups_report(*target.select(**filters)))


@click.command()
@prints_table
@thread_option
@process_option
@group_option
def periodic(target: Target, output: Output, **filters: Any) -> None:
    """How late periodic threads ran, and their missed periods.

    \b
    Example:
      lttui periodic trace/
    """
    from tui.reports.sched import periodic_report

    output.print(periodic_report(*target.select(**filters), output.limit))

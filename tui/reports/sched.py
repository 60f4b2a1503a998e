"""The reports of CPUs, interrupts, threads and periodic threads."""

from collections.abc import Iterator

from analyses.base.times import Range, format_length
from analyses.model.recording import Family
from analyses.model.tables import FrameSpan
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.sched.cpus import CpuUsage, cpu_usage
from analyses.queries.sched.irqs import IrqInstance, IrqStats, describe_instance, instance_log, irq_stats
from analyses.queries.sched.periodic import PeriodicRow, periodic_stats
from analyses.queries.sched.threads import ThreadStats, thread_stats
from analyses.trace import Trace
from tui import columns
from tui.reports.output import Report

_IRQ_NEEDS = [Family.HARD_IRQS, Family.SOFTIRQS]
_HISTOGRAMS_SHOWN = 3
_BAR_CELLS = 40


def cpus_report(trace: Trace, within: Range, criteria: Criteria) -> Report:
    rows = [row for row in cpu_usage(trace, within) if not criteria.cpus or row.cpu in criteria.cpus]
    warnings = health.warnings(trace, within, [Family.SWITCHES, *_IRQ_NEEDS])
    return Report(trace, within, warnings, CpuUsage, rows, columns.CPUS)


def _irq_warnings(trace: Trace, within: Range) -> list[str]:
    return health.warnings(trace, within, _IRQ_NEEDS) + health.refused_symbols(trace)


def irqs_report(trace: Trace, within: Range, chosen: Criteria, per_cpu: bool) -> Report:
    cpu = [columns.Column("cpu", "CPU")] if per_cpu else []
    shown = [*columns.IRQ_NAMES, *cpu, *columns.IRQ_FIGURES]
    rows = irq_stats(trace, within, chosen, per_cpu)
    return Report(trace, within, _irq_warnings(trace, within), IrqStats, rows, shown)


def irq_log_report(trace: Trace, within: Range, chosen: Criteria) -> Report:
    parts = instance_log(trace, None, within, chosen)
    rows = (describe_instance(trace, FrameSpan.of(span)) for spans in parts for span in spans)
    return Report(trace, within, _irq_warnings(trace, within), IrqInstance, rows, columns.IRQ_LOG)


def threads_report(trace: Trace, within: Range, criteria: Criteria) -> Report:
    wanted = criteria.threads_in(within)
    rows = [row for row in thread_stats(trace, within) if not criteria.threads or row.id in wanted]
    warnings = health.warnings(trace, within, [Family.SWITCHES, Family.WAKEUPS])
    return Report(trace, within, warnings, ThreadStats, rows, columns.with_groups(columns.THREADS, trace))


def periodic_report(trace: Trace, within: Range, criteria: Criteria, limit: int | None) -> Report:
    rows = periodic_stats(trace, within, criteria.threads)

    def histograms(_: int | None) -> Iterator[str]:
        for row in rows[:limit][:_HISTOGRAMS_SHOWN]:
            yield from ("", f"How late {row.comm} ({row.tid}) ran:")
            most = max(row.histogram.values())
            for bound, count in row.histogram.items():
                yield f"  under {format_length(int(bound)):>7}  {count:>9,}  {'#' * -(-_BAR_CELLS * count // most)}"

    warnings = health.warnings(trace, within, [Family.SWITCHES, Family.WAKEUPS, Family.TIMERS])
    return Report(trace, within, warnings, PeriodicRow, rows, columns.PERIODIC, after=histograms)

"""The reports that are one table each."""

from analyses.base.times import Range
from analyses.model.recording import Family
from analyses.model.tables import FrameSpan
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import EventFilter, events, unmatched
from analyses.queries.events.rows import EventRow, event_row
from analyses.queries.sched.cpus import CpuUsage, cpu_usage
from analyses.queries.sched.irqs import IrqFilter, IrqInstance, IrqStats, describe_instance, instance_log, irq_stats
from analyses.queries.sched.threads import ThreadStats, thread_stats
from analyses.trace import Trace
from tui import columns
from tui.reports.output import Report

_IRQ_NEEDS = [Family.HARD_IRQS, Family.SOFTIRQS]


def cpus_report(trace: Trace, within: Range, criteria: Criteria) -> Report:
    rows = [row for row in cpu_usage(trace, within) if not criteria.cpus or row.cpu in criteria.cpus]
    warnings = health.warnings(trace, within, [Family.SWITCHES, *_IRQ_NEEDS])
    return Report(trace, within, warnings, CpuUsage, rows, columns.CPUS)


def _irq_warnings(trace: Trace, within: Range) -> list[str]:
    return health.warnings(trace, within, _IRQ_NEEDS) + health.refused_symbols(trace)


def irqs_report(trace: Trace, within: Range, chosen: IrqFilter, per_cpu: bool) -> Report:
    cpu = [columns.Column("cpu", "CPU")] if per_cpu else []
    shown = [*columns.IRQ_NAMES, *cpu, *columns.IRQ_FIGURES]
    rows = irq_stats(trace, within, chosen, per_cpu)
    return Report(trace, within, _irq_warnings(trace, within), IrqStats, rows, shown)


def irq_log_report(trace: Trace, within: Range, chosen: IrqFilter) -> Report:
    parts = instance_log(trace, None, within, chosen)
    rows = (describe_instance(trace, FrameSpan.of(span)) for spans in parts for span in spans)
    return Report(trace, within, _irq_warnings(trace, within), IrqInstance, rows, columns.IRQ_LOG)


def threads_report(trace: Trace, within: Range, criteria: Criteria) -> Report:
    wanted = set(criteria.threads)
    rows = [row for row in thread_stats(trace, within) if not wanted or row.id in wanted]
    warnings = health.warnings(trace, within, [Family.SWITCHES, Family.WAKEUPS])
    return Report(trace, within, warnings, ThreadStats, rows, columns.THREADS)


def events_report(trace: Trace, within: Range, chosen: EventFilter) -> Report:
    warnings = health.warnings(trace, within, [])
    info = trace.command("info")
    warnings += (f"no event is named {name}; `{info}` lists the names" for name in unmatched(trace, chosen.names))
    return Report(trace, within, warnings, EventRow, map(event_row, events(trace, within, chosen)), columns.EVENTS)

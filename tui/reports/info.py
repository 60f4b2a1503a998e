"""What a trace is, what it holds, and how far it can be trusted."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from analyses.base.times import Range
from analyses.model.tables import Anomaly
from analyses.queries import health
from analyses.queries.events.counts import event_counts
from analyses.trace import Trace
from tui import columns
from tui.reports.output import Report

_HEALTH = [
    columns.Column("cpu", "CPU"),
    columns.moment("first_ns", "from"),
    columns.moment("last_ns", "to"),
    columns.length("covered_ns", "covered"),
    columns.length("uncertain_ns", "uncertain"),
    columns.count("lost_events", "lost events"),
    columns.count("lost_packets", "lost packets"),
    columns.count("anomalies", "anomalies"),
]


@dataclass(frozen=True)
class EventCount:
    name: str
    count: int


@dataclass(frozen=True)
class Health:
    cpus: list[health.CpuHealth]
    losses: list[object]
    anomalies: dict[str, int]
    missing: list[str]
    advice: list[str]


def check_health(trace: Trace) -> Health:
    anomalies: Counter[str] = Counter()
    for (_, kind), count in health.anomaly_counts(trace).items():
        anomalies[health.ANOMALY_NAMES[Anomaly(kind)]] += count
    missing = [str(family) for family in health.missing_families(trace)]
    return Health(health.cpu_health(trace), [*trace.facts.losses], anomalies, missing, health.recording_advice(trace))


def health_lines(trace: Trace, found: Health) -> Iterator[str]:
    yield f"Recorded by {trace.recording.tracer_label or 'an unknown tracer'}, starting at {trace.describe_start()}"
    yield ""
    yield from columns.table_lines(_HEALTH, found.cpus)
    if found.anomalies:
        yield ""
        yield "Anomalies (a few are normal where a trace starts or loses events):"
        yield from (f"  {count:,} x {name}" for name, count in found.anomalies.items())
    if found.missing:
        yield ""
        yield "Not recorded:"
        yield from (f"  {family}, for {health.NEEDED_FOR[family]}" for family in health.missing_families(trace))
    if found.advice:
        yield ""
        yield "When you record again:"
        yield from (f"  {line}" for line in found.advice)


def info_report(trace: Trace, within: Range) -> Report:
    found = check_health(trace)

    def prose(rows: Iterable[EventCount]) -> Iterator[str]:
        yield from health_lines(trace, found)
        yield ""
        yield from columns.table_lines([columns.count("count", "count"), columns.text("name", "event")], rows)

    rows = [EventCount(*item) for item in event_counts(trace, within).items()]
    warnings = health.warnings(trace, within, [])
    return Report(trace, within, warnings, EventCount, rows, prose=prose, extra={"health": found})

"""Interrupt lines: their statistics, and the chosen line's instances, CPUs and victims."""

from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.times import Range, format_length
from analyses.model.tables import FrameSpan
from analyses.queries.criteria import Criteria
from analyses.queries.sched import irqs
from analyses.queries.sched.irqs import IrqInstance, IrqStats
from analyses.trace import Trace
from tui import columns
from tui.drawing import charts
from tui.drawing.lines import rule, wrapped
from tui.drawing.look import ALERT
from tui.panes.base.listing import Chart, Listing
from tui.panes.base.long_rows import Rows, SortKeys, lengths, rows_of
from tui.panes.base.table_pane import Section, TablePane
from tui.state.position import Spotlight
from tui.state.terms import Terms
from tui.timeline.moves import delayed_on
from tui.timeline.tracks import Track, TrackKind
from tui.words import plural

_SLOWEST = 100
_LOG_ORDERS: SortKeys = {
    "begin_ns": itemgetter("begin"),
    "duration_ns": lengths,
    "self_ns": itemgetter("self_time"),
    "cpu": itemgetter("cpu"),
    "raise_ns": itemgetter("raise_latency"),
}
_INSTANCE_COLUMNS = [
    replace(column, rank=1) if column.key == "cpu" else column
    for column in columns.IRQ_LOG
    if column not in columns.IRQ_NAMES
]
_FIGURES = [column for column in columns.IRQ_FIGURES if column.key != "returns"]  # the summary has those
_CPU_COLUMNS = [columns.Column("cpu", "CPU"), *_FIGURES]
_VICTIM_COLUMNS = [columns.text("name", "thread"), columns.length("time_ns", "time taken")]


@dataclass(frozen=True)
class ChosenLine:
    """One line, as the range and the filter leave it."""

    trace: Trace
    line: int
    within: Range
    chosen: Criteria

    def _samples(self, cpu: int | None = None) -> irqs.LineSamples:
        chosen = self.chosen if cpu is None else replace(self.chosen, cpus=(cpu,))
        return irqs.line_samples(self.trace, self.line, self.within, chosen)

    def _describe(self, span: np.void) -> IrqInstance:
        return irqs.describe_instance(self.trace, FrameSpan.of(span))

    def histogram(self, of_raises: bool, width: int, height: int) -> list[Strip]:
        samples = self._samples()
        return charts.histogram(samples.raises if of_raises else samples.durations, width, height)

    def slowest(self) -> list[IrqInstance]:
        spans = irqs.slowest_instances(self.trace, self.line, self.within, self.chosen, _SLOWEST)
        return list(map(self._describe, spans))

    def log(self) -> Rows:
        return rows_of(
            irqs.instance_table(self.trace, self.line, self.within, self.chosen), self._describe, _LOG_ORDERS
        )

    def by_cpu(self) -> list[IrqStats]:
        cpus = np.unique(self._samples().cpus).tolist()
        return [irqs.line_stats(self.trace, self.line, self._samples(cpu), cpu) for cpu in cpus]

    def victims(self) -> list["Victim"]:
        return [Victim(thread, self.trace.thread_label(thread), time) for thread, time in self._samples().stolen]


@dataclass(frozen=True)
class Victim:
    thread: int
    name: str
    time_ns: int


def _matching(rows: list[IrqStats], trace: Trace, terms: Terms) -> list[IrqStats]:
    return [row for row in rows if terms.matches(f"{row.kind} {trace.line_label(row.line)}")]


class IrqsPane(TablePane):
    NAME = "irqs"
    HINTS = "enter show the slowest  tab section  o sort  / filter  x explain  y copy  f whole trace"
    FILTER_KEYS = ("cpu", ">", "<")
    FILTER_HINT = "part of a name, cpu:N, >100us, <5ms"

    def _subject(self, row: IrqStats) -> ChosenLine:
        return ChosenLine(self.session.trace, row.line, self.session.position.within, self.terms.criteria)

    def _rows(self) -> list[IrqStats] | None:
        trace = self.session.trace
        rows = self.ask(irqs.irq_stats, trace, self.session.position.within, self.terms.criteria)
        return rows and self.ask(_matching, rows, trace, self.terms) if self.terms.text else rows

    def main(self) -> Listing:
        has_lines = irqs.has_lines(self.session.trace)
        return Listing(
            self.NAME,
            "Interrupts",
            [*columns.IRQ_NAMES, *_FIGURES],
            self._rows,
            lambda row: self._show_slowest(self._subject(row)),
            empty="none in this range" if has_lines else "No interrupts were recorded. Press i to see how to add them.",
            sort="max_ns",
            identify=lambda row: row.line,
            note=self.session.range_name,
        )

    def summary(self, row: IrqStats, width: int, height: int) -> list[Strip]:
        figures = {"min": row.min_ns, "p50": row.p50_ns, "p99": row.p99_ns, "max": row.max_ns, "stdev": row.stdev_ns}
        text = ", ".join(f"{name} {format_length(ns)}" for name, ns in figures.items() if ns is not None)
        text += "".join(f"; ret={value}: {plural(count, 'time')}" for value, count in (row.returns or {}).items())
        lines = [rule(self.session.trace.line_label(row.line), width, note=plural(row.count, "instance"))]
        doubt = f"{row.uncertain_count:,} overlap lost events, and are uncertain" if row.uncertain_count else ""
        return lines + wrapped(text, width) + wrapped(doubt, width, ALERT)

    def sections(self, row: IrqStats) -> list[Section]:
        subject = self._subject(row)

        def show(instance: IrqInstance) -> None:
            self._show(row.line, instance)

        def show_cpu(stats: IrqStats) -> None:
            cpus = () if stats.cpu is None else (stats.cpu,)
            self._show_slowest(replace(subject, chosen=replace(subject.chosen, cpus=cpus)))

        def show_thread(victim: Victim) -> None:
            self.session.show_thread(victim.thread)

        raises = Chart("Raise latency", lambda w, h: self.ask(ChosenLine.histogram, subject, True, w, h))
        return [
            Chart("Durations", lambda w, h: self.ask(ChosenLine.histogram, subject, False, w, h)),
            Listing("slowest", "Slowest", _INSTANCE_COLUMNS, lambda: self.ask(ChosenLine.slowest, subject), show),
            Listing("by cpu", "By CPU", _CPU_COLUMNS, lambda: self.ask(ChosenLine.by_cpu, subject), show_cpu),
            Listing(
                "victims", "Took time from", _VICTIM_COLUMNS, lambda: self.ask(ChosenLine.victims, subject), show_thread
            ),
            Listing("log", "Log", _INSTANCE_COLUMNS, lambda: self.ask(ChosenLine.log, subject), show),
            *([raises] if row.raise_count else []),
        ]

    def _show_slowest(self, subject: ChosenLine) -> None:
        self.session.queries.run_errand(subject.slowest, lambda slowest: self._show(subject.line, slowest[0]))

    def _show(self, line: int, instance: IrqInstance) -> None:
        trace, begin, cpu = self.session.trace, instance.begin_ns, Track(TrackKind.CPU, instance.cpu)
        heading = f"{trace.line_label(line)} ran for {format_length(instance.duration_ns)} on CPU {instance.cpu}"
        roles = ((Track(TrackKind.LINE, line), ""), (cpu, ""))
        self.session.show_span(Spotlight(Range(begin, begin + instance.duration_ns), heading, roles), cpu, begin)

    def action_explain(self) -> None:
        """The wait of whichever thread the chosen instance, or the line's slowest, held up."""
        row, trace = self.patiently_focused().chosen, self.session.trace
        if row is None or isinstance(row, Victim):
            raise TraceError("choose a line or an instance first")

        def suspects() -> tuple[list[int], int]:
            instance = row if isinstance(row, IrqInstance) else self._subject(row).slowest()[0]
            middle = instance.begin_ns + instance.duration_ns // 2
            return delayed_on(trace, Track(TrackKind.CPU, instance.cpu), middle), middle

        self.explain(suspects)

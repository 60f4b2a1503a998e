"""Threads with a steady period, and how late the chosen one ran."""

from dataclasses import dataclass
from typing import ClassVar

from textual.strip import Strip

from analyses.base.times import Range, format_length
from analyses.model.recording import Family
from analyses.queries.criteria import Criteria
from analyses.queries.sched.periodic import PeriodicRow, cycles_by_thread, periodic_stats
from analyses.trace import Trace
from tui import columns
from tui.drawing import charts
from tui.panes.base.listing import Chart, Listing
from tui.panes.base.table_pane import Section
from tui.panes.base.totals_pane import INSTANCES, TotalsPane
from tui.timeline.tracks import Track, TrackKind

_CYCLES = [columns.moment("begin_ns", "due at"), columns.length("duration_ns", "late by")]


@dataclass(frozen=True)
class _Cycle:
    begin_ns: int
    duration_ns: int
    thread: int


def _periodic(trace: Trace, within: Range, criteria: Criteria) -> list[PeriodicRow]:
    return periodic_stats(trace, within, criteria.threads)


def _worst(trace: Trace, within: Range, thread: int) -> list[_Cycle]:
    deadlines, lateness, _ = cycles_by_thread(trace, within, thread)[thread]
    order = (-lateness).argsort(kind="stable")[:INSTANCES]
    return [_Cycle(int(deadlines[place]), int(lateness[place]), thread) for place in order]


def _chart(trace: Trace, within: Range, thread: int, over_time: bool, width: int, height: int) -> list[Strip]:
    deadlines, lateness, _ = cycles_by_thread(trace, within, thread)[thread]
    if not over_time:
        return charts.histogram(lateness, width, height)
    worst = lateness.argmax()
    return charts.scatter(deadlines, lateness, within, (int(deadlines[worst]), int(lateness[worst])), width, height)


class PeriodicPane(TotalsPane):
    NAME = "periodic"
    HINTS = "enter go deeper  v next view  x explain  tab section  o sort  / filter  y copy"
    NEEDS: ClassVar[list[Family]] = [Family.SWITCHES, Family.WAKEUPS, Family.TIMERS]
    SEARCHED = ("comm", "tid")

    def main(self) -> Listing:
        return self.table(columns.PERIODIC, _periodic, lambda row: row.id)

    def sections(self, row: PeriodicRow) -> list[Section]:
        trace, within = self.session.trace, self.session.position.within

        def show(cycle: _Cycle) -> None:
            span = Range(cycle.begin_ns, cycle.begin_ns + cycle.duration_ns)
            heading = f"{row.comm} ran {format_length(span.length)} late"
            self.session.show_stretch(span, heading, Track(TrackKind.THREAD, row.id))

        return [
            self.part("Worst wake-ups", _CYCLES, show, _worst, row.id),
            Chart("Lateness", lambda w, h: self.ask(_chart, trace, within, row.id, False, w, h)),
            Chart("Lateness over time", lambda w, h: self.ask(_chart, trace, within, row.id, True, w, h)),
        ]

    def action_explain(self) -> None:
        """The chosen wake-up, or else the worst."""
        chosen = self.patiently_focused().chosen
        if isinstance(chosen, PeriodicRow):
            chosen = _Cycle(chosen.max_begin_ns, chosen.max_ns or 0, chosen.id)
        if chosen:
            self.explain(lambda: ([chosen.thread], chosen.begin_ns + chosen.duration_ns // 2))

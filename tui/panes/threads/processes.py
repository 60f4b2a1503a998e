"""The tree of processes, folded by name; and where the chosen ones' time went."""

from typing import ClassVar

from textual.strip import Strip

from analyses.base.times import Range, format_length
from analyses.explain.breakdown import leading_threads
from analyses.model.recording import Family
from analyses.queries.criteria import Criteria
from analyses.queries.sched.process_tree import ProcessRow, process_stats, with_descendants
from analyses.queries.sched.processes import members_of
from analyses.trace import Trace
from tui import columns
from tui.drawing.lines import rule
from tui.panes.base.listing import Listing
from tui.panes.base.table_pane import Section
from tui.panes.base.totals_pane import TotalsPane
from tui.panes.threads.breakdown import time_listing
from tui.reports.processes import BROODS, BroodRow, brood_rows
from tui.state.position import Subject
from tui.timeline.tracks import Track, TrackKind


def _broods(trace: Trace, within: Range, criteria: Criteria) -> list[BroodRow]:
    return brood_rows(with_descendants(trace, process_stats(trace, within), criteria.threads), within)


def _subject(trace: Trace, title: str, processes: list[ProcessRow]) -> Subject:
    return Subject(title, tuple(leading_threads(trace, members_of(trace, [process.id for process in processes]))))


def _subject_of_all(trace: Trace, row: BroodRow) -> Subject:
    return _subject(trace, row.name.strip() + (f" ({row.pid})" if row.pid else f", {row.count:,} of them"), row.members)


class ProcessesPane(TotalsPane):
    NAME = "processes"
    HINTS = "enter go deeper  x breakdown  v next view  tab section  / filter  o sort  y copy"
    FILTER_HINT = "part of a name, a pid, or process:NAME for all below it"
    NEEDS: ClassVar[list[Family]] = [Family.SWITCHES]
    SEARCHED = ("name", "pid", "group")

    def main(self) -> Listing:
        return self.table(columns.with_groups(BROODS, self.session.trace), _broods, lambda row: row.members[0].id)

    def summary(self, row: BroodRow, width: int, height: int) -> list[Strip]:
        return [rule(row.name.strip(), width, note=row.members[0].path or "")]

    def sections(self, row: BroodRow) -> list[Section]:
        shown = columns.with_groups(columns.PROCESSES, self.session.trace)
        each = Listing("members", "Each", shown, lambda: row.members, self._show, sort="running_ns")
        subject = self.ask(_subject_of_all, self.session.trace, row)
        return [each, *([time_listing(self.session, subject, self.NAME)] if subject else [])]

    def _show(self, process: ProcessRow) -> None:
        life = Range(process.begin_ns or 0, process.end_ns or self.session.trace.whole.end)
        heading = f"{process.comm} ({process.pid}), alive for {format_length(life.length)} of the trace"
        self.session.show_stretch(life, heading, Track(TrackKind.THREAD, process.id))

    def action_explain(self) -> None:
        chosen, trace = self.patiently_focused().chosen, self.session.trace
        if isinstance(chosen, ProcessRow):
            self.session.show_breakdown(_subject(trace, f"{chosen.comm} ({chosen.pid})", [chosen]))
        elif row := self.shown(self.main()).chosen:
            self.session.show_breakdown(_subject_of_all(trace, row))

"""The cgroups: units, containers and pods, with their limits and their threads."""

from dataclasses import replace
from typing import ClassVar

from textual.strip import Strip

from analyses.base.times import Range
from analyses.explain.group_times import LIKELY, GroupStats, group_stats, threads_in
from analyses.model.recording import Family
from analyses.queries.criteria import Criteria, criteria_of
from analyses.queries.sched.groups import lack_of_groups
from analyses.queries.sched.threads import ThreadStats
from analyses.trace import Trace
from tui import columns
from tui.drawing.lines import rule, wrapped
from tui.drawing.look import FAINT, PLAIN
from tui.panes.base.listing import Listing
from tui.panes.base.table_pane import Section
from tui.panes.base.totals_pane import TotalsPane
from tui.state.position import RowChoice
from tui.state.terms import Terms
from tui.words import describe_limits


def _threads(trace: Trace, within: Range, number: int) -> list[ThreadStats]:
    return threads_in(trace, within, trace.owners.groups[number])


class GroupsPane(TotalsPane):
    NAME = "groups"
    HINTS = "enter its threads  x its delays  v next view  tab section  / filter  o sort  y copy"
    FILTER_HINT = "part of a name or path, group:NAME, process:NAME"
    NEEDS: ClassVar[list[Family]] = [Family.SWITCHES]
    SEARCHED = ("name", "path")

    def main(self) -> Listing:
        listing, trace = self.table(columns.GROUPS, group_stats, lambda row: row.id), self.session.trace
        if trace.owners.groups.are_known:
            return listing
        lack = lack_of_groups(trace.recording)
        return replace(listing, empty=f"{lack[0].upper()}{lack[1:]}")

    def summary(self, row: GroupStats, width: int, height: int) -> list[Strip]:
        groups = self.session.trace.owners.groups
        limits = describe_limits(groups.limits(groups[row.id], self.session.position.within.end))
        is_guessed = row.throttled_ns and row.throttled_by == LIKELY
        return [
            rule(row.name, width, note="likely throttled" if is_guessed else ""),
            *wrapped(row.path or "known only by its namespace", width, FAINT),
            *wrapped(limits, width, PLAIN),
        ]

    def sections(self, row: GroupStats) -> list[Section]:
        shown = columns.with_groups(columns.THREADS, self.session.trace)
        threads = self.part("Threads", shown, lambda one: self.session.show_thread(one.id), _threads, row.id)
        return [replace(threads, sort="running_ns")]

    def chosen_threads(self) -> tuple[int, ...]:
        self.patiently_focused()
        row = self.shown(self.main()).chosen
        return () if row is None else self._criteria(row).threads

    def _criteria(self, row: GroupStats) -> Criteria:
        return criteria_of(self.session.trace, self.session.trace.owners.groups[row.id])

    def action_explain(self) -> None:
        """Triage, for its threads alone."""
        self.patiently_focused()
        if row := self.shown(self.main()).chosen:
            is_unique = len(self.session.trace.owners.groups.named(row.name)) == 1
            position, name = self.session.go("triage"), row.name if is_unique else row.path or row.name
            position.filters["triage"] = Terms(
                f'group:"{name}"' if " " in name else f"group:{name}", self._criteria(row)
            )
            position.explained, position.choices["triage"], position.sections["triage"] = None, RowChoice(), 0

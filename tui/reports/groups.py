"""The report of cgroups."""

from collections.abc import Iterator

from analyses.base.times import Range
from analyses.explain.group_times import LIKELY, GroupStats, group_stats
from analyses.model.recording import Family
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.sched.groups import lack_of_groups
from analyses.trace import Trace
from tui import columns
from tui.reports.output import Report


def groups_report(trace: Trace, within: Range, criteria: Criteria) -> Report:
    rows = group_stats(trace, within, criteria)
    warnings = health.warnings(trace, within, [Family.SWITCHES])
    warnings += [] if trace.owners.groups.are_known else [lack_of_groups(trace.recording)]

    def doubt(_: int | None) -> Iterator[str]:
        if any(row.throttled_ns and row.throttled_by == LIKELY for row in rows):
            yield from ("", "Throttling is likely, as the scheduler's choices show it. `lttui record` would count it.")

    shown = [column for column in columns.GROUPS if column.missing or any(map(column.cell, rows))]
    return Report(trace, within, warnings, GroupStats, rows, shown, after=doubt)

"""The report of processes, as a tree or as a row for each."""

from collections import Counter
from dataclasses import dataclass, replace

from analyses.base.times import Range
from analyses.model.recording import Family
from analyses.queries import health
from analyses.queries.sched.process_tree import Brood, ProcessRow, folded, process_stats, with_descendants
from analyses.trace import Trace
from tui import columns
from tui.reports.output import Report

_DEEPEST_INDENT = 16


@dataclass(frozen=True)
class BroodRow:
    name: str
    count: int
    pid: int | None  # if there is just one
    begin_ns: int | None
    life_ns: int  # in the range, summed
    exits: str
    running_ns: int
    waiting_ns: int
    blocked_ns: int
    tree_ns: int
    members: list[ProcessRow]
    group: str | None  # if they all have the same
    inner_pid: int | None


BROODS = [
    columns.text("name", "process"),
    columns.count("count", "count"),
    columns.Column("pid", "pid", rank=3, missing=""),
    replace(columns.moment("begin_ns", "began"), rank=4),
    columns.length("life_ns", "lived"),
    columns.length("running_ns", "running"),
    columns.length("tree_ns", "with children", 1),
    columns.length("waiting_ns", "waiting", 3),
    columns.length("blocked_ns", "blocked", 5),
    columns.text("exits", "exit", 2),
]


def brood_row(brood: Brood, within: Range) -> BroodRow:
    members = brood.members
    name = members[0].comm if all(one.comm == members[0].comm for one in members) else f"{brood.name}/*"
    exits = Counter(
        one.signal or ("?" if one.exit_code is None else str(one.exit_code)) for one in members if one.end_ns
    )
    return BroodRow(
        "  " * min(brood.depth, _DEEPEST_INDENT) + name,
        len(members),
        members[0].pid if len(members) == 1 else None,
        members[0].begin_ns,
        sum(Range(one.begin_ns or 0, one.end_ns or within.end).clip(within).length for one in members),
        ", ".join(code if count == len(members) else f"{code} x{count:,}" for code, count in exits.most_common(3)),
        running_ns=sum(one.running_ns for one in members),
        waiting_ns=sum(one.waiting_ns for one in members),
        blocked_ns=sum(one.blocked_ns for one in members),
        tree_ns=brood.running_ns,
        members=members,
        group=members[0].group if all(one.group == members[0].group for one in members) else None,
        inner_pid=members[0].inner_pid if len(members) == 1 else None,
    )


def brood_rows(rows: list[ProcessRow], within: Range) -> list[BroodRow]:
    """Without those that, with all below them, never ran in the range."""
    return [brood_row(brood, within) for brood in folded(rows) if brood.running_ns]


def processes_report(trace: Trace, within: Range, threads: tuple[int, ...], as_tree: bool) -> Report:
    rows = with_descendants(trace, process_stats(trace, within), threads)
    warnings = health.warnings(trace, within, [Family.SWITCHES, Family.PROCESSES])
    if as_tree:
        return Report(trace, within, warnings, BroodRow, brood_rows(rows, within), columns.with_groups(BROODS, trace))
    return Report(trace, within, warnings, ProcessRow, rows, columns.with_groups(columns.PROCESSES, trace))

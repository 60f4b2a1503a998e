"""The reports that read as trees: a breakdown, and the processes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from analyses.base.sizes import percent
from analyses.base.times import Range, format_length
from analyses.explain.breakdown import Breakdown, BreakdownRow
from analyses.model.recording import Family
from analyses.queries import health
from analyses.queries.sched.process_tree import Brood, ProcessRow, folded, process_stats, with_descendants
from analyses.trace import Trace
from tui import columns, usage_columns
from tui.reports.output import Report
from tui.reports.triage import phase_lines
from tui.words import plural

_BAR_CELLS = 20
_CAUSES_SHOWN, _WAITERS_SHOWN = 6, 3
_LEAST_SHARE = 200  # what is less than this part of the whole is folded
_DEEPEST_INDENT = 16


@dataclass(frozen=True)
class Twig:
    """A line of a breakdown's tree."""

    duration_ns: int
    share: float
    what: str
    row: BreakdownRow  # its own, or the largest under it


def twigs(found: Breakdown) -> Iterator[Twig]:
    whole = found.duration_ns
    for group, rows in found.groups.items():
        total = sum(row.duration_ns for row in rows)
        yield Twig(total, total / whole, group, rows[0])
        shown = [row for row in rows[:_CAUSES_SHOWN] if _LEAST_SHARE * row.duration_ns >= whole]
        for row in shown:
            yield Twig(row.duration_ns, row.duration_ns / whole, f"  {row.label}", row)
            waiters = list((row.waiters or {}).items())[:_WAITERS_SHOWN]
            for name, length in waiters if row.kind != "sleep" else ():
                if _LEAST_SHARE * length >= whole and (len(waiters) > 1 or name != found.name):
                    yield Twig(length, length / whole, f"    {name} waited", row)
        if shown and (rest := rows[len(shown) :]):
            length = sum(row.duration_ns for row in rest)
            yield Twig(length, length / whole, f"  {plural(len(rest), 'other')}", rest[0])


def subject_of(trace: Trace, found: Breakdown) -> str:
    first, *others = found.stretches
    return trace.thread_label(first.thread, first.end) + (f" and {len(others):,} more" if others else "")


def breakdown_lines(trace: Trace, found: Breakdown) -> Iterator[str]:
    if not found.rows:
        yield "It was not alive in this range."
        return
    yield from (f"{subject_of(trace, found)}, {found.headline}", "")
    for twig in twigs(found):
        bar, share = "#" * round(_BAR_CELLS * twig.share), percent(twig.duration_ns, found.duration_ns)
        yield f"{format_length(twig.duration_ns):>8} {share:>4}  {bar:<{_BAR_CELLS}}  {twig.what}"
    yield from ("", "Phases, of the longest-lived:" if len(found.stretches) > 1 else "Phases:")
    yield from phase_lines(found.phases)


def estimate_warning(found: Breakdown) -> list[str]:
    if not found.estimated_ns:
        return []
    walked = percent(found.duration_ns - found.estimated_ns, found.duration_ns)
    return [
        f"the path is too long to walk whole, so the shares are estimated from {walked} of it; a shorter range is exact"
    ]


def breakdown_report(trace: Trace, within: Range, found: Breakdown) -> Report:
    warnings = estimate_warning(found) + health.warnings(trace, within, health.FOR_TRIAGE)
    extra = {"headline": found.headline, "phases": found.phases, "estimated_ns": found.estimated_ns}
    return Report(
        trace, within, warnings, BreakdownRow, found.rows, prose=lambda _: breakdown_lines(trace, found), extra=extra
    )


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
    )


def brood_rows(rows: list[ProcessRow], within: Range) -> list[BroodRow]:
    """Without those that, with all below them, never ran in the range."""
    return [brood_row(brood, within) for brood in folded(rows) if brood.running_ns]


def processes_report(trace: Trace, within: Range, threads: tuple[int, ...], as_tree: bool) -> Report:
    rows = with_descendants(trace, process_stats(trace, within), threads)
    warnings = health.warnings(trace, within, [Family.SWITCHES, Family.PROCESSES])
    if as_tree:
        return Report(trace, within, warnings, BroodRow, brood_rows(rows, within), BROODS)
    return Report(trace, within, warnings, ProcessRow, rows, usage_columns.PROCESSES)

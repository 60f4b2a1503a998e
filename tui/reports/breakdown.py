"""The report of where wall time went, as a tree of causes."""

from collections.abc import Iterator
from dataclasses import dataclass

from analyses.base.sizes import percent
from analyses.base.times import Range, format_length
from analyses.explain.breakdown import Breakdown, BreakdownRow
from analyses.queries import health
from analyses.trace import Trace
from tui.reports.output import Report
from tui.reports.triage import phase_lines
from tui.words import plural

_BAR_CELLS = 20
_CAUSES_SHOWN, _WAITERS_SHOWN = 6, 3
_LEAST_SHARE = 200  # what is less than this part of the whole is folded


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

"""The report of what differs between two runs."""

from collections.abc import Iterable, Iterator

from analyses.base.times import format_length
from analyses.detect.compare import ChangeRow, Comparison, Run
from analyses.queries import health
from analyses.queries.summary import summarize
from tui.columns import CHANGES, table_lines
from tui.reports.output import Report, title

_OTHERS_SHOWN = 8


def comparison_report(before: Run, after: Run, found: Comparison, shows_all: bool) -> Report:
    def prose(rows: Iterable[ChangeRow]) -> Iterator[str]:
        if shows_all:
            yield from table_lines(CHANGES, rows)
            return
        yield from (f"{number}. {row.summary}" for number, row in enumerate(rows, 1))
        if not found.leading:
            yield f"{found.headline}. --all lists the small changes."
        if found.others:
            yield from ("", f"The load also differs, per {format_length(after.within.length)}:", "")
            yield from table_lines(CHANGES, found.others[:_OTHERS_SHOWN])

    warnings = [
        f"{side}: {warning}"
        for side, run in (("before", before), ("after", after))
        for warning in health.warnings(*run, health.FOR_TRIAGE)
    ]
    span = {"begin_ns": before.within.begin, "end_ns": before.within.end, "duration_ns": before.within.length}
    extra: dict[str, object] = {
        "before": {"trace": summarize(before.trace), "range": span},
        "headline": found.headline,
        "others": found.others,
    }
    heading = f"Before: {title(*before)}\nAfter: {title(*after)}".replace("\nFrom", "; from")
    rows = found.rows if shows_all else found.leading
    return Report(*after, warnings, ChangeRow, rows, prose=prose, extra=extra, heading=heading)

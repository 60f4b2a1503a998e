"""The application's slowest spans, and why one of them took as long as it did."""

from collections.abc import Iterator
from itertools import islice

from analyses.base.errors import TraceError
from analyses.base.sizes import percent
from analyses.base.times import Range, format_length, format_time
from analyses.describe.words import quoted
from analyses.explain.breakdown import Breakdown, breakdown, lives
from analyses.model.application import Pair
from analyses.model.delays.thresholds import MAJORITY
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.events.nesting import ChildRow
from analyses.queries.events.spans import SpanRow, children_of, span_rows, span_warnings
from analyses.trace import Trace
from tui import columns
from tui.reports.breakdown import breakdown_lines, estimate_warning
from tui.reports.output import Report

NO_THREAD = "The kernel's events do not show this span's thread, so lttui cannot say where its time went."


def span_title(span: SpanRow) -> str:
    length = f"{'at least ' if span.unfinished else ''}{format_length(span.duration_ns)}"
    return f"{span.name} took {length}, at {format_time(span.begin_ns)}"


def _most_of(span: SpanRow, inside: list[ChildRow]) -> Iterator[str]:
    """The innermost span that takes most of its time, if any does."""
    chain = [one for depth, one in enumerate(inside, 1) if one.depth == depth]
    if chain := [one for one in chain if one.duration_ns > MAJORITY * span.duration_ns]:
        names = ", inside ".join(quoted(one.name) for one in reversed(chain))
        where = f", in {chain[0].thread}" if chain[0].thread else ""
        yield f"{format_length(chain[-1].duration_ns)} of it is {names}{where}"


def _child_lines(span: SpanRow, inside: list[ChildRow]) -> Iterator[str]:
    yield from ("", "Spans inside it:")
    for child in inside:
        share = percent(child.duration_ns, span.duration_ns)
        yield f"{format_length(child.duration_ns):>8} {share:>4}  {child.label}"


def _explain(trace: Trace, span: SpanRow) -> Breakdown | None:
    return breakdown(trace, lives(trace, [span.id], span.stretch)) if span.id else None


def spans_report(trace: Trace, within: Range, chosen: Criteria, pairs: tuple[Pair, ...], place: int | None) -> Report:
    """With a place, from 1, the span that has it among the slowest is explained."""
    rows = span_rows(trace, within, chosen, pairs)
    span = next(islice(rows, place - 1, None), None) if place and place <= rows.count else None
    if place and place > 1 and span is None:
        raise TraceError(f"there are fewer than {place:,} such spans to explain")
    found, inside = span and _explain(trace, span), span and children_of(trace, pairs, span)

    def explanation(_: int | None) -> Iterator[str]:
        if span:
            yield from ("", f"{'The slowest' if place == 1 else f'Number {place}'}: {span_title(span)}")
            yield from _most_of(span, inside or [])
            yield from breakdown_lines(trace, found) if found else [NO_THREAD]
            yield from _child_lines(span, inside) if inside else ()

    warnings = span_warnings(trace, pairs) + health.warnings(trace, within, health.FOR_TRIAGE if found else [])
    return Report(
        trace,
        within,
        warnings + (estimate_warning(found) if found else []),
        SpanRow,
        rows,
        columns.SPANS,
        extra={"breakdown": found and found.rows, "children": inside},
        after=explanation,
    )

"""The stacks report, and its folded form."""

from collections.abc import Iterable, Iterator

from analyses.base.sizes import percent
from analyses.base.times import Range, format_length
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.stacks.tallies import StackRow, Tallies, describe_lack, tallies
from analyses.symbols.meaning import without_tracer
from analyses.trace import Trace
from tui.reports.output import Report
from tui.words import plural

DEFAULT_ROWS = 10  # in text; the other forms have all


def stacks_report(trace: Trace, within: Range, criteria: Criteria, on_cpu: bool, limit: int | None) -> Report:
    found = tallies(trace, within, criteria.threads, on_cpu)
    warnings = [*describe_lack(trace, on_cpu), *health.warnings(trace, within, [])]
    warnings += found.largest(limit).hint()
    shown = DEFAULT_ROWS if limit is None else limit
    return Report(trace, within, warnings, StackRow, found.rows(), prose=lambda _: _lines(found, shown, on_cpu))


def _lines(found: Tallies, shown: int, on_cpu: bool) -> Iterator[str]:
    total, where = found.duration_ns, "on a CPU" if on_cpu else "off CPU"
    yield f"{format_length(total)} {where}, in {plural(len(found), 'stack')}" if found else f"No stacks {where}."
    for tally in found.largest(shown):
        yield ""
        counted = plural(tally.count, "sample" if on_cpu else "wait")
        yield f"{tally.comm}: {format_length(tally.duration_ns)} ({percent(tally.duration_ns, total)}) in {counted}"
        yield from (f"    {frame.name}" for frame in without_tracer(tally.stack))
    if len(found) > shown:
        yield from ("", f"{plural(len(found) - shown, 'smaller stack')} left out; add --limit {len(found)}.")


def folded_lines(rows: Iterable[StackRow]) -> Iterator[str]:
    """Outermost first, as flame-graph tools read them. The format cannot escape its separator."""
    for row in rows:
        yield f"{';'.join(name.replace(';', ':') for name in (row.comm, *reversed(row.stack)))} {row.duration_ns}"

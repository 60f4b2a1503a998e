"""Each service's requests, and why one of them took as long as it did."""

from collections.abc import Iterator
from dataclasses import replace

from analyses.base.errors import TraceError
from analyses.base.times import Range
from analyses.describe.advice import advice
from analyses.describe.sentences import sentence
from analyses.detect.guessed_requests import all_requests, request_finding
from analyses.detect.order.rows import finding_row
from analyses.explain.waterfall import waterfall
from analyses.model.io.requests import KnownBy
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.requests import services
from analyses.queries.requests.services import KNOWN_BY, ServedRequest, ServiceRow
from analyses.trace import Trace
from tui import columns
from tui.reports.io import Ordering
from tui.reports.output import Report
from tui.reports.triage import circumstances
from tui.reports.waterfall import TEXT_WIDTH, waterfall_lines
from tui.words import plural
from tui.wrapping import wrap


def caveats(row: ServiceRow) -> Iterator[str]:
    """What a service's figures leave out, or only guess."""
    if row.unanswered:
        yield f"the times leave out {plural(row.unanswered, 'request')} that got no answer"
    if row.overlapped:
        yield f"the times leave out {plural(row.overlapped, 'request')} that overlapped another on one connection"
    if row.streams:
        yield f"requests are unknown on {plural(row.streams, 'streaming or multiplexed connection')}"
    if row.known_by == KNOWN_BY[KnownBy.WAKEUPS]:
        yield "a guess, from wake-ups alone"
    elif row.likely:
        yield "which side is the server is a guess"


def _paragraph(text: str) -> list[str]:
    return wrap(text, TEXT_WIDTH, "  ", may_overflow=True)


def _warnings(trace: Trace, within: Range) -> list[str]:
    lack = services.what_to_record(trace, all_requests(trace))
    return ([lack] if lack else []) + health.warnings(trace, within, [])


def services_report(trace: Trace, within: Range, chosen: Criteria) -> Report:
    rows = services.service_stats(trace, all_requests(trace), within, chosen)

    def notes(_: int | None) -> Iterator[str]:
        names: dict[str, list[str]] = {}
        for row in rows:
            for caveat in caveats(row):
                names.setdefault(caveat, []).append(row.name)
        yield from [""] if names else ()
        for caveat, own in names.items():
            yield from _paragraph(f"{', '.join(own)}: {caveat}.")

    return Report(trace, within, _warnings(trace, within), ServiceRow, rows, columns.SERVICES, after=notes)


def served_report(trace: Trace, within: Range, chosen: Criteria, order: Ordering) -> Report:
    requests = all_requests(trace)
    numbers = services.chosen_requests(trace, requests, within, chosen)
    if order.is_by_length:
        numbers = services.slowest_first(requests, numbers)[: order.limit]
    rows = services.request_rows(trace, requests, numbers)
    return Report(trace, within, _warnings(trace, within), ServedRequest, rows, columns.SERVED)


def with_explanation(report: Report, chosen: Criteria, place: int) -> Report:
    """Of the request that has this place, from 1, among the slowest."""
    trace, requests = report.trace, all_requests(report.trace)
    numbers = services.slowest_first(requests, services.chosen_requests(trace, requests, report.within, chosen))
    if place > max(len(numbers), 1):
        raise TraceError(f"there are fewer than {place:,} such requests to explain")
    if not len(numbers):
        return replace(report, extra={"explained": None, "waterfall": None})
    finding = request_finding(trace, int(numbers[place - 1]))
    stages = waterfall(finding.worst)

    def after(room: int | None) -> Iterator[str]:
        yield from report.after(room) if report.after else ()
        yield ""
        yield from _paragraph(f"{'The slowest' if place == 1 else f'Number {place}'}: {sentence(finding.explanation)}")
        yield from _paragraph(f"  {circumstances(finding)}")
        yield from waterfall_lines(stages)
        yield from _paragraph(f"Next: {advice(finding.explanation)}")

    warnings = list(dict.fromkeys(report.warnings + health.warnings(trace, report.within, health.FOR_TRIAGE)))
    extra: dict[str, object] = {"explained": finding_row(finding), "waterfall": stages}
    return replace(report, warnings=warnings, extra=extra, after=after)

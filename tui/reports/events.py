"""The report of raw events."""

from analyses.base.times import Range
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events, unmatched
from analyses.queries.events.rows import EventRow, event_row
from analyses.trace import Trace
from tui import columns
from tui.reports.output import Report


def events_report(trace: Trace, within: Range, chosen: Criteria, is_text: bool) -> Report:
    """Only text words the fields for a reader."""
    warnings = health.warnings(trace, within, [])
    info = trace.command("info")
    warnings += (f"no event is named {name}; `{info}` lists the names" for name in unmatched(trace, chosen.names))
    found = events(trace, within, chosen)
    return Report(trace, within, warnings, EventRow, found if is_text else map(event_row, found), columns.EVENTS)

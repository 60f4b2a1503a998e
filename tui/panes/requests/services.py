"""Services: their rates and times, and the chosen one's slowest requests."""

from dataclasses import replace

from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.times import Range
from analyses.detect.guessed_requests import all_requests, request_finding
from analyses.native.arrays import Ints
from analyses.queries.criteria import Criteria
from analyses.queries.requests import services
from analyses.queries.requests.services import ServedRequest, ServiceRow
from analyses.trace import Trace
from tui import columns
from tui.drawing import charts
from tui.drawing.lines import rule, wrapped
from tui.drawing.look import FAINT
from tui.panes.base.listing import Chart, Listing
from tui.panes.base.table_pane import Section
from tui.panes.base.totals_pane import INSTANCES, TotalsPane
from tui.reports.requests import caveats

_SLOWEST = [  # the plot beside it shows when
    replace(column, rank=4) if column.key == "begin_ns" else column
    for column in columns.SERVED
    if column.key != "service"
]


def _services(trace: Trace, within: Range, chosen: Criteria) -> list[ServiceRow]:
    return services.service_stats(trace, all_requests(trace), within, chosen)


def _what_to_record(trace: Trace) -> str:
    lack = services.what_to_record(trace, all_requests(trace))
    return lack[0].upper() + lack[1:] if lack else ""


def _numbers(trace: Trace, within: Range, chosen: Criteria, service: int) -> Ints:
    """Slowest first."""
    requests = all_requests(trace)
    numbers = services.chosen_requests(trace, requests, within, chosen)
    return services.slowest_first(requests, numbers[requests.rows["service"][numbers] == service])


def _slowest(trace: Trace, within: Range, chosen: Criteria, service: int) -> list[ServedRequest]:
    return list(services.request_rows(trace, all_requests(trace), _numbers(trace, within, chosen, service)[:INSTANCES]))


def _chart(
    trace: Trace, within: Range, chosen: Criteria, service: int, over_time: bool, width: int, height: int
) -> list[Strip]:
    requests, numbers = all_requests(trace), _numbers(trace, within, chosen, service)
    begins, lengths = requests.rows["begin"][numbers], requests.lengths[numbers]
    if not over_time:
        return charts.histogram(lengths, width, height)
    return charts.scatter(begins, lengths, within, (int(begins[0]), int(lengths[0])), width, height)


class ServicesPane(TotalsPane):
    NAME = "services"
    MAIN_SHARE = 0.36
    HINTS = "enter go deeper  x waterfall  tab section  o sort  / filter  y copy  f whole trace"
    FILTER_KEYS = ("thread", "process", "group", ">")
    FILTER_HINT = "part of a name or address, thread:NAME, process:NAME, group:NAME, >2ms"

    def main(self) -> Listing:
        listing, trace = self.table(columns.SERVICES, _services, lambda row: row.id), self.session.trace
        is_empty = listing.fetch() == []
        return replace(listing, empty=self.ask(_what_to_record, trace) or listing.empty) if is_empty else listing

    def summary(self, row: ServiceRow, width: int, height: int) -> list[Strip]:
        notes = "; ".join(caveats(row))
        return [rule(row.name, width), *wrapped(notes, width, FAINT)] if notes else []

    def sections(self, row: ServiceRow) -> list[Section]:
        trace, within, chosen = self.session.trace, self.session.position.within, self.terms.criteria
        if not row.count:
            return []
        return [
            self.part("Slowest requests", _SLOWEST, self._open, _slowest, chosen, row.id),
            Chart("Latency over time", lambda w, h: self.ask(_chart, trace, within, chosen, row.id, True, w, h)),
            Chart("Latency", lambda w, h: self.ask(_chart, trace, within, chosen, row.id, False, w, h)),
        ]

    def _open(self, row: ServedRequest) -> None:
        session = self.session
        session.queries.run_errand(lambda: request_finding(session.trace, row.id), session.show_waterfall)

    def action_explain(self) -> None:
        """The chosen request, or else the service's slowest."""
        session, row = self.session, self.patiently_focused().chosen
        trace, within, chosen = session.trace, session.position.within, self.terms.criteria
        if isinstance(row, ServedRequest):
            self._open(row)
        elif row is None or not row.count:
            raise TraceError("there is no request to explain")
        else:
            session.queries.run_errand(
                lambda: request_finding(trace, int(_numbers(trace, within, chosen, row.id)[0])), session.show_waterfall
            )

"""Disks: their bytes and latency, the depth of the chosen one's queue over time, and its slowest requests."""

from dataclasses import replace
from typing import ClassVar

from textual.strip import Strip

from analyses.base.times import Range, format_length
from analyses.model.recording import Family
from analyses.queries.criteria import Criteria
from analyses.queries.io import disks
from analyses.queries.io.disks import DeviceRow, RequestRow
from analyses.trace import Trace
from tui import columns
from tui.drawing import charts
from tui.drawing.lines import line, rule
from tui.drawing.scale import Scale
from tui.panes.base.listing import Chart, Listing
from tui.panes.base.table_pane import Section
from tui.panes.base.totals_pane import INSTANCES, TotalsPane
from tui.state.session import Session
from tui.timeline import ruler
from tui.timeline.details import describe_request
from tui.timeline.painting import painter
from tui.timeline.tracks import Track, TrackKind


def _slowest(trace: Trace, within: Range, chosen: Criteria) -> list[RequestRow]:
    return list(disks.describe_requests(trace, [disks.slowest_requests(trace, within, chosen, INSTANCES)]))


def _histogram(trace: Trace, within: Range, chosen: Criteria, width: int, height: int) -> list[Strip]:
    return charts.histogram(disks.request_lengths(trace, within, chosen), width, height)


def show_request(session: Session, request: RequestRow, *others: Track) -> None:
    span = Range(request.begin_ns, request.begin_ns + (request.duration_ns or 0))
    heading = f"{request.name}: {describe_request(request)}, {format_length(span.length)}"
    session.show_stretch(span, heading, Track(TrackKind.DISK, request.id), *others)


class DisksPane(TotalsPane):
    NAME = "disks"
    FILTER_KEYS = ("thread", "process", "group", ">")
    FILTER_HINT = "part of a name, thread:NAME, process:NAME, group:NAME, >2ms"
    NEEDS: ClassVar[list[Family]] = [Family.DISK]

    def main(self) -> Listing:
        return self.table(columns.DEVICES, disks.device_stats, lambda row: row.id)

    def summary(self, row: DeviceRow, width: int, height: int) -> list[Strip]:
        scale = Scale(self.session.position.within, max(width - 2, 1))
        return [
            rule(row.name, width, note="requests open at once"),
            line(" ", ruler.ticks(scale)),
            line(" ", painter(self.session.trace, scale, None).row(Track(TrackKind.DISK, row.id))),
        ]

    def sections(self, row: DeviceRow) -> list[Section]:
        session, chosen = self.session, replace(self.terms.criteria, disk=row.id)
        return [
            self.part("Slowest requests", columns.REQUESTS, lambda one: show_request(session, one), _slowest, chosen),
            Chart("Latency", lambda w, h: self.ask(_histogram, session.trace, session.position.within, chosen, w, h)),
        ]

    def action_explain(self) -> None:
        self.session.say("enter shows a request on the timeline, with what else the disk was doing")

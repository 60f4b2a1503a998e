"""What was late, and why: the ranked list, and the chosen delay in depth."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.times import Range
from analyses.describe.advice import advice
from analyses.describe.explanation import Explanation, Location
from analyses.describe.sentences import root_label, sentence
from analyses.describe.words import label
from analyses.detect.lookup import peers
from analyses.detect.order.findings import Finding, Triage
from analyses.explain.clues.disks import largest_ahead
from analyses.explain.delay import Delay
from analyses.model.delays.waits import Wait
from analyses.model.tables import ThreadId
from analyses.queries.io.disks import RequestRow
from analyses.symbols.frame import StackFrame
from analyses.symbols.meaning import without_scheduler
from analyses.trace import Trace
from tui import columns
from tui.drawing import charts
from tui.drawing.lines import fitted, line, rule, wrapped
from tui.drawing.look import BOLD, FAINT, KEY, PLAIN
from tui.panes.base.finding import grouped_causes, phase_strips, small_timeline, spotlight, stack_line
from tui.panes.base.listing import Chart, Listing, placeholder
from tui.panes.base.table_pane import Section, TablePane
from tui.panes.io.disks import show_request
from tui.panes.requests.waterfall import small_waterfall, stages_in
from tui.panes.triage.web_page import incident_page
from tui.reports.crowding import Folded, fold
from tui.reports.triage import (
    cautions,
    circumstances,
    disk_lines,
    inner_lines,
    location_title,
    other_victims,
    ticket,
    time_spent,
)
from tui.state.session import FIRST_FINDINGS, Session
from tui.state.terms import Terms
from tui.timeline.tracks import Track, TrackKind

_PEERS = 100_000
_BAR_CELLS = 16
_CAUSE_CELLS = 64
_FEWEST_ROWS, _MOST_ROWS = 4, 8  # of the small timeline
_REQUESTS = 100
_CAUTION_LINES = 4
_COLUMNS = [
    columns.Column("place", "#", lambda place: str(place or "x")),
    columns.length("duration_ns", "delay"),
    columns.bar("size", _BAR_CELLS, rank=5),
    columns.text("victim", "thread"),
    columns.Column("tid", "tid", rank=3),
    columns.Column("cause", "root cause", is_text=True, brief=_CAUSE_CELLS),
    columns.share("share", "share", 4),
    columns.count("count", "times"),
    columns.Column("others", "also hit", lambda others: f"+{others:,}" if others else "", rank=2, missing=""),
    columns.moment("begin_ns", "at"),
    columns.text("runner_up", "next cause", 6),
    columns.text("remark", "remark"),
]
_VICTIM_COLUMNS = [column for column in _COLUMNS if column.key in ("duration_ns", "victim", "tid", "cause", "begin_ns")]
_FRAME_COLUMNS = [columns.text("name", "function"), columns.text("file", "file", 1)]


@dataclass(frozen=True)
class Row:
    place: int  # 0 for a wait that the user asked about
    duration_ns: int
    size: float  # as a share of the longest
    victim: str
    tid: int | None
    cause: str
    share: float
    count: int
    others: int  # threads that the same incident hit
    begin_ns: int
    runner_up: str
    remark: str
    finding: Finding


def _row(place: int, finding: Finding, longest: int) -> Row:
    told, wait = finding.explanation, finding.explanation.wait
    remarks = {"uncertain": told.is_uncertain, "background": finding.background, "inversion": told.is_inversion}
    return Row(
        place,
        wait.length,
        wait.length / longest,
        told.victim.name,
        told.victim.tid,
        root_label(told),
        told.main_ns / wait.length,
        len(finding.like_worst),
        len({other.worst.wait.thread for other in finding.others} - {wait.thread}),
        wait.begin,
        next(map(label, told.lesser_causes), ""),
        next((remark for remark, applies in remarks.items() if applies), ""),
        finding,
    )


def _peer_chart(trace: Trace, wait: Wait, over_time: bool, width: int, height: int) -> list[Strip]:
    begins, lengths = (np.array(values, np.int64) for values in peers(trace, wait, _PEERS))
    if not over_time:
        return charts.histogram(lengths if len(lengths) else np.array([wait.length]), width, height, wait.length)
    within = trace.whole if len(begins) < _PEERS // 2 else Range(int(begins.min()), int(begins.max()))
    return charts.scatter(begins, lengths, within, (wait.begin, wait.length), width, height)


class TriagePane(TablePane):
    NAME = "triage"
    SHOWS_CHARTS = False
    HINTS = "enter show on the timeline  tab more  v next view  / filter  y copy  f whole trace  o sort"
    SAVE_HINT = "a new file; one that ends in .html gets a web page"
    FILTER_KEYS = ("thread", "process", "group", "cpu", ">")
    PLAIN_KEY = "thread"
    FILTER_HINT = "a thread's name or tid, process:NAME, group:NAME, cpu:N, >2ms"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._limit, self._is_unfolded = FIRST_FINDINGS, False
        self._made: tuple[Triage | None, Finding | None, list[Row]] = None, None, []
        self._folded_rows = ""  # what they amount to

    def _result(self) -> Triage | None:
        return self.session.ask_triage(self.session.position.within, self.terms, self._limit)

    def _rows(self) -> list[Row] | None:
        result, explained = self._result(), self.session.position.explained
        if result is None and explained is None:
            return None
        if self._made[0] is not result or self._made[1] is not explained:
            heads, self._folded_rows = self._heads(result) if result else Folded([], "")
            placed = [*([(0, explained)] if explained else []), *((one.incident, one) for one in heads[: self._limit])]
            longest = max((finding.worst.wait.length for _, finding in placed), default=0)
            rows = [_row(place, finding, longest) for place, finding in placed]
            self._made = result, explained, rows
        return self._made[2]

    def _heads(self, result: Triage) -> Folded:
        return Folded(result.incidents, "") if self._is_unfolded else fold(result)

    def main(self) -> Listing:
        return Listing(
            self.NAME,
            "Incidents",
            _COLUMNS,
            self._rows,
            self._show,
            empty="",
            identify=lambda row: (row.tid, row.begin_ns, not row.place),
            style=lambda row: FAINT if row.finding.background else PLAIN,
            note=self.session.range_name,
        )

    def preface(self, width: int) -> list[Strip]:
        """Where a named program's time went, the all-clear, and if lttui cannot be sure, why and what to do."""
        result, session = self._result(), self.session
        if result is None:
            return []
        spent = self.ask(time_spent, session.trace, result) if result.named else None
        lines = wrapped(f"{spent}.", width, BOLD) if spent else []
        lines += [] if result.notable else wrapped(f"{result.headline}.", width, BOLD)
        doubts = cautions(session.trace, session.position.within, result) if session.trace.facts.is_complete else []
        said = wrapped(" ".join(f"{doubt}." for doubt in doubts), width, head="caution  ")
        if len(said) > _CAUTION_LINES:
            said[_CAUTION_LINES - 1 :] = [line(" " * len(" caution  "), ("i ", KEY), "says the rest, and what to do")]
        return lines + said

    def postscript(self, width: int) -> list[Strip]:
        return [fitted(line(" ", ("↓ ", KEY), (self._folded_rows, FAINT)), width)] if self._folded_rows else []

    def summary(self, row: Row, width: int, height: int) -> list[Strip]:
        """The sentence, a few rows of timeline and the largest causes come first. The rest is added while it fits."""
        finding, told = row.finding, row.finding.explanation
        lines = [rule("Why", width, note=circumstances(finding)), *wrapped(sentence(told), width, BOLD)]
        causes, advised = grouped_causes(told, width), wrapped(advice(told), width, head="next  ")
        room = height - len(lines) - 1  # the last line names the sections
        rows = min(max(room - len(advised) - len(causes) - len(told.locations) - 1, _FEWEST_ROWS), _MOST_ROWS)
        waterfall = self._waterfall(finding, width, rows) if finding.worst.stages else []
        blocks = {
            "waterfall": waterfall,
            "timeline": small_timeline(finding.worst, width, rows),
            "cause": causes[:1],
            "causes": causes[1:],
            "inner": [fitted(line(" ", text), width) for text in islice(inner_lines(told), 2)],
            "disk": [fitted(line(" ", text), width) for text in islice(disk_lines(told), 2)],
            "phases": phase_strips(finding.worst, width),
            "stacks": [stack_line(told, location, width) for location in told.locations],
            "victims": wrapped(other_victims(finding), width, head="also hit  ")[:1],
            "advice": advised,
        }
        first = (
            ("waterfall", "advice", "stacks", "cause", "timeline")
            if waterfall
            else ("timeline", "cause", "advice", "stacks")
        )
        for name in (*first, "inner", "causes", "disk", "victims", "phases"):
            if len(blocks[name]) > room:
                del blocks[name]
            else:
                room -= len(blocks[name])
        return lines + [strip for block in blocks.values() for strip in block]

    def _waterfall(self, finding: Finding, width: int, rows: int) -> list[Strip]:
        stages = self.ask(stages_in, finding)
        return [
            line(" ", ("x ", KEY), "opens the waterfall"),
            *(small_waterfall(stages, width, rows) if stages else placeholder(self.waiting)),
        ]

    def sections(self, row: Row) -> list[Section]:
        delay, told = row.finding.worst, row.finding.explanation
        kind = "Its delays" if delay.wait.blocked is None else "Its similar waits"
        victims = [_row(row.place, finding, row.duration_ns) for finding in row.finding.others]
        others = Listing("victims", "Also hit", _VICTIM_COLUMNS, lambda: victims, self._show, empty="")
        peer_charts: list[Section] = [
            Chart(f"{kind} over time", lambda w, h: self.ask(_peer_chart, delay.trace, delay.wait, True, w, h)),
            Chart(f"{kind} by length", lambda w, h: self.ask(_peer_chart, delay.trace, delay.wait, False, w, h)),
        ]
        stacks = (self._frames(told, location) for location in told.locations)
        return [
            *(self._ahead(delay) if told.main.disk.behind else []),
            *stacks,
            *([others] if victims else []),
            *peer_charts,
        ]

    def _ahead(self, delay: Delay) -> list[Listing]:
        requests = largest_ahead(delay.trace, delay.main.subject, delay.path.sleeps[delay.main], _REQUESTS)

        def show(request: RequestRow) -> None:
            show_request(self.session, request, Track(TrackKind.THREAD, delay.wait.thread))

        return [Listing("ahead", "Ahead on the disk", columns.REQUESTS, lambda: requests, show)] if requests else []

    def _frames(self, told: Explanation, location: Location) -> Listing:
        def show_graph(_: StackFrame) -> None:
            threads = (location.thread,) if location.thread >= ThreadId.FIRST else ()
            self.session.show_stacks(threads, location.is_on_cpu).mark = Range(told.wait.begin, told.wait.end)

        title, frames = f"Stack of {location_title(told, location)}", list(without_scheduler(location.stack))
        return Listing(title, title, _FRAME_COLUMNS, lambda: frames, show_graph, note="enter: flame graph")

    def _show(self, row: Row) -> None:
        self.session.show_span(*spotlight(row.finding))

    def _chosen(self) -> Row:
        row = self.patiently_focused().chosen
        if not isinstance(row, Row):  # a frame or a request has the focus
            row = self.shown(self.main()).chosen
        if not isinstance(row, Row):
            raise TraceError("no delay is chosen")
        return row

    def as_text(self) -> str:
        return ticket(self._chosen().finding)

    def as_page(self) -> str:
        return incident_page(self._chosen().finding)

    def action_explain(self) -> None:
        if (finding := self._chosen().finding).worst.stages:
            self.session.show_waterfall(finding)
        else:
            self.session.say("this pane explains the chosen delay; enter shows it on the timeline")

    def action_move(self, rows: int) -> None:
        """Moving on from the last row unfolds the lesser delays, and after those it ranks more."""
        shown, result = self.focused(), self._result()
        if rows > 0 and result and shown.listing.name == self.NAME and shown.index == len(shown.rows or []) - 1:
            if self._folded_rows:
                self._is_unfolded, self._made = True, (None, None, [])
            elif len(result.findings) >= self._limit:
                self._limit *= 2
        super().action_move(rows)

    def use_filter(self, terms: Terms) -> None:
        super().use_filter(terms)
        self.session.position.explained = None

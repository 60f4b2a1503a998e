"""One request as a waterfall through every hop, and who did what in the chosen stage."""

from typing import NamedTuple

from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.times import format_length, format_time
from analyses.describe.advice import advice
from analyses.describe.sentences import sentence
from analyses.detect.order.findings import Finding
from analyses.explain.delay import Delay
from analyses.explain.waterfall import StageRow, stage_delays, stage_row
from tui import columns
from tui.drawing.lines import fitted, line, rule, wrapped
from tui.drawing.look import BOLD, FAINT, KEY, PLAIN
from tui.panes.base.finding import small_timeline, spotlight_on
from tui.panes.base.listing import Listing
from tui.panes.base.table_pane import TablePane
from tui.panes.triage.web_page import incident_page
from tui.reports.triage import circumstances, ticket
from tui.reports.waterfall import Rung, rungs
from tui.state.position import RowChoice

_GLYPHS = "━│·"
_BAR_SHARE = 3  # of the width
_TIMELINE_ROWS = 8
_COLUMNS = [columns.length("duration_ns", "length"), columns.text("bar", ""), columns.text("what", "stage")]


class Stages(NamedTuple):
    rows: list[StageRow]
    delays: list[Delay]
    sentence: str


def stages_in(finding: Finding) -> Stages:
    """Too slow for the screen's thread."""
    delays = stage_delays(finding.worst)
    return Stages(list(map(stage_row, delays)), delays, sentence(finding.explanation))


def small_waterfall(stages: Stages, width: int, height: int) -> list[Strip]:
    """As many of the longest stages as fit."""
    for most in range(height, 0, -1):
        shown = list(rungs(stages.rows, width // _BAR_SHARE, _GLYPHS, most))
        if len(shown) <= height:
            break
    return [
        fitted(
            line(
                f" {format_length(rung.duration_ns):>8}  ", (rung.bar.ljust(width // _BAR_SHARE), KEY), f"  {rung.what}"
            ),
            width,
        )
        for rung in shown[:height]
    ]


class WaterfallPane(TablePane):
    NAME = "waterfall"
    MAIN_SHARE = 0.7
    HINTS = "enter show on the timeline  x causes and stacks  y copy"
    SAVE_HINT = "a new file; one that ends in .html gets a web page"

    @property
    def _finding(self) -> Finding:
        finding = self.session.position.request
        if finding is None:
            raise TraceError("no request is chosen")
        return finding

    def _stages(self) -> Stages | None:
        return self.ask(stages_in, self._finding)

    def _rungs(self) -> list[Rung] | None:
        """At first the longest stage is chosen."""
        stages, choices = self._stages(), self.session.position.choices
        if stages is None:
            return None
        found = list(rungs(stages.rows, self.session.cells // _BAR_SHARE + 1, _GLYPHS))
        choices.setdefault(self.NAME, RowChoice(found.index(max(found, key=lambda rung: rung.duration_ns))))
        return found

    def main(self) -> Listing:
        return Listing(
            self.NAME,
            "Waterfall",
            _COLUMNS,
            self._rungs,
            self._show,
            identify=lambda rung: (rung.stage, rung.what),
            style=lambda rung: PLAIN if rung.bar else FAINT,
            note=circumstances(self._finding) if self._stages() else "",
        )

    def preface(self, width: int) -> list[Strip]:
        stages = self._stages()
        return wrapped(stages.sentence, width, BOLD) if stages else []

    def summary(self, row: Rung, width: int, height: int) -> list[Strip]:
        stages = self._stages()
        if stages is None:
            return []
        stage, advised = stages.rows[row.stage], wrapped(advice(self._finding.explanation), width, head="next  ")
        heading = rule(stage.label, width, note=f"{stage.comm} ({stage.tid}), at {format_time(stage.begin_ns)}")
        causes = ", ".join(f"{cause.label} {format_length(cause.duration_ns)}" for cause in stage.causes)
        lines = [heading, *wrapped(causes, width)]
        rows = min(height - len(lines) - len(advised) - 1, _TIMELINE_ROWS)
        return [*lines, *(small_timeline(stages.delays[row.stage], width, rows) if rows > 0 else []), *advised]

    def _show(self, row: Rung) -> None:
        if stages := self._stages():
            stage = stages.rows[row.stage]
            title = f"{stage.label}, {format_length(stage.duration_ns)}"
            self.session.show_span(*spotlight_on(stages.delays[row.stage], title))

    def as_text(self) -> str:
        return ticket(self._finding)

    def as_page(self) -> str:
        return incident_page(self._finding)

    def action_explain(self) -> None:
        self.session.show_finding(self._finding)

    def action_find(self) -> None:
        raise TraceError("a waterfall has no filter")

"""What differs between the range and a good run: another trace, or else the rest of this one."""

from dataclasses import dataclass
from pathlib import Path

from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.names import printable
from analyses.base.times import Range
from analyses.detect.compare import ChangeRow, Comparison, Run, compare
from analyses.opening import open_trace
from analyses.trace import Trace
from tui import columns
from tui.drawing.lines import rule, wrapped
from tui.drawing.look import BOLD, FAINT, PLAIN
from tui.panes.base.listing import Listing
from tui.panes.base.table_pane import TablePane
from tui.state.terms import Terms
from tui.target import Target

_HOW = (
    "Zoom to the bad part, or mark it, and it is compared with the rest of the trace. "
    "To compare with another trace, start lttui with --baseline TRACE."
)


@dataclass(frozen=True, eq=False)
class _Answer:
    rows: list[ChangeRow]
    found: Comparison | None = None
    before: str = ""
    problem: str = ""


def _rest(trace: Trace, within: Range) -> Range:
    """The longer of the parts before and after."""
    return max(Range(0, within.begin), Range(within.end, trace.whole.end), key=lambda part: part.length)


def _answer(target: Target, trace: Trace, within: Range) -> _Answer:
    if target.baseline:
        try:
            baseline = open_trace(target.baseline, target.options)
        except TraceError as error:
            return _Answer([], problem=f"The baseline cannot be opened: {printable(str(error))}")
        before, name = Run(baseline, baseline.whole), baseline.name
    else:
        before, name = Run(trace, _rest(trace, within)), str(_rest(trace, within))
    if not before.within.length:
        return _Answer([], problem=_HOW)
    found = compare(before, Run(trace, within))
    lesser = (row for row in found.rows if row.change_ns and not row.matters)
    return _Answer([*found.leading, *found.others, *lesser], found, name)


def _matching(answer: _Answer, terms: Terms) -> list[ChangeRow]:
    return [row for row in answer.rows if terms.matches(row.summary)]


class ComparePane(TablePane):
    NAME = "compare"
    MAIN_SHARE = 0.75
    HINTS = "enter explain the delay  o sort  / filter  y copy  f whole trace"

    @property
    def sources(self) -> tuple[Path, ...]:
        return () if self.session.target.baseline else super().sources

    def _ask(self) -> _Answer | None:
        session = self.session
        if not session.trace.facts.is_complete:
            return None
        return self.ask(_answer, session.target, session.trace, session.position.within)

    def main(self) -> Listing:
        answer = self._ask()
        return Listing(
            self.NAME,
            "Compare",
            columns.CHANGES,
            lambda: None if answer is None else self.ask(_matching, answer, self.terms),
            self._enter,
            empty=answer.problem if answer else "",
            style=lambda row: PLAIN if row.matters else FAINT,
            note=self.session.range_name,
        )

    def preface(self, width: int) -> list[Strip]:
        answer = self._ask()
        if answer is None or answer.found is None:
            return []
        verdict = [] if answer.found.leading else wrapped(f"{answer.found.headline}.", width, BOLD)
        return wrapped(answer.before, width, head="before  ") + verdict

    def summary(self, row: ChangeRow, width: int, height: int) -> list[Strip]:
        return [rule(row.subject, width, note=row.measure), *wrapped(row.summary, width, BOLD)]

    def _enter(self, row: ChangeRow) -> None:
        session, answer = self.session, self._ask()
        finding = answer.found.findings.get(row) if answer and answer.found else None
        if finding is None:
            position = session.go("threads" if row.subject == row.name else "disks" if row.kind == "disk" else "irqs")
            word = "" if row.kind == "disk" else row.name.rstrip("*")
            position.filters[position.pane] = Terms(word, phrases=(word,))
        elif finding.worst.trace is session.trace:
            session.show_finding(finding)
        else:
            raise TraceError("that delay is in the baseline; open that trace to see it")

    def action_explain(self) -> None:
        self.action_enter()

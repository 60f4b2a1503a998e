"""What the views of where time went share: a main table that follows the range, and leads on to instances."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from analyses.base.times import Range
from analyses.model.recording import Family
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.trace import Trace
from tui.columns import Column
from tui.panes.base.listing import Listing
from tui.panes.base.table_pane import TablePane
from tui.state.terms import Terms

INSTANCES = 100  # the most that a section lists
Query = Callable[[Trace, Range, Criteria], list[Any]]


def _matching(rows: list[Any], terms: Terms, keys: tuple[str, ...]) -> list[Any]:
    return [row for row in rows if terms.matches(" ".join(str(getattr(row, key) or "") for key in keys))]


class TotalsPane(TablePane):
    MAIN_SHARE = 0.5
    HINTS = "enter go deeper  v next view  tab section  o sort  / filter  y copy  f whole trace"
    FILTER_KEYS: ClassVar[tuple[str, ...]] = ("thread", "process", "group")
    FILTER_HINT = "part of a name, thread:NAME, process:NAME, group:NAME"
    NEEDS: ClassVar[list[Family]] = []
    SEARCHED: ClassVar[tuple[str, ...]] = ("name",)  # the attributes that a filter's plain words are looked for in

    def table(self, columns: Sequence[Column], query: Query, identify: Callable[[Any], object]) -> Listing:
        session = self.session
        trace = session.trace

        def fetch() -> list[Any] | None:
            if not trace.facts.is_complete:  # what is built on first use must be built from the whole
                return None
            rows = self.ask(query, trace, session.position.within, self.terms.criteria)
            return rows and self.ask(_matching, rows, self.terms, self.SEARCHED) if self.terms.text else rows

        lack = health.missing_warning(trace, self.NEEDS)
        empty = f"{lack[0].upper()}{lack[1:]}" if lack else "none in this range"
        title = self.views[self.NAME]
        return Listing(
            self.NAME, title, columns, fetch, self.open_section, empty, identify=identify, note=session.range_name
        )

    def part(
        self,
        title: str,
        columns: Sequence[Column],
        enter: Callable[[Any], None],
        query: Callable[..., list[Any]],
        *arguments: object,
    ) -> Listing:
        """A section. Its query takes the trace, the range, and then the arguments."""
        trace, within = self.session.trace, self.session.position.within
        return Listing(
            f"{self.NAME} {title}", title, columns, lambda: self.ask(query, trace, within, *arguments), enter
        )

    def action_explain(self) -> None:
        self.session.say("enter leads to single instances, which x explains")

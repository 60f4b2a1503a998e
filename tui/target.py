"""The trace that a command line names, and opening it with progress and warnings on standard error."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from analyses.base.cancel import tell_progress
from analyses.base.frozen import frozen
from analyses.base.names import printable
from analyses.base.times import Range

if TYPE_CHECKING:
    from analyses.locating import Options
    from analyses.queries.criteria import Criteria
    from analyses.trace import Trace


@frozen
class Target:
    """Which trace to open, how, and which part of it."""

    path: Path
    options: "Options"
    begin: str | None
    end: str | None
    baseline: Path | None = None  # a good run, for the explorer to compare it with
    pairs: tuple[str, ...] = ()  # of events that make spans, for the explorer

    def range_in(self, trace: "Trace") -> Range:
        from analyses.queries.criteria import range_in

        return range_in(trace, self.begin, self.end)

    def open(self) -> tuple["Trace", Range]:
        """It is an error if the trace lacks the range."""
        from analyses.opening import open_trace
        from analyses.queries.criteria import far_times

        trace = open_trace(self.path, self.options, partial(tell_progress, "indexing"))
        tell_progress()
        within = self.range_in(trace)
        warn(far_times(trace, self.begin, self.end))
        return trace, within

    def select(
        self,
        cpu: Sequence[int] = (),
        thread: Sequence[str] = (),
        process: Sequence[str] = (),
        group: Sequence[str] = (),
        min_ns: int | None = None,
        max_ns: int | None = None,
    ) -> tuple["Trace", Range, "Criteria"]:
        """As `open`, with what the filtering options of these names choose."""
        from analyses.queries.criteria import criteria_in

        trace, within = self.open()
        criteria = criteria_in(
            trace, cpus=cpu, threads=thread, processes=process, groups=group, min_ns=min_ns, max_ns=max_ns
        )
        return trace, within, criteria


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        print(f"lttui: warning: {printable(warning)}", file=sys.stderr)

"""The trace that a command line names, and opening it with progress and warnings on standard error."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from analyses.base.names import printable
from analyses.base.times import Range

if TYPE_CHECKING:
    from analyses.locating import Options
    from analyses.queries.criteria import Criteria
    from analyses.trace import Trace

_QUIET_S = 0.5  # indexing that ends sooner shows no progress


@dataclass(frozen=True)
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

        due = time.monotonic() + _QUIET_S

        def show_progress(fraction: float | None) -> None:
            nonlocal due
            if fraction is None:
                print(" " * len(_progress(1)), end="\r", file=sys.stderr, flush=True)
            elif time.monotonic() > due:
                due = time.monotonic() + 0.1
                print(_progress(fraction), end="\r", file=sys.stderr, flush=True)

        try:
            trace = open_trace(self.path, self.options, show_progress if sys.stderr.isatty() else None)
        finally:
            if sys.stderr.isatty():
                show_progress(None)
        if sys.stderr.isatty():
            trace.derived.on_progress = show_progress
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


def _progress(fraction: float) -> str:
    return f"indexing {fraction:4.0%}"


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        print(f"lttui: warning: {printable(warning)}", file=sys.stderr)

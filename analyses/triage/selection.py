"""Which delays a user asks about."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from analyses.base.times import Range
from analyses.model.tables import ThreadId
from analyses.native.arrays import Mask, Table
from analyses.queries.choosing import Criteria
from analyses.queries.threads import ALWAYS
from analyses.trace import Trace
from analyses.triage.background import Background


@dataclass(frozen=True)
class Selection:
    within: Range
    threads: list[int] | None = None
    cpus: tuple[int, ...] = ()  # any of these
    min_ns: int | None = None  # None: chosen from the trace's longest delay
    named: tuple[tuple[int, Range], ...] = ()  # threads that count only while they had the name that was asked for

    @classmethod
    def of(cls, within: Range, criteria: Criteria) -> Self:
        return cls(within, list(criteria.threads) or None, criteria.cpus, criteria.min_ns, criteria.named)


class Victims:
    """A selection, as masks over one trace."""

    def __init__(self, trace: Trace, selection: Selection) -> None:
        self._trace = trace
        self._selection = selection
        self.background = Background(trace, selection.threads)
        self.chosen = np.zeros(len(trace.threads), np.bool_)
        self.chosen[slice(ThreadId.FIRST, None) if selection.threads is None else selection.threads] = True
        self.maybe_foreground: Mask = self.chosen & ~self.background.tracer
        self._since, self._until = np.zeros(len(self.chosen), np.int64), np.full(len(self.chosen), ALWAYS.end)
        for thread, period in selection.named:
            self._since[thread], self._until[thread] = period.begin, period.end

    def take(self, spans: Table, by_cpu: bool = True) -> Mask:
        """Which of the chosen threads' spans are selected."""
        within, threads, cpus = self._selection.within, spans["thread"], self._selection.cpus
        taken: Mask = (spans["begin"] < min(within.end, self._trace.whole.end)) & (spans["end"] > within.begin)
        taken &= (spans["end"] >= self._since[threads]) & (spans["end"] < self._until[threads])
        return taken & np.isin(spans["cpu"], cpus) if cpus and by_cpu else taken

    def takes_cpu(self, cpu: int) -> bool:
        return not self._selection.cpus or cpu in self._selection.cpus

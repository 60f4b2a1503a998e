"""Which delays a user asks about."""

import numpy as np

from analyses.base.times import Range
from analyses.detect.background import Background
from analyses.model.tables import ThreadId
from analyses.native.arrays import Mask, Table
from analyses.queries.criteria import Criteria
from analyses.queries.sched.threads import ALWAYS
from analyses.trace import Trace


class Victims:
    """A range and a filter, as masks over one trace."""

    def __init__(self, trace: Trace, within: Range, criteria: Criteria) -> None:
        self._trace = trace
        self.within, self.criteria = within, criteria
        self.background = Background(trace, list(criteria.threads))
        self.chosen = np.zeros(len(trace.threads), np.bool_)
        self.chosen[list(criteria.threads) or slice(ThreadId.FIRST, None)] = True
        self.maybe_foreground: Mask = self.chosen & ~self.background.tracer
        self._since, self._until = np.zeros(len(self.chosen), np.int64), np.full(len(self.chosen), ALWAYS.end)
        for thread, period in (*criteria.named, *criteria.stays):
            self._since[thread] = max(self._since[thread], period.begin)
            self._until[thread] = min(self._until[thread], period.end)

    def take(self, spans: Table, by_cpu: bool = True) -> Mask:
        """Which of the chosen threads' spans are selected."""
        within, threads, cpus = self.within, spans["thread"], self.criteria.cpus
        taken: Mask = (spans["begin"] < min(within.end, self._trace.whole.end)) & (spans["end"] > within.begin)
        taken &= (spans["end"] >= self._since[threads]) & (spans["end"] < self._until[threads])
        return taken & np.isin(spans["cpu"], cpus) if cpus and by_cpu else taken

    def takes_cpu(self, cpu: int) -> bool:
        return not self.criteria.cpus or cpu in self.criteria.cpus

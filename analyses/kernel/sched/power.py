"""Follows one level of each CPU: its frequency, or its idle state."""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.model.tables import PowerSpan
from cython.cimports.analyses.native.rows import Rows

from analyses.model import tables


class Levels:
    def __init__(self) -> None:
        self.spans = Pages(tables.PowerSpan.width)
        self.open_spans = Rows(tables.PowerSpan.width, Limit.CPUS)  # one is open while its `end` is not 0
        self.open_spans.count = Limit.CPUS

    def change(self, cpu: int, level: int, now: int) -> None:
        """A negative level is none."""
        if not 0 <= cpu < Limit.CPUS:
            return
        current = cython.cast(cython.pointer[PowerSpan], self.open_spans.at(cpu))
        if current.end and level == current.level:
            return
        if current.end and now > current.begin:
            current.end = now
            cython.cast(cython.pointer[PowerSpan], self.spans.add(cpu))[0] = current[0]
        current.cpu, current.begin, current.end, current.level = cpu, now, level >= 0, level

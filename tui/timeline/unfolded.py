"""Paints the rows that a CPU unfolds into. They read every span in view, so they are asked for as queries."""

import numpy as np
from textual.strip import Strip

from analyses.model.tables import CpuState, FrameState, LineKind
from analyses.native.arrays import Ints, Table
from analyses.trace import Trace
from tui.drawing.look import Ink
from tui.drawing.scale import Scale
from tui.timeline.cells import CODES, NARROWEST_LABEL, OWN_HATCH, Cells
from tui.timeline.painting import lost_cells
from tui.timeline.tracks import STACK_LEVELS


def _time_in_cells(spans: Table, scale: Scale) -> Ints:
    def time_since(times: Ints) -> Ints:
        """At each edge, the sum of how long ago each of the times was."""
        times = np.sort(times.clip(scale.edges[0], scale.edges[-1])) - scale.edges[0]
        edges = scale.edges - scale.edges[0]
        passed = times.searchsorted(edges)
        total: Ints = passed * edges - np.append(0, times.cumsum())[passed]
        return total

    return np.diff(time_since(spans["begin"]) - time_since(spans["end"]))


def _backdrop(trace: Trace, cpu: int, scale: Scale) -> Ints:
    known = trace.cpu_spans.profile(cpu, scale.edges).times[:, CpuState.IDLE :].sum(axis=1)
    return np.where(2 * known >= scale.lengths, CODES[Ink.IDLE], CODES[Ink.UNKNOWN])


def stack_rows(trace: Trace, cpu: int, scale: Scale) -> list[Strip]:
    """Outermost first."""
    is_soft = np.array([line.kind == LineKind.SOFTIRQ for line in trace.lines])
    times = np.zeros((STACK_LEVELS, 2, scale.width), np.int64)  # by level, and by whether it is a softirq
    wide: list[tuple[int, int, int, int]] = []
    for spans in trace.frames.scan(None, scale.view.begin, scale.view.end):
        spans = spans[(spans["cpu"] == cpu) & (spans["state"] != FrameState.RAISED) & (spans["depth"] < STACK_LEVELS)]
        rows = 2 * spans["depth"] + is_soft[spans["line"]]
        for row in np.unique(rows).tolist():
            times[divmod(row, 2)] += _time_in_cells(spans[rows == row], scale)
        is_wide = spans["end"] - spans["begin"] > NARROWEST_LABEL * scale.step
        wide += spans[is_wide][["depth", "begin", "end", "line"]].tolist()
    backdrop, levels = _backdrop(trace, cpu, scale), []
    for hard, soft in times:
        cells = Cells(np.select([soft > hard, hard > 0], [CODES[Ink.SOFTIRQ], CODES[Ink.INTERRUPT]], backdrop))
        cells.shade(hard + soft, scale.lengths)
        cells.hatch(lost_cells(trace, scale, cpu), OWN_HATCH)
        levels.append(cells)
    for depth, begin, end, line in wide:
        levels[depth].label(*scale.covered(begin, end), trace.line_label(line), may_shorten=True)
    return [cells.strip() for cells in levels]


def queue_row(trace: Trace, cpu: int, scale: Scale) -> Strip:
    """The most threads that waited at once in each cell."""
    peaks = np.zeros(scale.width, np.int64)
    for spans in trace.queues.scan(cpu, scale.view.begin, scale.view.end):
        spans = spans[spans["end"] > spans["begin"]]
        depths = spans["depth"].clip(0, 10)
        for depth in np.unique(depths).tolist():
            deep = spans[depths == depth]
            peaks = np.maximum(peaks, depth * scale.touched(deep["begin"], deep["end"]))
    cells = Cells(_backdrop(trace, cpu, scale))
    for depth, digit in enumerate("123456789+", 1):
        cells.paint(peaks == depth, Ink.WAITING, digit)
    cells.hatch(lost_cells(trace, scale, cpu), OWN_HATCH)
    return cells.strip()

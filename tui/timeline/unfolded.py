"""Paints the rows that a CPU unfolds into. They read every span in view, so they are asked for as queries."""

import numpy as np
from textual.strip import Strip

from analyses.native.arrays import Ints
from analyses.queries.cells import cpu_cells, queue_cells, stack_cells
from analyses.trace import Trace
from tui.drawing.look import Ink
from tui.drawing.scale import Scale
from tui.timeline.cells import CODES, NARROWEST_LABEL, OWN_HATCH, Cells
from tui.timeline.painting import lost_cells
from tui.timeline.tracks import STACK_LEVELS

_DEPTH_GLYPHS = "123456789+"


def _backdrop(trace: Trace, cpu: int, scale: Scale) -> Ints:
    known = cpu_cells(trace, cpu, scale.edges).known_ns
    return np.where(2 * known >= scale.lengths, CODES[Ink.IDLE], CODES[Ink.UNKNOWN])


def stack_rows(trace: Trace, cpu: int, scale: Scale) -> list[Strip]:
    """Outermost first."""
    backdrop, strips = _backdrop(trace, cpu, scale), []
    for level in stack_cells(trace, cpu, scale.view, scale.edges, STACK_LEVELS, NARROWEST_LABEL * scale.step):
        hard, soft = level.hard_ns, level.soft_ns
        cells = Cells(np.select([soft > hard, hard > 0], [CODES[Ink.SOFTIRQ], CODES[Ink.INTERRUPT]], backdrop))
        cells.shade(hard + soft, scale.lengths)
        cells.hatch(lost_cells(trace, scale, cpu), OWN_HATCH)
        for frame in level.wide:
            cells.label(*scale.covered(frame.begin, frame.end), trace.line_label(frame.line), may_shorten=True)
        strips.append(cells.strip())
    return strips


def queue_row(trace: Trace, cpu: int, scale: Scale) -> Strip:
    """The most threads that waited at once in each cell."""
    peaks = queue_cells(trace, cpu, scale.view, scale.edges, len(_DEPTH_GLYPHS))
    cells = Cells(_backdrop(trace, cpu, scale))
    for depth, glyph in enumerate(_DEPTH_GLYPHS, 1):
        cells.paint(peaks == depth, Ink.WAITING, glyph)
    cells.hatch(lost_cells(trace, scale, cpu), OWN_HATCH)
    return cells.strip()

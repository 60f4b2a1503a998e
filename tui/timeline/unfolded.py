"""Paints the rows under a CPU or a thread. They read every span in view, so they are asked for as queries."""

import numpy as np
from textual.strip import Strip

from analyses.native.arrays import Ints
from analyses.queries.events.application import OwnEvents
from analyses.queries.sched import power
from analyses.queries.sched.cells import cpu_cells, queue_cells, stack_cells
from analyses.queries.sched.power import PowerKind
from analyses.trace import Trace
from tui.drawing.look import Ink
from tui.drawing.scale import Scale
from tui.timeline.cells import CODES, MOST_COUNTED, NARROWEST_LABEL, OWN_HATCH, Cells
from tui.timeline.painting import backdrop, lost_cells
from tui.timeline.tracks import STACK_LEVELS


def _backdrop(trace: Trace, cpu: int, scale: Scale) -> Ints:
    return backdrop(cpu_cells(trace, [cpu], scale.edges), scale).ravel()


def stack_rows(trace: Trace, cpu: int, scale: Scale) -> list[Strip]:
    """Outermost first."""
    quiet, strips = _backdrop(trace, cpu, scale), []
    for level in stack_cells(trace, cpu, scale.view, scale.edges, STACK_LEVELS, NARROWEST_LABEL * scale.step):
        hard, soft = level.hard_ns, level.soft_ns
        cells, inks = Cells(quiet), np.where(soft > hard, CODES[Ink.SOFTIRQ], CODES[Ink.INTERRUPT])
        cells.shade(hard + soft, scale.lengths, inks, Ink.BRIEF)
        cells.hatch(lost_cells(trace, scale, cpu), OWN_HATCH)
        for frame in level.wide:
            cells.label(*scale.covered(frame.begin, frame.end), trace.line_label(frame.line), may_shorten=True)
        strips.append(cells.strip())
    return strips


def queue_row(trace: Trace, cpu: int, scale: Scale) -> Strip:
    """The most threads that waited at once in each cell."""
    cells = Cells(_backdrop(trace, cpu, scale))
    cells.count(queue_cells(trace, cpu, scale.view, scale.edges, MOST_COUNTED), Ink.WAITING)
    cells.hatch(lost_cells(trace, scale, cpu), OWN_HATCH)
    return cells.strip()


def power_row(trace: Trace, kind: PowerKind, cpu: int, scale: Scale) -> Strip:
    """A digit is the idle state's number, or tenths of the CPU's highest frequency in the trace."""
    levels = power.level_cells(trace, kind, cpu, scale.view, scale.edges)
    if kind is PowerKind.FREQUENCY:
        cells = Cells(np.full(scale.width, CODES[Ink.UNKNOWN]))
        levels = MOST_COUNTED * levels // power.top_frequency(trace, cpu)
    else:
        cells = Cells(np.full(scale.width, CODES[Ink.NOTHING]))
    cells.count(levels, Ink.IDLE, least=0)
    for span in power.wide_levels(trace, kind, cpu, scale.view, NARROWEST_LABEL * scale.step):
        cells.label(*scale.covered(span.begin, span.end), kind.describe(span.level))
    cells.hatch(lost_cells(trace, scale, cpu), OWN_HATCH)
    return cells.strip()


def own_row(trace: Trace, own: OwnEvents, scale: Scale) -> Strip:
    in_spans, events = own.cells(scale.edges)
    cells = Cells(np.full(scale.width, CODES[Ink.NOTHING]))
    cells.shade(in_spans, scale.lengths, CODES[Ink.SPAN], Ink.BRIEF)
    cells.paint(events > 0, Ink.EVENT)
    for span in own.wide_spans(scale.view, NARROWEST_LABEL * scale.step):
        covered = scale.covered(span.begin, span.end)
        cells.label(*covered, own.name(trace, span), may_shorten=True)
        cells.reserve(*covered)
    return cells.strip()

"""Histograms and scatter plots of durations, drawn by plotext. They are slow, so panes ask for them as queries."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from textual.strip import Strip

from analyses.base.times import Range, format_length
from analyses.native.arrays import Ints
from tui.drawing.lines import line, wrapped
from tui.drawing.look import ALERT, FAINT, PLAIN, Ink
from tui.drawing.scale import round_times

_BAR, _DOT, _CHOSEN = "█", "•", "◆"
_STYLES = {_BAR: Ink.SYSCALL.style, _DOT: PLAIN, _CHOSEN: ALERT}
_RUNS = re.compile(f"({_BAR}+|{_DOT}+|{_CHOSEN})")
_CELLS_PER_TICK = 12
_POINTS_PER_BIN = 3  # more than its cells, as plotext's own bars leave gaps that look like empty bins
_LONE = 0.3  # added to each bar's logarithm, so that a count of 1 still has a height
_FRAMED_FROM = 9  # lines
_lock = threading.Lock()  # plotext has one figure for the whole process


@contextmanager
def _figure(width: int, height: int, lines: list[Strip]) -> Iterator[Any]:
    import plotext

    with _lock:
        plotext.terminal.limit(False, False)
        figure = plotext.figure
        figure.clear()
        figure.plot_size(width, height)
        figure.axes(height >= _FRAMED_FROM)
        yield figure
        for text in figure.build().string(colorless=True).splitlines():
            lines.append(line(*((run, _STYLES.get(run[0], FAINT)) for run in _RUNS.split(text) if run)))


def _log_limits(lengths: Ints) -> tuple[float, float]:
    low, high = np.log10([max(lengths.min(), 1), max(lengths.max(), 1)]).tolist()
    margin = max(0.05, (1 - (high - low)) / 2)  # at least a factor of ten, so that equal values look equal
    return max(low - margin, 0), high + margin


def _log_ticks(low: float, high: float, most: int) -> tuple[list[float], list[str]]:
    """The roundest durations between two powers of ten."""
    for steps in (range(1, 10), (1, 2, 5), (1,)):
        values = [step * 10**power for power in range(int(high) + 1) for step in steps]
        values = [value for value in values if low <= np.log10(value) <= high]
        if len(values) <= most:
            break
    values = values[:: -(-len(values) // most)] if values else [round(10 ** ((low + high) / 2))]
    return [float(np.log10(value)) for value in values], [re.sub(r"\.0+ ", " ", format_length(v)) for v in values]


def histogram(lengths: Ints, width: int, height: int, chosen: int | None = None, empty: str = "none") -> list[Strip]:
    """Both axes are logarithmic: a latency's tail is long, and one outlier must show beside a million others."""
    if not len(lengths):
        return wrapped(empty, width, FAINT)
    low, high = _log_limits(lengths)
    bins = max((width - 10) // 2, 1)
    counts = np.histogram(lengths.clip(1), np.logspace(low, high, bins + 1))[0].repeat(_POINTS_PER_BIN)
    places = np.linspace(low, high, len(counts))
    heights = _LONE + np.log10(counts[counts > 0])
    top = max(float(heights.max()), 1.0)
    lines: list[Strip] = []
    with _figure(width, height, lines) as figure:
        figure.draw(figure.signal(places[counts > 0].tolist(), heights.tolist(), marker=_BAR).fillx())
        if chosen is not None:
            figure.draw(figure.signal([float(np.log10(max(chosen, 1)))], [top], marker=_CHOSEN))
        labelled = sorted({1, int(counts.max())})
        figure.ruler("x").lim(low, high).ticks(*_log_ticks(low, high, max(width // _CELLS_PER_TICK, 2)))
        figure.ruler("y").lim(0, top).ticks(
            [_LONE + float(np.log10(n)) for n in labelled], [f"{n:,} " for n in labelled]
        )
    return lines


def scatter(
    begins: Ints, lengths: Ints, within: Range, chosen: tuple[int, int], width: int, height: int
) -> list[Strip]:
    """Lengths over time, on a logarithmic axis, with one of them marked."""
    chosen_begin, chosen_length = chosen
    low, high = _log_limits(np.append(lengths, chosen_length))
    logs = np.log10(lengths.clip(1))
    places = (begins - within.begin) / max(within.length, 1)
    cells = (places * 2 * width).astype(int) * 2 * height + ((logs - low) / (high - low) * 2 * height).astype(int)
    shown = np.unique(cells, return_index=True)[1]  # points that share a cell need not all be drawn
    ticks = {(time - within.begin) / within.length: name for time, name in round_times(within, max(width // 2, 1))}
    lines: list[Strip] = []
    with _figure(width, height, lines) as figure:
        figure.draw(figure.signal(places[shown].tolist(), logs[shown].tolist(), marker=_DOT))
        place = (chosen_begin - within.begin) / max(within.length, 1)
        figure.draw(figure.signal([place], [float(np.log10(max(chosen_length, 1)))], marker=_CHOSEN))
        figure.ruler("x").lim(0, 1).ticks([*ticks], [*ticks.values()])
        positions, labels = _log_ticks(low, high, max(height // 2, 2))
        figure.ruler("y").lim(low, high).ticks(positions, [f"{label} " for label in labels])
    return lines

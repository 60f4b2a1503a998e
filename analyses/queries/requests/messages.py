"""All messages of a trace, in order of channel end and time. A busy server has millions, so they are kept by column."""

from dataclasses import replace
from typing import Self

import numpy as np

from analyses.base.frozen import frozen
from analyses.native.arrays import ROWS_IN_CACHE, Ints, stable_order
from analyses.trace import Trace

_TYPES = {
    **dict.fromkeys(("begin", "channel_end", "queued", "size", "parts", "lasted"), np.int64),
    **dict.fromkeys(("thread", "woke"), np.int32),
    **dict.fromkeys(("state", "flags"), np.int16),
}


@frozen
class Messages:
    """Gives the columns of MessageSpan by name."""

    _columns: dict[str, Ints]
    _rows: Ints | None = None

    def __len__(self) -> int:
        return len(self._columns["begin"] if self._rows is None else self._rows)

    def __getitem__(self, name: str) -> Ints:
        return self._columns[name] if self._rows is None else self._columns[name].take(self._rows, mode="clip")

    def at(self, rows: Ints) -> Self:
        """Some of all, of which nothing is copied until it is asked for. One past the last is the last again."""
        return replace(self, _rows=rows)


def messages_of(trace: Trace) -> Messages:
    whole = None, 0, trace.whole.end + 1
    most, count = trace.messages.count_at_most(*whole), 0
    columns: dict[str, Ints] = {name: np.empty(most, kind) for name, kind in _TYPES.items()}
    for scanned in trace.messages.scan(*whole):
        for first in range(0, len(scanned), ROWS_IN_CACHE):
            spans = scanned[first : first + ROWS_IN_CACHE]
            for name, column in columns.items():
                column[count : count + len(spans)] = spans[name]
            count += len(spans)
    places = np.empty(count, np.int64)
    places[stable_order(columns["channel_end"][:count])] = np.arange(count)
    return Messages({name: _placed(columns.pop(name)[:count], places) for name in _TYPES})


def _placed(values: Ints, places: Ints) -> Ints:
    """Taking them in order would read from all over memory, while each end's places follow one another."""
    placed = np.empty_like(values)
    placed[places] = values
    return placed

"""Requests while they are worked out. Each step passes over a few columns of all, so those lie apart in memory."""

from dataclasses import dataclass

import numpy as np

from analyses.model.io.requests import Request
from analyses.native.arrays import ROWS_IN_CACHE, Ints, Mask, Table

TIMES = "connected", "sent", "arrived", "taken", "answered", "reply_arrived", "received"


@dataclass
class Draft:
    """Gives the columns of Request by name."""

    _columns: dict[str, Ints]

    @classmethod
    def blank(cls, count: int) -> "Draft":
        kinds = {name: np.int64 if name in ("begin", "end") else np.int32 for name in Request.columns}
        return cls({name: np.full(count, -1) if name in TIMES else np.zeros(count, kinds[name]) for name in kinds})

    def __len__(self) -> int:
        return len(self["begin"])

    def __getitem__(self, name: str) -> Ints:
        return self._columns[name]

    def __setitem__(self, name: str, values: Ints | int) -> None:
        self._columns[name][:] = values

    def only(self, chosen: Mask) -> "Draft":
        return Draft({name: column.compress(chosen) for name, column in self._columns.items()})

    def extend(self, more: "Draft") -> None:
        for name in self._columns if len(more) else ():
            self._columns[name] = np.append(self[name], more[name])

    def into_table(self, order: Ints) -> Table:
        """This uses the draft up."""
        columns = [self._columns.pop(name).take(order) for name in Request.columns]
        rows = np.empty((len(order), Request.width), np.int64)
        for first in range(0, len(rows), ROWS_IN_CACHE):
            some = slice(first, first + ROWS_IN_CACHE)
            np.stack([column[some] for column in columns], axis=1, out=rows[some])
        return rows.view(Request.dtype)[:, 0]

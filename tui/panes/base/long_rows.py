"""More rows than could each be made into an object: a row is described when it is looked at."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from analyses.native.arrays import Ints, Table
from tui.columns import Column

MOST_LISTED = 2000
SortKeys = Mapping[str, Callable[[Table], Ints]]  # by a column's key, the numbers that it sorts by


@dataclass(frozen=True, eq=False)
class LongRows:
    table: Table
    describe: Callable[[np.void], Any]
    sort_keys: SortKeys
    order: Ints | None = None

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, place: int) -> Any:
        return self.describe(self.table[place if self.order is None else self.order[place]])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def sorted_by(self, column: Column, reverse: bool) -> Self:
        if column.key not in self.sort_keys:
            return self
        values = self.sort_keys[column.key](self.table)
        return replace(self, order=np.argsort(-values if column.descends(reverse) else values, kind="stable"))


Rows = list[Any] | LongRows


def rows_of(table: Table, describe: Callable[[np.void], Any], sort_keys: SortKeys) -> Rows:
    """A short table is a plain list, which sorts by any column."""
    rows = LongRows(table, describe, sort_keys)
    return rows if len(rows) > MOST_LISTED else list(rows)


def lengths(table: Table) -> Ints:
    found: Ints = table["end"] - table["begin"]
    return found

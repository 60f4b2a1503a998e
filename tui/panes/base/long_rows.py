"""More rows than could each be made into an object: a row is described when it is looked at."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from analyses.native.arrays import Ints, Table
from tui.columns import Column

MOST_LISTED = 2000
UNRECORDED = np.iinfo(np.int64).max  # what sorts by this goes last, in either order
SortKeys = Mapping[str, Callable[[Table], Ints]]  # by a column's key, the numbers that it sorts by


@dataclass(frozen=True, eq=False)
class LongRows:
    table: Table
    describe: Callable[[np.void], Any]
    sort_keys: SortKeys
    order: Ints | None = None
    identity: str | None = None  # the column by which a row can be found again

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
        return replace(self, order=np.lexsort((-values if column.descends(reverse) else values, values == UNRECORDED)))

    def place_of(self, identity: object) -> int:
        """0 if it is gone, or if there is no way to search."""
        if self.identity is None:
            return 0
        values = self.table[self.identity]
        return int(((values if self.order is None else values[self.order]) == identity).argmax())


Rows = list[Any] | LongRows


def rows_of(table: Table, describe: Callable[[np.void], Any], sort_keys: SortKeys) -> Rows:
    """A short table is a plain list, which sorts by any column."""
    rows = LongRows(table, describe, sort_keys)
    return rows if len(rows) > MOST_LISTED else list(rows)


def lengths(table: Table) -> Ints:
    found: Ints = table["end"] - table["begin"]
    return found

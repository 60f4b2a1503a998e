"""Rows that are made a column at a time, which is several times quicker where there may be a million."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from analyses.base.frozen import frozen

_FIRST_ROWS, _MOST_ROWS = 32, 8192
Row = TypeVar("Row")


@frozen
class InColumns(Generic[Row]):
    row_type: Callable[..., Row]
    count: int
    columns_of: Callable[[slice], list[list[Any]]]  # some rows' values, in the order of the fields

    def batches(self) -> Iterator[list[list[Any]]]:
        """The first are small, as often only a few rows are read."""
        first, size = 0, _FIRST_ROWS
        while first < self.count:
            yield self.columns_of(slice(first, first + size))
            first, size = first + size, min(4 * size, _MOST_ROWS)

    def __iter__(self) -> Iterator[Row]:
        for columns in self.batches():
            yield from map(self.row_type, *columns)

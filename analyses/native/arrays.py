"""Names for the kinds of NumPy array that the stages exchange."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from analyses.native.struct import Struct

Ints: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
Bytes: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]
Mask: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Table: TypeAlias = np.ndarray[Any, np.dtype[Any]]  # structured, with the dtype of a Struct

ROWS_IN_CACHE = 2048  # of a table: they stay in the processor's cache, from a pass over one column to the next


def joined(tables: list[Table]) -> Table:
    """As `np.concatenate`, which copies a table column by column and so takes several times as long."""
    found: Table = np.concatenate([table.view(np.int64) for table in tables]).view(tables[0].dtype)
    return found


def as_words(content: bytes) -> Ints:
    """Text as a column of integers, which is what the index stores."""
    return np.frombuffer(content + bytes(-len(content) % 8), np.int64).reshape(-1, 1)


def from_words(words: Ints) -> bytes:
    return words.tobytes().rstrip(b"\0")


def among(values: Ints, *wanted: int) -> Mask:
    """As `np.isin`, but several times as quick for a few values."""
    found, values = np.zeros(values.shape, np.bool_), np.ascontiguousarray(values)  # a table's column is slow to read
    for value in wanted:
        found |= values == int(value)
    return found


def as_rows(structs: Iterable[Struct], layout: type[Struct]) -> Ints:
    return np.array([one.values() for one in structs], np.int64).reshape(-1, layout.width)


def table_from(layout: type[Struct], **columns: Ints | int) -> Table:
    """A number stands for a column of it, and columns that are not given are 0."""
    table = np.zeros(np.broadcast(*columns.values()).size, layout.dtype)
    for name, values in columns.items():
        table[name] = values
    return table


def distinct(values: Ints) -> Ints:
    """As `np.unique`, which from NumPy 2.3 imports masked arrays, and hashes where sorting is several times quicker."""
    ordered = np.sort(values, axis=None)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def stable_order(keys: Ints) -> Ints:
    """As a stable `np.argsort` of keys from 0 up, and several times quicker if they leave room for a row number."""
    bits = len(keys).bit_length()
    if keys.max(initial=0) >> (63 - bits):
        return keys.argsort(kind="stable")
    order: Ints = np.sort(keys << bits | np.arange(len(keys))) & (1 << bits) - 1
    return order


def last_of_each(keys: Ints, count: int) -> Mask:
    """Marks the last few rows that have each key. Equal keys lie together."""
    found = np.ones(len(keys), np.bool_)
    found[:-count] = keys[count:] != keys[:-count]
    return found

"""Exact statistics over durations."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np

from analyses.base.frozen import frozen
from analyses.native.arrays import Ints, Mask

_LENGTH_BITS = 44  # five hours


@frozen
class Spread:
    """None where there are too few values. Percentiles are nearest-rank; `stdev` divides by n - 1."""

    count: int = 0
    total: int = 0
    min: int | None = None
    mean: int | None = None
    max: int | None = None
    stdev: int | None = None
    p50: int | None = None
    p99: int | None = None


def spread(values: Ints) -> Spread:
    count, total = len(values), int(values.sum())
    if not count:
        return Spread()
    ranks = [(percent * count + 99) // 100 - 1 for percent in (50, 99)]  # rounded up, and counted from 0
    p50, p99 = np.partition(values, ranks)[ranks].tolist()
    stdev = round(float(values.std(ddof=1))) if count > 1 else None
    return Spread(count, total, int(values.min()), rounded_mean(total, count), int(values.max()), stdev, p50, p99)


def rounded_mean(total: int, count: int) -> int | None:
    return (2 * total + count) // (2 * count) if count else None


def joined(parts: list[Ints]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *parts])


def largest_first(totals: Ints) -> list[tuple[int, int]]:
    """The indexes and values of what is not 0."""
    found = np.flatnonzero(totals)
    found = found[np.argsort(-totals[found], kind="stable")]
    return list(zip(found.tolist(), totals[found].tolist(), strict=True))


class GroupFigures:
    """Figures for each of many keys, from a batch of durations at a time. It keeps 8 bytes for each duration."""

    def __init__(self, most_keys: int, longest: int) -> None:
        self._bits = min(longest.bit_length(), 63 - most_keys.bit_length())
        self._coarseness = longest.bit_length() - self._bits  # 0, but for days of trace with very many keys
        self._packed = array("q")  # it grows in place, where joining parts would take twice the memory
        self._parts: list[tuple[Ints, dict[str, Ints]]] = []

    def add(self, keys: Ints, lengths: Ints, is_timed: Mask, **amounts: Ints | Mask) -> None:
        """Amounts are summed, or with `max` in their name the largest is kept. Only timed lengths count.

        Several threads may add at once.
        """
        self._packed.frombytes((keys << self._bits | lengths >> self._coarseness)[is_timed].tobytes())
        timed = np.where(is_timed, lengths, 0)
        self._parts.append(_combined(keys, {"total_ns": timed, "max_ns": timed, **amounts}))

    def rows(self) -> dict[int, dict[str, Any]]:
        """By key: its amounts, and `total_ns`, `mean_ns`, `max_ns`, `p50_ns` and `p99_ns`, or None with no length."""
        if not self._parts:
            return {}
        amounts = {name: joined([part[name] for _, part in self._parts]) for name in self._parts[0][1]}
        keys, figures = _combined(joined([keys for keys, _ in self._parts]), amounts)
        self._packed.append((1 << 63) - 1)
        packed, self._packed = np.frombuffer(self._packed, np.int64), array("q")
        packed.sort()
        firsts = packed.searchsorted(keys << self._bits)
        counts = np.diff(firsts, append=len(packed) - 1)
        figures["mean_ns"] = (2 * figures["total_ns"] + counts) // (2 * counts).clip(1)
        for percent in (50, 99):
            ranked = packed[firsts + ((percent * counts + 99) // 100 - 1).clip(0)]
            figures[f"p{percent}_ns"] = (ranked & (1 << self._bits) - 1) << self._coarseness
        columns = {name: column.astype(object) for name, column in figures.items()}
        for name in ("total_ns", "mean_ns", "max_ns", "p50_ns", "p99_ns"):
            columns[name][counts == 0] = None
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return {key: dict(zip(columns, row, strict=True)) for key, row in zip(keys.tolist(), rows, strict=True)}


def _combined(keys: Ints, amounts: Mapping[str, Ints | Mask]) -> tuple[Ints, dict[str, Ints]]:
    """Each distinct key, in rising order, with its amounts. Sorting is the slow way, for keys that are far apart."""
    how = {name: np.maximum if "max" in name else np.add for name in amounts}
    is_sorted = (keys[1:] >= keys[:-1]).all()
    if not is_sorted and keys.max() < len(keys):
        found, combined = np.flatnonzero(np.bincount(keys)), {}
        for name, values in amounts.items():
            by_key = np.full(found[-1] + 1, np.iinfo(np.int64).min if "max" in name else 0)
            how[name].at(by_key, keys, values.astype(np.int64, copy=False))
            combined[name] = by_key[found]
        return found, combined
    order = slice(None) if is_sorted else keys.argsort(kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    combined = {name: how[name].reduceat(values[order], firsts, dtype=np.int64) for name, values in amounts.items()}
    return keys[order][firsts], combined


def medians(groups: Ints, values: Ints, count: int, lower: bool = False) -> tuple[Ints, Ints]:
    """The size and the median of each of `count` groups. Of two in the middle it is the higher, or the lower."""
    sizes = np.bincount(groups, minlength=count)
    ordered = np.append(np.sort(groups << _LENGTH_BITS | values.clip(0, (1 << _LENGTH_BITS) - 1)), 0)
    middle = ordered[sizes.cumsum() - sizes + (sizes - lower) // 2] & (1 << _LENGTH_BITS) - 1
    return sizes, np.where(sizes > 0, middle, 0)

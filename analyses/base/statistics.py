"""Exact statistics over durations."""

from dataclasses import dataclass

import numpy as np

from analyses.native.arrays import Ints


@dataclass(frozen=True)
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

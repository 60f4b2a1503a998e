"""Statistics of many small groups at once, since a loop over threads would be too slow."""

import numpy as np

from analyses.native.arrays import Ints

_LENGTH_BITS = 44  # five hours


def medians(groups: Ints, values: Ints, count: int) -> tuple[Ints, Ints]:
    """The size and the median of each of `count` groups."""
    sizes = np.bincount(groups, minlength=count)
    ordered = np.append(np.sort(groups << _LENGTH_BITS | values.clip(0, (1 << _LENGTH_BITS) - 1)), 0)
    medians = ordered[sizes.cumsum() - sizes + sizes // 2] & (1 << _LENGTH_BITS) - 1
    return sizes, np.where(sizes > 0, medians, 0)


def largest_other(owners: Ints, values: Ints) -> Ints:
    """For each value, the largest of the others that have the same owner."""
    order = np.lexsort((-values, owners))
    is_first = np.diff(owners[order], prepend=-1) != 0
    ranked = np.append(values[order], 0)
    second = np.where(np.append(is_first[1:], True), 0, ranked[1:])
    others = np.empty_like(values)
    others[order] = np.where(is_first, second, ranked[np.flatnonzero(is_first)[is_first.cumsum() - 1]])
    return others

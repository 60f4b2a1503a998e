"""perf now and then writes a sample twice. The trackers must see it once."""

from collections.abc import Iterator

import numpy as np

from analyses.native.arrays import Ints
from analyses.sources.formats.source import column, is_mark


def without_repeats(batches: Iterator[Ints]) -> Iterator[Ints]:
    """Leaves out each record that equals the one before it, down to its time and CPU."""
    previous: list[int] = []
    for batch in batches:
        if is_mark(batch):
            yield batch
            continue
        times = column(batch, "time")
        ties = np.flatnonzero(times[1:] == times[:-1]) + 1
        repeats = ties[(batch[ties] == batch[ties - 1]).all(axis=1)].tolist()
        if batch[0].tolist() == previous:
            repeats.append(0)
        previous = batch[-1].tolist()
        if len(repeats) < len(batch):
            yield np.delete(batch, repeats, axis=0) if repeats else batch

"""perf now and then writes a sample twice. The trackers must see it once."""

from collections.abc import Iterator

from cython.cimports.analyses.native.rows import Rows
from cython.cimports.libc.string import memcmp, memcpy

from analyses.model.records import RECORD_WIDTH
from analyses.native.arrays import Ints
from analyses.sources.formats.source import is_mark


def drop_repeats(records: Rows, last: Rows) -> int:
    """Gives how many are left. `last` has the record before these, and gets their last."""
    kept, size, previous = 0, 8 * records.width, last.data
    for index in range(records.count):
        record = records.at(index)
        if record[0] != previous[0] or memcmp(record, previous, size):
            previous = records.at(kept)
            if kept < index:
                memcpy(previous, record, size)
            kept += 1
    if kept:
        memcpy(last.data, previous, size)
    return kept


def without_repeats(batches: Iterator[Ints]) -> Iterator[Ints]:
    """Leaves out each record that equals the one before it, down to its time and CPU."""
    records, last = Rows(RECORD_WIDTH, 1), Rows(RECORD_WIDTH, 1)  # at first of kind 0, which no record has
    for batch in batches:
        records.load(batch)
        if count := len(batch) if is_mark(batch) else drop_repeats(records, last):
            yield batch[:count]

"""What is asked of each piece's events. As a piece is small, NumPy would spend most of its time between its calls."""

import cython
import numpy as np
from cython.cimports.analyses.native.rows import Rows, bytes_at, items_at
from cython.cimports.analyses.sources.formats.tracepoints.rows import Located

from analyses.native.arrays import Ints, Mask


def located(events: Ints) -> Located:
    if events.shape[1:] != (cython.sizeof(Located) // 8,):
        raise ValueError("expected located events")
    return cython.cast(cython.pointer[Located], items_at(events, 8))


def integers(array: Ints) -> cython.p_longlong:
    return cython.cast(cython.p_longlong, items_at(array, 8))


def row_of(key: int, table: Rows) -> cython.p_longlong:
    """The table grows to hold it. A new row has zeros."""
    if not 0 <= key < table.count:
        extend(table, key)
    return table.at(key)


def extend(table: Rows, key: int) -> None:
    if key < 0:
        raise ValueError("a negative key")
    table.reserve(key + 1 - table.count)
    table.count = key + 1


def time_range(events: Ints) -> tuple[int, int]:
    """The earliest and the latest."""
    event, count = located(events), len(events)
    earliest = latest = event.time if count else 0
    for index in range(count):
        earliest, latest = min(earliest, event[index].time), max(latest, event[index].time)
    return earliest, latest


def is_in_time_order(events: Ints) -> bool:
    event = located(events)
    for index in range(1, len(events)):  # noqa: SIM110 (a generator would not be compiled to a loop)
        if event[index].time < event[index - 1].time:
            return False
    return True


def class_counts(events: Ints) -> dict[int, int]:
    """In the order of the classes."""
    event, counts = located(events), Rows(1, 2048)
    for index in range(len(events)):
        row_of(event[index].class_id, counts)[0] += 1
    return {number: counts.data[number] for number in range(counts.count) if counts.data[number]}


def cpu_extents(events: Ints) -> dict[int, tuple[int, int, int]]:
    """For each CPU in order: the first and the last time of its events, and the first one's tid."""
    event, extents, found = located(events), Rows(4), {}
    for index in range(len(events)):
        extent, time = row_of(event[index].cpu, extents), event[index].time
        if not extent[0] or time < extent[1]:
            extent[1], extent[3] = time, event[index].tid
        if not extent[0] or time > extent[2]:
            extent[2] = time
        extent[0] = 1  # it has some
    for cpu in range(extents.count):
        extent = extents.at(cpu)
        if extent[0]:
            found[cpu] = extent[1], extent[2], extent[3]
    return found


def cpus_of_classes(events: Ints, is_wanted: Mask) -> Ints:
    """Each event's CPU, or -1 if its class is not wanted."""
    event, wanted, classes = located(events), bytes_at(is_wanted.view(np.uint8)), len(is_wanted)
    cpus = np.empty(len(events), np.int64)
    cpu = integers(cpus)
    for index in range(len(events)):
        if not 0 <= event[index].class_id < classes:
            raise IndexError("no such class")
        cpu[index] = event[index].cpu | wanted[event[index].class_id] - 1
    return cpus


def rows_by(keys: Ints) -> dict[int, Ints]:
    """The rows that have each key, but for the key -1. This is a counting sort."""
    key, count, places = integers(keys), len(keys), Rows(1)
    for index in range(count):
        if key[index] != -1:
            row_of(key[index], places)[0] += 1
    rows, found, start = np.empty(count, np.int64), {}, cython.cast(cython.longlong, 0)
    out, place = integers(rows), places.data
    for number in range(places.count):
        size, place[number] = place[number], start
        if size:
            found[number] = rows[start : start + size]
        start += size
    for index in range(count):
        if key[index] != -1:
            out[place[key[index]]] = index
            place[key[index]] += 1
    return found


def times_and_blocks(events: Ints, rows: Ints, block_bytes: int, first_block: int) -> tuple[Ints, Ints]:
    """Of these rows: their times, and the number of the block that each lies in."""
    event, total, row, count = located(events), len(events), integers(rows), len(rows)
    times, blocks = np.empty(count, np.int64), np.empty(count, np.int64)
    time, block = integers(times), integers(blocks)
    begin = end = number = 0  # of the last row's block
    for index in range(count):
        if not 0 <= row[index] < total:
            raise IndexError("no such event")
        at = event[row[index]].at
        if not begin <= at < end:
            number = at // block_bytes
            begin, end = number * block_bytes, (number + 1) * block_bytes
        time[index], block[index] = event[row[index]].time, first_block + number
    return times, blocks


def steps_back(before: Ints, times: Ints, slack: int) -> bool:
    """Whether any of the times is more than `slack` earlier than the one before it, from the last of `before` on."""
    time, count = integers(times), len(times)
    last = integers(before)[len(before) - 1] if len(before) else time[0] if count else 0
    for index in range(count):
        if time[index] - last < -slack:
            return True
        last = time[index]
    return False

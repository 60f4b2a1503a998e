"""Ring buffers, and the rounds that are kept of them."""

import mmap
import random

import pytest

from analyses.record.history import History
from analyses.record.ring import Ring, sift
from analyses.record.tap import Round
from tests.recording.kernel import Buffer, saved


@pytest.mark.parametrize("seed", range(5))
def test_every_record_comes_out_whole_or_is_counted_as_lost(seed):
    dice, memory = random.Random(seed), bytearray(mmap.PAGESIZE + 4096)
    buffer, ring = Buffer(memory), Ring(memory)
    written, kept, taken = [record for _, _, record in saved()[1][:3000]], [], []
    for record in written:
        buffer.write(record)
        kept += [] if buffer.lost else [record]
        if dice.random() < 0.03:
            taken.append(ring.take(ring.written()))
    content = b"".join([*taken, ring.take(ring.written())])
    events, lost, notes = sift(content)
    assert (events, notes) == (len(kept), []) and 0 < lost == len(written) - len(kept) - buffer.lost
    at = 0
    for record in kept:
        at = content.index(record, at) + len(record)
    assert at == len(content)


def test_a_record_with_an_impossible_size_ends_the_round():
    record = saved()[1][0][2]
    assert sift(record + bytes(16) + record) == sift(record + record[:-8]) == (1, 0, [])


def test_history_stays_within_its_memory_and_keeps_what_old_rounds_said_of_threads():
    history = History(lambda: b"before;", 1000)
    for time in range(1, 101):
        history.add(Round(time, bytes([time]) * 100, [b"%d;" % time], 1, 0))
        assert history.size <= 1000
    assert history.since == 90
    assert [taken.records[0] for taken in history.between(94, 96)] == [95, 96]
    assert history.notes_before(94) == b"before;" + b"".join(b"%d;" % time for time in range(1, 95))


def test_a_fresh_inventory_replaces_notes_that_pile_up():
    inventories = iter([b"first", b"second", b"third"])
    history = History(lambda: next(inventories), 1000)
    for time in range(1, 25):
        history.add(Round(time, bytes(500), [bytes(1 << 20)], 1, 0))
        assert len(history.notes_before(0)) < 12 << 20
    assert history.notes_before(0).startswith(b"third")

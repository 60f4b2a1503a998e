"""Ring buffers, and the rounds that are kept of them."""

import mmap
import random

import numpy as np
import pytest

from analyses.record.flight.history import History, windows_of
from analyses.record.flight.packing import pack, unpack
from analyses.record.levels import FULL
from analyses.record.perf_events.events import plan_events
from analyses.record.perf_events.ring import Ring, sift
from analyses.record.perf_events.tap import Round, Tap, drain
from analyses.record.perf_file import record as record_of
from analyses.record.system import System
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
            taken.append(drain([ring])[0])
    content = b"".join([*taken, drain([ring])[0]])
    events, lost, notes = sift(content)
    assert (events, notes) == (len(kept), []) and 0 < lost == len(written) - len(kept) - buffer.lost
    at = 0
    for record in kept:
        at = content.index(record, at) + len(record)
    assert at == len(content)


@pytest.mark.parametrize(("buffer_bytes", "may_lose"), [(16 << 20, False), (64 << 10, True)])
def test_a_round_settles_its_own_time_unless_a_loss_may_still_be_told(kernel, root, buffer_bytes, may_lose):
    system = System(root)
    with Tap(system, plan_events(system, FULL), buffer_bytes, {}) as tap:
        started = tap.start()
        taken = tap.take(2)
        assert (taken.lost, tap.take(1).lost > 0) == (0, may_lose)
    assert (started < taken.settled < taken.time) == (not may_lose)


def test_a_record_with_an_impossible_size_ends_the_round():
    record = saved()[1][0][2]
    assert sift(record + bytes(16) + record) == sift(record + record[:-8]) == (1, 0, [])


@pytest.mark.parametrize("seed", range(5))
def test_packing_gives_back_the_same_records(seed):
    dice = random.Random(seed)
    odd = [record_of(dice.randrange(70), dice.randbytes(8 * dice.choice([0, 1, 7, 8, 9, 8190]))) for _ in range(20)]
    records = b"".join(dice.sample([*odd, *(sample for _, _, sample in saved()[1][:300])], 250))
    unpack(pack(records), back := np.empty(len(records), np.uint8))
    assert back.tobytes() == records


def test_a_cpus_samples_pack_to_a_third_or_less():
    records = b"".join(sample for _, cpu, sample in saved()[1] if cpu == 0)
    assert 3 * len(pack(records)) < len(records)


@pytest.mark.parametrize("records", [bytes(8), record_of(9, bytes(16))[:-8], record_of(9, bytes(4))])
def test_packing_refuses_what_is_no_record(records):
    with pytest.raises(ValueError, match="not a whole record"):
        pack(records)


def round_at(time, note=b""):
    return Round(time, record_of(9, random.Random(time).randbytes(88)), [note], 1, 0)


def test_history_stays_within_its_memory_and_keeps_what_old_rounds_said_of_threads():
    history = History(b"before;", 0, 1300)
    for time in range(1, 101):
        history.add(round_at(time, b"%d;" % time))
        assert history.size <= 1300
    window, size = next(windows_of(history.between(94, 96)))
    assert history.since == 90 and window[:size].tobytes() == round_at(95).records + round_at(96).records
    assert history.notes_before(94) == b"before;" + b"".join(b"%d;" % time for time in range(1, 95))


def test_a_fresh_inventory_replaces_notes_that_pile_up():
    inventories = iter([b"second", b"third"])
    history = History(b"first", 0, 1000)
    for time in range(1, 25):
        history.add(round_at(time, bytes(1 << 20)))
        if history.needs_inventory:
            history.add_inventory(time, next(inventories))
        assert len(history.notes_before(0)) < 12 << 20
    assert history.notes_before(0).startswith(b"third")

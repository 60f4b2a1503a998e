"""The work around the trackers: the pool, merging and packing."""

import random
import threading
from contextlib import closing
from itertools import chain, count

import numpy as np
import pytest

from analyses.base.pool import Pool
from analyses.index.pipeline import merged
from analyses.kernel.tracker import Tracker
from analyses.model.records import RECORD_WIDTH, Kind
from analyses.model.tables import Status
from tests.support.scene import LINUX, Scene, columns, thread


def test_a_caller_that_waits_for_one_job_does_the_next():
    has_begun, is_helped = threading.Event(), threading.Event()

    def slow():
        has_begun.set()
        return is_helped.wait(60)

    with closing(Pool(2)) as pool:
        first = pool.submit(slow)
        has_begun.wait(60)
        pool.submit(is_helped.set)
        assert pool.result(first)


@pytest.mark.parametrize("jobs", [1, 3])
def test_the_error_of_a_job_reaches_whoever_asks_for_its_result(jobs):
    with closing(Pool(jobs)) as pool:
        broken, sound = pool.submit(lambda: 1 // 0), pool.submit(lambda: 7)
        assert pool.result(sound) == 7
        with pytest.raises(ZeroDivisionError):
            pool.result(broken)


def tracked(streams, jobs):
    """Each record names a disk, and the trackers list disks in the order in which they meet them."""
    tracker = Tracker(LINUX, [0], 0)

    def batches(records):
        for first in range(0, len(records), 7):
            rows = [[time, Kind.DUMP_DISK, 0, number, 1] for time, number in records[first : first + 7]]
            yield np.pad(np.array(rows), ((0, 0), (0, RECORD_WIDTH - 5)))

    with closing(Pool(jobs)) as pool:
        for merger in merged(list(map(batches, streams)), pool):
            tracker.feed(merger)
    return tracker.disks.labels.view()[1:, 0].tolist()


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("latest", [0, 20, 1 << 62], ids=["one time", "many ties", "centuries"])
def test_records_are_tracked_by_time_and_then_by_stream(jobs, latest):
    chance, numbers = random.Random(1), count(1)
    times = [sorted(chance.randint(0, latest) for _ in range(length)) for length in (60, 0, 1, 100, 30)]
    streams = [[(time, next(numbers)) for time in own] for own in times]
    assert tracked(streams, jobs) == [number for _, number in sorted(chain(*streams))]


def test_a_record_that_is_earlier_than_the_one_before_it_keeps_its_place_in_its_stream():
    assert tracked([[(10, 1), (30, 3), (5, 4), (50, 6)], [(20, 2), (40, 5)]], 1) == [1, 2, 3, 4, 5, 6]


def test_blocks_end_at_the_same_spans_whatever_the_jobs(monkeypatch):
    monkeypatch.setattr("analyses.index.build._RECORDS_PER_CHORES", 100)
    monkeypatch.setattr("analyses.kernel.pages._UNFINISHED_BYTES", 20_000)
    scene = Scene(end=20_000, cpus=1, unit=1)
    for time in range(0, 20_000, 10):
        scene.cpus[0].wake(time + 1, "worker").switch(time + 2, "worker").switch(time + 5, None)
    alone, helped = (scene.build(jobs, batch=100) for jobs in (1, 3))
    assert len(alone._index.array("thread")) > 20
    assert alone._index.array("thread").tolist() == helped._index.array("thread").tolist()
    spans = columns(helped.thread_spans, thread(helped, "worker"), "begin", "end", "state")
    runs = [(begin, end) for begin, end, state in spans if state == Status.RUNNING]
    assert runs == [(time + 2, time + 5) for time in range(0, 20_000, 10)]

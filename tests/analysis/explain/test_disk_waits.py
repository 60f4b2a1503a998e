"""How a wait for a disk splits into queue and service, and who was ahead. Times are in milliseconds."""

import pytest

from analyses.model.recording import Family
from analyses.model.records import Kind
from tests.analysis.stories import row_at
from tests.support.scene import HARD, MS, UNINTERRUPTIBLE, Scene

INSERT, ISSUE, DONE = Kind.DISK_INSERT, Kind.DISK_ISSUE, Kind.DISK_DONE
# Each is a sector and a size.
WRITE, OTHER_WRITE, FLUSH = (8, 8), (900, 64), (-1, 0)
BLOCK = 4


@pytest.fixture
def scene():
    return Scene(end=300, cpus=3, unit=MS)


def fsync(scene, own=(), others=()):
    """`wal` submits some requests at 10 ms, and sleeps. The other events are on the CPU of `backup`."""
    backup = scene.cpus[1].switch(0, "backup")
    for time, kind, request in others:
        backup.request(time, kind, *request)
    cpu = scene.cpus[0].switch(0, "wal").call(10, "fsync")
    for request in own:
        cpu.request(10, INSERT, *request)
    return cpu.switch(10, None, UNINTERRUPTIBLE)


def ended_by(cpu, request):
    cpu.disk_wakes(90, "wal", sector=request[0], sectors=request[1]).resumes(90, "wal")


def cause(scene):
    return row_at(scene, "wal", 50).causes[0]


def split(scene):
    found = cause(scene)
    assert found.kind == "disk"
    return None if found.queued_ns is None else (found.queued_ns / MS, found.service_ns / MS)


@pytest.mark.parametrize(
    ("first", "done", "last", "found"),
    [
        (FLUSH, 89.5, (8, 0), (40, 40)),
        (FLUSH, 60, (8, 0), None),
        (FLUSH, 89.5, WRITE, None),
        (OTHER_WRITE, 89.5, (8, 0), None),
    ],
)
def test_an_empty_completion_just_after_a_flush_stands_for_that_flush(scene, first, done, last, found):
    ended_by(fsync(scene, others=[(50, ISSUE, first), (done, DONE, first)]), last)
    assert split(scene) == found


def test_a_flush_that_was_seen_to_start_stands_for_itself(scene):
    ended_by(fsync(scene, others=[(50, ISSUE, FLUSH), (89.25, DONE, FLUSH), (89.75, ISSUE, FLUSH)]), FLUSH)
    assert split(scene) == (40.5, 39.5)


def test_a_write_that_waits_behind_a_flush_is_queued(scene):
    ended_by(fsync(scene, [WRITE], [(10, ISSUE, FLUSH), (40, DONE, FLUSH), (40, ISSUE, WRITE)]), WRITE)
    assert split(scene) == (30, 50)


def test_an_empty_completion_is_no_earlier_flush(scene):
    ended_by(fsync(scene, others=[(40, DONE, (8, 0)), (50, ISSUE, FLUSH)]), FLUSH)
    assert split(scene) == (40, 40)


def test_without_wake_ups_the_thread_s_own_request_is_split_and_not_the_last(scene):
    others = [(5, ISSUE, OTHER_WRITE), (30, ISSUE, WRITE), (70, DONE, WRITE), (80, DONE, OTHER_WRITE)]
    fsync(scene.lacks(Family.WAKEUPS, Family.WAKERS), [WRITE], others).resumes(90, "wal")
    assert split(scene) == (20, 60)


def test_a_request_that_is_never_issued_was_queued_throughout(scene):
    fsync(scene, [WRITE])
    assert split(scene) == (290, 0)


def test_another_s_request_that_is_open_at_the_end_explains_no_sleep(scene):
    fsync(scene, others=[(5, ISSUE, OTHER_WRITE)])
    assert cause(scene).name == "never woken"


def test_a_wait_for_a_disk_that_is_not_known_is_not_split(scene):
    cpu = fsync(scene, [WRITE], [(30, ISSUE, WRITE), (70, DONE, WRITE)])
    cpu.softirq_wakes(90, "wal", vector=BLOCK).resumes(90, "wal")
    assert split(scene) is None


def test_a_wait_that_another_device_ends_is_not_for_the_thread_s_request(scene):
    cpu = fsync(scene, [WRITE], [(30, ISSUE, WRITE), (70, DONE, WRITE)])
    cpu.enter(90, HARD, 9, "gpu").wake(90, "wal").leave(90, HARD, 9).resumes(90, "wal")
    assert cause(scene).kind == "device"


@pytest.mark.parametrize(
    ("others", "ahead"),
    [
        ([(5, ISSUE, OTHER_WRITE), (80, DONE, OTHER_WRITE)], ["backup"]),
        ([(80, DONE, OTHER_WRITE)], [None]),
        ([(5, ISSUE, OTHER_WRITE), (95, DONE, OTHER_WRITE)], []),
        ([(5, ISSUE, FLUSH), (80, DONE, FLUSH)], []),
    ],
)
def test_ahead_are_the_requests_with_data_that_finished_first(scene, others, ahead):
    ended_by(fsync(scene, [WRITE], others).request(20, ISSUE, *WRITE), WRITE)
    assert [one.comm for one in cause(scene).behind] == ahead

"""Advice follows how the victim came to wait. Times are in milliseconds."""

import pytest

from analyses.model.records import Kind
from tests.analysis.stories import naps, row_at, stalls
from tests.requests.wire import STEP, End, scene_with, warm_server
from tests.support.scene import MS, UNINTERRUPTIBLE, Scene


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=3, unit=MS)


def syncs(cpu):
    return cpu.sleeps(5, "fsync", state=UNINTERRUPTIBLE).disk_wakes(200, "other").resumes(200, "other")


@pytest.mark.parametrize(
    ("wait", "other", "words"),
    [
        (lambda cpu: cpu.locks(10).switch(10, None), syncs, "Stop writing or reading under the lock"),
        (lambda cpu: cpu.sleeps(10, "flock"), lambda cpu: cpu, "Do that outside the lock. To see the work"),
        (lambda cpu: cpu.sleeps(10, "write"), lambda cpu: naps(cpu, 5, "other", 200), "other sleeps and does not read"),
        (
            lambda cpu: cpu.sleeps(10, "mmap", state=UNINTERRUPTIBLE).under("down_write"),
            lambda cpu: cpu,
            "of the kernel's",
        ),
        (lambda cpu: cpu.returns(1).switch(10, None, UNINTERRUPTIBLE), lambda cpu: cpu, "of the kernel's"),
        (lambda cpu: cpu.sleeps(10, "read"), syncs, "iostat"),
    ],
)
def test_what_a_thread_does_matters_less_than_why_others_wait_for_it(scene, wait, other, words):
    wait(scene.cpus[0].switch(0, "app")).resumes(201.01, "app")
    other(scene.cpus[1].switch(0, "other")).call(201, "futex").wake(201, "app", 0)
    advice = row_at(scene, "app", 100).advice
    assert words in advice and ("iostat" in advice) == (words == "iostat")


def test_a_thread_behind_its_own_requests_is_not_told_to_look_at_the_device(scene):
    cpu = scene.cpus[0].switch(0, "wal").request(5, Kind.DISK_ISSUE, 9000, 4096).request(10, Kind.DISK_ISSUE)
    cpu.sleeps(10, "fsync", state=UNINTERRUPTIBLE).request(181, Kind.DISK_DONE, 9000, 4096)
    cpu.disk_wakes(183, "wal").resumes(183, "wal")
    assert row_at(scene, "wal", 100).advice.startswith("Its own earlier requests")


def test_work_that_makes_requests_queue_belongs_on_another_thread():
    scene, end = scene_with(True), End(8, 3000, 40001)
    warm_server(scene, end)
    scene.cpus[0].timer_wakes(200, "api").resumes(200, "api")
    end.arrives(scene.cpus[-1], 210)
    end.writes(end.reads(scene.cpus[0], 700), 701).sleeps(701, "epoll_wait")
    assert stalls(scene)[0].advice.startswith("Requests queued meanwhile")


@pytest.mark.parametrize("is_client", [True, False])
def test_another_client_that_sleeps_while_the_server_waits_for_it_likely_holds_a_transaction(is_client):
    scene, end, ours, theirs = scene_with(True), End(8, 5432, 40001), End(3, 40002, 5432), End(9, 5432, 40002)
    warm_server(scene, end, "postgres")
    job, backend = scene.cpus[1].switch(0, "billing"), scene.cpus[2].switch(0, "postgres#2").sleeps(1, "epoll_wait")
    end.arrives(scene.cpus[-1], 200, ("postgres", 0))
    end.reads(scene.cpus[0].resumes(200 + STEP, "postgres"), 200 + STEP).sleeps(201, "semop")
    naps(job, 150, "billing", 798)
    if is_client:
        ours.writes(job, 799, 40, theirs, ("postgres#2", 2))
    else:
        job.call(799, "kill").wake(799, "postgres#2", 2)
    backend.resumes(799.1, "postgres#2")
    theirs.writes(theirs.reads(backend, 799.2), 799.5, to=ours).call(800, "semop").wake(800, "postgres", 0)
    if is_client:
        ours.reads(job, 799.6, 200)
    end.writes(scene.cpus[0].resumes(800 + STEP, "postgres"), 801).sleeps(801, "epoll_wait")
    assert ("transaction" in stalls(scene)[0].advice) == is_client

"""Which victim tells an incident. Times are in milliseconds."""

import pytest

from tests.analysis.plots import frames
from tests.analysis.stories import diagnoses, naps, ranked, stalls
from tests.requests.wire import End, scene_with
from tests.support.scene import MS, RUNNABLE, UNINTERRUPTIBLE, Scene


@pytest.fixture
def scene():
    return Scene(end=600, cpus=3, unit=MS)


def test_a_short_side_effect_does_not_head_a_long_throttle(scene):
    scene.cpus[0].switch(0, "reindex").switch(10, None, RUNNABLE).switch(499, "reindex")
    scene.cpus[1].switch(0, "compiler").switch(20, None, RUNNABLE).switch(499, "compiler").wake(499.1, "http", 2)
    scene.cpus[2].switch(0, "http").locks(481).switch(481, None).resumes(499.1, "http")
    assert diagnoses(scene)[0] == ("reindex", "throttled", "reindex", 489)
    assert {row.incident for row in stalls(scene)} == {1}


def test_the_headline_is_the_first_incident_s_head(scene):
    scene.prios.update(hog=10, loop=20)
    scene.cpus[0].switch(0, "batch").preempt(10, "hog").wake(17, "loop").switch(26, "loop").switch(40, "batch")
    assert ranked(scene).headline == stalls(scene)[0].summary


def test_the_kernel_s_timer_thread_gives_way_to_the_program_that_it_made_late(scene):
    scene.prios.update({"hog": 10, "ktimers/0": 98})
    cpu = scene.cpus[0].switch(0, "hog").wake(10, "ktimers/0").wake(45, "logger")
    cpu.switch(70, "ktimers/0").switch(70.1, "logger")
    assert diagnoses(scene) == [("logger", "thread", "hog", 25), ("ktimers/0", "thread", "hog", 60)]


def incidents(scene):
    return [(row.comm, row.incident) for row in stalls(scene)]


def test_delays_with_no_known_cause_are_never_one_incident(scene):
    for cpu, name in zip(scene.cpus, "ab", strict=False):
        cpu.switch(0, name).switch(10 + cpu.number, None, UNINTERRUPTIBLE)
    assert incidents(scene) == [("a", 1), ("b", 2)]


@pytest.mark.parametrize(("begin", "incident"), [(10, 2), (90, 1), (300, 2)])
def test_victims_of_one_disk_are_one_incident_only_at_one_time(scene, begin, incident):
    for cpu, name, since, until in zip(scene.cpus, "ab", (100, begin), (200, begin + 30), strict=False):
        cpu.switch(0, name).switch(since, None, UNINTERRUPTIBLE).disk_wakes(until, name).switch(until, name)
    assert incidents(scene) == [("a", 1), ("b", incident)]


def test_victims_of_two_threads_at_one_time_are_two_incidents(scene):
    scene.cpus[0].switch(0, "a").preempt(10, "gzip").switch(60, "a")
    scene.cpus[1].switch(0, "b").preempt(10, "xz").switch(50, "b")
    assert incidents(scene) == [("a", 1), ("b", 2)]


def test_victims_of_one_crowd_on_two_cpus_are_one_incident(scene):
    for cpu, name in zip(scene.cpus, "ab", strict=False):
        cpu.switch(0, None).wake(10, name)
        for number in range(4):
            cpu.switch(10 + 10 * number, f"cc1#{name}{number}")
        cpu.switch(50 - cpu.number, name)
    assert incidents(scene) == [("a", 1), ("b", 1)]


def test_a_wait_behind_one_of_a_crowd_belongs_to_the_crowd_s_incident(scene):
    cpu = scene.cpus[0].switch(0, "w").wake(10, "a").switch(22, "x").switch(30, "y").wake(40, "b").switch(40, "z")
    cpu.switch(50, "b").switch(51, "a")
    assert incidents(scene) == [("a", 1), ("b", 1)]


@pytest.mark.parametrize(("prio", "head"), [(120, "batch"), (20, "loop")])
def test_a_shorter_delay_heads_its_incident_if_a_real_time_thread_had_it(scene, prio, head):
    scene.prios.update(hog=10, loop=prio)
    scene.cpus[0].switch(0, "batch").preempt(10, "hog").wake(90, "loop").switch(110, "loop").switch(111, "batch")
    assert stalls(scene)[0].comm == head


@pytest.mark.parametrize("longest", ["make", "cc1#9"], ids=["its parent", "a member"])
def test_a_crowd_s_incident_is_headed_by_a_stranger_to_it(scene, longest):
    cpu = scene.cpus[0].switch(0, "make")
    for number in range(4):
        cpu.fork(1, f"cc1#{number}")
    cpu.switch(2, None).wake(10, longest).wake(10, "ui")
    for number in range(4):
        cpu.switch(10 + 10 * number, f"cc1#{number}")
    cpu.switch(50, "ui").switch(51, longest)
    assert stalls(scene)[0].comm == "ui"


def test_the_end_of_a_chain_heads_its_incident_before_a_bystander_that_waited_longer(scene):
    store, front, other = scene.cpus
    store.switch(0, "store").switch(15, None, UNINTERRUPTIBLE).disk_wakes(80, "store").switch(80, "store")
    store.call(81, "futex").wake(81, "front", 1)
    front.switch(0, "front").locks(20).switch(20, None).resumes(81, "front")
    other.switch(0, "backup").switch(5, None, UNINTERRUPTIBLE).disk_wakes(90, "backup").switch(90, "backup")
    assert incidents(scene)[0] == ("front", 1)


def test_two_causes_that_have_no_subject_are_two_incidents(scene):
    for cpu, stack in zip(scene.cpus, ("synchronize_rcu", "balance_dirty_pages"), strict=False):
        cpu.switch(0, stack).sleeps(10, "write", state=UNINTERRUPTIBLE).under(stack).timer_wakes(60, stack)
        cpu.resumes(60, stack)
    assert [finding.incident for finding in ranked(scene).findings] == [1, 2]


def test_a_thread_s_own_overrun_does_not_head_the_incident_of_those_that_it_kept_waiting(scene):
    frames(scene, lambda cpu: cpu.wake(210, "audio").preempt(299, "audio").switch(299.1, "ui"))
    assert incidents(scene)[:2] == [("audio", 1), ("ui", 1)]


def test_a_wait_for_a_caller_s_lock_belongs_to_the_incident_of_its_call():
    scene, end = scene_with(True), End(3, 40001, 5432)
    caller = scene.cpus[0].switch(0, "caller")
    for time, length in (*((time, 1) for time in range(10, 110, 10)), (200, 500)):
        end.writes(caller, time).sleeps(time, "poll")
        end.arrives(scene.cpus[-1], time + length, ("caller", 0))
        end.reads(caller.resumes(time + length + 0.01, "caller"), time + length + 0.02)
    caller.call(701, "futex").wake(701, "other", 1)
    scene.cpus[1].switch(0, "other").locks(250).switch(250, None).resumes(701.01, "other")
    assert incidents(scene)[:2] == [("caller", 1), ("other", 1)]


@pytest.mark.parametrize(("second_ms", "is_joined"), [(250, True), (100, False)])
def test_who_waits_for_any_worker_of_a_full_pool_is_in_its_incident(second_ms, is_joined):
    scene = scene_with(True)
    workers = [
        (scene.cpus[number].switch(0, name), name, End(8 + number, 8080, 40001 + number, process=50))
        for number, name in enumerate(["first", "second"])
    ]
    for time in [*range(10, 110, 10), 200]:
        for cpu, name, end in workers:
            end.arrives(scene.cpus[-1], time, (name, cpu.number))
            end.reads(cpu.sleeps(time - 5, "epoll_wait").resumes(time + 0.1, name), time + 0.1)
            if time < 200:
                end.writes(cpu, time + 1)
    for (cpu, name, end), until in zip(workers, (500, 200 + second_ms), strict=True):
        end.writes(naps(cpu, 201, name, until), until)
    scene.cpus[0].sleeps(501, "epoll_wait")
    scene.cpus[1].call(until + 0.1, "futex").wake(until + 0.1, "audit", 2).sleeps(until + 1, "epoll_wait")
    scene.cpus[2].switch(0, "audit").locks(220).switch(220, None).resumes(200.2 + second_ms, "audit")
    found = incidents(scene)
    assert found[:2] == [("first", 1), ("second", 1)] and (dict(found)["audit"] == 1) == is_joined

"""Which long turns mattered, and where one job ends. Times are in milliseconds."""

import pytest

from analyses.detect.judging import Verdict
from analyses.model.recording import Family
from tests.analysis.plots import frames, preemptions, serves
from tests.analysis.stories import diagnoses, long_in_background, long_ones, naps, stalls
from tests.support.scene import DEAD, MS, Scene

OWN_WORK = Verdict.OWN_WORK.value


@pytest.fixture
def scene():
    return Scene(end=2000, cpus=3, unit=MS)


@pytest.mark.parametrize(("call", "length"), [("epoll_wait", 100), ("wait4", 5)])
def test_what_follows_a_child_s_exit_has_no_usual_length(scene, call, length):
    server = serves(scene, call)
    preemptions(server, 200, 300)
    server.sleeps(300, call)
    assert diagnoses(scene)[0] == ("server", "thread", "hog", length)


def test_a_thread_s_last_turn_has_no_usual_length(scene):
    server = serves(scene)
    preemptions(server, 200, 300)
    server.exit(300).switch(300, None, DEAD)
    assert diagnoses(scene)[0] == ("server", "thread", "hog", 5)


def turns(scene, works, rest, name="app"):
    cpu, time = scene.cpus[0].switch(0, name), 0
    for work in works:
        naps(cpu, time + work, name, time + work + rest)
        time += work + rest
    cpu.sleeps(time, "pause")


@pytest.mark.parametrize(("rest", "is_stall"), [(40, True), (60, False)])
def test_long_work_matters_only_if_the_next_turn_was_due(scene, rest, is_stall):
    turns(scene, [1] * 15 + [100], rest)
    assert diagnoses(scene) == [("app", "thread", "app", 100)] * is_stall
    assert long_in_background(scene) == [("app", OWN_WORK)] * (not is_stall)


@pytest.mark.parametrize(("work", "is_stall"), [(9, False), (11, True)])
def test_work_that_is_unusual_but_short_is_no_stall(scene, work, is_stall):
    turns(scene, [0.1] * 15 + [work], 1)
    assert diagnoses(scene) == [("app", "thread", "app", work)] * is_stall


@pytest.mark.parametrize("works", [[1] * 20 + [100] * 3, [1] * 100 + [20] * 6], ids=["few", "a small part of its time"])
def test_some_long_turns_do_not_make_a_thread_just_busy(scene, works):
    turns(scene, works, 2)
    assert diagnoses(scene) == [("app", "thread", "app", works[-1])]


@pytest.mark.parametrize(("before", "length"), [(4, 5), (5, 50)])
def test_it_takes_some_turns_to_know_that_one_was_held_up(scene, before, length):
    frames(scene, lambda cpu: preemptions(cpu, 200, 250), 50, before)
    assert diagnoses(scene)[0] == ("ui", "thread", "hog", length)


def test_a_long_call_matters_even_if_no_turn_was_due(scene):
    cpu = scene.cpus[0].switch(0, "app")
    for time in range(0, 900, 60):
        naps(cpu, time + 1, "app", time + 60)
    naps(cpu.call(900, "munmap").returns(1000), 1000, "app", 2000)
    assert diagnoses(scene) == [("app", "syscall", "munmap", 100)]


def test_without_syscalls_long_work_may_be_many_jobs(scene):
    turns(scene.lacks(Family.SYSCALLS), [1] * 15 + [100], 10)
    assert diagnoses(scene) == [] and long_in_background(scene) == [("app", OWN_WORK)]


@pytest.mark.parametrize(("is_woken_by_thread", "rows"), [(True, [("ui", "thread", "worker", 100)]), (False, [])])
def test_a_turn_of_sleeps_that_may_be_rests_is_no_stall_if_it_was_listening(scene, is_woken_by_thread, rows):
    other = scene.cpus[1].switch(0, "worker")

    def slow_frame(cpu):
        for time in range(200, 300, 25):
            cpu.sleeps(time + 0.1, "futex").resumes(time + 25, "ui")
            (other.wake if is_woken_by_thread else other.softirq_wakes)(time + 24.99, "ui", 0)

    frames(scene, slow_frame)
    assert long_ones(scene) == rows


@pytest.mark.parametrize(
    ("rest", "call", "length"), [("epoll_wait", "epoll_wait", 60), ("epoll_wait", "read", 100), ("read", "read", 100)]
)
def test_a_held_up_turn_is_parted_where_it_asks_for_work_and_not_where_it_reads(scene, rest, call, length):
    server = serves(scene, rest)
    preemptions(server, 200, 260)
    preemptions(server.call(260.01, call).returns(260.02), 260, 300)
    server.sleeps(300, rest)
    assert diagnoses(scene)[0] == ("server", "thread", "hog", length)


def test_a_held_up_job_need_not_be_as_long_as_a_busy_one(scene):
    server = serves(scene)
    for time in (200, 215):
        preemptions(server.call(time + 0.01, "epoll_wait").returns(time + 0.02), time, time + 15)
    server.sleeps(230, "epoll_wait")
    assert diagnoses(scene)[0] == ("server", "thread", "hog", 15)


def test_busy_jobs_that_are_each_too_short_are_no_stall(scene):
    server = serves(scene)
    for time in range(215, 300, 15):
        server.call(time, "epoll_wait").returns(time + 0.01)
    server.sleeps(300, "epoll_wait")
    assert long_ones(scene) == []


def test_a_busy_turn_is_parted_at_the_read_in_which_the_thread_rests(scene):
    serves(scene, "read").call(260, "read").returns(260.1).sleeps(300, "read")
    assert long_ones(scene) == [("server", "thread", "server", 60)]


def test_reads_do_not_part_the_turn_of_a_thread_that_rests_in_a_pause(scene):
    frames(scene, lambda cpu: cpu.call(260, "read").returns(260.1))
    assert long_ones(scene) == [("ui", "thread", "ui", 100)]


def test_an_interrupt_in_a_call_does_not_begin_another_job(scene):
    serves(scene).call(230, "read").irq(260, 260.1).returns(299).sleeps(300, "epoll_wait")
    assert long_ones(scene) == [("server", "syscall", "read", 70)]


@pytest.mark.parametrize(("time", "is_unfinished"), [(220, True), (280, False)])
def test_only_the_last_job_of_a_turn_that_the_trace_cuts_is_unfinished(time, is_unfinished):
    scene = Scene(end=300, unit=MS)
    serves(scene).call(time, "read").returns(time + 0.1)
    assert (round(stalls(scene)[0].duration_ns / MS), stalls(scene)[0].unfinished) == (80, is_unfinished)

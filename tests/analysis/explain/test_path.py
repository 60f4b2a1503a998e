"""Which way the critical path takes, and that it charges each moment once. Times are in milliseconds."""

import pytest

from analyses.explain.delay import Delay
from analyses.explain.finishing import finish
from analyses.model.delays.waits import Wait
from analyses.model.recording import Family
from analyses.model.tables import Reclaim
from tests.analysis.stories import causes_of
from tests.support.scene import MS, UNINTERRUPTIBLE, Scene, thread


@pytest.fixture
def scene():
    return Scene(end=300, cpus=4, unit=MS)


def waits_for(scene, name="other"):
    """`app` sleeps from 10 ms to 100 ms. Gives the CPU of the thread that is to wake it."""
    scene.cpus[0].switch(0, "app").sleeps(10, "read").resumes(100.1, "app")
    return scene.cpus[1].switch(0, name)


def delay(scene, **limits):
    trace = scene.build()
    return Delay(trace, Wait(thread(trace, "app"), 10 * MS, 100 * MS, 0, 120), **limits)


def shares(scene, **limits):
    return [(cause.kind, cause.name, cause.duration_ns / MS) for cause in causes_of(delay(scene, **limits))]


def test_past_its_budget_the_rest_is_unknown(scene):
    waits_for(scene).wake(100, "app", 0)
    assert shares(scene, max_spans=1) == [("unknown", "chain of wakers too long", 90)]


def test_interrupts_do_not_cut_a_long_call_into_short_ones(scene):
    cpu = scene.cpus[0].switch(0, "app").call(10, "munmap")
    for time in range(12, 100, 4):
        cpu.irq(time, time + 0.5)
    assert shares(scene)[0] == ("syscall", "munmap", 79)


@pytest.mark.parametrize(("waker", "sufferer"), [("db", "db"), ("jbd2/sda1-8", "app")])
def test_the_disk_holds_up_the_last_program_on_the_path(scene, waker, sufferer):
    cpu = waits_for(scene, waker).switch(11, None, UNINTERRUPTIBLE)
    cpu.disk_wakes(99, waker).switch(99, waker).wake(100, "app", 0)
    assert finish(delay(scene)).sufferer.name == sufferer


def test_a_fork_before_the_wait_brings_no_parent_into_it(scene):
    waits_for(scene).fork(2, "child").wake(2, "child").switch(2, "child").wake(100, "app", 0)
    assert shares(scene) == [("thread", "child", 90)]


def test_until_its_first_wake_up_a_child_waits_for_its_parent(scene):
    cpu = waits_for(scene).fork(20, "child").wake(90, "child").switch(90, "child")
    cpu.wake(100, "app", 0)
    assert shares(scene) == [("thread", "other", 80), ("thread", "child", 10)]


def test_a_reclaim_is_charged_only_in_the_run_that_it_lies_in(scene):
    cpu = waits_for(scene).preempt(20, "hog").switch(25, "other").reclaims(30, 80, Reclaim.DIRECT)
    cpu.preempt(85, "hog").switch(90, "other").wake(100, "app", 0)
    assert shares(scene) == [("reclaim", "direct reclaim", 50), ("thread", "other", 30), ("thread", "hog", 10)]


def test_a_wait_that_ends_on_another_cpu_with_no_move_recorded_was_in_its_first_queue(scene):
    scene.lacks(Family.MIGRATIONS).cpus[0].switch(0, "app").preempt(10, "hog")
    scene.cpus[1].switch(0, "other").switch(100, "app")
    assert shares(scene) == [("thread", "hog", 90)]


def test_what_a_cpu_ran_before_a_thread_moved_there_shows_no_throttle(scene):
    scene.prios.update(app=20, hog=10, dsp=10)
    scene.cpus[0].switch(0, "app").preempt(10, "hog").migrate(20, "app", 0, 1)
    scene.cpus[1].switch(0, "shell").preempt(15, "dsp").switch(100, "app")
    assert shares(scene) == [("thread", "dsp", 80), ("thread", "hog", 10)]


def times_out(cpu, call):
    return cpu.call(5, call).arm(5, 90).switch(5, None).timer_wakes(90, "other").resumes(90, "other")


def test_a_wait_that_timed_out_does_not_go_on_in_another_call(scene):
    times_out(waits_for(scene), "futex").sleeps(90, "read").resumes(100, "other").wake(100, "app", 0)
    scene.cpus[2].switch(0, "feeder").wake(99.5, "other", 1)
    assert shares(scene)[0] == ("sleep", "other", 80)


def test_a_wait_that_timed_out_does_not_go_on_in_one_whose_end_is_unseen(scene):
    times_out(waits_for(scene), "futex").sleeps(90, "futex").resumes(99, "other").wake(100, "app", 0)
    assert shares(scene)[0] == ("sleep", "other", 80)


def woken_twice(scene, cpu, name, call="epoll_wait"):
    """The thread sleeps from 5 ms until `first` wakes it at 90 ms, and again until `second` does."""
    for begin, end, waker, other in ((5, 90, "first", scene.cpus[2]), (91, 99, "second", scene.cpus[3])):
        (cpu.call(begin, call) if call else cpu).switch(begin, None).switch(end + 0.5, name)
        if call:
            cpu.returns(end + 0.5)
        other.switch(4, waker).wake(end, name, cpu.number)
    return cpu


def test_a_kernel_worker_at_rest_was_waiting_for_its_last_waker(scene):
    woken_twice(scene, waits_for(scene, "kworker/1:0"), "kworker/1:0", call=None).wake(100, "app", 0)
    assert shares(scene)[0][1] == "second"


def test_a_server_was_waiting_for_a_thread_that_it_had_asked(scene):
    scene.cpus[2].switch(0, "first").sleeps(1, "read")
    woken_twice(scene, waits_for(scene).wake(3, "first", 2), "other").wake(100, "app", 0)
    assert shares(scene)[0][1] == "first"


def test_the_victim_s_own_rests_each_have_their_own_waker(scene):
    woken_twice(scene, scene.cpus[0].switch(0, "app"), "app")
    assert shares(scene)[0][1] == "first"


def test_a_server_s_rest_does_not_go_on_in_one_that_timed_out(scene):
    cpu = waits_for(scene).sleeps(5, "epoll_wait").resumes(90.5, "other").call(91, "epoll_wait").arm(91, 99)
    cpu.switch(91, None).timer_wakes(99, "other").resumes(99, "other").wake(100, "app", 0)
    scene.cpus[2].switch(0, "first").wake(90, "other", 1)
    assert shares(scene)[0] == ("thread", "first", 80)

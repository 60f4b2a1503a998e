"""Which choices of the scheduler show that a thread was not allowed to run. Times are in milliseconds."""

import pytest

from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.model.tables import Priority
from tests.analysis.plots import fires, loses_to_a_peer, passed_over
from tests.analysis.stories import row_at
from tests.support.scene import MS, RUNNABLE, Scene


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=3, unit=MS)


def kind(scene, time=11):
    return row_at(scene, "api", time).cause_kind


@pytest.mark.parametrize(("prio", "leaves", "cause"), [(120, 0, "throttled"), (119, 0, "thread"), (120, 1, "thread")])
def test_laps_show_nothing_if_the_rival_weighs_more_or_has_slept(scene, prio, leaves, cause):
    scene.prios["a"] = prio
    cpu = scene.cpus[0].switch(0, "api")
    for time in range(10, 35, 5):
        cpu.wake(time, "a").preempt(time, "a").switch(time + 3, "b", leaves)
    cpu.switch(35, None).switch(37, "api")
    assert kind(scene) == cause


@pytest.mark.parametrize(
    ("holder", "prio", "cause"), [("hog", 120, "throttled"), ("kworker/0:1", 120, "thread"), ("hog", 99, "thread")]
)
def test_a_kernel_thread_or_a_real_time_one_may_keep_the_cpu(scene, holder, prio, cause):
    scene.prios.update({holder: prio, "api": 100})
    passed_over(scene, (holder, 80))
    assert kind(scene) == cause


@pytest.mark.parametrize(("length", "cause"), [(0.9, "throttled"), (49.5, "thread")])
def test_a_long_call_may_keep_the_cpu_and_many_short_ones_may_not(scene, length, cause):
    cpu = scene.cpus[0].switch(0, "api").preempt(10, "hog")
    for time in range(10, 60, round(length + 0.4)):
        cpu.call(time, "read").returns(time + length)
    cpu.switch(60, None).switch(62, "api")
    assert kind(scene) == cause


@pytest.mark.parametrize(("has_timers", "cause"), [(True, "thread"), (False, "throttled")])
def test_where_timers_are_recorded_a_quota_needs_its_refill(scene, has_timers, cause):
    scene.prios["batch"] = 139
    scene.lacks(*[Family.TIMERS] * (not has_timers)).cpus[0].switch(0, "api").preempt(10, "batch").switch(110, "api")
    assert kind(scene) == cause


def test_a_throttle_ends_at_its_refill(scene):
    scene.prios["batch"] = 139
    fires(scene.cpus[0].switch(0, "api").preempt(10, "batch"), 110).switch(114, "api")
    assert row_at(scene, "api", 11).causes[0].duration_ns == 100 * MS


@pytest.mark.parametrize(("hog", "cause"), [(120, "throttled"), (100, "thread")])
def test_a_thread_s_own_refill_does_not_make_a_fair_wait_a_throttle(scene, hog, cause):
    scene.prios["hog"] = hog
    loses_to_a_peer(scene, [200, 300])
    fires(fires(scene.cpus[1], 198), 298)
    assert kind(scene, 150) == cause


def test_a_timer_that_wakes_a_thread_is_no_refill(scene):
    loses_to_a_peer(scene, [200, 300])
    cpu = scene.cpus[1].switch(0, "poller")
    for time in (198, 298):
        cpu.switch(time - 50, None).timer_wakes(time, "poller").switch(time, "poller")
    assert kind(scene, 150) == "thread"


def test_the_tick_is_no_refill(scene):
    loses_to_a_peer(scene, [200, 300])
    for time in range(8, 400, 10):
        fires(scene.cpus[1].arm(time - 1, time, 7), time, callback=0xBA0)
    assert kind(scene, 150) == "thread"


@pytest.mark.parametrize(("ran", "cause"), [(197.1, "throttled"), (250, "thread")])
def test_a_witness_must_run_just_after_the_refill(scene, ran, cause):
    loses_to_a_peer(scene, [200])
    fires(scene.cpus[1].switch(0, "worker").switch(120, None, RUNNABLE), 197).switch(ran, "worker")
    scene.cpus[2].dump(0, "api", 0, process=900).dump(0, "worker", 0, process=900)
    assert kind(scene, 150) == cause


def test_threads_whose_processes_are_unknown_are_no_witnesses_for_each_other(scene):
    loses_to_a_peer(scene, [200])
    fires(scene.cpus[1].switch(0, "worker").switch(120, None, RUNNABLE), 197).switch(197.1, "worker")
    assert kind(scene, 150) == "thread"


@pytest.mark.parametrize(("ran", "cause"), [(20.1, "throttled"), (25, "idle")])
def test_an_idle_cpu_takes_a_released_thread_at_once(scene, ran, cause):
    fires(scene.cpus[0].switch(0, "worker").switch(5, None, RUNNABLE), 20).switch(20.01, "worker")
    scene.cpus[1].switch(0, "api").switch(1, None).switch(ran, "api")
    scene.cpus[2].switch(0, "client").wake(10, "api", 1)
    assert kind(scene) == cause


@pytest.mark.parametrize(("prio", "cause"), [(Priority.DEADLINE, "throttled"), (20, "thread")])
def test_a_deadline_thread_outranks_every_real_time_one(scene, prio, cause):
    scene.prios.update(api=prio, hog=10)
    scene.cpus[0].switch(0, "api").preempt(10, "hog").switch(60, "api")
    assert kind(scene) == cause


@pytest.mark.parametrize("boosted", ["api", "hog"])
def test_a_priority_that_changes_during_the_wait_shows_nothing(scene, boosted):
    scene.prios["api"] = 20
    scene.cpus[0].switch(0, "api").preempt(10, "hog").set_priority(11, boosted, 130 if boosted == "api" else 10)
    scene.cpus[0].switch(60, "api")
    assert kind(scene) == "thread"


@pytest.mark.parametrize(("stay", "cause"), [(0.5, "thread"), (2, "throttled")])
def test_a_moment_of_an_ordinary_thread_does_not_show_a_real_time_one_throttled(scene, stay, cause):
    scene.prios.update(api=20, hog=10)
    scene.cpus[0].switch(0, "api").preempt(10, "shell").preempt(10 + stay, "hog").switch(60, "api")
    assert kind(scene) == cause


def test_an_ordinary_thread_that_is_chosen_well_after_a_real_time_one_woke_shows_it_throttled(scene):
    scene.prios.update(api=20, hog=10)
    scene.cpus[0].switch(0, "hog").wake(10, "api").switch(15, "shell").switch(20, "hog").switch(21, "api")
    assert kind(scene) == "throttled"


@pytest.mark.parametrize(("name", "before", "after"), [("api", 120, 20), ("hog", 10, 120)])
def test_a_priority_from_late_in_the_wait_is_not_held_against_its_start(scene, name, before, after):
    scene.prios.update({"api": 20, "hog": 120, name: before})
    scene.cpus[0].switch(0, "api").preempt(10, "hog").set_priority(59.5, name, after).switch(60, "api")
    assert kind(scene) == "thread"


def test_a_thread_of_unknown_priority_has_no_less_urgent_rival(scene):
    scene.prios.update(api=Missing.VALUE, batch=139)
    scene.lacks(Family.TIMERS).cpus[0].switch(0, "api").preempt(10, "batch").switch(110, "api")
    assert kind(scene) == "thread"


def woken_on_an_idle_cpu(scene):
    scene.cpus[1].switch(0, "client").wake(10, "api", 0)
    return scene.cpus[0].switch(0, "api").switch(1, None)


@pytest.mark.parametrize(("prio", "ran", "cause"), [(120, 30, "idle"), (120, 36, "throttled"), (20, 30, "throttled")])
def test_a_cpu_that_goes_back_to_idle_shows_a_throttle_in_a_long_or_real_time_wait(scene, prio, ran, cause):
    scene.prios.update(api=prio, hog=10)
    woken_on_an_idle_cpu(scene).switch(10.1, "hog").switch(15, None).switch(ran, "api")
    assert kind(scene) == cause


def test_a_cpu_that_is_slow_to_wake_does_not_show_a_real_time_thread_throttled(scene):
    scene.prios.update(api=20, hog=10)
    woken_on_an_idle_cpu(scene).switch(13, "hog").returns(13).switch(60, "api")
    assert kind(scene) == "thread"


def test_a_cpu_that_is_slow_to_wake_does_not_hide_an_unfair_rival(scene):
    scene.prios["batch"] = 139
    woken_on_an_idle_cpu(scene.lacks(Family.TIMERS)).switch(70, "batch").switch(125, "api")
    assert kind(scene) == "throttled"


@pytest.mark.parametrize(("idle_from", "cause"), [(14, "throttled"), (5, "idle")])
def test_a_quota_may_run_out_on_the_cpu_that_a_thread_was_moved_to(scene, idle_from, cause):
    scene.cpus[0].switch(0, "api").preempt(10, "hog").migrate(12, "api", 0, 1)
    scene.cpus[1].switch(0, "other").switch(idle_from, None).switch(100, "api")
    assert kind(scene, 50) == cause


def test_being_passed_over_on_the_first_cpu_says_nothing_of_the_next(scene):
    scene.cpus[0].switch(0, "api").switch(10, None, RUNNABLE).migrate(20, "api", 0, 1)
    scene.cpus[1].switch(0, "hog").switch(35, None).switch(35.1, "api")
    assert kind(scene, 25) == "thread"

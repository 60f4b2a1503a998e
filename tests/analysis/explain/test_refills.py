"""A timer that wakes nobody confirms a quota only where it is tied to the thread. Times are in milliseconds."""

import pytest

from analyses.model.records import Missing
from analyses.model.tables import Priority
from tests.analysis.plots import QUOTA, fires, loses_to_a_peer
from tests.analysis.stories import diagnoses, row_at, stalls
from tests.support.scene import MS, RUNNABLE, Scene

FAIR_SERVER, UNNAMED = "dl_task_timer", 0xBA0


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=3, unit=MS)


@pytest.mark.parametrize("callback", [QUOTA, FAIR_SERVER, UNNAMED])
def test_one_timer_before_the_end_of_a_wait_proves_nothing(scene, callback):
    loses_to_a_peer(scene, [200])
    fires(scene.cpus[1].switch(0, None), 199.5, callback=callback)
    assert diagnoses(scene) == [("api", "thread", "hog", 80)]
    assert "cpu.max" not in stalls(scene)[0].advice


def test_nor_does_it_make_a_quota_of_a_cpu_that_is_slow_to_wake(scene):
    fires(scene.cpus[1].switch(0, "query").switch(1, None), 59.9).switch(60, "query")
    scene.cpus[0].switch(0, "dispatcher").wake(10, "query", 1)
    assert diagnoses(scene) == [("query", "idle", "CPU 1", 50)]


@pytest.mark.parametrize(("callback", "kind"), [(QUOTA, "throttled"), (UNNAMED, "throttled"), (FAIR_SERVER, "thread")])
def test_a_timer_that_ends_wait_after_wait_is_the_thread_s_quota(scene, callback, kind):
    loses_to_a_peer(scene, [200, 300])
    for time in (198, 298):
        fires(scene.cpus[1], time, callback=callback)
    assert row_at(scene, "api", 150).cause_kind == kind


def test_waits_that_end_after_the_timers_of_different_groups_are_no_quota(scene):
    loses_to_a_peer(scene, [200, 300, 400])
    for timer, time in enumerate((198, 298, 398), 7):
        fires(scene.cpus[1], time, timer)
    assert diagnoses(scene) == [("api", "thread", "hog", 80)]


def test_a_timer_that_ends_only_some_of_the_waits_is_no_quota(scene):
    loses_to_a_peer(scene, [200, 300, 450, 650])
    fires(fires(scene.cpus[1], 198), 298)
    assert diagnoses(scene) == [("api", "thread", "hog", 80)]


def test_among_many_groups_two_waits_in_step_with_one_are_chance(scene):
    loses_to_a_peer(scene, [200, 300])
    for time in range(100, 400):
        fires(scene.cpus[1], time + 0.5, timer=7 + time % 100)
    assert diagnoses(scene) == [("api", "thread", "hog", 80)]


@pytest.mark.parametrize(("process", "kind"), [(900, "throttled"), (901, "thread")])
def test_a_thread_of_its_process_that_an_idle_cpu_left_waiting_is_a_witness(scene, process, kind):
    loses_to_a_peer(scene, [200])
    fires(scene.cpus[1].switch(0, "worker").switch(120, None, RUNNABLE), 197).switch(197.1, "worker")
    scene.cpus[2].dump(0, "api", 0, process=900).dump(0, "worker", 0, process=process)
    assert row_at(scene, "api", 150).cause_kind == kind


def test_a_cpu_that_takes_interrupts_and_sleeps_on_is_not_slow_to_wake(scene):
    cpu = scene.cpus[1].switch(0, "query").switch(1, None)
    for time in range(12, 300, 4):
        cpu.irq(time, time + 0.01)
    cpu.switch(305, "query")
    scene.cpus[0].switch(0, "dispatcher").wake(10, "query", 1)
    assert diagnoses(scene) == [("query", "throttled", "query", 295)]


@pytest.mark.parametrize(
    ("kernel", "prio", "setting"),
    [
        ("6.1.0", 120, "cpu.max"),
        ("6.1.0", 20, "sched_rt_runtime_us"),
        ("6.12.0", 20, "fair_server/cpu0/runtime"),
        ("6.12.0", Priority.DEADLINE, "runtime that it reserved"),
    ],
)
def test_the_advice_names_the_limit_that_governs_the_thread_on_that_kernel(kernel, prio, setting):
    scene = Scene(end=300, unit=MS, kernel=kernel)
    scene.prios["motion"] = prio
    scene.cpus[0].switch(0, "motion").switch(10, None if prio == 120 else "shipper", RUNNABLE).switch(60, "motion")
    advice = stalls(scene)[0].advice
    assert [one for one in (setting, "cpu.max", "sched_rt_runtime_us") if one in advice][-1] == setting


@pytest.mark.parametrize("time", [150, 250])
def test_earlier_and_later_waits_tell_of_a_quota_and_an_unfinished_one_does_not_count(scene, time):
    loses_to_a_peer(scene, [200, 300])
    fires(fires(scene.cpus[1], 198), 298)
    scene.cpus[0].preempt(900, "hog")
    assert row_at(scene, "api", time).cause_kind == "throttled"


def test_timers_that_the_trace_does_not_tell_apart_are_not_one_quota(scene):
    loses_to_a_peer(scene, [200, 300])
    fires(fires(scene.cpus[1], 198, Missing.VALUE), 298, Missing.VALUE)
    assert row_at(scene, "api", 150).cause_kind == "thread"

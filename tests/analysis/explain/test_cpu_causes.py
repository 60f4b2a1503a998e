"""Why a CPU did not run a thread, and delays that only seem to be. Times are in milliseconds."""

import pytest

from analyses.model.tables import Priority
from tests.analysis.stories import diagnoses, diagnosis, row_at, stalls
from tests.support.scene import MS, RUNNABLE, Scene

WALL = 1_700_000_000_000 * MS


@pytest.fixture
def scene():
    return Scene(end=300, cpus=3, unit=MS)


def refill(cpu, time):
    """A quota's period timer, which wakes nobody."""
    return cpu.expire(time, 7, callback=0xBA0).expired(time, 7)


def test_a_thread_that_loses_to_a_far_nicer_one_until_a_timer_fires_is_likely_throttled(scene):
    scene.prios["batch"] = 139
    refill(scene.cpus[0].switch(0, "api").preempt(10, "batch"), 110).preempt(110.1, "api").switch(111, "batch")
    assert row_at(scene, "api", 50).cause_kind == "throttled"


def test_a_cpu_that_goes_idle_only_late_in_the_wait_confirms_all_of_it(scene):
    refill(scene.cpus[0].switch(0, "api").preempt(10, "peer").switch(200, None), 203).switch(203, "api")
    assert [(cause.kind, cause.duration_ns) for cause in row_at(scene, "api", 50).causes] == [("throttled", 193 * MS)]


def test_a_thread_that_sits_out_one_slice_of_an_equal_is_not_throttled(scene):
    refill(scene.cpus[0].switch(0, "api").preempt(10, "peer"), 22).preempt(22, "api")
    assert row_at(scene, "api", 15).cause_name == "peer"


def test_a_real_time_thread_that_gives_way_to_an_ordinary_one_is_likely_throttled(scene):
    scene.prios["motion"] = 20
    scene.cpus[0].switch(0, "motion").preempt(10, "shipper").switch(60, "motion")
    assert [(row.cause_kind, row.cause_name) for row in stalls(scene)] == [("throttled", "motion")]


def test_a_thread_woken_while_its_group_is_throttled_is_in_the_same_incident(scene):
    refill(scene.cpus[0].switch(0, "worker").switch(10, None, RUNNABLE), 60).switch(60, "worker")
    scene.cpus[2].switch(0, "client").wake(19, "handler", 1)
    scene.cpus[1].switch(0, "handler").switch(1, None).switch(60.1, "handler")
    rows = [(row.comm, row.cause_kind, row.incident) for row in stalls(scene)]
    assert rows == [("worker", "throttled", 1), ("handler", "throttled", 1)]


def test_a_halted_cpu_that_is_slow_to_wake_is_not_a_quota(scene):
    scene.cpus[1].switch(0, "query").switch(1, None).switch(33, "query")
    scene.cpus[0].switch(0, "dispatcher").wake(10, "query", 1)
    assert [(row.cause_kind, row.cause_name) for row in stalls(scene)] == [("idle", "CPU 1")]


def test_silence_on_all_cpus_while_one_is_in_user_code_is_the_machine(scene):
    scene.cpus[0].switch(0, "stepper").arm(1, 10).switch(2, "sum-a").returns(3).timer_wakes(17, "stepper")
    scene.cpus[0].switch(17, "stepper")
    scene.cpus[1].switch(0, "sum-b").returns(3)
    scene.cpus[2].switch(0, None)
    assert diagnoses(scene) == [("stepper", "machine", "all CPUs", 7)]


def test_a_wait_for_a_cpu_that_shows_no_event_counts(scene):
    scene.cpus[0].switch(0, "shell").wake(40, "probe", 2)
    scene.cpus[1].switch(0, None)
    assert [(row.duration_ns, row.cause_name) for row in stalls(scene)] == [(260 * MS, "a thread that no event names")]


def test_a_timer_that_moves_with_its_cpu_going_offline_keeps_its_owner(scene):
    scene.cpus[1].switch(0, "audio").arm(1, 10).switch(2, "migration/1").switch(50, None)
    scene.cpus[0].switch(0, "cpuhp/0").arm(50, 10).timer_wakes(51, "audio").switch(51, "audio")
    assert [(row.begin_ns, row.cause_name) for row in stalls(scene)] == [(10 * MS, "migration/1")]


def test_a_wake_up_just_before_the_switch_out_starts_the_wait_there(scene):
    scene.cpus[1].switch(0, "input").waking(9.99, "compositor", 0)
    scene.cpus[0].switch(0, "compositor").switch(10, "encoder").wakeup(10.01, "compositor").switch(28, "compositor")
    assert diagnoses(scene) == [("compositor", "thread", "encoder", 18)]


def test_a_crowd_is_counted_by_process(scene):
    cpu = scene.cpus[0].switch(0, "make")
    for number in range(6):
        cpu.fork(1, f"cc1#{number}")
    cpu.wake(10, "ui")
    for number in range(6):
        cpu.switch(10 + 5 * number, f"cc1#{number}")
    cpu.switch(40, "ui")
    (row,) = stalls(scene)
    assert diagnosis(row) == ("ui", "thread", "cc1", 30)
    assert [(part.comm, part.processes, part.threads) for part in row.crowd] == [("cc1", 6, 6)]
    assert "priorit" not in row.advice


@pytest.mark.parametrize("jump", [3200 * MS, 1_800_000 * MS], ids=["the clock is set", "a suspend"])
def test_a_timer_that_fires_because_its_clock_jumped_is_not_late(scene, jump):
    cpu = scene.cpus[0].switch(0, "cron").arm(1, 2, 2, WALL).expire(2, 2, WALL).expired(2, 2)
    cpu.arm(5, 3150, offset=WALL).switch(5, "busy").timer_wakes(200, "cron", offset=WALL + jump).switch(200, "cron")
    assert diagnoses(scene) == []


def test_a_deadline_thread_that_yields_rests_until_its_next_period(scene):
    scene.prios["frame"] = Priority.DEADLINE
    cpu = scene.cpus[0].switch(0, "frame").call(2, "sched_yield").arm(2, 20).switch(2, None, RUNNABLE)
    cpu.expire(20).expired(20).resumes(20, "frame")
    assert diagnoses(scene) == []


def test_a_sleeper_that_is_migrated_before_its_wake_up_was_not_waiting(scene):
    scene.cpus[0].switch(0, "app").switch(5, "busy").migrate(10, "app", 0, 1)
    scene.cpus[1].switch(0, "waker").wake(90, "app").switch(90, "app")
    assert diagnoses(scene) == []


def test_a_second_wake_up_shows_that_the_thread_ran_though_no_loss_was_counted(scene):
    scene.cpus[0].switch(0, "producer").wake(10, "consumer", 1).wake(80, "consumer", 1)
    scene.cpus[1].switch(0, "consumer").switch(1, None).switch(80.5, "consumer")
    assert [row.duration_ns for row in stalls(scene)] == [MS // 2]


@pytest.mark.parametrize(
    ("processes", "pid", "count"), [([900] * 3, 900, 1), ([900, 900, 901], None, 2), ([], None, None)]
)
def test_a_crowd_has_a_pid_only_if_it_is_known_to_be_one_process(scene, processes, pid, count):
    cpu = scene.cpus[0].switch(0, "ui")
    for number, process in enumerate(processes):
        cpu.dump(1, f"java#{number}", 0, process=process)
    cpu.preempt(10, "java#0").switch(20, "java#1").switch(30, "java#2").switch(40, "ui")
    assert [(part.pid, part.processes) for part in row_at(scene, "ui", 15).crowd] == [(pid, count)]

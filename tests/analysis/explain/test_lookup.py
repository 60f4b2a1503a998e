"""What is explained when a user names a thread and a time. Times are in milliseconds."""

import pytest

from analyses.detect.judging import Verdict
from analyses.detect.lookup import finding_at, findings_at, peers
from analyses.detect.order.rows import finding_row
from tests.analysis.plots import frames, keep_waiting, preemptions, rpc, waits
from tests.analysis.stories import diagnosis_at, naps, row_at
from tests.requests.wire import End, scene_with
from tests.support.scene import DEAD, MS, UNINTERRUPTIBLE, Scene, thread


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=3, unit=MS)


def at(scene, name, time):
    trace = scene.build()
    return finding_at(trace, thread(trace, name), round(time * MS))


def asked(scene, names, time):
    trace = scene.build()
    findings, notes = findings_at(trace, [thread(trace, name) for name in names], round(time * MS))
    return [(row.comm, row.begin_ns / MS) for row in map(finding_row, findings)], notes


def test_a_moment_in_a_long_turn_stands_for_the_turn(scene):
    frames(scene, lambda cpu: preemptions(cpu, 200, 300))
    assert diagnosis_at(scene, "ui", 252) == ("ui", "thread", "hog", 100)


def test_a_wait_for_the_cpu_stands_for_the_stall_that_it_ends(scene):
    scene.cpus[0].switch(0, "app").switch(10, "hog", UNINTERRUPTIBLE).disk_wakes(90, "app").switch(95, "app")
    assert diagnosis_at(scene, "app", 93) == ("app", "disk", "8:0", 85)


def test_but_not_for_a_sleep_that_was_a_habit(scene):
    rpc(scene, [40] * 8)
    assert row_at(scene, "client", 41.005).begin_ns == 41 * MS


def test_a_usual_sleep_says_that_it_is_one(scene):
    waits(scene, "write", [30] * 8)
    assert at(scene, "app", 20).background == Verdict.HABIT.value


def test_a_kernel_thread_s_delay_says_whose_it_is(scene):
    keep_waiting(scene.cpus[0], 10, "kworker/0:1", 50)
    assert at(scene, "kworker/0:1", 20).background == "a kernel thread"


def test_a_sleep_in_a_turn_that_did_not_matter_stands_for_itself(scene):
    def slow_frame(cpu):
        for time in range(200, 300, 25):
            cpu.sleeps(time + 0.1, "futex").softirq_wakes(time + 25, "ui").resumes(time + 25, "ui")

    frames(scene, slow_frame)
    assert diagnosis_at(scene, "ui", 230)[-1] == 25


def test_a_thread_that_has_ended_is_in_nothing(scene):
    scene.cpus[0].switch(0, "app").exit(10).switch(10, None, DEAD)
    assert asked(scene, ["app"], 50) == ([], ["the trace does not show that thread at 50.000 ms"])


def test_of_several_threads_only_those_that_wait_are_explained(scene):
    keep_waiting(scene.cpus[0], 10, "app", 50)
    assert asked(scene, ["hog", "app"], 20) == ([("app", 10)], [])


def test_a_thread_that_runs_outside_any_call_is_in_its_own_code(scene):
    scene.cpus[0].switch(0, "app").call(1, "getpid").returns(2)
    assert asked(scene, ["app"], 50)[1][0].endswith(", in its own code")


def test_where_it_ran_is_not_told_if_no_call_shows_it(scene):
    scene.cpus[0].switch(0, "app")
    assert asked(scene, ["app"], 50)[1][0].endswith("for 50.0 ms")


@pytest.mark.parametrize(("time", "begin"), [(10, 10.0004), (10.0001, 0), (60, 10.0004)])
def test_a_time_that_was_cut_to_the_microsecond_stands_for_the_wait_that_began_in_it(scene, time, begin):
    scene.cpus[0].switch(0, "app").preempt(10.0004, "hog").switch(60.0004, "app")
    assert asked(scene, ["app"], time)[0] == [("app", begin)]


def lengths_of_peers(scene, time):
    finding = at(scene, "app", time)
    return sorted(round(length / MS) for length in peers(finding.worst.trace, finding.worst.wait, 100)[1])


def test_a_wait_s_peers_are_of_its_kind_and_in_its_call(scene):
    cpu = scene.cpus[0].switch(0, "app").preempt(10, "hog").switch(13, "app").preempt(20, "hog").switch(24, "app")
    for time, length, call in (100, 10, "read"), (200, 20, "read"), (300, 30, "fsync"):
        cpu.sleeps(time, call, state=UNINTERRUPTIBLE).disk_wakes(time + length, "app").resumes(time + length, "app")
    naps(cpu.sleeps(400, "read").softirq_wakes(440, "app").resumes(440, "app"), 500, "app", 1000)
    assert lengths_of_peers(scene, 11) == [3, 4] and lengths_of_peers(scene, 105) == [10, 20]


def test_a_client_s_sleep_stands_for_its_request_and_only_for_that_one():
    scene, end = scene_with(True), End(3, 40001, 5432)
    client = end.writes(scene.cpus[0].switch(0, "app"), 100).sleeps(100, "poll")
    end.arrives(scene.cpus[-1], 300, ("app", 0))
    naps(end.reads(client.resumes(300.01, "app"), 300.02), 301, "app", 600)
    naps(client, 601, "app", 700)
    end.writes(client, 800).sleeps(800, "poll")
    assert at(scene, "app", 200).worst.wait.request and not at(scene, "app", 400).worst.wait.request


def test_a_wait_that_begins_as_the_trace_ends_is_nothing(scene):
    scene.cpus[0].switch(0, "app").preempt(1000, "hog")
    assert at(scene, "app", 1000) is None


def test_what_was_not_recorded_is_null_in_a_row(scene):
    keep_waiting(scene.cpus[0], 10, "app", 50)
    row = row_at(scene, "app", 20)
    assert (row.usual_ns, row.stack, row.causes[0].stack) == (None, None, None)

"""`--fail-over` never passes for lack of sight. Times are in milliseconds."""

import pytest

from analyses.base.times import Range
from analyses.detect.gate import _blind_spots, blind_spot, check
from analyses.model.cgroups.readings import LISTEN_OVERFLOWS
from analyses.model.recording import Family
from analyses.queries.criteria import Criteria, criteria_in
from tests.analysis.stories import ranked
from tests.support.scene import MS, UNINTERRUPTIBLE, Scene


def gate(scene, limit=5):
    trace = scene.build()
    outcome = check(trace, trace.whole, Criteria(), limit * MS)
    return "fails" if outcome.delay else outcome.doubt or "passes"


@pytest.mark.parametrize(("limit", "answer"), [(19, "fails"), (20, "passes")])
def test_a_delay_must_be_longer_than_the_limit(limit, answer):
    scene = Scene(unit=MS)
    scene.cpus[0].switch(0, "hog").wake(10, "app").switch(30, "app")
    assert gate(scene, limit) == answer


@pytest.mark.parametrize(("prio", "answer"), [(98, "fails"), (120, "passes")])
def test_a_kernel_thread_counts_if_it_has_a_real_time_priority(prio, answer):
    scene = Scene(unit=MS)
    scene.prios["ksoftirqd/0"] = prio
    scene.cpus[0].switch(0, "hog").wake(10, "ksoftirqd/0").switch(30, "ksoftirqd/0")
    assert gate(scene) == answer


@pytest.mark.parametrize("state", [0, UNINTERRUPTIBLE], ids=["for a CPU", "uninterruptible"])
def test_a_wait_that_is_still_open_at_the_end_counts(state):
    scene = Scene(unit=MS)
    scene.cpus[0].switch(0, "app").switch(10, "hog", state)
    assert gate(scene) == "fails"


def test_without_wake_ups_it_names_the_missing_events_and_the_list_gives_no_all_clear():
    scene = Scene(unit=MS, without=[Family.WAKEUPS, Family.WAKERS])
    scene.cpus[0].switch(0, "app").switch(10, "hog").switch(90, "app")
    assert "sched_wakeup" in gate(scene) and "cannot be sure" in ranked(scene).headline


def test_a_short_loss_could_hide_a_long_wait_and_is_refused():
    scene = Scene(unit=MS)
    scene.cpus[0].switch(0, "app").discards(10, 11).has(None).disk_wakes(90, "app").switch(90, "app")
    assert "CPU 0 has a gap from 10.000 ms to 11.000 ms" in gate(scene, 50)


def test_a_wait_whose_switch_in_is_missing_is_refused():
    scene = Scene(unit=MS)
    scene.cpus[0].switch(0, "app").switch(5, None).wake(10, "app").has("app").switch(62, None)
    assert "CPU 0 has a gap from 5.000 ms to 62.000 ms (events missing)" in gate(scene)


@pytest.mark.parametrize("state", [0, UNINTERRUPTIBLE], ids=["for a CPU", "uninterruptible"])
@pytest.mark.parametrize(
    ("name", "begin", "cpu", "limit", "fails"),
    [
        ("app", 0, 0, 39, True),
        ("app", 0, 0, 41, False),
        ("app", 60, 0, 5, False),
        ("app", 0, 1, 5, False),
        ("kworker/0:1", 0, 0, 5, False),
    ],
)
def test_only_a_program_s_delay_in_the_range_and_on_the_chosen_cpu_counts(state, name, begin, cpu, limit, fails):
    scene = Scene(unit=MS)
    own = scene.cpus[0].switch(0, name).switch(10, "hog", state)
    (own.disk_wakes(50, name) if state else own).switch(50, name)
    trace = scene.build()
    assert bool(check(trace, Range(begin * MS, 100 * MS), Criteria(cpus=(cpu,)), limit * MS).delay) == fails


@pytest.mark.parametrize(
    ("helper", "call", "is_unjudged"),
    [("a stranger", "read", True), ("its command", "read", False), ("its thread", "read", True), ("", "poll", False)],
)
def test_a_lone_wait_for_an_answer_is_no_pass_unless_it_is_for_a_command_or_may_be_a_rest(helper, call, is_unjudged):
    scene = Scene(end=300, unit=MS)
    shell = scene.cpus[0].switch(0, "shell")
    if helper == "its thread":
        scene.process("shell", "helper")
    if helper.startswith("its"):
        shell.fork(5, "helper", **{"process": scene.tids["shell"]} if helper == "its thread" else {})
    shell.call(10, "write").wake(10, "helper", 1).returns(10).sleeps(10, call).resumes(210.01, "shell")
    scene.cpus[1].switch(10.01, "helper").call(210, "write").wake(210, "shell", 0)
    assert ("may have been a stall" in gate(scene, 150)) == is_unjudged


@pytest.mark.parametrize(("prio", "answer"), [(30, "fails"), (120, "passes")])
def test_a_habit_fails_it_only_as_a_priority_inversion(prio, answer):
    scene = Scene(end=400, unit=MS)
    scene.prios.update(app=prio, spinner=125)
    cpu, other = scene.cpus[0].switch(0, "app"), scene.cpus[1].switch(0, "kworker/1:1")
    for time in range(10, 360, 50):
        cpu.sleeps(time, "write").resumes(time + 43, "app")
        other.preempt(time + 1, "spinner").switch(time + 41, "kworker/1:1").wake(time + 42, "app", 0)
    other.switch(353, None)
    trace = scene.build()
    assert bool(check(trace, trace.whole, criteria_in(trace, threads=["app"]), 20 * MS).delay) == (answer == "fails")


@pytest.mark.parametrize(
    ("begin", "end", "limit", "threads", "is_refused"),
    [
        (0, 100, 150, [], True),
        (0, 100, 1000, [], False),
        (0, 100, 150, ["app"], False),
        (0, 30, 150, [], False),
        (70, 100, 150, [], False),
    ],
)
def test_dropped_connections_are_no_pass_if_their_second_s_wait_could_fail_it(begin, end, limit, threads, is_refused):
    scene = Scene(unit=MS).readings("net:1", LISTEN_OVERFLOWS, {0: 0, 40: 0, 60: 3, 100: 3})
    scene.cpus[0].switch(0, "app")
    trace = scene.build()
    outcome = check(trace, Range(begin * MS, end * MS), criteria_in(trace, threads=threads), limit * MS)
    assert ("listen queue" in (outcome.doubt or "")) == is_refused


@pytest.mark.parametrize(("limit", "answer"), [(89, "fails"), (90, "passes")])
def test_an_open_wait_counts_only_up_to_the_end_of_the_trace(limit, answer):
    scene = Scene(unit=MS, cpus=1)
    scene.cpus[0].switch(0, "app").preempt(10, "hog").stops(120)
    assert gate(scene, limit) == answer


def test_it_names_the_longest_of_a_thread_s_stalls():
    scene = Scene(unit=MS)
    cpu = scene.cpus[0].switch(0, "app").switch(10, None, UNINTERRUPTIBLE).disk_wakes(20, "app").switch(20, "app")
    cpu.switch(30, None, UNINTERRUPTIBLE).disk_wakes(90, "app").switch(90, "app")
    trace = scene.build()
    assert check(trace, trace.whole, Criteria(), 5 * MS).delay.wait.length == 60 * MS


def test_a_long_sleep_whose_waker_s_events_were_lost_is_refused_and_no_failure():
    scene = Scene(unit=MS)
    scene.cpus[0].switch(0, "app").sleeps(10, "write").resumes(90.01, "app")
    scene.cpus[1].switch(0, "reader").discards(11, 88).switch(89, "reader").wake(90, "app", 0)
    assert "has a gap" in gate(scene, 50)


def doubt(scene, begin=0, end=100, limit=5, **filters):
    trace = scene.build()
    return blind_spot(trace, Range(begin * MS, end * MS), criteria_in(trace, **filters), limit * MS)


def test_a_loss_at_the_very_start_is_refused_unless_the_range_leaves_it_out():
    scene = Scene(unit=MS)
    scene.cpus[0].discards(0, 0).switch(1, "app")
    assert "has a gap at 0" in doubt(scene) and doubt(scene, begin=10) is None


@pytest.mark.parametrize(("dialect", "is_refused"), [("lttng", True), ("perf", False)])
def test_a_cpu_that_stops_early_is_refused_if_its_tracer_would_have_gone_on(dialect, is_refused):
    scene = Scene(end=5000, unit=MS, dialect=dialect)
    scene.cpus[0].switch(0, "app")
    scene.cpus[1].switch(0, None).stops(10)
    assert ("no data for CPU 1" in (doubt(scene, end=5000) or "")) == is_refused


@pytest.mark.parametrize(
    ("name", "question", "is_refused"),
    [
        ("app", {}, True),
        ("app", {"limit": 45}, False),
        ("app", {"begin": 60}, False),
        ("app", {"threads": ["waker"]}, False),
        ("kworker/1:1", {}, False),
    ],
)
def test_a_wait_on_a_cpu_that_was_not_recorded_is_refused_if_it_could_fail_the_gate(name, question, is_refused):
    scene = Scene(unit=MS, cpus=3, dialect="perf")
    scene.cpus[2].has_stream = False
    scene.cpus[1].switch(0, "waker").wake(10, name, 2)
    scene.cpus[0].switch(0, None).switch(50, name).switch(51, None, UNINTERRUPTIBLE)
    trace = scene.build()
    within = Range(question.get("begin", 0) * MS, 100 * MS)
    criteria = criteria_in(trace, threads=question.get("threads", []))
    found = _blind_spots(trace, within, criteria, question.get("limit", 5) * MS)
    assert any("may have waited" in words for words in found) == is_refused


@pytest.mark.parametrize(
    ("runs_at", "limit", "cpus_own", "is_refused"),
    [(50, 5, True, True), (50, 35, True, False), (50, 5, False, False)],
    ids=["it ran later", "not once perf had begun", "it was next seen asleep"],
)
def test_a_wait_from_before_perf_had_turned_all_events_on_counts_from_then(runs_at, limit, cpus_own, is_refused):
    scene = Scene(unit=MS, cpus=3, dialect="perf")
    scene.cpus[2].has_stream = False
    scene.cpus[1].switch(0, "waker").wake(10, "app", 2)
    cpu = scene.cpus[0].switch(0, "perf").switch(20, None)
    if cpus_own:
        cpu.switch(runs_at, "app").switch(runs_at + 1, None)
    else:
        scene.cpus[1].wake(runs_at, "app", 0)
    trace = scene.build()
    found = _blind_spots(trace, trace.whole, Criteria(), limit * MS)
    assert any("may have waited" in words for words in found) == is_refused

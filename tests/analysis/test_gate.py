"""`--fail-over` never passes for lack of sight. Times are in milliseconds."""

import pytest

from analyses.base.times import Range
from analyses.detect.gate import blind_spot, delay_over, unjudged_wait
from analyses.model.recording import Family
from analyses.queries.criteria import Criteria
from tests.analysis.stories import ranked
from tests.support.scene import MS, UNINTERRUPTIBLE, Scene


def gate(scene, limit=5):
    trace = scene.build()
    arguments = trace, trace.whole, Criteria(), limit * MS
    return "fails" if delay_over(*arguments) else blind_spot(*arguments) or "passes"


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
    assert bool(delay_over(trace, Range(begin * MS, 100 * MS), Criteria(cpus=(cpu,)), limit * MS)) == fails


@pytest.mark.parametrize(("is_child", "is_unjudged"), [(True, False), (False, True)])
def test_a_lone_wait_for_an_answer_is_no_pass_unless_it_is_for_its_own_command(is_child, is_unjudged):
    scene = Scene(end=300, unit=MS)
    shell = scene.cpus[0].switch(0, "shell")
    if is_child:
        shell.fork(5, "helper")
    shell.call(10, "write").wake(10, "helper", 1).returns(10).sleeps(10, "read").resumes(210.01, "shell")
    scene.cpus[1].switch(10.01, "helper").call(210, "write").wake(210, "shell", 0)
    trace = scene.build()
    assert bool(unjudged_wait(trace, trace.whole, Criteria(), 150 * MS)) == is_unjudged

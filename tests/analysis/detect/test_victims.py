"""Which delays are selected, which are unfinished, and which a timeline marks. Times are in milliseconds."""

import pytest

from analyses.base.times import Range
from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import finding_row
from analyses.detect.outliers import outliers
from analyses.model.records import Missing
from analyses.queries.criteria import criteria_in
from tests.analysis.plots import keep_waiting
from tests.analysis.stories import ranked, row_at
from tests.support.scene import HARD, MS, UNINTERRUPTIBLE, Scene


@pytest.fixture
def scene():
    return Scene(end=300, unit=MS)


def listed(scene, end=300, **filters):
    """Each victim, and how many delays it had."""
    trace = scene.build()
    found = triage(trace, Range(0, end * MS), criteria_in(trace, **filters), 20).findings
    return [(row.comm, row.count) for row in map(finding_row, found)]


def reads(cpu, time, name, length):
    cpu.switch(time, name).sleeps(time, "read", state=UNINTERRUPTIBLE)
    cpu.disk_wakes(time + length, name).resumes(time + length, name).switch(time + length, None)


def test_only_the_threads_that_were_asked_for_are_victims(scene):
    keep_waiting(scene.cpus[0], 10, "api", 20)
    keep_waiting(scene.cpus[0], 100, "db", 50)
    assert listed(scene, threads=["api"]) == [("api", 1)]


@pytest.mark.parametrize("cpus", [[], [0]])
def test_a_name_stands_for_a_thread_only_until_the_exec_that_takes_it(scene, cpus):
    cpu = scene.cpus[0].switch(0, "shell").preempt(10, "hog").switch(30, "shell").exec(40, "sort")
    scene.tids["sort"] = scene.tids["shell"]
    cpu.has("sort").preempt(50, "hog").switch(100, "sort")
    assert listed(scene, threads=["shell"], cpus=cpus) == [("shell", 1)]


@pytest.mark.parametrize("cpus", [[], [0]])
def test_a_sleep_after_the_range_is_not_listed(scene, cpus):
    reads(scene.cpus[0], 10, "api", 20)
    reads(scene.cpus[0], 100, "api", 50)
    assert listed(scene, end=90, cpus=cpus) == [("api", 1)]


@pytest.mark.parametrize(("cpu", "kinds"), [(0, []), (1, ["disk"])])
def test_a_sleep_belongs_to_the_cpu_that_the_thread_next_ran_on(scene, cpu, kinds):
    scene.cpus[0].switch(0, "api").sleeps(10, "read", state=UNINTERRUPTIBLE).disk_wakes(60, "api")
    scene.cpus[1].switch(0, None).migrate(60.1, "api", 0, 1).resumes(60.1, "api")
    assert [finding_row(finding).cause_kind for finding in ranked(scene, cpus=[cpu]).findings] == kinds


def test_a_wait_for_a_cpu_whose_stream_is_cut_is_unfinished(scene):
    scene.cpus[0].switch(0, "api").preempt(10, "hog").stops(60)
    assert row_at(scene, "api", 50).unfinished


def test_an_interrupt_that_outlasts_the_trace_is_an_unfinished_delay(scene):
    scene.cpus[0].switch(0, "api").enter(10, HARD, 9)
    assert row_at(scene, "api", 50).unfinished


def test_a_sleep_that_the_trace_loses_sight_of_is_unfinished(scene):
    scene.cpus[0].switch(0, "api").switch(10, None, UNINTERRUPTIBLE).gap(60, 70)
    assert row_at(scene, "api", 50).unfinished


def test_a_sleep_is_unfinished_if_the_trace_ends_in_its_wake_up(scene):
    scene.cpus[0].switch(0, "api").switch(10, None, UNINTERRUPTIBLE).switch(20, "other").waking(300, "api")
    assert row_at(scene, "api", 50).unfinished


def test_a_sleep_whose_wake_up_is_seen_is_finished_though_the_run_after_it_is_too_short_to_show(scene):
    cpu = scene.cpus[0].switch(0, "api").switch(10, None, UNINTERRUPTIBLE)
    cpu.disk_wakes(60, "api").switch(60, "api").switch(60, None)
    assert not row_at(scene, "api", 50).unfinished


def marked(scene):
    trace = scene.build()
    delays = outliers(trace, triage(trace, trace.whole, criteria_in(trace), 20)).delays
    return ((delays["end"] - delays["begin"]) / MS).tolist()


@pytest.mark.parametrize("delay", [keep_waiting, reads])
def test_a_timeline_marks_each_delay_once_that_is_half_as_long_as_the_longest(scene, delay):
    for time, length in ((10, 8), (50, 5), (90, 3)):
        delay(scene.cpus[0], time, "api", length)
    assert marked(scene) == [8, 5]


@pytest.mark.parametrize(("prio", "lengths"), [(50, [20]), (Missing.VALUE, [])])
def test_a_kernel_thread_of_unknown_priority_is_not_taken_for_a_real_time_one(scene, prio, lengths):
    scene.prios["kworker/0:1"] = prio
    keep_waiting(scene.cpus[0], 10, "kworker/0:1", 20)
    assert marked(scene) == lengths

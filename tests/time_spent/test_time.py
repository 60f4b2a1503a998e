"""Breakdowns, periodic threads and comparisons."""

import numpy as np
import pytest

from analyses import open_trace
from analyses.detect.compare import Run, compare
from analyses.explain import breakdown as walking
from analyses.queries.sched.periodic import Cycles, period_of, periodic_stats
from tests.support.needs import BUNDLED, trace_path
from tests.support.scene import MS, Scene, thread


def opened(name):
    return open_trace(trace_path(name))


@pytest.mark.parametrize("budget", [walking.BUDGET, 300], ids=["exact", "estimated"])
@pytest.mark.parametrize("name", ["tour", "lost-events", "switch-only", "perf-sched"])
@pytest.mark.parametrize("within", [(), ("100ms", "333ms")])
def test_a_breakdown_adds_up_to_the_thread_s_life(monkeypatch, name, budget, within):
    monkeypatch.setattr(walking, "BUDGET", budget)
    trace = opened(name)
    for row in sorted(trace.threads(*within), key=lambda row: -row.switches)[:6]:
        assert sum(part.duration_ns for part in trace.breakdown(*within, thread=row.tid)) == row.alive_ns


def test_a_breakdown_goes_through_a_child_to_the_disk():
    scene = Scene(unit=MS, cpus=1)
    (cpu,) = scene.cpus
    cpu.switch(0, "make").fork(10, "cc").wakeup(10, "cc").sleeps(10, "wait4", "cc")
    cpu.sleeps(40, "fsync", state=2).disk_wakes(90, "cc").resumes(90, "cc").wake(95, "make").resumes(95, "make")
    trace = scene.build()
    found = walking.breakdown(trace, walking.lives(trace, [thread(trace, "make")], trace.range(0, 95 * MS)))
    assert [(row.kind, row.duration_ns / MS) for row in found.rows] == [("disk", 50), ("thread", 35), ("thread", 10)]
    assert found.rows[0].waiters == {"cc": 50 * MS}
    assert sum(phase.duration_ns for phase in found.phases) == 95 * MS


@pytest.mark.parametrize(
    ("gaps_us", "period_us"),
    [([1000, 1000, 2000, 3000, 7000] * 6, 1000), ([10_000, 11_300, 12_900, 14_200, 15_700, 17_100] * 5, None)],
)
def test_a_loop_that_skips_most_deadlines_is_periodic_and_one_that_drifts_is_not(gaps_us, period_us):
    deadlines = np.cumsum(gaps_us) * 1000
    assert period_of(Cycles(deadlines, np.zeros_like(deadlines), 120)) == (period_us and period_us * 1000)


def test_a_periodic_thread_has_its_period_lateness_and_missed_periods():
    scene = Scene(end=400, unit=MS, cpus=1)
    (cpu,) = scene.cpus
    cpu.switch(0, "loop")
    now = 1
    for deadline in [*range(10, 200, 10), *range(220, 400, 10)]:
        late = 24 if deadline == 190 else 1
        cpu.call(now, "clock_nanosleep").arm(now, deadline).switch(now, None)
        cpu.timer_wakes(deadline, "loop").resumes(deadline + late, "loop")
        now = deadline + late + 1
    trace = scene.build()
    (row,) = periodic_stats(trace, trace.whole)
    assert (row.period_ns, row.count, row.missed) == (10 * MS, 37, 2)
    assert (row.p50_ns, row.max_ns, row.max_begin_ns) == (MS, 24 * MS, 190 * MS)
    assert sum(row.histogram.values()) == 37


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        ("quiet", "slow-disk", "vdb"),
        ("quiet", "slow-irq", "slowdev"),
        ("stalls/calm-services/lttng", "stalls/redis-keys/lttng", "redis-server"),
    ],
)
def test_a_comparison_leads_with_what_went_wrong(before, after, name):
    good, bad = opened(before), opened(after)
    assert name in good.compare(bad)[0].name
    assert bad.compare(good)[0].change_ns == -good.compare(bad)[0].change_ns


def test_healthy_runs_differ_in_nothing(lttui):
    quiet = opened("quiet")
    assert quiet.compare(quiet) == []
    halves = lttui("compare", BUNDLED / "quiet", "--before", "200ms..450ms", "--after", "450ms..700ms")
    assert "Nothing differs" in halves.out


def test_two_ranges_of_one_trace_are_compared():
    assert opened("tour").compare(before=("700ms", "800ms"), after=("800ms", "900ms"))[0].name == "slowdev"


def test_a_comparison_needs_two_sides(lttui):
    assert "Name a second trace" in lttui("compare", BUNDLED / "quiet").error
    assert "takes two times" in lttui("compare", BUNDLED / "quiet", "--before", "1s", "--after", "..2s").error


@pytest.mark.parametrize(("holder", "differs"), [("hog-2", False), ("backup", True)])
def test_a_stall_of_the_same_length_differs_only_if_its_cause_does(holder, differs):
    def run(culprit):
        scene = Scene(end=2000, unit=MS)
        scene.prios[culprit] = 10
        scene.cpus[0].switch(0, "api").preempt(10, culprit).switch(110, "api")
        trace = scene.build()
        return Run(trace, trace.whole)

    rows = compare(run("hog-1"), run(holder)).leading
    assert [(row.name, row.change_ns) for row in rows] == [("backup", 100 * MS), ("hog-1", -100 * MS)] * differs

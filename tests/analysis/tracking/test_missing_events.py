"""No delay is invented across lost events, a gap, a stream that is cut short or one that is missing."""

import pytest

from analyses.detect.order.rows import finding_row
from analyses.model.recording import Family
from analyses.model.tables import Status
from analyses.queries.criteria import Criteria
from analyses.queries.sched.irqs import irq_stats
from tests.analysis.stories import diagnosis, ranked, stalls
from tests.support.scene import HARD, MS, UNINTERRUPTIBLE, Scene, delays, statuses


def preempted():
    """`app` waits behind `hog` on CPU 0 from 10 ms on."""
    scene = Scene(unit=MS)
    scene.cpus[0].switch(0, "app").preempt(10, "hog")
    scene.cpus[1].switch(0, "other")
    return scene, *scene.cpus


def listed(scene):
    """In the background too."""
    return [(*diagnosis(row), *["uncertain"] * row.uncertain) for row in map(finding_row, ranked(scene).findings)]


def test_a_wait_that_is_open_at_the_end_of_a_whole_trace_counts():
    scene, *_ = preempted()
    assert listed(scene) == [("app", "thread", "hog", 90)] and stalls(scene)[0].unfinished


@pytest.mark.parametrize("cpu", [0, 1])
def test_an_unfinished_wait_that_overlaps_a_loss_on_any_cpu_is_unknown(cpu):
    scene, *cpus = preempted()
    cpus[cpu].discards(20, 30)
    assert listed(scene) == []
    assert statuses(scene.build(), "app", MS) == [(0, Status.RUNNING), (10, Status.UNKNOWN)]


def test_an_unfinished_interrupt_that_overlaps_a_loss_is_no_delay():
    scene = Scene(unit=MS)
    scene.cpus[0].switch(0, "app").discards(5, 30).enter(10, HARD, 9)
    assert listed(scene) == []


@pytest.mark.parametrize("cpu", [0, 1])
def test_a_wait_counts_only_until_a_stream_is_cut(cpu):
    scene, *cpus = preempted()
    cpus[cpu].stops(25)
    trace = scene.build()
    assert delays(trace, "app", MS) == [(10, 25)]
    assert statuses(trace, "app", MS)[-1] == (25, Status.UNKNOWN)


def test_a_wait_does_not_span_a_gap_in_its_cpus_stream():
    scene, cpu, _ = preempted()
    cpu.gap(20, 80).switch(90, "app")
    assert delays(scene.build(), "app", MS) == [(10, 20)]


def test_a_wake_up_for_a_cpu_that_is_not_followed_starts_no_wait():
    scene = Scene(unit=MS)
    scene.cpus[0].switch(0, "app").switch(5, None).gap(10, 50).switch(90, "app")
    scene.cpus[1].switch(0, "other").wake(20, "app", 0)
    assert delays(scene.build(), "app") == []


def test_a_wait_that_spans_a_loss_and_is_not_contradicted_is_uncertain():
    scene, cpu, other = preempted()
    other.discards(20, 30)
    cpu.switch(50, "app")
    assert listed(scene) == [("app", "thread", "hog", 40, "uncertain")]


def test_nothing_is_explained_through_lost_events():
    scene, cpu, _ = preempted()
    cpu.discards(20, 50).switch(50, "app")
    assert listed(scene) == [("app", "unknown", "lost events", 40, "uncertain")]


def test_an_uncertain_delay_ranks_below_a_shorter_certain_one_and_still_stands_out():
    scene, cpu, other = preempted()
    cpu.switch(50, "app")
    other.discards(20, 30).irq(60, 62)
    result = ranked(scene)
    assert [finding.worst.wait.length for finding in result.findings] == [2 * MS, 40 * MS]
    assert result.notable is result.findings[1]


@pytest.mark.parametrize(
    "evidence",
    [
        lambda cpu: cpu.switch(20, None),
        lambda cpu: cpu.has("third").switch(40, "hog"),
        lambda cpu: cpu.wake(49.5, "app"),
        lambda cpu: cpu.migrate(40, "app", 1, 0),
    ],
    ids=["its CPU went idle", "switches are missing", "it was woken", "it came from another CPU"],
)
def test_a_contradicted_wait_that_overlaps_a_loss_is_not_reported(evidence):
    scene, cpu, other = preempted()
    other.discards(15, 45)
    evidence(cpu).switch(50, "app")
    assert all(begin >= 49 for begin, _ in delays(scene.build(), "app", MS))


def test_a_wake_up_and_a_switch_in_on_either_side_of_a_loss_on_an_idle_cpu_are_not_paired():
    scene = Scene(unit=MS)
    scene.cpus[0].switch(0, "app").switch(5, None).discards(8, 90).wake(10, "app").switch(80, "app")
    assert listed(scene) == []


def test_sched_waking_is_not_paired_with_a_sched_wakeup_beyond_a_loss():
    scene = Scene(unit=MS)
    cpu = scene.cpus[0].switch(0, "app").discards(2, 70).waking(5, "app").switch(10, "hog")
    cpu.wakeup(80, "app").switch(82, "app")
    assert delays(scene.build(), "app", MS) == [(80, 82)]


def test_a_timer_is_not_overdue_if_a_later_start_may_have_been_lost():
    scene = Scene(unit=MS)
    cpu = scene.cpus[0].switch(0, "app").arm(5, 20).switch(10, None).discards(15, 60)
    cpu.timer_wakes(70, "app").switch(71, "app")
    assert delays(scene.build(), "app", MS) == [(70, 71)]


def test_a_thread_that_a_missing_cpu_may_have_pulled_is_not_called_throttled():
    scene, cpu, other = preempted()
    other.has_stream = False
    cpu.wake(12, "far", 1).switch(15, None).switch(90, "app")
    assert listed(scene) == []
    assert [(loss.cpu, loss.reason) for loss in scene.build().facts.losses] == [(1, "no stream")]


def test_a_sleeper_that_ran_on_a_cpu_whose_stream_was_cut_did_not_sleep_throughout():
    scene = Scene(unit=MS)
    scene.cpus[1].switch(0, "other").stops(20)
    scene.cpus[0].switch(0, "app").switch(10, None, UNINTERRUPTIBLE).disk_wakes(90, "app", 1)
    trace = scene.build()
    assert listed(scene) == []
    assert (10, Status.UNKNOWN) in statuses(trace, "app", MS)


def test_a_blocked_wait_that_overlaps_a_loss_is_not_reported():
    scene = Scene(unit=MS)
    scene.cpus[1].discards(20, 30)
    scene.cpus[0].switch(0, "app").switch(10, None, UNINTERRUPTIBLE).disk_wakes(90, "app").switch(90, "app")
    assert listed(scene) == []


def test_interrupts_in_a_loss_window_are_counted_and_marked_and_cut_ones_are_not():
    scene = Scene()
    scene.cpus[0].irq(10, 20).discards(30, 50).irq(40, 45).irq(50, 60).enter(90, HARD, 9)
    scene.cpus[1].irq(40, 45)
    trace = scene.build()
    (row,) = irq_stats(trace, trace.whole, Criteria())
    assert (row.count, row.uncertain_count) == (4, 1)


@pytest.mark.parametrize(("last_waker", "matters"), [("thread", False), ("disk", True)])
def test_without_syscalls_a_thread_that_only_ever_waits_uninterruptibly_may_be_a_driver_at_rest(last_waker, matters):
    scene = Scene(end=600, unit=MS, without=[Family.SYSCALLS, Family.STATE_DUMP])
    driver, client = scene.cpus[0].switch(0, "fb0"), scene.cpus[1].switch(0, "display")
    for time in range(5, 50, 5):
        client.wake(time, "fb0", 0)
        driver.switch(time - 4, None, UNINTERRUPTIBLE).switch(time + 0.1, "fb0")
    client.disk_wakes(500, "fb0", 0) if last_waker == "disk" else client.wake(500, "fb0", 0)
    driver.switch(46, None, UNINTERRUPTIBLE).switch(500.1, "fb0")
    assert any(row.duration_ns > 400 * MS for row in stalls(scene)) == matters

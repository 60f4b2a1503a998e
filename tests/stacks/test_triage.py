"""Stacks say where a delay's victim and its causes were, and settle what events leave open."""

import pytest

from analyses.detect.lookup import findings_at
from analyses.detect.order.rows import finding_row
from analyses.model.recording import Family
from analyses.queries.stacks.tallies import tallies
from tests.analysis.recordings.test_corpus_stalls import foreground
from tests.support.scene import HARD, HRTIMER, MS, SLEEPING, SOFTIRQ, UNINTERRUPTIBLE, Scene, thread

ASLEEP = "__traceiter_sched_switch __schedule schedule"


def explained(scene, name="worker", at=50):
    trace = scene.build()
    return finding_row(findings_at(trace, [thread(trace, name)], at * MS)[0][0])


def locked(*samples):
    scene = Scene(unit=MS)
    first, second = scene.cpus
    first.has("worker").locks(10).switch(10, None).under(f"{ASLEEP} futex_wait | pthread_mutex_lock serve main")
    second.has("refresher").returns(0).samples(1, 9, "| warm_up main")
    for part in samples:
        second.samples(*part)
    second.wake(90, "worker", 0).switch(95, None)
    first.resumes(91, "worker").switch(95, None)
    return scene


def test_the_sentence_names_the_programs_own_function_for_victim_and_cause():
    row = explained(locked((10, 40, "| hash rebuild main"), (40, 65, "| sort rebuild main"), (65, 89, "| log main")))
    victim, cause = row.summary.split(": ")
    assert victim == "worker waited 81.0 ms on a lock in futex under serve"
    assert cause == "refresher was working for 80.0 ms (99%), mostly in rebuild"
    assert row.stack == [*ASLEEP.split(), "futex_wait", "pthread_mutex_lock", "serve", "main"]
    assert row.causes[0].stack == ["hash", "rebuild", "main"]


def test_a_few_samples_give_a_stack_but_no_claim():
    row = explained(locked((10, 12, "| rebuild main")))
    assert row.causes[0].stack == ["rebuild", "main"] and "mostly" not in row.summary


def test_samples_from_outside_the_delay_do_not_count():
    assert explained(locked()).causes[0].stack is None


def test_a_softirq_has_the_samples_taken_in_it_although_the_clock_samples_in_a_timer():
    scene = Scene(unit=MS, cpus=1)
    cpu = scene.cpus[0].has("worker").returns(0).samples(1, 9, "| work").enter(10, SOFTIRQ, 3)
    for time in range(11, 80):
        cpu.expire(time).samples(time, time + 1, "memcpy eth_poll net_rx_action").expired(time)
    cpu.leave(80, SOFTIRQ, 3).switch(90, None)
    assert explained(scene).summary.endswith("softirq NET_RX held CPU 0 for 70.0 ms (100%), mostly in eth_poll")


def woken_by(stack, state, waker, call=None, without=()):
    scene = Scene(unit=MS, without=without)
    first, second = scene.cpus
    first.has("worker")
    if Family.SYSCALLS not in without:
        first.call(5, call) if call else first.returns(5)
    first.switch(10, None, state)
    if stack:
        first.under(f"{ASLEEP} {stack}")
    if waker == HRTIMER:
        first.timer_wakes(90, "worker")
    elif waker:
        second.has(waker).call(1, "write").wake(90, "worker", 0).switch(95, None)
    else:
        first.wake(90, "worker")
    first.switch(91, "worker").switch(95, None)
    return scene


NO_CALLS = (Family.SYSCALLS, Family.RECLAIM, Family.DISK, Family.FREEZER)


@pytest.mark.parametrize(
    ("stack", "state", "waker", "kind", "words"),
    [
        ("rwsem_down_read_slowpath exc_page_fault", UNINTERRUPTIBLE, "mapper", "thread", "kernel lock in a page fault"),
        ("io_schedule filemap_fault exc_page_fault", UNINTERRUPTIBLE, None, "disk", "page fault under filemap_fault"),
        ("reclaim_throttle try_to_free_pages", UNINTERRUPTIBLE, HRTIMER, "reclaim", "in direct reclaim"),
        ("mem_cgroup_handle_over_high", UNINTERRUPTIBLE, HRTIMER, "reclaim", "for a memory limit"),
        (
            "balance_dirty_pages ksys_write",
            UNINTERRUPTIBLE,
            HRTIMER,
            "disk",
            "in write under balance_dirty_pages: it was held",
        ),
        ("get_signal exit_to_user_mode_prepare", SLEEPING, "runtime", "stopped", "was frozen by runtime"),
        ("__wait_rcu_gp synchronize_rcu", UNINTERRUPTIBLE, "other", "rcu", "grace period"),
    ],
)
def test_a_kernel_stack_tells_what_no_event_does(stack, state, waker, kind, words):
    row = foreground(woken_by(stack, state, waker, without=NO_CALLS).build())[0]
    assert (row.comm, row.cause_kind) == ("worker", kind) and words in row.summary


@pytest.mark.parametrize(("call", "guess"), [(None, "likely short of memory"), ("write", "likely held back")])
def test_a_stack_that_shows_something_else_overrules_a_guess(call, guess):
    assert guess in explained(woken_by(None, UNINTERRUPTIBLE, HRTIMER, call)).summary
    summary = explained(woken_by("msleep reset_device", UNINTERRUPTIBLE, HRTIMER, call)).summary
    assert "under reset_device" in summary and "likely" not in summary and "page fault" not in summary


def test_a_wait_with_a_stack_ends_where_the_trace_loses_sight_of_it():
    scene = Scene(unit=MS, cpus=1)
    scene.cpus[0].has("worker").switch(10, None).under("schedule").gap(30, 60).switch(70, "worker")
    trace = scene.build()
    assert [tally.duration_ns for tally in tallies(trace, trace.whole)] == [20 * MS]


@pytest.mark.parametrize(
    ("stack", "state", "waker", "found"),
    [
        ("handle_userfault exc_page_fault", SLEEPING, "pager", ("thread", "pager")),
        ("io_schedule __lock_page", UNINTERRUPTIBLE, "reader", ("thread", "reader")),
        ("io_schedule_timeout balance_dirty_pages", UNINTERRUPTIBLE, None, ("disk", "dirty page limit")),
    ],
)
def test_a_freeze_or_a_disk_is_no_guess_where_the_stack_or_the_waker_says_more(stack, state, waker, found):
    row = explained(woken_by(stack, state, waker, without=[Family.DISK]))
    assert (row.cause_kind, row.cause_name) == found


@pytest.mark.parametrize(
    ("stack", "kind"), [("wait_for_completion", "disk"), ("synchronize_rcu_expedited", "rcu"), ("mutex_lock", "device")]
)
def test_a_device_is_not_taken_for_a_disk_if_the_stack_shows_another_wait(stack, kind):
    scene = Scene(unit=MS, without=[Family.DISK])
    cpu = scene.cpus[0].has("worker").sleeps(10, "ioctl", state=UNINTERRUPTIBLE).under(f"{ASLEEP} {stack}")
    cpu.enter(90, HARD, 9).wake(90, "worker").leave(90, HARD, 9).resumes(90, "worker")
    assert explained(scene).cause_kind == kind

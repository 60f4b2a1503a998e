"""The words for each kind of delay. Most scenes are borrowed from the test that checks their diagnosis."""

from functools import partial

import pytest

from analyses.describe.words import label
from analyses.detect.lookup import findings_at
from analyses.detect.order.rows import finding_row
from tests.analysis import plots
from tests.analysis.detect import test_habits as habits
from tests.analysis.detect import test_ranking as ranking
from tests.analysis.explain import test_blocked_causes as blocked
from tests.analysis.explain import test_causes as causes
from tests.analysis.explain import test_cpu_causes as cpu
from tests.analysis.stories import ranked, told
from tests.analysis.tracking.test_missing_events import preempted
from tests.support.scene import MS, Scene, thread

SENTENCES = [
    (
        causes.test_a_wait_is_shared_between_the_thread_on_the_cpu_and_its_interrupts,
        "victim ran 20.0 ms late: hog held CPU 0 for 17.0 ms (85%)",
    ),
    (
        blocked.test_a_request_is_split_into_queue_and_service_and_names_who_was_ahead,
        "wal waited 173 ms in fdatasync for disk 8:0, queued for 171 ms and served in 2.00 ms, behind 2.0 MiB "
        "written by backup",
    ),
    (
        blocked.test_without_wake_ups_a_sleep_is_matched_with_its_own_request,
        "wal waited 140 ms for what was likely disk 8:0",
    ),
    (blocked.test_the_path_goes_through_a_journal_thread_to_the_disk, "app waited 80.0 ms in fsync for disk 8:0"),
    (
        blocked.test_an_interruptible_wait_for_the_disk_counts_when_it_is_far_longer_than_usual,
        "store waited 115 ms in io_uring_enter for disk 8:0",
    ),
    (
        blocked.test_a_fault_that_waits_for_the_address_space_blames_the_long_munmap,
        "render waited 31.0 ms in a page fault: trim was working in munmap for 30.0 ms (97%)",
    ),
    (
        blocked.test_a_mutex_needs_no_history_and_its_holder_s_sleep_is_named,
        "worker waited 201 ms in futex: holder chose to sleep for 200 ms (99%)",
    ),
    (
        blocked.test_a_sleep_outside_any_call_that_a_write_ends_is_likely_a_freeze,
        "matcher waited 32.0 ms: it was likely frozen by runc for 31.0 ms (97%)",
    ),
    (
        blocked.test_a_wait_that_the_rcu_softirq_ends_is_a_grace_period,
        "sniffer waited 30.0 ms in setsockopt for an RCU grace period",
    ),
    (
        blocked.test_a_thaw_event_makes_a_frozen_cgroup_certain,
        "api waited 190 ms: it was frozen by runc for 190 ms (99%)",
    ),
    (
        blocked.test_a_wait_on_a_kernel_lock_is_not_taken_for_the_disk,
        "wal waited 140 ms on a kernel lock in fsync: 140 ms (100%) cannot be explained, as wake-ups were not recorded",
    ),
    (
        cpu.test_silence_on_all_cpus_while_one_is_in_user_code_is_the_machine,
        "stepper ran 7.00 ms late: the whole machine was likely paused for 7.00 ms (100%), as all CPUs fell silent"
        " together",
    ),
    (
        cpu.test_a_wake_up_just_before_the_switch_out_starts_the_wait_there,
        "compositor ran 18.0 ms late: encoder held CPU 0 for 18.0 ms (100%)",
    ),
    (
        cpu.test_a_crowd_is_counted_by_process,
        "ui ran 30.0 ms late: it queued for 30.0 ms (100%) behind 6 threads (6 cc1 processes)",
    ),
    (
        habits.test_a_write_to_a_full_pipe_is_a_stall_of_the_reader_s_making,
        "api waited 291 ms in write: shipper chose to sleep for 290 ms (99%)",
    ),
    (
        habits.test_many_short_preemptions_add_up_to_one_long_turn,
        "ui took 100 ms for work that usually takes 2.00 ms: hog held CPU 0 for 98.0 ms (98%)",
    ),
    (
        habits.test_a_pause_in_an_event_loop_is_no_rest,
        "server waited 300 ms in clock_nanosleep: it chose to sleep for 300 ms (100%)",
    ),
    (
        habits.test_a_client_of_a_server_that_is_often_still_awake_is_late_too,
        "client waited 300 ms in ppoll: server was working for 300 ms (99%)",
    ),
    (
        partial(habits.test_a_slow_answer_is_the_client_s_stall_and_the_server_s_work, pause=10),
        "client waited 200 ms in recvfrom: server was working for 200 ms (99%)",
    ),
    (
        partial(habits.test_a_slow_answer_is_the_client_s_stall_and_the_server_s_work, pause=0),
        "client waited 200 ms in recvfrom: server was working for 200 ms (99%)",
    ),
    (
        partial(habits.test_naps_after_a_file_lock_was_refused_are_no_rests, ret=-11, rows=1),
        "ui took 100 ms for work that usually takes 2.00 ms: it was refused a file lock, and slept for 100 ms "
        "(100%) between tries",
    ),
]


@pytest.fixture
def scene():
    return Scene(end=2000, cpus=3, unit=MS)


@pytest.mark.parametrize(("play", "sentence"), SENTENCES, ids=[sentence[:40] for _, sentence in SENTENCES])
def test_the_first_row_s_sentence(scene, play, sentence):
    play(scene)
    assert told(scene)[0] == sentence


def test_a_second_culprit_of_the_same_name_is_told_apart(scene):
    scene.cpus[0].switch(0, "pool").wake(10, "victim").switch(25, "pool#2").switch(30, "victim")
    labels = map(label, ranked(scene).findings[0].explanation.causes)
    assert list(labels) == ["pool on the CPU", "pool (102) on the CPU"]


def test_a_running_thread_is_said_to_be_running(scene):
    ranking.test_a_running_thread_is_said_to_be_running_and_no_other_wait_is_explained(scene)
    trace = scene.build()
    (finding,), (note,) = findings_at(trace, [thread(trace, "app")], 50 * MS)
    assert finding_row(finding).summary.startswith("app was running on CPU 0 for 50.0 ms")
    assert note.endswith("running on CPU 0 for 20.0 ms, in munmap")


def test_a_wait_that_is_open_at_the_end_took_at_least_so_long():
    scene, *_ = preempted()
    assert told(scene) == ["app waited at least 90.0 ms for a CPU: hog held CPU 0 for 90.0 ms (100%)"]


def test_a_wait_that_spans_a_loss_has_a_caveat_and_so_has_the_headline():
    scene, own, other = preempted()
    own.switch(50, "app")
    other.discards(20, 30).irq(60, 62)
    assert told(scene)[1] == "app ran 40.0 ms late: hog held CPU 0 for 40.0 ms (100%); uncertain, as events were lost"
    assert ranked(scene).headline.startswith("lttui cannot be sure, but app ran 40.0 ms late")


def test_a_wait_that_lies_mostly_in_a_loss_may_not_have_been_one():
    scene, own, _ = preempted()
    own.discards(20, 50).switch(50, "app")
    assert told(scene) == [
        "app may have run up to 40.0 ms late: 30.0 ms (75%) cannot be explained, as events were lost"
    ]


@pytest.mark.parametrize(("length", "is_calm"), [(12, True), (30, False)])
def test_the_headline_says_when_nothing_stands_out(scene, length, is_calm):
    plots.keep_waiting(scene.cpus[0], 100, "victim", length)
    assert ranked(scene).headline.startswith("Nothing stands out") == is_calm

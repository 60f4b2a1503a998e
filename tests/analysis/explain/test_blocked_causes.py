"""Where the path of a blocked thread ends. Times are in milliseconds."""

import pytest

from analyses.model.recording import Family
from analyses.model.records import Kind, Named, Record
from analyses.model.tables import Reclaim
from tests.analysis.plots import answered_from_afar, behind_a_backup, timer_sends
from tests.analysis.stories import diagnoses, diagnosis, diagnosis_at, naps, row_at, stalls
from tests.support.scene import HARD, MS, NET_RX, SOFTIRQ, STOPPED, TIMER, UNINTERRUPTIBLE, Scene

SIGSTOP = 19


@pytest.fixture
def scene():
    return Scene(end=300, cpus=3, unit=MS)


def test_a_request_is_split_into_queue_and_service_and_names_who_was_ahead(scene):
    behind_a_backup(scene)
    (row,) = stalls(scene)
    assert diagnosis(row) == ("wal", "disk", "8:0", 173)
    (cause,) = row.causes
    assert (cause.queued_ns, cause.service_ns, cause.behind[0].bytes) == (171 * MS, 2 * MS, 2 << 20)
    assert "backup" in row.advice


def test_without_wake_ups_a_sleep_is_matched_with_its_own_request(scene):
    scene.lacks(Family.WAKEUPS, Family.WAKERS)
    cpu = scene.cpus[0].switch(0, "wal").request(10, Kind.DISK_ISSUE).switch(10, None, UNINTERRUPTIBLE)
    cpu.request(150, Kind.DISK_DONE).switch(150, "wal")
    assert diagnoses(scene) == [("wal", "disk", "8:0", 140)]


def test_the_path_goes_through_a_journal_thread_to_the_disk(scene):
    scene.cpus[0].switch(0, "app").call(10, "fsync").wake(10, "jbd2/sda1-8", 1).switch(10, None, UNINTERRUPTIBLE)
    journal = scene.cpus[1].switch(10, "jbd2/sda1-8").switch(11, None, UNINTERRUPTIBLE)
    journal.disk_wakes(89, "jbd2/sda1-8").switch(89, "jbd2/sda1-8").wake(90, "app", 0)
    scene.cpus[0].resumes(90.01, "app")
    assert diagnoses(scene) == [("app", "disk", "8:0", 80)]


def test_an_irq_thread_is_only_the_disk_s_messenger(scene):
    scene.cpus[0].switch(0, "recorder").sleeps(10, "fsync", state=UNINTERRUPTIBLE).resumes(54.1, "recorder")
    cpu = scene.cpus[1].switch(0, "encoder").irq(53.8, 53.9, 45, ret=2).wake(53.9, "irq/45-nvme")
    cpu.preempt(53.9, "irq/45-nvme").request(54, Kind.DISK_DONE).wake(54, "recorder", 0).switch(54, "encoder")
    assert stalls(scene)[0].cause_kind == "disk"


def test_an_interruptible_wait_for_the_disk_counts_when_it_is_far_longer_than_usual(scene):
    cpu = scene.cpus[0].switch(0, "store")
    for time, length in [(10 * number, 1) for number in range(1, 9)] + [(100, 115)]:
        naps(cpu, time - 5, "store", time).call(time, "io_uring_enter").request(time, Kind.DISK_ISSUE)
        cpu.switch(time, None).disk_wakes(time + length, "store").resumes(time + length, "store")
    assert diagnoses(scene) == [("store", "disk", "8:0", 115)]


def test_a_fault_that_waits_for_the_address_space_blames_the_long_munmap(scene):
    scene.cpus[0].switch(0, "render").returns(1).switch(10, None, UNINTERRUPTIBLE).switch(41, "render")
    scene.cpus[1].switch(0, "trim").call(9, "munmap").wake(40, "render", 0).returns(40)
    assert diagnoses(scene) == [("render", "thread", "trim", 31)]


def test_a_thread_may_wake_another_from_its_own_page_fault(scene):
    scene.cpus[0].switch(0, "render").returns(1).switch(10, None, UNINTERRUPTIBLE).switch(41, "render")
    scene.cpus[1].switch(0, "loader").returns(1).wake(40, "render", 0)
    assert stalls(scene)[0].cause_name == "loader"


def test_with_only_some_syscalls_recorded_a_thread_outside_them_may_still_be_the_waker():
    scene = Scene(unit=MS, without=[Family.SYSCALLS])
    scene.cpus[0].switch(0, "ui").switch(10, None).switch(47, "ui")
    scene.cpus[1].switch(0, "fonts").call(2, "openat").returns(3).wake(46, "ui", 0)
    assert row_at(scene, "ui", 20).cause_name == "fonts"


def test_the_flags_of_a_wake_up_tell_an_unrecorded_interrupt_from_the_thread_that_it_hit():
    scene = Scene(unit=MS, without=[Family.HARD_IRQS, Family.SOFTIRQS, Family.DISK, Family.SYSCALLS])
    scene.cpus[0].switch(0, "indexer").switch(10, None, UNINTERRUPTIBLE).switch(51, "indexer")
    scene.cpus[1].switch(0, "cruncher").waking(50, "indexer", 0, context=0x08)
    assert "cruncher" not in [cause.name for cause in stalls(scene)[0].causes]


def test_a_mutex_needs_no_history_and_its_holder_s_sleep_is_named(scene):
    scene.cpus[0].switch(0, "worker").locks(10).switch(10, None).resumes(211, "worker")
    naps(scene.cpus[1].switch(0, "holder"), 5, "holder", 210).call(210, "futex").wake(210, "worker", 0)
    assert diagnoses(scene) == [("worker", "sleep", "holder", 201)]


@pytest.mark.parametrize("has_signals", [True, False])
def test_a_stopped_thread_names_who_stopped_it(scene, has_signals):
    profiler = scene.cpus[1].switch(0, "profiler").call(9, "kill")
    (profiler.signal(9, "server", SIGSTOP) if has_signals else profiler).wake(60, "server", 0)
    scene.cpus[0].switch(0, "server").switch(10, None, STOPPED).switch(61, "server")
    (row,) = stalls(scene)
    assert (row.comm, row.cause_kind, row.cause_name) == ("server", "stopped", "profiler")


def test_a_sleep_outside_any_call_that_a_write_ends_is_likely_a_freeze(scene):
    scene.cpus[0].switch(0, "matcher").returns(1).switch(10, None).switch(42, "matcher")
    scene.cpus[1].switch(0, "runc").call(9, "write").returns(11).call(40, "write").wake(41, "matcher", 0).returns(42)
    assert diagnoses(scene) == [("matcher", "stopped", "runc", 32)]


def test_a_waker_that_is_busy_in_compaction_is_short_of_memory(scene):
    scene.cpus[0].switch(0, "ui").locks(10).switch(10, None).resumes(116, "ui")
    scene.cpus[1].switch(0, "layout").reclaims(11, 114, Reclaim.COMPACTION).call(115, "futex").wake(115, "ui", 0)
    (row,) = stalls(scene)
    assert (row.cause_kind, row.cause_name) == ("reclaim", "memory compaction") and "layout" in row.summary


def test_the_nap_after_a_group_s_reclaim_is_the_memory_limit(scene):
    cpu = scene.cpus[0].switch(0, "ingest").returns(1).reclaims(9, 10, Reclaim.GROUP).arm(10, 90)
    cpu.switch(10, None, UNINTERRUPTIBLE).timer_wakes(90, "ingest").switch(90, "ingest")
    assert [(row.cause_kind, row.cause_name) for row in stalls(scene)] == [("reclaim", "reclaim for a memory limit")]


def test_a_nap_in_a_write_is_likely_the_dirty_page_limit(scene):
    cpu = scene.cpus[0].switch(0, "log").sleeps(10, "write", state=UNINTERRUPTIBLE)
    cpu.softirq_wakes(210, "log", vector=TIMER).resumes(210, "log")
    assert [row.cause_name for row in stalls(scene)] == ["dirty page limit"]


def test_a_wait_that_the_rcu_softirq_ends_is_a_grace_period(scene):
    cpu = scene.cpus[0].switch(0, "sniffer").sleeps(10, "setsockopt", state=UNINTERRUPTIBLE)
    cpu.softirq_wakes(40, "sniffer", vector=9).resumes(40, "sniffer")
    assert diagnoses(scene) == [("sniffer", "rcu", "grace period", 30)]


@pytest.mark.parametrize(("has_packets", "device"), [(False, "eth0-rx"), (True, "eth0")])
def test_a_wait_that_a_network_card_ends_is_the_network_and_no_sleep(scene, has_packets, device):
    cpu = scene.cpus[0].switch(0, "curl").sleeps(10, "recvfrom")
    cpu.enter(90, HARD, 30, "eth0-rx").raises(90, NET_RX).leave(90, HARD, 30).enter(90, SOFTIRQ, NET_RX)
    (cpu.packet(90, "eth0") if has_packets else cpu).wake(90, "curl").leave(90, SOFTIRQ, NET_RX).resumes(90, "curl")
    row = row_at(scene, "curl", 50)
    assert (row.cause_kind, row.cause_name) == ("network", device)


@pytest.mark.parametrize(
    ("without", "time", "is_resent", "words"),
    [
        ([Family.RETRANSMISSIONS], 50, False, "likely a retransmission"),
        ([], 210, True, "the network: a retransmission"),
        ([], 50, True, "the network: a retransmission"),
        ([], 210, False, "likely a retransmission"),
        ([], 50, False, "likely a delayed ACK"),
    ],
)
def test_a_packet_that_a_timer_sends_is_a_retransmission_if_an_event_says_so(without, time, is_resent, words):
    scene = Scene(end=300, unit=MS, without=without)
    timer_sends(scene.cpus[0].switch(0, "client").sleeps(10, "connect"), time, is_resent)
    (row,) = stalls(scene)
    assert (row.cause_kind, row.cause_name) == ("network", "delayed ACK" if "ACK" in words else "retransmission")
    assert words in row.summary


@pytest.mark.parametrize(("tries", "name"), [([215], "retransmission"), ([100], "eth0"), (range(20, 220, 13), "eth0")])
def test_an_answer_from_afar_is_put_down_to_a_lone_retransmission_just_before_it(scene, tries, name):
    answered_from_afar(scene, 220, tries)
    assert [row.cause_name for row in stalls(scene)] == [name]


def test_a_thaw_event_makes_a_frozen_cgroup_certain(scene):
    scene.cpus[0].switch(0, "api").returns(1).switch(10, None).switch(200.1, "api")
    scene.cpus[1].switch(150, "runc").call(190, "write").add(Record, Kind.THAW, 191).wake(200, "api", 0)
    assert diagnosis_at(scene, "api", 100) == ("api", "stopped", "runc", 190)


def test_a_wait_on_a_kernel_lock_is_not_taken_for_the_disk(scene):
    scene.lacks(Family.WAKEUPS, Family.WAKERS)
    cpu = scene.cpus[0].switch(0, "wal").call(9, "fsync").request(10, Kind.DISK_ISSUE)
    cpu.add(Named, Kind.LOCK_BEGIN, 10, number=32).switch(10, None, UNINTERRUPTIBLE)
    cpu.request(150, Kind.DISK_DONE).switch(150, "wal")
    assert diagnoses(scene) == [("wal", "unknown", "wake-ups not recorded", 140)]


def test_input_that_a_starved_ksoftirqd_holds_up_is_late(scene):
    scene.prios["dsp"] = 10
    scene.cpus[0].switch(0, "feed").sleeps(1, "epoll_wait").resumes(72.1, "feed")
    cpu = scene.cpus[1].switch(0, "dsp").enter(10, HARD, 30).raises(10, NET_RX).leave(10, HARD, 30)
    cpu.wake(10, "ksoftirqd/1").switch(72, "ksoftirqd/1").softirq_wakes(72, "feed", 0)
    (row,) = stalls(scene)
    assert (row.comm, row.begin_ns, row.cause_kind, row.cause_name) == ("feed", 10 * MS, "thread", "dsp")


def test_the_flushes_around_a_journal_s_commit_are_time_on_the_device(scene):
    cpu = scene.cpus[0].switch(0, "wal").call(10, "fsync").request(10, Kind.DISK_ISSUE, -1, 0)
    cpu.switch(10, None, UNINTERRUPTIBLE).request(40, Kind.DISK_DONE, -1, 0)
    cpu.request(40, Kind.DISK_ISSUE).request(41, Kind.DISK_DONE).request(50, Kind.DISK_ISSUE, -1, 0)
    cpu.request(90, Kind.DISK_DONE, -1, 0).disk_wakes(90, "wal", sectors=0).resumes(90, "wal")
    (cause,) = stalls(scene)[0].causes
    assert (cause.queued_ns, cause.service_ns) == (10 * MS, 70 * MS)


def test_a_wait_is_not_split_if_most_of_it_is_for_a_request_whose_issue_is_unseen(scene):
    scene.cpus[0].switch(0, "app").call(10, "fsync").wake(10, "jbd2/sda1-8", 1).switch(10, None, UNINTERRUPTIBLE)
    journal = scene.cpus[1].switch(10, "jbd2/sda1-8").request(10, Kind.DISK_ISSUE).switch(10, None, UNINTERRUPTIBLE)
    journal.disk_wakes(11, "jbd2/sda1-8").switch(11, "jbd2/sda1-8").switch(11, None, UNINTERRUPTIBLE)
    journal.disk_wakes(89, "jbd2/sda1-8", sector=99).switch(89, "jbd2/sda1-8").wake(90, "app", 0)
    scene.cpus[0].resumes(90, "app")
    cause = stalls(scene)[0].causes[0]
    assert (cause.kind, cause.queued_ns, cause.service_ns) == ("disk", None, None)

"""A cause that is inferred needs each of its signs. Times are in milliseconds."""

import pytest

from analyses.model.recording import Family
from analyses.model.records import Kind, Named, Record
from analyses.model.tables import Reclaim
from tests.analysis import plots
from tests.analysis.stories import row_at
from tests.support.scene import HARD, MS, NET_RX, SLEEPING, SOFTIRQ, STOPPED, TIMER, UNINTERRUPTIBLE, Scene

BLOCK, SIGSTOP = 4, 19
NO_WAKEUPS = ("unknown", "wake-ups not recorded")


@pytest.fixture
def scene():
    return Scene(end=300, cpus=4, unit=MS)


def sleeps(scene, call=None, state=UNINTERRUPTIBLE):
    """`app` sleeps from 10 ms until just after 100 ms, in that call or in none. Gives the CPU of `other`."""
    cpu = scene.cpus[0].switch(0, "app").call(1, "getpid").returns(1)
    (cpu.call(10, call) if call else cpu).switch(10, None, state).switch(100.01, "app")
    return scene.cpus[1].switch(0, "other")


def cause(scene, name="app"):
    row = row_at(scene, name, 50)
    return row.cause_kind, row.cause_name


def test_the_sender_of_the_signal_stopped_a_thread_and_not_who_let_it_go_on(scene):
    sleeps(scene, state=STOPPED).call(100, "kill").wake(100, "app", 0)
    scene.cpus[2].switch(0, "profiler").call(9, "kill").signal(9, "app", SIGSTOP)
    assert cause(scene) == ("stopped", "profiler")


@pytest.mark.parametrize(
    ("own", "state", "wakers", "kind"),
    [
        (None, SLEEPING, "write", "stopped"),
        (None, SLEEPING, "futex", "thread"),
        ("read", SLEEPING, "write", "thread"),
        (None, UNINTERRUPTIBLE, "write", "thread"),
    ],
)
def test_a_freeze_is_a_sleep_outside_any_call_that_a_write_ends(scene, own, state, wakers, kind):
    sleeps(scene, own, state).call(99, wakers).wake(100, "app", 0)
    assert cause(scene) == (kind, "other")


def test_an_uninterruptible_sleep_is_a_freeze_if_the_writer_has_rested_since_it_began(scene):
    other = sleeps(scene).sleeps(20, "epoll_wait").wake(98, "other").resumes(98, "other")
    other.call(99, "write").wake(100, "app", 0)
    assert cause(scene) == ("stopped", "other")


def test_an_uninterruptible_sleep_is_a_freeze_if_the_writer_was_born_since(scene):
    sleeps(scene).fork(90, "runc").wake(90, "runc").switch(90, "runc").call(99, "write").wake(100, "app", 0)
    assert cause(scene) == ("stopped", "runc")


def test_a_writer_that_slept_in_its_write_may_have_held_the_lock_that_a_fault_needs(scene):
    sleeps(scene).sleeps(9, "write").wake(11, "other").switch(11, "other").wake(100, "app", 0)
    assert cause(scene) == ("thread", "other")


def test_a_wait_on_a_kernel_lock_is_no_freeze(scene):
    cpu = scene.cpus[0].switch(0, "app").returns(1).add(Named, Kind.LOCK_BEGIN, 10, number=32)
    cpu.switch(10, None).switch(101, "app")
    scene.cpus[1].switch(0, "other").call(99, "write").wake(100, "app", 0)
    assert cause(scene) == ("thread", "other")


@pytest.mark.parametrize(("call", "state"), [("read", SLEEPING), (None, UNINTERRUPTIBLE)])
def test_a_thaw_explains_only_a_light_sleep_outside_any_call(scene, call, state):
    sleeps(scene, call, state).call(99, "write").add(Record, Kind.THAW, 99.5).wake(100, "app", 0)
    assert cause(scene) == ("thread", "other")


@pytest.mark.parametrize(
    ("call", "found"),
    [(None, ("reclaim", "reclaim for a memory limit")), ("ioctl", ("syscall", "ioctl"))],
)
def test_a_nap_is_a_penalty_outside_a_call_and_the_call_s_own_inside(scene, call, found):
    sleeps(scene, call).softirq_wakes(100, "app", 0, TIMER)
    assert cause(scene) == found


@pytest.mark.parametrize(("vector", "found"), [(TIMER, ("reclaim", "direct reclaim")), (BLOCK, ("disk", "a disk"))])
def test_a_reclaim_that_has_just_ended_explains_only_a_nap(scene, vector, found):
    cpu = scene.cpus[0].switch(0, "app").call(1, "ioctl").reclaims(9, 9.9, Reclaim.DIRECT)
    cpu.switch(10, None, UNINTERRUPTIBLE).softirq_wakes(100, "app", 0, vector).switch(100, "app")
    assert cause(scene) == found


@pytest.mark.parametrize(
    ("missing", "state", "kind"),
    [([Family.DISK], UNINTERRUPTIBLE, "disk"), ([Family.DISK], SLEEPING, "device"), ([], UNINTERRUPTIBLE, "device")],
)
def test_without_block_events_a_device_that_ends_an_uninterruptible_sleep_is_likely_a_disk(scene, missing, state, kind):
    sleeps(scene.lacks(*missing), "read", state).enter(100, HARD, 9).wake(100, "app", 0).leave(100, HARD, 9)
    assert cause(scene)[0] == kind


def test_a_tasklet_is_not_taken_for_a_disk(scene):
    sleeps(scene.lacks(Family.DISK), "read").softirq_wakes(100, "app", 0, vector=6)
    assert cause(scene)[0] == "device"


@pytest.mark.parametrize(
    ("owner", "issued", "done", "is_disk"),
    [
        ("app", 10, 70, True),
        ("app", 10, 30, False),
        ("app", 10, 150, False),
        ("app", 10, None, True),
        ("app", 5, None, False),
        ("other", 10, 70, False),
        ("other", 10, 99.5, True),
        ("other", 10, 150, False),
    ],
)
def test_without_wake_ups_a_request_must_fill_the_sleep_or_end_with_it(scene, owner, issued, done, is_disk):
    scene.lacks(Family.WAKEUPS, Family.WAKERS)
    cpus = {"app": scene.cpus[0].switch(0, "app"), "other": scene.cpus[1].switch(0, "other")}
    cpus[owner].request(issued, Kind.DISK_ISSUE)
    cpus["app"].switch(10, None, UNINTERRUPTIBLE).switch(100, "app")
    if done:
        scene.cpus[2].request(done, Kind.DISK_DONE)
    assert cause(scene) == (("disk", "8:0") if is_disk else NO_WAKEUPS)


@pytest.mark.parametrize(
    ("waker", "state", "kind"),
    [
        ("rcu_preempt", UNINTERRUPTIBLE, "rcu"),
        ("rcu_preempt", SLEEPING, "thread"),
        ("kworker/1:0", UNINTERRUPTIBLE, "thread"),
    ],
)
def test_rcu_s_own_thread_ends_a_grace_period(scene, waker, state, kind):
    sleeps(scene, "setsockopt", state).switch(1, waker).wake(100, "app", 0)
    assert cause(scene)[0] == kind


def test_a_pause_that_another_thread_cuts_short_was_a_wait_for_that_thread(scene):
    sleeps(scene, "nanosleep", SLEEPING).call(100, "kill").wake(100, "app", 0)
    assert cause(scene) == ("thread", "other")


def test_a_retransmission_is_not_blamed_for_the_wait_of_a_thread_that_sent_nothing(scene):
    cpu = scene.cpus[0].switch(0, "app").sleeps(10, "recvfrom").add(Record, Kind.RETRANSMISSION, 245)
    cpu.enter(250, SOFTIRQ, NET_RX).packet(250, "eth0").wake(250, "app").leave(250, SOFTIRQ, NET_RX).resumes(250, "app")
    assert cause(scene) == ("network", "eth0")


def test_a_wait_shorter_than_any_timeout_had_no_retransmission_of_its_own(scene):
    plots.answered_from_afar(scene, 100, [99])
    assert cause(scene, "client") == ("network", "eth0")


def test_a_retransmission_on_another_cpu_is_not_what_a_timer_sent(scene):
    scene.cpus[1].add(Record, Kind.RETRANSMISSION, 59.9)
    plots.timer_sends(scene.cpus[0].switch(0, "client").sleeps(10, "connect"), 60)
    assert cause(scene, "client") == ("network", "delayed ACK")


def test_a_sleep_with_a_loss_in_it_is_not_put_down_to_its_waker(scene):
    sleeps(scene, "read").disk_wakes(100, "app", 0)
    scene.cpus[2].discards(20, 30)
    assert cause(scene) == ("unknown", "lost events")


def test_a_sleep_that_nothing_ends_was_never_woken(scene):
    scene.cpus[0].switch(0, "app").switch(10, None, UNINTERRUPTIBLE)
    assert cause(scene) == ("unknown", "never woken")
    assert "/proc/PID/task/TID/stack" in row_at(scene, "app", 50).advice


def test_sched_wakeup_on_an_idle_cpu_does_not_show_the_waker(scene):
    scene.lacks(Family.WAKERS).cpus[0].switch(0, "app").sleeps(10, "read").wakeup(100, "app").resumes(100, "app")
    assert cause(scene) == ("unknown", "waker not recorded")


def test_a_wake_up_from_an_unrecorded_interrupt_has_no_known_cause(scene):
    sleeps(scene.lacks(Family.HARD_IRQS, Family.SOFTIRQS), "read", SLEEPING).waking(100, "app", 0, context=0x08)
    assert cause(scene) == ("unknown", "interrupts not recorded")


def test_one_busy_cpu_that_falls_silent_is_not_the_whole_machine(scene):
    scene.cpus[0].switch(0, "app").arm(1, 10).switch(2, "sum").returns(3).timer_wakes(100, "app").switch(100, "app")
    for cpu in scene.cpus[1:]:
        cpu.switch(0, None)
    assert cause(scene) == ("machine", "CPU 0")


def test_a_thread_that_holds_a_cpu_is_blamed_even_without_interrupt_events(scene):
    scene.lacks(Family.HARD_IRQS).cpus[0].switch(0, "hog").wake(10, "app").switch(100, "app")
    assert cause(scene) == ("thread", "hog")


def test_before_its_fork_a_waker_s_work_was_its_parent_s(scene):
    sleeps(scene, "read", SLEEPING).fork(90, "child").wake(90, "child").switch(90, "child").wake(100, "app", 0)
    assert cause(scene) == ("thread", "other")


@pytest.mark.parametrize(("call", "found"), [("futex", ("thread", "feeder")), ("nanosleep", ("sleep", "other"))])
def test_a_waker_s_wait_that_timed_out_and_was_resumed_is_one_wait(scene, call, found):
    other = sleeps(scene, "read", SLEEPING).call(5, call).arm(5, 90).switch(5, None).timer_wakes(90, "other")
    other.resumes(90, "other").sleeps(90.1, call).resumes(99, "other").wake(100, "app", 0)
    scene.cpus[2].switch(0, "feeder").wake(98.9, "other", 1)
    assert cause(scene) == found


@pytest.mark.parametrize(("call", "culprit"), [("epoll_wait", "backend"), ("read", "stranger")])
def test_a_server_that_another_client_woke_meanwhile_was_waiting_for_its_last_waker(scene, call, culprit):
    other = sleeps(scene, "read", SLEEPING).sleeps(5, call).resumes(90, "other")
    other.sleeps(90.1, call).resumes(99, "other").wake(100, "app", 0)
    scene.cpus[3].switch(0, "stranger").wake(89.9, "other", 1)
    scene.cpus[2].switch(0, "backend").wake(98.9, "other", 1)
    assert cause(scene) == ("thread", culprit)


@pytest.mark.parametrize(("time", "kind"), [(99.5, "stopped"), (20, "thread")])
def test_without_syscalls_a_thaw_must_come_just_before_the_wake_up(scene, time, kind):
    scene.lacks(Family.SYSCALLS).cpus[0].switch(0, "app").switch(10, None).switch(100.01, "app")
    scene.cpus[1].switch(0, "other").add(Record, Kind.THAW, time).wake(100, "app", 0)
    assert cause(scene) == (kind, "other")


def test_a_write_that_wakes_with_a_packet_is_no_thaw(scene):
    sleeps(scene, state=SLEEPING).call(99, "write").raises(100, NET_RX).softirq_wakes(100, "app", 0)
    assert cause(scene) == ("thread", "other")


def test_a_sleep_in_a_page_fault_is_no_freeze(scene):
    scene.cpus[0].switch(0, "app").returns(1).add(Record, Kind.PAGE_FAULT, 9.9).switch(10, None).switch(101, "app")
    scene.cpus[1].switch(0, "other").call(99, "write").wake(100, "app", 0)
    assert cause(scene) == ("thread", "other")


def test_an_unrecorded_interrupt_is_not_taken_for_a_disk(scene):
    sleeps(scene.lacks(Family.HARD_IRQS, Family.SOFTIRQS, Family.DISK), "read").waking(100, "app", 0, context=0x08)
    assert cause(scene) == ("unknown", "interrupts not recorded")


def test_a_retransmission_is_not_blamed_for_a_wait_that_a_thread_ends(scene):
    scene.cpus[0].switch(0, "app").sleeps(10, "connect").add(Record, Kind.RETRANSMISSION, 245).resumes(250.1, "app")
    scene.cpus[1].switch(0, "other").wake(250, "app", 0)
    assert cause(scene) == ("thread", "other")


def test_a_program_with_the_name_of_rcu_s_thread_ends_no_grace_period(scene):
    sleeps(scene, "setsockopt").switch(1, "rcu_preempt").call(2, "futex").wake(100, "app", 0)
    assert cause(scene) == ("thread", "rcu_preempt")


def test_a_cpu_with_events_that_do_not_name_its_thread_is_not_called_isolated(scene):
    scene.cpus[0].switch(0, "shell").wake(10, "app", 1)
    scene.cpus[1].irq(20, 21)
    assert cause(scene) == ("unknown", "not recorded")
    assert "which events this trace lacks" in row_at(scene, "app", 50).advice


@pytest.mark.parametrize(("due", "found"), [(48, ("machine", "all CPUs")), (49.6, ("unknown", "interrupt entry"))])
def test_a_silence_shorter_than_a_tick_is_no_pause_of_the_machine(scene, due, found):
    scene.cpus[0].switch(0, "app").arm(1, due).switch(2, "sum").returns(3).timer_wakes(50.1, "app").switch(50.1, "app")
    for cpu in scene.cpus[1:]:
        cpu.switch(0, f"sum#{cpu.number}").returns(3)
    assert cause(scene) == found

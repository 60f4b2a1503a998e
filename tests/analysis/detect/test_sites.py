"""What a thread's other sleeps tell of one long sleep. Times are in milliseconds."""

from typing import NamedTuple

import pytest

from analyses.detect.guessed_requests import all_requests
from analyses.detect.judging import Verdict
from analyses.model.recording import Family
from tests.analysis.plots import by_device, by_disk, by_network, by_worker
from tests.analysis.stories import long_in_background, long_ones
from tests.support.scene import DEAD, HARD, MS, SLEEPING, UNINTERRUPTIBLE, Scene

STALL, HABIT, NO_HISTORY, UNLISTED = ["stall"], [Verdict.HABIT.value], [Verdict.NO_HISTORY.value], []


def by_timer(scene, time):
    scene.cpus[2].expire(time).wake(time, "app", 0).expired(time)


def by_helper(scene, time, rest="epoll_wait"):
    """It has worked since `app` woke it."""
    scene.cpus[3].call(time, "write").wake(time, "app", 0).returns(time).sleeps(time, rest)


def by_idle_helper(scene, time):
    """It has only waited for a device since `app` woke it."""
    scene.cpus[3].enter(time, HARD, 9, "gpu").wake(time, "helper").leave(time, HARD, 9).resumes(time, "helper")
    by_helper(scene, time)


def by_pool(scene, time):
    by_helper(scene, time, "futex")


class Sleep(NamedTuple):
    call: str
    length: float
    waker: object = by_worker
    sends: bool = False
    state: int = SLEEPING
    work: float = 0.1  # after it


PAUSE, POLL = Sleep("nanosleep", 10, by_timer), Sleep("poll", 10)
BRIEF_PAUSE = Sleep("nanosleep", 1, by_timer)


def played(sleeps, last=None, without=()):
    """`app` sleeps so, one after another. The trace ends 100 ms into its last sleep."""
    scene = Scene(end=sum(sleep.length + sleep.work for sleep in sleeps) + 101, cpus=4, unit=MS, without=without)
    cpu, time = scene.cpus[0].switch(0, "app").call(0, "getpid").returns(0), 1
    scene.cpus[1].switch(0, "worker").call(0, "getpid").returns(0)
    scene.cpus[3].switch(0, "helper").sleeps(0, "epoll_wait")
    for sleep in [*sleeps, last or Sleep("pause", 0)]:
        if sleep.sends:
            cpu.call(time, "sendto").returns(time)
        if sleep.waker in (by_helper, by_idle_helper, by_pool):
            cpu.call(time, "write").wake(time, "helper", 3).returns(time)
            scene.cpus[3].resumes(time + 0.01, "helper")
        if sleep.waker is by_idle_helper:
            scene.cpus[3].sleeps(time + 0.02, "ioctl", state=UNINTERRUPTIBLE)
        (cpu.call(time, sleep.call) if sleep.call else cpu).switch(time, None, sleep.state)
        if sleep.length:
            sleep.waker(scene, time + sleep.length - 0.01)
            cpu.resumes(time + sleep.length, "app")
            time += sleep.length + sleep.work
    return scene


def listing(sleeps, last=None, without=()):
    return listed_as(played(sleeps, last, without))


def listed_as(scene):
    """How `app` is listed: with a stall, else for what reasons in the background."""
    if any(name == "app" and length >= 20 for name, *_, length in long_ones(scene)):
        return STALL
    return sorted({reason for name, reason in long_in_background(scene) if name == "app"})


def one_slow(usual, *between, times=10, length=100):
    return [usual, *between] * times + [usual._replace(length=length), *between]


# --- Whether it asks, or rests ---

REQUEST = Sleep("read", 5, by_network, sends=True)


@pytest.mark.parametrize(
    ("other", "is_client"),
    [
        (POLL, True),
        (Sleep("poll", 1), False),
        (Sleep("poll", 10, state=UNINTERRUPTIBLE), False),
        (Sleep("write", 10), False),
        (Sleep("ioctl", 1, by_device), True),
        (Sleep("ioctl", 1, by_network), False),
    ],
)
def test_a_thread_that_sends_and_reads_is_a_client_only_if_it_rests_elsewhere(other, is_client):
    assert (("app", "network", "eth0", 100) in long_ones(played(one_slow(REQUEST, other)))) == is_client


@pytest.mark.parametrize(
    ("requests", "pauses"), [(20, [500]), (5, [1] * 4), (20, [1] * 5), (20, [1] * 4 + [500])], ids=str
)
def test_a_few_pauses_do_not_make_a_server_a_client(requests, pauses):
    sleeps = [PAUSE._replace(length=length) for length in pauses] + one_slow(REQUEST, times=requests)
    assert listing(sleeps) == UNLISTED


def test_nor_do_heartbeats_that_get_no_answer():
    heartbeat = Sleep("read", 1, by_timer, sends=True)
    assert listing(one_slow(Sleep("read", 5, by_network), heartbeat, BRIEF_PAUSE)) == UNLISTED


def test_nor_does_one_message_before_its_usual_rest():
    assert listing([Sleep("read", 20, by_network), PAUSE] * 10 + [REQUEST._replace(length=100), PAUSE]) == UNLISTED


@pytest.mark.parametrize(("call", "listed"), [("read", STALL), ("futex", UNLISTED)])
def test_a_message_before_each_sleep_is_a_request_only_if_the_sleep_is_on_a_descriptor(call, listed):
    assert listing(one_slow(Sleep(call, 5, sends=True), BRIEF_PAUSE)) == listed


def test_a_thread_that_gets_answers_is_not_being_fed_work():
    assert listing(one_slow(Sleep("read", 5, by_helper), POLL)) == STALL


@pytest.mark.parametrize(
    ("call", "waker", "listed"),
    [
        ("read", by_helper, STALL),
        ("read", by_idle_helper, STALL),
        ("futex", by_helper, STALL),
        ("futex", by_idle_helper, HABIT),
        ("wait4", by_helper, UNLISTED),
    ],
)
def test_a_slow_answer_needs_no_long_turn_but_on_a_futex_the_other_must_have_worked(call, waker, listed):
    assert listing(one_slow(Sleep(call, 2, waker, work=50), PAUSE)) == listed


@pytest.mark.parametrize("call", ["read", "futex"])
def test_answers_that_are_always_slow_are_a_habit(call):
    assert listing([Sleep(call, 30, by_helper), PAUSE] * 6) == HABIT


@pytest.mark.parametrize(("sends", "listed"), [(True, STALL), (False, HABIT)])
def test_a_client_s_open_wait_is_a_stall_only_if_it_had_sent(sends, listed):
    assert listing([REQUEST, PAUSE] * 6, Sleep("read", 0, sends=sends)) == listed


def test_a_client_s_open_wait_on_a_futex_is_not_listed_if_it_had_not_sent():
    scene = played([Sleep("futex", 0.5, by_helper), PAUSE] * 6, Sleep("futex", 0))
    assert long_ones(scene) == long_in_background(scene) == []


def test_a_client_also_waits_for_the_second_part_of_an_answer():
    assert listing([REQUEST, PAUSE] * 10 + [REQUEST, Sleep("read", 100, by_network), PAUSE]) == STALL


# --- Sleeps in a call that it seldom waits in ---


@pytest.mark.parametrize(
    ("rare", "listed"),
    [
        (Sleep("read", 100, by_idle_helper), STALL),
        (Sleep("futex", 100, by_idle_helper), UNLISTED),
        (Sleep("read", 100, sends=True), STALL),
        (Sleep("read", 100), UNLISTED),
        (Sleep("read", 100, by_network, sends=True), UNLISTED),
        (Sleep("read", 100, by_timer, sends=True), UNLISTED),
        (Sleep("wait4", 100, sends=True), UNLISTED),
    ],
)
def test_a_daemon_s_rare_wait_is_a_stall_if_it_was_answered_or_something_worked_for_it(rare, listed):
    assert listing([POLL] * 20 + [rare, POLL]) == listed


@pytest.mark.parametrize(("call", "listed"), [("read", NO_HISTORY), ("futex", UNLISTED)])
def test_a_rare_answer_that_does_not_make_its_turn_long_is_not_judged(call, listed):
    rest = POLL._replace(work=50)
    assert listing([rest] * 6 + [Sleep(call, 30, by_helper), POLL]) == listed


def test_a_short_wait_on_a_futex_in_each_turn_is_no_rest():
    assert listing(one_slow(Sleep("futex", 1), POLL, times=20)) == STALL


def test_a_producer_with_no_other_rest_may_rest_on_a_futex():
    full = Sleep("write", 10)
    assert listing([full] * 20 + [Sleep("futex", 100), full]) == HABIT


@pytest.mark.parametrize(("waker", "listed"), [(by_worker, STALL), (by_disk, STALL), (by_device, UNLISTED)])
def test_in_a_call_that_tells_nothing_a_sleep_that_brought_no_data_is_a_pause(waker, listed):
    rest = Sleep("epoll_wait", 10)
    assert listing([rest] * 20 + [Sleep("ioctl", 100, waker), rest]) == listed


def test_one_rest_in_epoll_does_not_make_an_event_loop():
    assert listing([Sleep("epoll_wait", 10), *[POLL] * 20, PAUSE._replace(length=100), POLL]) == UNLISTED


@pytest.mark.parametrize(("pauses", "listed"), [(4, STALL), (5, UNLISTED)])
def test_an_event_loop_that_often_pauses_means_to(pauses, listed):
    assert listing([*[Sleep("epoll_wait", 10)] * 4, PAUSE._replace(length=30)] * pauses + [POLL]) == listed


def test_a_lone_read_that_another_thread_ends_unasked_is_not_listed():
    assert listing([Sleep("read", 100, sends=True)]) == UNLISTED


# --- Lockstep ---

ANSWERED, SENT = Sleep("read", 1, by_helper), Sleep("read", 1, sends=True)
SLOW = ANSWERED._replace(length=30)


@pytest.mark.parametrize(
    ("sleeps", "listed"),
    [
        ([ANSWERED, SENT] * 10, STALL),
        ([ANSWERED, Sleep("read", 1)] * 10, UNLISTED),
        ([ANSWERED, *[SENT] * 9] * 2, UNLISTED),
        ([ANSWERED, SENT] * 10 + [SLOW] * 2, UNLISTED),
    ],
    ids=["a dialogue", "it does not always send", "it is seldom answered", "it comes in bursts"],
)
def test_a_thread_with_only_some_known_answers_is_a_client_if_all_else_fits(sleeps, listed):
    assert listing([*sleeps, SLOW]) == listed


@pytest.mark.parametrize(("call", "listed"), [("read", HABIT), ("futex", UNLISTED)])
def test_usual_waits_in_lockstep_are_a_habit_if_they_are_on_a_descriptor(call, listed):
    assert listing([Sleep(call, 30, by_helper)] * 6) == listed


def test_in_lockstep_a_wait_that_times_out_is_a_rest():
    assert listing([ANSWERED._replace(length=0.5)] * 10 + [Sleep("read", 100, by_timer)]) == UNLISTED


def test_a_partner_that_rests_on_a_futex_is_not_known_to_be_the_server():
    assert listing(one_slow(Sleep("read", 1, by_pool))) == HABIT


@pytest.mark.parametrize("between", [[], [PAUSE]], ids=["in lockstep", "paced"])
@pytest.mark.parametrize(("state", "count"), [(SLEEPING, 6), (UNINTERRUPTIBLE, 0)])
def test_each_answer_that_a_thread_chose_to_wait_for_is_one_request(between, state, count):
    trace = played([ANSWERED._replace(state=state), *between] * 6).build()
    assert len(all_requests(trace).rows) == count


# --- Waits that it did not choose ---


def test_an_open_wait_adds_nothing_to_what_is_usual():
    scene = played([Sleep("write", 30)] * 4, Sleep("write", 0))
    assert ("app", "thread", "worker", 30) in long_ones(scene)


def test_what_is_usual_is_learnt_without_wake_ups_too():
    sleeps = [Sleep("write", 30, lambda scene, time: None)] * 6
    assert listing(sleeps, without=[Family.WAKEUPS, Family.WAKERS]) == HABIT


def test_a_driver_s_usual_naps_are_a_habit():
    assert listing([Sleep("openat", 30, by_timer, state=UNINTERRUPTIBLE)] * 6) == HABIT


def test_an_interruptible_wait_for_a_disk_in_a_write_needs_no_history():
    assert listing([Sleep("write", 100, by_disk)]) == STALL


@pytest.mark.parametrize(("times", "listed"), [(1, STALL), (6, UNLISTED)])
def test_usual_sleeps_outside_any_call_are_not_taken_for_freezes(times, listed):
    def by_a_write(scene, time):
        scene.cpus[1].call(time - 0.01, "write").wake(time, "app", 0).returns(time)

    assert listing([Sleep(None, 30, by_a_write)] * times, without=[Family.FREEZER]) == listed


@pytest.mark.parametrize(
    ("sleeps", "listed"),
    [
        ([], STALL),
        ([Sleep(None, 2, state=UNINTERRUPTIBLE)] * 6, [Verdict.ONLY_REST.value]),
        ([Sleep(None, 2, state=UNINTERRUPTIBLE), Sleep(None, 2)] * 6, STALL),
    ],
    ids=["once", "always", "among other sleeps"],
)
def test_a_thread_passes_for_a_driver_only_if_it_always_sleeps_uninterruptibly(sleeps, listed):
    assert without_calls([*sleeps, Sleep(None, 100, state=UNINTERRUPTIBLE)]) == listed


def test_a_thread_that_only_ever_sleeps_lightly_is_at_rest():
    assert without_calls([Sleep(None, 30)] * 6) == UNLISTED


def without_calls(sleeps):
    scene, time = Scene(end=300, unit=MS, without=[Family.SYSCALLS, Family.STATE_DUMP]), 1
    cpu, _ = scene.cpus[0].switch(0, "app"), scene.cpus[1].switch(0, "worker")
    for sleep in sleeps:
        cpu.switch(time, None, sleep.state).switch(time + sleep.length, "app")
        sleep.waker(scene, time + sleep.length - 0.01)
        time += sleep.length + sleep.work
    cpu.switch(time, None, DEAD)
    return listed_as(scene)

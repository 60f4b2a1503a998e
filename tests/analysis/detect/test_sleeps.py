"""Which single sleeps mattered: one fact about the sleep, with all else equal. Times are in milliseconds."""

import pytest

from analyses.detect.judging import Verdict
from analyses.model.recording import Family
from analyses.model.records import Kind, Named
from tests.analysis import plots
from tests.analysis.plots import by_device, by_disk, by_network, by_worker, waits
from tests.analysis.stories import diagnoses, long_in_background, long_ones, naps, ranked
from tests.support.scene import MS, NET_RX, SLEEPING, SOFTIRQ, STOPPED, UNINTERRUPTIBLE, Scene

TASK_IDLE = 0x402
ONE_SLOW = [1] * 20 + [100]
WORKER, NETWORK = ("app", "thread", "worker", 100), ("app", "network", "eth0", 100)


@pytest.fixture
def scene():
    return Scene(end=1500, cpus=3, unit=MS)


@pytest.mark.parametrize(("waker", "rows"), [(by_disk, [("app", "disk", "8:0", 30)]), (by_device, [])])
def test_a_usual_uninterruptible_wait_is_a_habit_only_if_the_thread_was_listening(scene, waker, rows):
    waits(scene, "ioctl", [30] * 8, waker, state=UNINTERRUPTIBLE)
    assert long_ones(scene) == rows
    assert long_in_background(scene) == ([] if rows else [("app", Verdict.HABIT.value)])


@pytest.mark.parametrize(("waker", "rows"), [(by_worker, [WORKER]), (by_device, [])])
def test_a_sleep_in_mid_turn_is_no_stall_if_the_thread_was_only_listening(scene, waker, rows):
    waits(scene, "futex", ONE_SLOW, waker)
    assert long_ones(scene) == rows


def test_a_sleep_in_mid_turn_ranks_low_if_its_waker_is_a_guess(scene):
    waits(scene.lacks(Family.HARD_IRQS, Family.SOFTIRQS), "futex", ONE_SLOW, in_a_call)
    assert long_in_background(scene) == [("app", Verdict.GUESSED.value)]


def in_a_call(scene, time):
    scene.cpus[1].call(time, "read").wake(time, "app", 0).returns(time)


@pytest.mark.parametrize(("sends", "rows"), [(True, [NETWORK]), (False, [])])
def test_a_slow_packet_is_a_stall_only_for_a_thread_that_sent_first(scene, sends, rows):
    waits(scene, "recvfrom", ONE_SLOW, by_network, sends=sends)
    assert long_ones(scene) == rows


@pytest.mark.parametrize(("pause", "rows"), [(1, [NETWORK]), (0, [])])
def test_a_thread_that_sends_and_reads_is_a_client_if_it_pauses_however_briefly(scene, pause, rows):
    waits(scene, "recvfrom", [5] * 20 + [100], by_network, pause, sends=True)
    assert long_ones(scene) == rows


@pytest.mark.parametrize("call", ["epoll_wait", "accept"])
def test_a_thread_that_has_sent_still_rests_where_servers_do(scene, call):
    waits(scene, call, ONE_SLOW, by_network, sends=True)
    assert long_ones(scene) == []


@pytest.mark.parametrize(
    ("call", "sends", "is_listed"), [("read", True, True), ("read", False, False), ("poll", True, False)]
)
def test_a_lone_request_is_listed_low_unless_it_may_be_a_rest(scene, call, sends, is_listed):
    waits(scene, call, [100], by_network, pause=0, sends=sends)
    assert long_ones(scene) == []
    assert long_in_background(scene) == [("app", Verdict.NO_HISTORY.value)] * is_listed


@pytest.mark.parametrize(("call", "is_listed"), [("poll", True), ("epoll_wait", False)])
def test_a_lone_request_in_poll_is_listed_for_a_thread_that_was_asked_for(scene, call, is_listed):
    waits(scene, call, [100], by_network, pause=0, sends=True)
    assert long_in_background(scene, threads=["app"]) == [("app", Verdict.NO_HISTORY.value)] * is_listed


def test_a_lone_read_from_a_disk_is_listed_low(scene):
    waits(scene, "io_getevents", [100], by_disk, pause=0)
    assert long_in_background(scene) == [("app", Verdict.NO_HISTORY.value)]


def test_a_producer_s_usual_waits_are_listed_as_a_habit(scene):
    waits(scene, "write", [30] * 8)
    assert long_in_background(scene) == [("app", Verdict.HABIT.value)]


def test_a_stop_matters_however_usual_it_is(scene):
    waits(scene, "read", [30] * 8, state=STOPPED)
    assert long_ones(scene) == [("app", "stopped", "worker", 30)]


@pytest.mark.parametrize(
    ("prio", "call", "is_found"), [(30, "futex", True), (120, "futex", False), (30, "wait4", False)]
)
def test_a_real_time_thread_s_sleep_needs_no_history_if_it_is_an_inversion(scene, prio, call, is_found):
    scene.prios.update(app=prio, spinner=125, holder=130)
    scene.cpus[0].switch(0, "app").sleeps(10, call).resumes(53, "app")
    scene.cpus[1].switch(0, "holder").preempt(11, "spinner").switch(51, "holder").wake(52, "app", 0)
    assert (("app", "thread", "spinner", 43) in diagnoses(scene)) == is_found


@pytest.mark.parametrize(("state", "is_listed"), [(UNINTERRUPTIBLE, True), (SLEEPING, False), (TASK_IDLE, False)])
def test_a_kernel_thread_rests_in_any_sleep_but_an_uninterruptible_one(scene, state, is_listed):
    scene.cpus[0].switch(0, "kworker/0:1").switch(10, None, state).disk_wakes(90, "kworker/0:1").switch(
        90, "kworker/0:1"
    )
    assert long_in_background(scene) == [("kworker/0:1", "a kernel thread")] * is_listed


def test_a_sleep_outside_any_call_is_no_stall_unless_it_was_a_freeze(scene):
    scene.cpus[0].switch(0, "app").returns(1).switch(10, None).switch(42, "app")
    scene.cpus[1].switch(0, "worker").call(40, "futex").wake(41, "app", 0)
    assert long_ones(scene) == [("app", "idle", "CPU 0", 1)]


def driver(scene, is_on_lock=False):
    cpu, client = scene.cpus[0].switch(0, "fb0"), scene.cpus[1].switch(0, "display")
    for begin, end in [*((time - 4, time) for time in range(5, 50, 5)), (46, 500)]:
        if is_on_lock:
            cpu.add(Named, Kind.LOCK_BEGIN, begin, number=32)
        cpu.switch(begin, None, UNINTERRUPTIBLE).switch(end + 0.01, "fb0")
        client.wake(end, "fb0", 0)


@pytest.mark.parametrize(
    ("missing", "is_on_lock", "is_stall"),
    [
        ([Family.SYSCALLS, Family.STATE_DUMP], False, False),
        ([Family.SYSCALLS, Family.STATE_DUMP], True, True),
        ([Family.SYSCALLS], False, True),
        ([Family.STATE_DUMP], False, True),
    ],
)
def test_a_thread_passes_for_a_driver_at_rest_only_if_nothing_tells_otherwise(scene, missing, is_on_lock, is_stall):
    driver(scene.lacks(*missing), is_on_lock)
    assert (("fb0", "thread", "display", 454) in diagnoses(scene)) == is_stall


def test_a_sleep_that_is_mostly_a_wait_for_the_cpu_is_listed_as_that_wait(scene):
    scene.cpus[0].switch(0, "app").switch(10, "hog", UNINTERRUPTIBLE).disk_wakes(20, "app").switch(60, "app")
    assert diagnoses(scene) == [("app", "thread", "hog", 40)]


@pytest.mark.parametrize(
    ("call", "pauses", "is_stall"), [("epoll_wait", 1, True), ("epoll_wait", 6, False), ("read", 1, False)]
)
def test_a_pause_is_a_stall_only_in_an_event_loop_that_seldom_makes_one(scene, call, pauses, is_stall):
    server = plots.serves(scene, call)
    for time in range(201, 201 + 101 * pauses, 101):
        naps(server, time, "server", time + 100)
    server.sleeps(time + 101, call)
    assert long_ones(scene) == [("server", "sleep", "server", 100)] * is_stall


def test_an_event_loop_may_wait_for_a_child(scene):
    plots.serves(scene).sleeps(201, "wait4").resumes(301, "server").sleeps(302, "epoll_wait")
    scene.cpus[1].wake(300.99, "server", 0)
    assert long_ones(scene) == []


def test_an_event_loop_s_rare_wait_on_a_futex_is_part_of_its_turn(scene):
    plots.serves(scene).sleeps(201, "futex").resumes(301, "server").sleeps(302, "epoll_wait")
    scene.cpus[1].wake(300.99, "server", 0)
    assert long_ones(scene) == [("server", "thread", "peer", 100)]


@pytest.mark.parametrize(("sends", "rows"), [(True, [("server", "network", "eth0", 100)]), (False, [])])
def test_an_event_loop_s_rare_read_is_a_request_if_it_sent_first(scene, sends, rows):
    server = plots.serves(scene).call(201, "sendto" if sends else "getpid").returns(201).sleeps(201, "recvfrom")
    server.enter(301, SOFTIRQ, NET_RX).packet(301, "eth0").wake(301, "server").leave(301, SOFTIRQ, NET_RX)
    server.resumes(301, "server").sleeps(302, "epoll_wait")
    assert long_ones(scene) == rows


@pytest.mark.parametrize(
    ("own", "other", "is_client"), [("recvfrom", "poll", True), ("poll", "recvfrom", False), ("read", "read", True)]
)
def test_of_two_threads_in_lockstep_the_one_that_listens_to_less_is_the_client(scene, own, other, is_client):
    first, second, time = scene.cpus[0].switch(0, "app"), scene.cpus[1].switch(0, "worker").sleeps(0, other), 1
    for length in ONE_SLOW:
        first.sends(time, "worker", 1).sleeps(time, own).resumes(time + length + 0.01, "app")
        second.resumes(time + 0.01, "worker").sends(time + length, "app", 0).sleeps(time + length, other)
        time += length + 0.02
    first.sleeps(time, "pause")
    assert (WORKER in diagnoses(scene)) == is_client


@pytest.mark.parametrize(("execs", "stands_out"), [(False, False), (True, True)])
def test_a_new_program_has_no_habits(scene, execs, stands_out):
    cpu, reader = scene.cpus[0].switch(0, "app"), scene.cpus[1].switch(0, "reader")
    for time in range(10, 400, 40):
        if execs and time == 370:
            cpu.exec(time - 1, "/bin/app")
        cpu.sleeps(time, "write").resumes(time + 30, "app")
        reader.wake(time + 29.99, "app", 0)
    assert ranked(scene).stands_out == stands_out


def test_a_wait_for_a_kernel_lock_in_fork_is_no_wait_for_a_child(scene):
    cpu = scene.cpus[0].switch(0, "app").call(10, "clone").add(Named, Kind.LOCK_BEGIN, 10, number=32)
    cpu.switch(10, None, UNINTERRUPTIBLE).resumes(110, "app")
    scene.cpus[1].switch(0, "worker").wake(109.99, "app", 0)
    assert long_ones(scene) == [WORKER]


@pytest.mark.parametrize(
    ("name", "times", "is_found"), [("app", 1, True), ("app", 6, False), ("kworker/0:1", 1, False)]
)
def test_a_real_time_thread_s_rest_is_no_inversion(scene, name, times, is_found):
    scene.prios.update({name: 30, "spinner": 125, "holder": 130})
    cpu, other = scene.cpus[0].switch(0, name), scene.cpus[1].switch(0, "holder")
    for time in range(10, 50 * times, 50):
        cpu.switch(time, None).switch(time + 43, name)
        other.preempt(time + 1, "spinner").switch(time + 41, "holder").wake(time + 42, name, 0)
    assert ((name, "thread", "spinner", 43) in diagnoses(scene)) == is_found


@pytest.mark.parametrize(
    ("stack", "rows"), [("pipe_write ksys_write", [WORKER]), ("pipe_read ksys_read", []), ("pipe_wait", [])]
)
def test_without_syscalls_the_stack_tells_which_call_a_sleep_is_in(scene, stack, rows):
    scene.lacks(Family.SYSCALLS).cpus[0].switch(0, "app").switch(10, None).under(f"schedule {stack}").switch(110, "app")
    scene.cpus[1].switch(0, "worker").wake(109.99, "app", 0)
    assert long_ones(scene) == rows


def test_a_kernel_thread_s_light_sleep_is_no_request_even_if_the_thread_was_asked_for(scene):
    scene.cpus[0].switch(0, "kworker/0:1").switch(10, None).disk_wakes(90, "kworker/0:1").switch(90, "kworker/0:1")
    assert long_in_background(scene, threads=["kworker/0:1"]) == []

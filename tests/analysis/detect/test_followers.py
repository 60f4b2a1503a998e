"""A pool whose threads take turns to wait for new work, behind a lock. Times are in milliseconds."""

import pytest

from tests.analysis.stories import long_ones, naps
from tests.support.scene import MS, SLEEPING, UNINTERRUPTIBLE, Scene

HELD_UP = ("http-1", "sleep", "client", 200)
DEADLOCKED = ("http-0", "lock", "never released", 788)


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=4, unit=MS)


def on_mutex(cpu, time):
    return cpu.locks(time).switch(time, None)


def on_file_lock(cpu, time):
    return cpu.sleeps(time, "flock")


def hands_over(scene, rest="accept", waits=on_mutex):
    """http-0 has the lock, and sleeps until a client comes at 210. Gives its CPU, and that of http-1, which is next."""
    leader, follower, client = scene.cpus[0].switch(0, "http-0"), scene.cpus[1].switch(0, "http-1"), scene.cpus[2]
    naps(client.switch(0, "client"), 1, "client", 209.9).sends(209.9, "http-0", 0).sleeps(210, "pause")
    leader.sleeps(5, rest).resumes(209.95, "http-0").call(210, "futex").wake(210, "http-1", 1).returns(210.01)
    return leader, waits(follower, 10).resumes(210.02, "http-1")


@pytest.mark.parametrize("waits", [on_mutex, on_file_lock])
@pytest.mark.parametrize("rest", ["accept", "epoll_wait"])
def test_a_wait_for_the_turn_to_take_new_work_is_a_rest(scene, rest, waits):
    _, follower = hands_over(scene, rest, waits)
    follower.sleeps(211, rest)
    assert long_ones(scene) == []


def test_so_it_is_if_the_thread_is_preempted_first_or_the_work_is_there_at_once(scene):
    _, follower = hands_over(scene)
    follower.preempt(210.1, "other").switch(210.2, "http-1").call(211, "accept").returns(211.1).call(212, "read")
    assert long_ones(scene) == []


def test_one_who_needs_the_lock_for_other_work_is_held_up(scene):
    _, follower = hands_over(scene)
    follower.call(211, "write").returns(211.1).sleeps(212, "accept")
    assert long_ones(scene) == [HELD_UP]


def test_so_is_a_follower_whose_holder_waits_for_an_answer(scene):
    _, follower = hands_over(scene, rest="recvfrom")
    follower.sleeps(211, "accept")
    assert long_ones(scene) == [HELD_UP]


@pytest.mark.parametrize(("call", "state"), [("write", SLEEPING), ("futex", UNINTERRUPTIBLE)])
def test_a_full_pipe_or_a_sleep_in_the_kernel_is_no_such_lock(scene, call, state):
    _, writer = hands_over(scene, "epoll_wait", lambda cpu, time: cpu.sleeps(time, call, state=state))
    writer.sleeps(211, "epoll_wait")
    assert long_ones(scene) == [HELD_UP]


def test_a_wait_on_a_condition_variable_that_makes_a_turn_long_is_a_rest_too(scene):
    """As on Java's locks. The thread mostly gets the lock at once, and so usually rests in `accept`."""
    server, other, client = scene.cpus[0].switch(0, "http-1"), scene.cpus[1], scene.cpus[2].switch(0, "client")
    for time in range(10, 400, 40):
        server.sleeps(time, "accept").softirq_wakes(time + 39, "http-1").resumes(time + 39, "http-1")
    server.sleeps(410, "futex").resumes(610.02, "http-1").sleeps(610.1, "accept")
    naps(client, 400, "client", 609.9).sends(609.9, "http-0", 1).sleeps(610, "pause")
    other.switch(405, "http-0").sleeps(405, "accept").resumes(609.95, "http-0")
    other.call(610, "futex").wake(610, "http-1", 0).returns(610.01)
    assert long_ones(scene) == []


def test_followers_of_an_idle_server_are_in_no_deadlock(scene):
    leader, follower = hands_over(scene)
    follower.sleeps(211, "accept")
    on_mutex(leader, 212)
    assert long_ones(scene) == []


def test_a_lock_is_never_released_where_several_threads_wait_for_work_at_once(scene):
    leader, follower = hands_over(scene)
    follower.sleeps(211, "accept")
    on_mutex(leader, 212)
    scene.cpus[3].switch(0, "http-2").sleeps(1, "accept")
    assert long_ones(scene) == [DEADLOCKED]


@pytest.mark.parametrize(("other_since", "rows"), [(1, [DEADLOCKED]), (211, [])])
def test_or_where_they_did_when_the_thread_last_waited_for_work(scene, other_since, rows):
    cpu = scene.cpus[0].switch(0, "http-0").sleeps(1, "accept").softirq_wakes(210, "http-0").resumes(210, "http-0")
    on_mutex(cpu, 212)
    scene.cpus[1].switch(0, "http-1").sleeps(other_since, "accept")
    assert long_ones(scene) == rows


@pytest.mark.parametrize(("rest", "rows"), [("futex", [DEADLOCKED]), ("nanosleep", [DEADLOCKED]), ("recvfrom", [])])
def test_or_where_the_thread_rests_elsewhere_and_the_other_only_hands_out_work(scene, rest, rows):
    cpu = scene.cpus[0].switch(0, "http-0").sleeps(1, rest).softirq_wakes(210, "http-0").resumes(210, "http-0")
    on_mutex(cpu, 212)
    scene.cpus[1].switch(0, "http-1").sleeps(1, "accept")
    assert long_ones(scene) == rows


def test_a_follower_may_lose_the_race_for_the_lock_time_after_time(scene):
    _, follower = hands_over(scene)
    for time in range(211, 216):
        on_mutex(follower, time).softirq_wakes(time + 0.1, "http-1").resumes(time + 0.1, "http-1")
    follower.sleeps(217, "accept")
    assert long_ones(scene) == []


@pytest.mark.parametrize(("holder", "count"), [("http-0", 0), ("janitor", 1)])
def test_a_holder_that_has_slept_since_before_the_trace_may_be_the_leader_if_it_is_of_the_pool(scene, holder, count):
    scene.cpus[0].softirq_wakes(209.9, holder).resumes(209.95, holder).call(210, "futex").wake(210, "http-1", 1)
    on_mutex(scene.cpus[1].switch(0, "http-1"), 10).resumes(210.02, "http-1").sleeps(211, "accept")
    assert len(long_ones(scene)) == count

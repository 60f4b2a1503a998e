"""A thread that polls or spins is waiting. Times are in milliseconds."""

import pytest

from analyses.model.recording import Family
from tests.analysis import plots
from tests.analysis.stories import naps, row_at
from tests.support.scene import MS, UNINTERRUPTIBLE, Scene

EAGAIN, F_SETLK, F_GETFL = -11, 6, 3


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=4, unit=MS).process("api", "holder", "idler")


def cause(scene):
    row = row_at(scene, "client", 100)
    return row.cause_kind, row.cause_name, *[inner.kind for inner in row.causes[0].causes or ()][:1]


def polls(cpu, nap=2):
    for time in range(10, 210, nap):
        naps(cpu, time, "api", time + nap)


def yields(cpu):
    for time in range(10, 210, 5):
        cpu.call(time, "sched_yield").returns(time + 0.1)


def spins(cpu):
    cpu.samples(10, 210, "| spin_lock")


def computes(cpu):
    for time in range(10, 210):
        cpu.samples(time, time + 1, f"| step{time % 50}")


def on_a_disk(cpu, until=209.5):
    cpu.sleeps(5, "fsync", state=UNINTERRUPTIBLE).disk_wakes(until, "holder").resumes(until, "holder").sleeps(
        until + 0.3, "futex"
    )


def starved(cpu):
    cpu.wake(5, "hog").preempt(5, "hog").switch(208, "holder")


def works(cpu):
    cpu.sleeps(209.5, "futex")


def works_on(cpu):
    cpu.sleeps(500, "futex")


def at_rest(cpu):
    cpu.sleeps(5, "epoll_wait").softirq_wakes(209.5, "holder").resumes(209.5, "holder")


@pytest.mark.parametrize(
    ("wait", "hold", "expected"),
    [
        (polls, on_a_disk, ("poll", "holder", "disk")),
        (polls, works, ("poll", "holder", "thread")),
        (polls, works_on, ("sleep", "api")),
        (polls, at_rest, ("sleep", "api")),
        (polls, lambda cpu: on_a_disk(cpu, 150), ("sleep", "api")),
        (lambda cpu: polls(cpu, 25), on_a_disk, ("sleep", "api")),
        (yields, works, ("poll", "holder", "thread")),
        (spins, on_a_disk, ("poll", "holder", "disk")),
        (spins, works, ("thread", "api")),
        (computes, on_a_disk, ("thread", "api")),
        (computes, starved, ("poll", "holder", "thread")),
    ],
)
def test_the_awaited_thread_is_the_one_that_finishes_just_as_the_wait_does(scene, wait, hold, expected):
    hold(scene.cpus[2].switch(0, "holder"))
    plots.asks_api(scene, wait)
    assert cause(scene) == expected


def test_it_is_a_guess_and_the_advice_goes_on_to_the_holder_s_trouble(scene):
    on_a_disk(scene.cpus[2].switch(0, "holder"))
    plots.asks_api(scene, polls)
    row = row_at(scene, "client", 100)
    assert "api polled for 200 ms (99%), likely waiting for holder; meanwhile holder waited" in row.summary
    assert "iostat" in row.advice


def test_two_threads_that_finish_together_leave_it_unknown(scene):
    on_a_disk(scene.cpus[2].switch(0, "holder"))
    naps(scene.cpus[3].switch(0, "idler"), 1, "idler", 209)
    plots.asks_api(scene, polls)
    assert cause(scene) == ("sleep", "api")


def test_a_thread_of_another_program_is_not_waited_for(scene):
    naps(scene.cpus[3].switch(0, "cron"), 1, "cron", 209)
    plots.asks_api(scene, polls)
    assert cause(scene) == ("sleep", "api")


@pytest.mark.parametrize(
    ("command", "expected"), [(F_SETLK, ("poll", "backup", "thread")), (F_GETFL, ("sleep", "api"))]
)
def test_a_refused_file_lock_is_held_by_who_uses_one_between_the_last_two_tries(scene, command, expected):
    def backs_off(cpu):
        for time in range(10, 210, 25):
            naps(cpu.call(time, "fcntl", second=F_SETLK).returns(time, EAGAIN), time, "api", time + 25)

    scene.cpus[2].switch(0, "backup").call(190, "fcntl", second=command).returns(190)
    plots.asks_api(scene, backs_off)
    assert cause(scene) == expected


def test_a_poller_that_mostly_waits_for_a_cpu_is_held_up_by_that(scene):
    starved(scene.cpus[2].switch(0, "holder"))
    plots.asks_api(scene, lambda cpu: cpu.preempt(30, "rival").switch(200, "api"))
    assert cause(scene) == ("thread", "rival")


def test_a_sleep_between_two_syscalls_is_no_spin(scene):
    starved(scene.cpus[2].switch(0, "holder"))
    plots.asks_api(scene, lambda cpu: cpu.switch(25, None, UNINTERRUPTIBLE).disk_wakes(209, "api").switch(209, "api"))
    assert cause(scene) == ("disk", "8:0")


def four_naps(cpu):
    naps(cpu, 10, "api", 20).sleeps(20, "read").softirq_wakes(21, "api").resumes(21, "api")
    for begin, end in (21, 100), (100, 200), (200, 205), (205, 210):
        naps(cpu, begin, "api", end)


def brief_naps(cpu):
    cpu.sleeps(10, "read").softirq_wakes(205, "api").resumes(205, "api")
    for step in range(10):
        naps(cpu, 205 + step / 2, "api", 205.5 + step / 2)


def chatty_work(cpu):
    for time in range(10, 30):
        cpu.call(time, "sched_yield").returns(time + 0.1)
    cpu.call(30, "getpid").returns(30.1)


def few_samples(cpu):
    cpu.samples(10, 15, "| spin_lock")


@pytest.mark.parametrize(
    ("wait", "hold"), [(four_naps, on_a_disk), (brief_naps, on_a_disk), (chatty_work, works), (few_samples, on_a_disk)]
)
def test_too_little_of_it_is_no_polling(scene, wait, hold):
    hold(scene.cpus[2].switch(0, "holder"))
    plots.asks_api(scene, wait)
    assert "poll" not in [cause.kind for cause in row_at(scene, "client", 100).causes]


@pytest.mark.parametrize(("call", "kind"), [("futex", "disk"), ("clock_nanosleep", "poll")])
def test_a_wait_on_a_futex_that_is_resumed_until_it_is_woken_needs_no_guess(scene, call, kind):
    def resumes(cpu):
        for time in range(10, 208, 2):
            cpu.call(time, call).arm(time, time + 2).switch(time, None)
            cpu.timer_wakes(time + 2, "api").resumes(time + 2, "api")
        cpu.sleeps(208, call).resumes(209.01, "api")

    holder = scene.cpus[2].switch(0, "holder").sleeps(5, "fsync", state=UNINTERRUPTIBLE).disk_wakes(207.5, "holder")
    holder.resumes(207.5, "holder").call(209, "futex").wake(209, "api", 1)
    plots.asks_api(scene, resumes)
    assert cause(scene)[0] == kind


def test_a_server_s_other_worker_may_share_memory_with_it():
    scene = Scene(end=1000, cpus=4, unit=MS).process("api").process("api#2")
    naps(scene.cpus[2].switch(0, "api#2"), 1, "api#2", 209)
    plots.asks_api(scene, polls)
    assert cause(scene)[:2] == ("poll", "api")


def test_without_syscall_events_no_stretch_is_known_to_be_a_spin(scene):
    starved(scene.lacks(Family.SYSCALLS).cpus[2].switch(0, "holder"))
    scene.cpus[1].switch(0, "api").wake(210, "client", 0)
    scene.cpus[0].switch(0, "client").switch(9, None).switch(210.1, "client")
    assert cause(scene) == ("thread", "api")


def test_a_thread_that_works_on_after_an_earlier_sleep_has_not_finished(scene):
    scene.cpus[2].switch(0, "holder").sleeps(20, "futex").softirq_wakes(21, "holder").resumes(21, "holder")
    plots.asks_api(scene, polls)
    assert cause(scene) == ("sleep", "api")

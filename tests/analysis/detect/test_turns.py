"""Which long turns mattered, and where one job ends. Times are in milliseconds."""

import pytest

from analyses.detect.baselines.habits import departures
from analyses.detect.judging import Verdict
from analyses.model.recording import Family
from tests.analysis.plots import frames, preemptions, serves
from tests.analysis.stories import diagnoses, long_in_background, long_ones, naps, ranked, stalls, told
from tests.support.scene import DEAD, HARD, MS, SLEEPING, UNINTERRUPTIBLE, Scene, thread

OWN_WORK = Verdict.OWN_WORK.value


@pytest.fixture
def scene():
    return Scene(end=2000, cpus=3, unit=MS)


@pytest.mark.parametrize(("call", "length"), [("epoll_wait", 100), ("wait4", 5)])
def test_what_follows_a_child_s_exit_has_no_usual_length(scene, call, length):
    server = serves(scene, call)
    preemptions(server, 200, 300)
    server.sleeps(300, call)
    assert diagnoses(scene)[0] == ("server", "thread", "hog", length)


def test_a_thread_s_last_turn_has_no_usual_length(scene):
    server = serves(scene)
    preemptions(server, 200, 300)
    server.exit(300).switch(300, None, DEAD)
    assert diagnoses(scene)[0] == ("server", "thread", "hog", 5)


def turns(scene, works, rest, name="app"):
    cpu, time = scene.cpus[0].switch(0, name), 0
    for work in works:
        naps(cpu, time + work, name, time + work + rest)
        time += work + rest
    cpu.sleeps(time, "pause")


@pytest.mark.parametrize(("rest", "is_stall"), [(40, True), (60, False)])
def test_long_work_matters_only_if_the_next_turn_was_due(scene, rest, is_stall):
    turns(scene, [1] * 15 + [100], rest)
    assert diagnoses(scene) == [("app", "thread", "app", 100)] * is_stall
    assert long_in_background(scene) == [("app", OWN_WORK)] * (not is_stall)


@pytest.mark.parametrize(("work", "is_stall"), [(9, False), (11, True)])
def test_work_that_is_unusual_but_short_is_no_stall(scene, work, is_stall):
    turns(scene, [0.1] * 15 + [work], 1)
    assert diagnoses(scene) == [("app", "thread", "app", work)] * is_stall


@pytest.mark.parametrize("works", [[1] * 20 + [100] * 3, [1] * 100 + [20] * 6], ids=["few", "a small part of its time"])
def test_some_long_turns_do_not_make_a_thread_just_busy(scene, works):
    turns(scene, works, 2)
    assert diagnoses(scene) == [("app", "thread", "app", works[-1])]


@pytest.mark.parametrize(("before", "length"), [(4, 5), (5, 50)])
def test_it_takes_some_turns_to_know_that_one_was_held_up(scene, before, length):
    frames(scene, lambda cpu: preemptions(cpu, 200, 250), 50, before)
    assert diagnoses(scene)[0] == ("ui", "thread", "hog", length)


def test_a_long_call_matters_even_if_no_turn_was_due(scene):
    cpu = scene.cpus[0].switch(0, "app")
    for time in range(0, 900, 60):
        naps(cpu, time + 1, "app", time + 60)
    naps(cpu.call(900, "munmap").returns(1000), 1000, "app", 2000)
    assert diagnoses(scene) == [("app", "syscall", "munmap", 100)]


def test_without_syscalls_long_work_may_be_many_jobs(scene):
    turns(scene.lacks(Family.SYSCALLS), [1] * 15 + [100], 10)
    assert diagnoses(scene) == [] and long_in_background(scene) == [("app", OWN_WORK)]


@pytest.mark.parametrize(("is_woken_by_thread", "rows"), [(True, [("ui", "thread", "worker", 100)]), (False, [])])
def test_a_turn_of_sleeps_that_may_be_rests_is_no_stall_if_it_was_listening(scene, is_woken_by_thread, rows):
    other = scene.cpus[1].switch(0, "worker")

    def slow_frame(cpu):
        for time in range(200, 300, 25):
            cpu.sleeps(time + 0.1, "futex").resumes(time + 25, "ui")
            (other.wake if is_woken_by_thread else other.softirq_wakes)(time + 24.99, "ui", 0)

    frames(scene, slow_frame)
    assert long_ones(scene) == rows


@pytest.mark.parametrize(
    ("rest", "call", "length"), [("epoll_wait", "epoll_wait", 60), ("epoll_wait", "read", 100), ("read", "read", 100)]
)
def test_a_held_up_turn_is_parted_where_it_asks_for_work_and_not_where_it_reads(scene, rest, call, length):
    server = serves(scene, rest)
    preemptions(server, 200, 260)
    preemptions(server.call(260.01, call).returns(260.02), 260, 300)
    server.sleeps(300, rest)
    assert diagnoses(scene)[0] == ("server", "thread", "hog", length)


def test_a_held_up_job_need_not_be_as_long_as_a_busy_one(scene):
    server = serves(scene)
    for time in (200, 215):
        preemptions(server.call(time + 0.01, "epoll_wait").returns(time + 0.02), time, time + 15)
    server.sleeps(230, "epoll_wait")
    assert diagnoses(scene)[0] == ("server", "thread", "hog", 15)


def test_busy_jobs_that_are_each_too_short_are_no_stall(scene):
    server = serves(scene)
    for time in range(215, 300, 15):
        server.call(time, "epoll_wait").returns(time + 0.01)
    server.sleeps(300, "epoll_wait")
    assert long_ones(scene) == []


def test_a_busy_turn_is_parted_at_the_read_in_which_the_thread_rests(scene):
    serves(scene, "read").call(260, "read").returns(260.1).sleeps(300, "read")
    assert long_ones(scene) == [("server", "thread", "server", 60)]


def test_reads_do_not_part_the_turn_of_a_thread_that_rests_in_a_pause(scene):
    frames(scene, lambda cpu: cpu.call(260, "read").returns(260.1))
    assert long_ones(scene) == [("ui", "thread", "ui", 100)]


def test_an_interrupt_in_a_call_does_not_begin_another_job(scene):
    serves(scene).call(230, "read").irq(260, 260.1).returns(299).sleeps(300, "epoll_wait")
    assert long_ones(scene) == [("server", "syscall", "read", 70)]


@pytest.mark.parametrize(("time", "is_unfinished"), [(220, True), (280, False)])
def test_only_the_last_job_of_a_turn_that_the_trace_cuts_is_unfinished(time, is_unfinished):
    scene = Scene(end=300, unit=MS)
    serves(scene).call(time, "read").returns(time + 0.1)
    assert (round(stalls(scene)[0].duration_ns / MS), stalls(scene)[0].unfinished) == (80, is_unfinished)


def test_the_last_job_of_a_whole_turn_is_finished(scene):
    serves(scene).call(220, "read").returns(220.1).sleeps(300, "epoll_wait")
    assert not stalls(scene)[0].unfinished


@pytest.mark.parametrize("time", [201, 299])
def test_a_turn_with_an_exec_has_no_usual_length(scene, time):
    frames(scene, lambda cpu: cpu.preempt(time - 0.1, "hog").switch(time, "ui").exec(time, "/bin/ui"))
    assert long_ones(scene) == []


def test_a_kernel_thread_s_turns_have_no_usual_length(scene):
    cpu = scene.cpus[0]
    for time in range(0, 200, 10):
        cpu.timer_wakes(time, "kworker/0:1").switch(time, "kworker/0:1").switch(time + (1 if time < 190 else 100), None)
    assert long_in_background(scene) == []


def test_spans_that_were_not_read_are_no_long_turn(scene):
    turns(scene, [1] * 40, 10)
    trace = scene.build()
    spans = trace.thread_spans.rows(thread(trace, "app"), 0, trace.whole.end)
    assert len(departures(trace, spans[(spans["end"] <= 221 * MS) | (spans["begin"] >= 330 * MS)][:-1], MS)) == 0


def short_waits(call, state, waker, step=5):
    def slow_frame(cpu):
        for time in range(200, 300, step):
            cpu.sleeps(time + 0.1, call, state=state).resumes(time + step, "ui")
            waker(cpu.scene.cpus[1], time + step - 0.01)

    return slow_frame


def by_reader(cpu, time):
    cpu.wake(time, "ui", 0)


def by_gpu(cpu, time):
    cpu.enter(time, HARD, 9, "gpu").wake(time, "ui", 0).leave(time, HARD, 9)


@pytest.mark.parametrize(
    ("state", "step", "before", "is_stall"),
    [(SLEEPING, 5, 20, True), (SLEEPING, 5, 10, False), (SLEEPING, 25, 10, True), (UNINTERRUPTIBLE, 5, 10, True)],
)
def test_waits_in_a_write_add_up_unless_they_are_what_paces_the_thread(scene, state, step, before, is_stall):
    scene.cpus[1].switch(0, "reader")
    frames(scene, short_waits("write", state, by_reader, step), before=before)
    assert (("ui", "thread", "reader", 100) in long_ones(scene)) == is_stall


def test_short_waits_that_it_did_not_choose_add_up_though_nothing_worked_for_it(scene):
    frames(scene, short_waits("ioctl", UNINTERRUPTIBLE, by_gpu))
    assert long_ones(scene) == [("ui", "device", "gpu", 100)]


def test_without_syscalls_a_turn_was_held_up_though_its_own_work_is_larger_than_any_one_rival(scene):
    def slow_frame(cpu):
        cpu.preempt(220, "gzip").switch(250, "ui").preempt(260, "xz").switch(290, "ui")

    frames(scene.lacks(Family.SYSCALLS), slow_frame)
    assert told(scene)[0].endswith("it queued for 60.0 ms (60%) behind 2 threads (gzip, xz)")


def test_a_turn_that_is_mostly_work_was_not_held_up_by_its_few_sleeps(scene):
    scene.cpus[1].switch(0, "reader")

    def slow_frame(cpu):
        for time in (202, 208):
            cpu.sleeps(time, "futex").resumes(time + 2, "ui")
            by_reader(scene.cpus[1], time + 1.99)

    frames(scene, slow_frame, 15)
    assert long_ones(scene) == []


def test_interrupts_in_its_own_code_do_not_begin_another_job(scene):
    server = serves(scene)
    for line in range(12):
        server.irq(240 + line, 240.01 + line, line, f"queue{line}")
    server.sleeps(300, "epoll_wait")
    assert long_ones(scene) == [("server", "thread", "server", 100)]


@pytest.mark.parametrize(("call", "state"), [("read", UNINTERRUPTIBLE), ("futex", SLEEPING)])
def test_a_read_begins_another_job_even_if_the_thread_then_waits_for_something_else(scene, call, state):
    server = serves(scene).call(260, "read")
    (server if call == "read" else server.returns(260.05).call(260.1, call)).switch(260.1, None, state)
    server.resumes(260.5, "server").sleeps(300, "epoll_wait")
    scene.cpus[1].wake(260.49, "server", 0)
    assert long_ones(scene) == [("server", "thread", "server", 60)]


def test_a_turn_under_a_millisecond_is_not_long_however_unusual(scene):
    cpu = scene.lacks(Family.SYSCALLS).cpus[0].switch(0, "app")
    for time in range(20):
        naps(cpu, time + 0.05, "app", time + 1)
    cpu.preempt(20.01, "hog").switch(20.3, "app").preempt(20.31, "hog").switch(20.6, "app").sleeps(20.61, "pause")
    assert [len(finding.waits) for finding in ranked(scene, min_ns=MS // 10).findings] == [2]

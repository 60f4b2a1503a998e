import pytest

from analyses.model.recording import Family, Recording
from analyses.model.records import DumpStatus, Kind
from analyses.model.tables import Anomaly, Status, ThreadId, WakerFlag
from analyses.queries.sched.cpus import cpu_at
from analyses.queries.sched.threads import find_process, find_threads, thread_stats
from analyses.sources.tracers.known import LTTNG, PERF
from tests.support.scene import (
    DEAD,
    HARD,
    MS,
    SOFTIRQ,
    STOPPED,
    UNINTERRUPTIBLE,
    VECTOR,
    Scene,
    anomalies,
    delays,
    statuses,
    thread,
)

UNKNOWN, RUNNING, WOKEN, PREEMPTED, SLEEPING = list(Status)[:5]


def sleeper(**options):
    """`app` runs on CPU 0 until 10, and then sleeps."""
    scene = Scene(**options)
    scene.cpus[0].switch(0, "app").switch(10, None)
    scene.cpus[1].switch(0, "other")
    return scene, *scene.cpus


def waker(scene, name="app"):
    trace = scene.build()
    span = trace.thread_spans.at(thread(trace, name), 15)
    return trace.line_label(span.waker_line) if span.waker_line else trace.thread_name(span.waker)


def test_a_thread_sleeps_is_woken_runs_and_is_preempted():
    scene, cpu, _ = sleeper()
    cpu.wake(20, "app").switch(30, "app").preempt(40, "hog").switch(60, "app")
    cpu.switch(70, None, UNINTERRUPTIBLE).wake(80, "app").switch(85, "app").switch(90, None, STOPPED)
    trace = scene.build()
    assert statuses(trace, "app") == [
        *[(0, RUNNING), (10, SLEEPING), (20, WOKEN), (30, RUNNING), (40, PREEMPTED), (60, RUNNING)],
        *[(70, Status.UNINTERRUPTIBLE), (80, WOKEN), (85, RUNNING), (90, Status.STOPPED)],
    ]
    assert delays(trace, "app") == [(20, 30), (40, 60), (80, 85)]


def test_the_first_switch_tells_who_ran_before_it():
    scene = Scene()
    scene.cpus[0].has("app").switch(40, None)
    trace = scene.build()
    assert statuses(trace, "app") == [(0, RUNNING), (40, SLEEPING)]
    assert thread_stats(trace, trace.whole)[0].switches == 0
    assert cpu_at(trace, 1, 50).span.thread == ThreadId.UNKNOWN


@pytest.mark.parametrize(
    ("kernel", "tracer", "meanings"),
    [
        ("3.6.0", (2, 5), {512: PREEMPTED, 64: Status.DEAD, 130: Status.UNINTERRUPTIBLE}),
        ("4.1.10-rt", (2, 8), {1024: PREEMPTED, 512: SLEEPING, 132: Status.STOPPED}),
        ("4.4.0", (2, 8), {2048: PREEMPTED, 1026: Status.KERNEL_IDLE}),
        ("4.15.0", (2, 10, 5), {4096: PREEMPTED, 1026: Status.KERNEL_IDLE, 128: Status.DEAD, 64: SLEEPING}),
        ("4.15.0", (2, 10, 12), {256: PREEMPTED, 128: Status.KERNEL_IDLE}),
        ("6.1.0", (2, 13, 9), {0: PREEMPTED, 256: PREEMPTED, 128: Status.KERNEL_IDLE, 32: Status.DEAD}),
        ("4.14.10", "perf", {3: Status.STOPPED, 8: Status.KERNEL_IDLE, 4096: PREEMPTED}),
        ("4.18.0", "perf", {1: PREEMPTED, 2: SLEEPING, 4: Status.UNINTERRUPTIBLE, 256: None}),
        ("6.1.0", "perf", {1: SLEEPING, 256: PREEMPTED}),
        (None, (), {1: SLEEPING, 128: None}),
    ],
)
def test_prev_state_depends_on_kernel_and_tracer(kernel, tracer, meanings):
    if tracer == "perf":
        table = PERF.statuses(Recording(kernel=kernel))
    else:
        table = LTTNG.statuses(Recording(kernel=kernel, tracer_version=tracer))
    assert {value: table.get(value) for value in meanings} == meanings


@pytest.mark.parametrize("value", [3, -1, 1 << 40])
def test_a_prev_state_with_no_meaning_is_unknown(value):
    scene = Scene()
    scene.cpus[0].switch(0, "app").switch(10, None, value)
    assert statuses(scene.build(), "app") == [(0, RUNNING), (10, UNKNOWN)]


def test_latency_counts_from_the_first_wake_event():
    scene, cpu, other = sleeper()
    other.waking(20, "app", 0)
    cpu.wakeup(25, "app").wake(27, "app").switch(30, "app")
    assert delays(scene.build(), "app") == [(20, 30)]


def test_a_thread_woken_before_it_sleeps_has_no_latency_later():
    scene = Scene()
    scene.cpus[0].switch(0, "app").wake(10, "app").switch(20, None).wake(70, "app").switch(80, "app")
    assert delays(scene.build(), "app") == [(70, 80)]


def test_a_wake_up_that_races_with_the_switch_out_counts_from_the_switch():
    scene = Scene()
    scene.cpus[1].switch(0, "other").waking(15, "app", 0)
    scene.cpus[0].switch(0, "app").switch(20, None).wakeup(25, "app").switch(30, "app")
    trace = scene.build()
    assert statuses(trace, "app") == [(0, RUNNING), (20, WOKEN), (30, RUNNING)]
    assert trace.thread_spans.at(thread(trace, "app"), 20).waker == thread(trace, "other")


def test_waking_a_preempted_thread_does_not_restart_its_wait():
    scene = Scene()
    scene.cpus[0].switch(0, "app").preempt(10, "hog").wake(20, "app").switch(50, "app")
    trace = scene.build()
    assert (delays(trace, "app"), anomalies(trace)) == ([(10, 50)], [])


def test_the_waker_is_the_thread_on_the_cpu_of_sched_waking():
    scene, cpu, other = sleeper()
    other.call(15, "write").waking(20, "app", 0)
    cpu.enter(22, VECTOR, 251).wakeup(23, "app").leave(24, VECTOR, 251)
    assert waker(scene) == "other"


def test_the_waker_is_the_innermost_interrupt_and_not_the_thread_under_it():
    scene, _, other = sleeper()
    other.enter(16, SOFTIRQ, 3).enter(18, HARD, 9).wake(20, "app", 0)
    assert waker(scene) == "IRQ 9 eth0"


@pytest.mark.parametrize(("without", "name"), [([], "other"), ([Family.TIMERS], "unknown")])
def test_a_thread_outside_any_syscall_is_the_waker_only_if_no_interrupt_can_be_unseen(without, name):
    scene, _, other = sleeper(without=without)
    other.returns(12).wake(20, "app", 0)
    assert waker(scene) == name


def test_a_handler_thread_is_woken_by_the_irq_that_has_just_returned():
    scene, _, other = sleeper()
    other.irq(16, 18, ret=2).wake(20, "app", 0)
    assert waker(scene) == "IRQ 9 eth0"


def test_without_interrupt_events_a_waker_is_a_guess():
    scene, _, other = sleeper(without=[Family.HARD_IRQS])
    other.wake(20, "app", 0)
    trace = scene.build()
    assert trace.thread_spans.at(thread(trace, "app"), 15).waker_flags == WakerFlag.GUESSED


@pytest.mark.parametrize("offset", [0, 1_700_000_000_000 * MS, -3_000 * MS], ids=["monotonic", "wall", "behind"])
def test_a_thread_is_overdue_from_its_timers_deadline_on_any_clock(offset):
    scene = Scene()
    scene.cpus[0].switch(0, "app").arm(5, 30, offset=offset).switch(10, None)
    scene.cpus[0].timer_wakes(50, "app", offset=offset).switch(60, "app")
    assert delays(scene.build(), "app") == [(30, 60)]


def test_the_stale_now_of_a_batch_of_timers_does_not_move_a_deadline():
    scene, wall = Scene(), 10**18
    cpu = scene.cpus[0].switch(0, "app").arm(5, 30, offset=wall).switch(10, None)
    cpu.expire(40, timer=2, offset=wall).expired(50, timer=2).timer_wakes(50, "app", offset=wall, now=40)
    cpu.switch(60, "app")
    assert delays(scene.build(), "app") == [(30, 60)]


def test_only_the_latest_start_of_a_threads_own_timer_makes_it_overdue():
    scene = Scene()
    cpu = scene.cpus[0].switch(0, "app").arm(2, 15).arm(4, 25).switch(10, "other").timer_wakes(30, "app")
    cpu.arm(32, 45).switch(35, "app").switch(40, None).timer_wakes(70, "app").switch(80, "app")
    assert delays(scene.build(), "app") == [(25, 35), (70, 80)]


def test_a_deadline_before_the_sleep_counts_from_the_sleep():
    scene = Scene()
    scene.cpus[0].switch(0, "app").arm(8, 2).switch(10, None).timer_wakes(20, "app").switch(30, "app")
    assert delays(scene.build(), "app") == [(10, 30)]


def test_the_run_queue_follows_migrations():
    scene = Scene()
    first, second = scene.cpus
    first.switch(0, "a").preempt(10, "b").preempt(20, "hog")
    second.switch(0, "other").migrate(40, "a", 0, 1).switch(60, "a")
    trace = scene.build()

    def waiting(cpu, time):
        return [trace.thread_name(span.thread) for span in cpu_at(trace, cpu, time).waiting]

    assert [waiting(0, 30), waiting(0, 50), waiting(1, 50), waiting(1, 70)] == [["a", "b"], ["b"], ["a"], []]
    assert delays(trace, "a") == [(10, 60)]


def test_a_child_lives_from_its_fork_and_has_its_parents_name_at_first():
    scene = Scene()
    cpu = scene.cpus[0].switch(0, "shell").fork(10, "ls")
    cpu.waking(20, "ls", kind=Kind.WAKEUP_NEW).switch(30, "ls").exit(40).switch(50, None, DEAD)
    trace = scene.build()
    child = thread(trace, "ls")
    assert statuses(trace, "ls") == [(10, UNKNOWN), (20, WOKEN), (30, RUNNING), (50, Status.DEAD)]
    assert [trace.thread_name(child, time) for time in (15, 35)] == ["shell", "ls"]
    assert thread_stats(trace, trace.whole, child)[0].alive_ns == 40


@pytest.mark.parametrize("has_forks", [True, False])
def test_a_reused_tid_is_another_thread(has_forks):
    scene = Scene(without=[] if has_forks else [Family.PROCESSES])
    cpu = scene.cpus[0].switch(0, "old").switch(10, "shell", DEAD)
    scene.tids["new"] = scene.tids["old"]
    (cpu.fork(20, "new") if has_forks else cpu).switch(30, "new")
    trace = scene.build()
    assert [trace.thread_name(found) for found in find_threads(trace, str(scene.tids["old"]))] == ["old", "new"]


def test_a_thread_that_calls_exec_takes_over_its_leaders_tid():
    scene = Scene()
    cpu = scene.cpus[0].switch(0, "leader").switch(10, "helper")
    cpu.exec(20, "/bin/ls", tid=scene.tids["leader"]).switch(30, None)
    trace = scene.build()
    assert trace.tid(thread(trace, "helper")) == scene.tids["leader"]
    assert (statuses(trace, "leader")[-1], statuses(trace, "helper")[-1]) == ((20, Status.DEAD), (30, SLEEPING))
    assert anomalies(trace) == []


def test_the_state_dump_fills_in_only_what_no_event_has_told():
    scene = Scene()
    cpu = scene.cpus[0].switch(0, "busy").preempt(5, "dumper")
    cpu.dump(10, "busy", DumpStatus.WAITING, process=7).dump(20, "asleep", DumpStatus.WAITING, process=7)
    cpu.dump(30, "runnable", 1).dump(40, "zombie", DumpStatus.ZOMBIE, is_kernel=1)
    trace = scene.build()
    assert [statuses(trace, name)[-1] for name in ("busy", "asleep", "runnable", "zombie")] == [
        *[(5, PREEMPTED), (20, SLEEPING), (0, UNKNOWN), (40, Status.DEAD)]
    ]
    assert find_process(trace, "busy") == find_process(trace, "7") == [thread(trace, "busy"), thread(trace, "asleep")]
    assert not trace.threads["is_kernel"].any()


def test_a_switch_from_the_wrong_thread_makes_the_time_before_it_unknown():
    scene = Scene()
    scene.cpus[0].switch(0, "app").call(20, "read").has("other").switch(50, None)
    trace = scene.build()
    assert statuses(trace, "app") == [(0, RUNNING), (20, UNKNOWN)]
    assert anomalies(trace) == [(50, Anomaly.SWITCH_FROM_WRONG_THREAD)]


def test_a_thread_is_never_on_two_cpus():
    scene = Scene()
    scene.cpus[0].switch(0, "app")
    scene.cpus[1].switch(50, "app")
    trace = scene.build()
    assert cpu_at(trace, 0, 60).span.thread == ThreadId.UNKNOWN
    assert anomalies(trace) == [(50, Anomaly.ON_TWO_CPUS)]


def test_a_syscall_on_an_idle_cpu_is_an_anomaly():
    scene, cpu, _ = sleeper()
    cpu.call(50, "read")
    assert anomalies(scene.build()) == [(50, Anomaly.SYSCALL_WHILE_IDLE)]

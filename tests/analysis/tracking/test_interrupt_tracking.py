from analyses.base.limits import Limit
from analyses.model.recording import Family
from analyses.model.records import Kind, Named
from analyses.model.tables import Anomaly, CpuState, FrameState
from analyses.queries.criteria import Criteria
from analyses.queries.sched.cpus import cpu_at, cpu_usage
from analyses.queries.sched.irqs import irq_stats, line_at
from tests.support.scene import HARD, SOFTIRQ, VECTOR, Scene, anomalies, columns, delays


def busy_cpu(thread="app", **options):
    scene = Scene(cpus=1, **options)
    return scene, scene.cpus[0].switch(0, thread)


def states(trace):
    return [(begin, state) for begin, state in columns(trace.cpu_spans, 0, "begin", "state") if begin < 100]


def frames(trace, state=FrameState.COMPLETE):
    rows = columns(trace.frames, None, "begin", "end", "self_time", "line", "state")
    return sorted((*row[:3], trace.line_label(row[3])) for row in rows if row[4] == state)


def test_a_cpu_goes_through_user_syscall_interrupt_and_idle():
    scene, cpu = busy_cpu()
    cpu.call(10, "read").returns(20).irq(30, 40).softirq(40, 50).switch(60, None)
    assert states(scene.build()) == [
        (0, CpuState.RUNNING),
        (10, CpuState.SYSCALL),
        (20, CpuState.USER),
        (30, CpuState.INTERRUPT),
        (40, CpuState.SOFTIRQ),
        (50, CpuState.USER),
        (60, CpuState.IDLE),
    ]


def test_with_only_some_syscalls_recorded_user_mode_is_never_claimed():
    scene, cpu = busy_cpu(without=[Family.SYSCALLS])
    cpu.call(10, "read").returns(20)
    trace = scene.build()
    (usage,) = cpu_usage(trace, trace.whole)
    assert (usage.user_ns, usage.syscall_ns, usage.running_ns) == (None, 10, 90)


def test_self_time_leaves_out_nested_frames():
    scene, cpu = busy_cpu()
    cpu.enter(10, SOFTIRQ, 3).enter(20, VECTOR, 236, "local_timer").expire(25).expired(35)
    cpu.leave(40, VECTOR, 236).leave(60, SOFTIRQ, 3)
    trace = scene.build()
    assert frames(trace) == [
        (10, 60, 30, "softirq NET_RX"),
        (20, 40, 10, "vector local_timer"),
        (25, 35, 10, "hrtimer 0xf00"),
    ]
    assert [frame.begin for frame in cpu_at(trace, 0, 30).stack] == [10, 20, 25]
    assert delays(trace, "app") == [(10, 60)]


def test_an_hrtimer_is_softirq_time_only_directly_under_a_softirq():
    scene, cpu = busy_cpu()
    cpu.expire(10).expired(20).enter(30, SOFTIRQ, 8).expire(40).expired(50).leave(60, SOFTIRQ, 8)
    trace = scene.build()
    assert [cpu_at(trace, 0, time).span.state for time in (15, 45)] == [CpuState.INTERRUPT, CpuState.SOFTIRQ]


def test_an_exit_with_no_entry_changes_nothing_and_is_an_anomaly():
    scene, cpu = busy_cpu()
    cpu.enter(10, HARD, 9).leave(20, HARD, 5).leave(25, SOFTIRQ, 9).leave(30, HARD, 9)
    trace = scene.build()
    assert frames(trace) == [(10, 30, 20, "IRQ 9 eth0")]
    assert anomalies(trace) == [(20, Anomaly.EXIT_WITHOUT_ENTRY), (25, Anomaly.EXIT_WITHOUT_ENTRY)]


def test_an_exit_cuts_the_frames_above_its_own():
    scene, cpu = busy_cpu()
    cpu.enter(10, SOFTIRQ, 3).enter(20, HARD, 9).leave(50, SOFTIRQ, 3)
    trace = scene.build()
    assert [frame[:2] for frame in frames(trace)] == [(10, 50)]
    assert [frame[:2] for frame in frames(trace, FrameState.CUT)] == [(20, 50)]
    assert anomalies(trace) == [(50, Anomaly.ENTRY_WITHOUT_EXIT)]


def test_a_second_entry_shows_that_the_first_lost_its_exit():
    scene, cpu = busy_cpu()
    cpu.enter(10, HARD, 9).irq(50, 60)
    trace = scene.build()
    assert states(trace)[1:3] == [(10, CpuState.UNKNOWN), (50, CpuState.INTERRUPT)]
    assert delays(trace, "app") == [(50, 60)]


def test_a_syscall_or_a_switch_ends_an_interrupt_that_lost_its_exit_without_a_delay():
    scene, cpu = busy_cpu()
    cpu.enter(10, HARD, 9).call(30, "read").enter(40, HARD, 9).switch(90, None)
    trace = scene.build()
    assert delays(trace, "app") == frames(trace) == []
    assert anomalies(trace) == [(30, Anomaly.ENTRY_WITHOUT_EXIT), (90, Anomaly.ENTRY_WITHOUT_EXIT)]


def test_the_stack_has_a_greatest_depth():
    scene, cpu = busy_cpu()
    for number in range(40):
        cpu.enter(1 + number, HARD, number)
    assert max(columns(scene.build().frames, None, "depth")) == (Limit.INTERRUPT_DEPTH - 1,)


def test_a_softirq_leaves_and_returns_with_its_thread_under_preempt_rt():
    scene, cpu = busy_cpu("ksoftirqd/0", is_real_time=True)
    cpu.enter(10, SOFTIRQ, 3).preempt(20, "urgent").softirq(30, 35, 1).switch(50, "ksoftirqd/0").leave(60, SOFTIRQ, 3)
    trace = scene.build()
    assert frames(trace) == [(10, 60, 20, "softirq NET_RX"), (30, 35, 5, "softirq TIMER")]
    assert [len(cpu_at(trace, 0, time).stack) for time in (15, 25, 32, 55)] == [1, 0, 1, 1]
    assert anomalies(trace) == []


def test_ksoftirqd_is_not_interrupted_by_the_softirqs_that_it_runs():
    scene, cpu = busy_cpu("ksoftirqd/0")
    cpu.enter(10, SOFTIRQ, 3).irq(20, 30).leave(60, SOFTIRQ, 3)
    assert delays(scene.build(), "ksoftirqd/0") == [(20, 30)]


def test_only_the_first_raise_on_the_same_cpu_counts():
    scene = Scene()
    scene.cpus[1].raises(5, 3)
    scene.cpus[0].raises(10, 3).raises(15, 1).raises(20, 3).softirq(30, 40).softirq(50, 60)
    trace = scene.build()
    (row,) = irq_stats(trace, trace.whole, Criteria())
    assert (row.count, row.raise_count, row.raise_max_ns) == (2, 1, 20)


def test_a_raise_during_a_run_belongs_to_the_next():
    scene, cpu = busy_cpu()
    cpu.raises(10, 3).enter(20, SOFTIRQ, 3).raises(25, 3).leave(30, SOFTIRQ, 3).softirq(40, 50)
    trace = scene.build()
    (row,) = irq_stats(trace, trace.whole, Criteria())
    assert (row.raise_min_ns, row.raise_max_ns) == (10, 15)
    assert [line_at(trace, row.line, time).state for time in (5, 15, 27, 35)] == ["idle", "raised", "busy", "raised"]


def test_a_gap_resets_the_stack_and_the_raises():
    scene, cpu = busy_cpu()
    cpu.raises(5, 3).enter(10, HARD, 9).gap(20, 50).leave(55, HARD, 9).softirq(60, 70)
    trace = scene.build()
    (row,) = irq_stats(trace, trace.whole, Criteria())
    assert (row.name, row.raise_count) == ("NET_RX", 0)
    assert cpu_at(trace, 0, 30).span.state == CpuState.UNKNOWN
    assert line_at(trace, row.line, 30).state == "unknown"


def test_the_return_from_a_signal_handler_needs_no_exit_event():
    scene, cpu = busy_cpu()
    cpu.call(10, "read").returns(20).add(Named, Kind.SYSCALL_ENTRY, 30, number=15).call(60, "read")
    assert states(scene.build())[2:] == [(20, CpuState.USER), (60, CpuState.SYSCALL)]

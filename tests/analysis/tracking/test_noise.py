"""What disturbs a CPU: each nanosecond is charged once, to the innermost source."""

import pytest

from analyses.base.times import Range
from analyses.derived.callbacks import cpus_in
from analyses.describe.noise import Source, remedy
from analyses.model.recording import Family
from analyses.queries.criteria import Criteria, criteria_in
from analyses.queries.noise import runs
from analyses.queries.noise.audit import audit
from analyses.queries.sched.irqs import irq_stats
from analyses.sources.formats.values import in_hex
from tests.reading.common import opened
from tests.support.scene import HARD, MS, SOFTIRQ, TIMER, VECTOR, Scene
from tests.support.tracepoints import Story
from tests.tracepoints.common import WRITERS


def audited(scene, within=None, cpu=0, **workload):
    trace = scene.build()
    return audit(trace, within or trace.whole, criteria_in(trace, cpus=[cpu], **workload))


def figures(found):
    return {row.name: (row.count, row.total_ns, row.max_ns) for row in found.rows}


def polling(**options):
    """`poller` has CPU 0, until it leaves at the end."""
    scene = Scene(**options)
    return scene, scene.cpus[0].switch(0, "poller")


def test_nested_time_goes_to_the_innermost():
    scene, cpu = polling()
    cpu.enter(10, VECTOR, 236, "local_timer").expire(11, callback="tick_sched_timer").expired(15).leave(16, VECTOR, 236)
    cpu.enter(16, SOFTIRQ, TIMER).irq(18, 20).leave(23, SOFTIRQ, TIMER).irq(50, 53)
    found = audited(scene)
    assert figures(found) == {
        "local_timer": (1, 2, 2),
        "tick_sched_timer": (1, 4, 4),
        "TIMER": (1, 5, 5),
        "eth0": (2, 5, 3),
    }
    (cpu,) = found.cpus
    assert (cpu.noise_ns, cpu.workload_ns, cpu.disturbances) == (16, 84, 2)
    assert (cpu.longest_begin_ns, cpu.longest_ns, cpu.quiet_begin_ns, cpu.quiet_ns) == (10, 13, 53, 47)


def test_another_thread_counts_once_for_each_stay_and_without_its_interrupts():
    scene, cpu = polling()
    cpu.preempt(10, "cron").call(11, "read").irq(12, 15).returns(16).switch(20, "poller")
    cpu.preempt(30, "cron").switch(32, "poller")
    assert figures(audited(scene)) == {"cron": (2, 9, 7), "eth0": (1, 3, 3)}


@pytest.mark.parametrize(("until", "workload"), [(51, ["poller (100)"]), (50, [])])
def test_a_thread_that_has_the_cpu_for_most_of_the_time_is_its_workload(until, workload):
    scene, cpu = polling()
    cpu.switch(until, None)
    found = audited(scene)
    assert (found.cpus[0].workload, "poller" in figures(found)) == (workload, not workload)


@pytest.mark.parametrize("name", ["kworker/0:1", "lttng-consumerd"])
def test_the_kernel_and_the_tracer_never_are(name):
    scene = Scene()
    scene.cpus[0].switch(0, name)
    assert figures(audited(scene)) == {name: (1, 100, 100)}


def test_a_named_workload_makes_the_hog_noise_and_chooses_the_cpus():
    scene, cpu = polling()
    cpu.preempt(90, "control").switch(95, "poller")
    scene.cpus[1].switch(0, "other")
    trace = scene.build()
    found = audit(trace, trace.whole, criteria_in(trace, threads=["control"]))
    assert ([cpu.cpu for cpu in found.cpus], figures(found)) == ([0], {"poller": (2, 95, 90)})


def test_a_range_cuts_what_crosses_its_edges():
    scene, cpu = polling()
    cpu.enter(10, SOFTIRQ, TIMER).irq(12, 14).leave(20, SOFTIRQ, TIMER).preempt(70, "cron").switch(90, "poller")
    found = audited(scene, Range(13, 75))
    assert figures(found) == {"TIMER": (1, 6, 6), "eth0": (1, 1, 1), "cron": (1, 5, 5)}
    assert {row.max_begin_ns for row in found.rows} == {13, 70}


def test_a_work_item_is_one_source_whoever_runs_it_and_takes_no_time_while_it_sleeps():
    scene, cpu = polling()
    cpu.preempt(10, "kworker/0:1").work(11, "flush").switch(14, "kworker/0:2").work(15, "flush").work(17)
    cpu.switch(18, "poller").preempt(30, "kworker/0:1").irq(31, 32).work(34).switch(35, "poller")
    assert figures(audited(scene)) == {
        "flush": (2, 8, 6),
        "kworker/0:1": (2, 2, 1),
        "kworker/0:2": (1, 2, 2),
        "eth0": (1, 1, 1),
    }


@pytest.mark.parametrize(("worker", "setting"), [("kworker/u8:1", "workqueue/cpumask"), ("kworker/0:1", None)])
def test_the_workqueue_mask_moves_only_unbound_work(worker, setting):
    scene, cpu = polling()
    cpu.preempt(10, worker).work(11, "flush").work(14).switch(15, "poller")
    assert [row.setting for row in audited(scene).rows] == [setting] * 2


def test_a_cpu_that_never_switches_is_quiet_between_its_interrupts():
    scene = Scene()
    scene.cpus[0].irq(10, 12).irq(80, 81)
    (cpu,) = audited(scene).cpus
    assert (cpu.quiet_ns, cpu.noise_ns, cpu.unknown_ns) == (68, 3, 97)


@pytest.mark.parametrize(
    "interrupt",
    [
        lambda cpu: cpu.discards(40, 60),
        lambda cpu: cpu.gap(40, 60),
        lambda cpu: cpu.irq(40, 40).irq(60, 60),
        lambda cpu: cpu.enter(40, HARD, 9).call(60, "read"),
    ],
    ids=["a loss", "a gap", "a coarse clock", "a lost exit"],
)
def test_no_quiet_stretch_crosses(interrupt):
    scene, cpu = polling()
    interrupt(cpu)
    assert audited(scene).cpus[0].quiet_ns == 40


def test_a_stay_that_may_hide_lost_switches_is_uncertain_and_not_the_longest():
    scene, cpu = polling()
    cpu.preempt(10, "cron").discards(12, 28).switch(30, "poller").preempt(50, "cron").switch(53, "poller")
    (cpu,), (row,) = audited(scene)
    assert (row.count, row.uncertain_count, row.max_ns, cpu.uncertain_ns, cpu.longest_ns) == (2, 1, 3, 20, 3)


def test_quiet_is_a_bound_without_some_interrupts_and_unknown_without_any():
    (partly,) = audited(polling(without=[Family.VECTORS])[0]).cpus
    (blind,) = audited(polling(without=[Family.VECTORS, Family.HARD_IRQS, Family.TIMERS, Family.SOFTIRQS])[0]).cpus
    assert (partly.quiet_ns, partly.is_complete, blind.quiet_ns) == (100, False, None)


def test_the_tick_is_known_without_its_name_by_what_it_raises():
    scene = Scene()
    scene.cpus[1].expire(10, 1, callback=0xA0).raises(11, TIMER).expired(13, 1).softirq(14, 15, TIMER)
    scene.cpus[1].expire(20, 2, callback=0xB0).expired(21, 2)
    settings = {row.name: row.setting for row in audited(scene, cpu=1).rows}
    assert (settings["0xa0"], settings["0xb0"]) == ("nohz_full=1", None)


def test_a_wake_up_from_another_cpu_likely_sent_the_ipi_that_follows_at_once():
    scene = Scene(unit=MS // 10)
    here, there = scene.cpus
    there.switch(0, "producer").call(1, "write").wake(10, "consumer", 0).wake(40, "consumer", 0)
    here.switch(0, "poller")
    for begin in (11, 13):
        here.enter(begin, VECTOR, 253, "reschedule").leave(begin + 1, VECTOR, 253)
    here.preempt(15, "consumer").switch(16, "poller").enter(51, VECTOR, 253, "reschedule").leave(52, VECTOR, 253)
    (row,) = (row for row in audited(scene).rows if row.name == "reschedule")
    told = [(one.name, one.cpu, one.woke, one.count, one.likely) for one in row.senders]
    assert (row.count, told) == (3, [("producer", 1, "consumer", 1, True)])


def in_text(tmp_path, events):
    """As ftrace prints them. Each is its microsecond, its CPU and the rest. `poller` has CPU 1, and `mapper` CPU 0."""
    threads = ["mapper-10", "poller-11"]
    switch = "sched_switch: prev_comm=swapper prev_pid=0 prev_prio=120 prev_state=R ==> next_comm={} next_pid={} "
    lines = [
        f"<idle>-0 [00{cpu}] d..2. 1.000000: {switch.format(*name.split('-'))}next_prio=120\n"
        for cpu, name in enumerate(threads)
    ]
    last = [(999, cpu, "tick_stop: success=1") for cpu in (0, 1)]
    lines += (f"{threads[cpu]} [00{cpu}] d..2. 1.{time:06}: {text}\n" for time, cpu, text in events + last)
    (tmp_path / "trace").write_text("# tracer: nop\n" + "".join(lines))
    trace = opened(tmp_path / "trace")
    return audit(trace, trace.whole, Criteria(cpus=(1,)))


def senders(found):
    return {
        row.name: [(one.name, one.function, one.count) for one in row.senders if not one.likely]
        for row in found.rows
        if row.senders is not None
    }


SENDS = [
    (10, 0, "csd_queue_cpu: cpu=1 callsite=on_each_cpu+0x24/0x40 func=flush_tlb_func csd=00000000c0ffee00"),
    (11, 0, "ipi_send_cpumask: cpumask=00000000,00000006 callsite=on_each_cpu+0x24/0x40 callback=drain+0x0/0x20"),
    (12, 0, "ipi_send_cpu: cpu=1 callsite=resched_curr+0x30/0x70 callback=0x0"),
]


def test_each_ipi_has_the_sender_that_asked_for_its_kind(tmp_path):
    found = in_text(
        tmp_path,
        [
            *SENDS,
            (20, 1, "call_function_entry: vector=252"),
            (21, 1, "csd_function_entry: func=flush_tlb_func, csd=00000000c0ffee00"),
            (24, 1, "csd_function_exit: func=flush_tlb_func, csd=00000000c0ffee00"),
            (25, 1, "call_function_exit: vector=252"),
            (30, 1, "reschedule_entry: vector=253"),
            (31, 1, "reschedule_exit: vector=253"),
            (40, 1, "reschedule_entry: vector=253"),
            (41, 1, "reschedule_exit: vector=253"),
            (50, 1, "csd_function_entry: func=its_own, csd=0000000000000000"),
            (55, 1, "csd_function_exit: func=its_own, csd=0000000000000000"),
        ],
    )
    assert figures(found) == {
        "flush_tlb_func": (1, 3000, 3000),
        "call_function": (1, 2000, 2000),
        "reschedule": (2, 2000, 1000),
    }
    assert senders(found) == {"call_function": [("mapper", "flush_tlb_func", 1)], "reschedule": [("mapper", None, 1)]}


@pytest.mark.parametrize("form", ["dat-v6", "perf-file"])
def test_binary_files_give_masks_as_bytes_and_functions_as_addresses(tmp_path, form):
    story = Story().switch(0, 0, 10).switch(0, 1, 11)
    story.add(1000, 0, "csd_queue_cpu", cpu=1, callsite=0, func=0xF00)
    story.add(2000, 0, "ipi_send_cpumask", cpumask=b"\x06" + bytes(6), callback=0xD00)
    story.add(5000, 0, "ipi_send_cpu", cpu=1, callsite=0, callback=0xD00)
    for time in (3000, 6000):
        story.add(time, 1, "call_function_single_entry", vector=251)
        story.add(time + 500, 1, "call_function_single_exit", vector=251)
    WRITERS[form](tmp_path / "trace", story.switch(9000, 0, 0).switch(9000, 1, 0).told())
    trace = opened(tmp_path / "trace")
    found = audit(trace, trace.whole, Criteria(cpus=(1,)))
    assert senders(found) == {"call_function_single": [("worker 10", "0xf00", 1), ("worker 10", None, 1)]}


def test_ipis_whose_handlers_were_not_recorded_are_counted_as_they_are_sent(tmp_path):
    found = in_text(tmp_path, SENDS)
    assert figures(found) == {"IPI": (2, None, None)}
    assert senders(found) == {"IPI": [("mapper", "flush_tlb_func", 1), ("mapper", None, 1)]}


def test_arm_raises_its_ipis_and_takes_them_as_irqs(tmp_path):
    raised = (10, 0, "ipi_raise: target_mask=00000000,00000002 (Function call interrupts)")
    taken = [(20, 1, "irq_handler_entry: irq=2 name=IPI"), (22, 1, "irq_handler_exit: irq=2 ret=handled")]
    assert senders(in_text(tmp_path, [raised, *taken])) == {"IPI": [("mapper", None, 1)]}


def test_timers_and_nmis_are_taken_out_of_what_they_ran_in(tmp_path):
    found = in_text(
        tmp_path,
        [
            (10, 1, "softirq_entry: vec=1 [action=TIMER]"),
            (12, 1, "timer_expire_entry: timer=00000000deadbeef function=mce_timer_fn now=4294 baseclk=4294"),
            (17, 1, "timer_expire_exit: timer=00000000deadbeef"),
            (18, 1, "softirq_exit: vec=1 [action=TIMER]"),
            (500, 1, "nmi_handler: perf_event_nmi_handler() delta_ns: 2500 handled: 1"),
        ],
    )
    assert figures(found) == {
        "mce_timer_fn": (1, 5000, 5000),
        "TIMER": (1, 3000, 3000),
        "perf_event_nmi_handler": (1, 2500, 2500),
    }
    assert (found.cpus[0].noise_ns, found.cpus[0].quiet_ns) == (10_500, 499_000)


@pytest.mark.parametrize(
    ("mask", "is_big_endian", "cpus"),
    [
        ("00000001,00000006", False, (1, 2, 32)),
        ([6, 0, 0, 0, 1, 0, 0, 0], False, (1, 2, 32)),
        ([0, 0, 0, 1, 0, 0, 0, 6], True, (1, 2, 32)),
        ([in_hex(2), in_hex(1)], True, (1, 64)),
        (6, False, (1, 2)),
        ("garbled", False, ()),
    ],
)
def test_a_mask_in_each_form(mask, is_big_endian, cpus):
    assert cpus_in(mask, is_big_endian) == cpus


@pytest.mark.parametrize(
    ("kind", "number", "name", "setting"),
    [
        ("hard", 28, "ahci", "/proc/irq/28/smp_affinity_list"),
        ("thread", 338, "irq/28-ahci", "/proc/irq/28/smp_affinity_list"),
        ("hard", 40, "nvme0q4", "isolcpus=managed_irq,3"),
        ("hard", 39, "nvme0q0", "/proc/irq/39/smp_affinity_list"),
        ("hard", 11, "arch_timer", None),
        ("hrtimer", None, "tick_nohz_handler", "nohz_full=3"),
        ("softirq", 9, "RCU", "rcu_nocbs=3"),
        ("thread", 43, "rcuc/3", "rcu_nocbs=3"),
        ("thread", 44, "rcuop/3", "taskset"),
        ("thread", 45, "ksoftirqd/3", None),
        ("work", None, "vmstat_update", "vm.stat_interval"),
        ("hard", 7, "{cpu} {0}", "/proc/irq/7/smp_affinity_list"),
    ],
)
def test_the_setting_for(kind, number, name, setting):
    assert remedy(Source(3, kind, number, name, is_kernel=True)).setting == setting


def test_the_boot_cpu_is_not_told_to_stop_its_tick():
    setting, advice = remedy(Source(0, "hrtimer", None, "tick_sched_timer"))
    assert (setting, "nohz_full" in advice, "boot CPU" in advice) == (None, False, True)


@pytest.mark.parametrize("name", ["tour", "mutex-stacks", "ftrace-text", "lost-events", "switch-only"])
def test_the_sources_of_a_real_trace_add_up_in_any_number_of_passes(recorded, monkeypatch, name):
    trace = recorded(name)
    within = Range(trace.whole.end // 7, trace.whole.end // 2)
    found = audit(trace, within, Criteria())
    for cpu in found.cpus:
        assert sum(row.total_ns for row in found.rows if row.cpu == cpu.cpu) == cpu.noise_ns
        assert cpu.unknown_ns >= 0
    monkeypatch.setattr(runs, "_FRAMES_AT_ONCE", 100)
    assert audit(trace, within, Criteria()) == found


def test_its_interrupts_agree_with_the_table_of_irqs(recorded):
    trace = recorded("tour")
    ours = {(r.cpu, r.kind, r.name): (r.count, r.total_ns) for r in audit(trace, trace.whole, Criteria()).rows}
    theirs = {(r.cpu, r.kind, r.name): (r.count, r.self_ns) for r in irq_stats(trace, trace.whole, Criteria(), True)}
    assert theirs and {key: ours[key] for key in theirs} == theirs

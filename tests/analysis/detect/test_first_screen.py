"""The first row is a problem, no problem is buried, and what a sparse trace does show is used. Times are in ms."""

from dataclasses import replace

import pytest

from analyses import open_trace
from analyses.base.times import Range
from analyses.detect.gate import check
from analyses.detect.order.ranking import triage
from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.queries.criteria import Criteria, criteria_in
from tests.analysis import plots
from tests.analysis.stories import diagnoses, long_in_background, long_ones, ranked, stalls, told
from tests.support.scene import MS, RUNNABLE, SLEEPING, UNINTERRUPTIBLE, Scene
from tui.reports.triage import circumstances, other_victims, triage_report


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=4, unit=MS)


@pytest.fixture
def sparse(scene):
    """Only switches and wake-ups were recorded."""
    return scene.lacks(*set(Family) - {Family.SWITCHES, Family.WAKEUPS, Family.WAKERS})


def fails_gate(scene, limit):
    trace = scene.build()
    return check(trace, trace.whole, Criteria(), limit * MS).delay is not None


# --- What is no problem ---


@pytest.mark.parametrize("periods", [1, 2, 3, 4, 12])
def test_a_driver_s_thread_that_a_worker_kicks_is_at_rest_however_seldom_that_is_seen(sparse, periods):
    for time in range(1, 60 * periods + 2, 60):
        plots.by_flags(sparse.cpus[0], time, "kworker/0:1").switch(time, "kworker/0:1")
        sparse.cpus[0].waking(time + 0.1, "thermal", 1, context=0).switch(time + 0.2, None)
        sparse.cpus[1].switch(time + 0.2, "thermal").switch(time + 0.5, None, UNINTERRUPTIBLE)
    assert long_ones(sparse) == []


def test_the_same_wait_matters_if_its_waker_was_at_work_for_it(sparse):
    sparse.cpus[0].switch(0, "mapper").waking(60, "reader", 1, context=0)
    sparse.cpus[1].switch(0, "reader").switch(1, None, UNINTERRUPTIBLE).switch(60.1, "reader")
    assert long_ones(sparse) == [("reader", "thread", "mapper", 59)]


def kicked(scene, worked):
    """An interrupt gives `submit` 1 ms of work in every 33. Once it sleeps after `worked` ms, until `game` wakes it."""
    scene.prios["submit"] = 97
    game, cpu = scene.cpus[1].switch(0, "game"), scene.cpus[0]
    for time in range(0, 660, 33):
        plots.by_flags(cpu, time, "submit").switch(time, "submit").switch(time + (worked if time == 330 else 1), None)
        if time == 330:
            game.waking(359.99, "submit", 0, context=0)
            cpu.switch(360, "submit").switch(361, None)


def test_a_rest_that_a_thread_ends_in_place_of_the_usual_interrupt_is_a_rest(sparse):
    kicked(sparse, worked=1)
    assert long_ones(sparse) == []


def test_but_not_if_it_came_before_the_usual_work_was_done(sparse):
    kicked(sparse, worked=0.1)
    assert long_ones(sparse) == [("submit", "thread", "game", 30)]


def test_a_driver_that_waits_for_its_device_now_and_then_has_two_kinds_of_work(sparse):
    cpu = sparse.cpus[0]
    for time in range(0, 1000, 40):
        plots.by_flags(cpu, time, "wifi").switch(time, "wifi")
        for step in range(0, 30, 3) if time % 160 == 0 else ():
            cpu.switch(time + step + 0.1, None, UNINTERRUPTIBLE)
            plots.by_flags(cpu, time + step + 3, "wifi").switch(time + step + 3, "wifi")
        cpu.switch(time + (31 if time % 160 == 0 else 1), None)
    assert not ranked(sparse).stands_out


def test_a_real_time_kernel_thread_may_wait_for_its_device(scene):
    scene.prios["app"] = 83
    scene.cpus[0].dump(0, "app", 0, is_kernel=1).switch(0, "app").switch(1, None, UNINTERRUPTIBLE).switch(17.1, "app")
    plots.by_device(scene, 17)
    assert long_in_background(scene) == [("app", "likely a driver's thread, which waited for its device or for work")]


@pytest.mark.parametrize(("prio", "length", "listed", "stands_out"), [(49, 2, 0, 0), (120, 2, 1, 0), (49, 20, 1, 1)])
def test_a_short_sleep_with_no_known_cause_does_not_stand_out(sparse, prio, length, listed, stands_out):
    sparse.lacks(*set(Family) - {Family.SWITCHES}).prios["gov"] = prio
    sparse.cpus[0].switch(0, "gov").switch(1, None, UNINTERRUPTIBLE).switch(1 + length, "gov").switch(30, None)
    assert (len(stalls(sparse)), ranked(sparse).stands_out) == (listed, stands_out)


def test_a_short_wait_for_a_disk_that_is_no_longer_than_usual_is_background_and_still_fails_the_gate(scene):
    plots.waits(scene, "read", [8] * 10, plots.by_disk, state=UNINTERRUPTIBLE)
    assert long_in_background(scene) == [("app", "short, and no longer than usual")] and fails_gate(scene, 5)


def test_a_disk_that_is_always_very_slow_is_a_problem(scene):
    plots.waits(scene, "read", [60] * 10, plots.by_disk, state=UNINTERRUPTIBLE)
    assert long_ones(scene) == [("app", "disk", "8:0", 60)]


def behind_the_tracer(scene):
    cpu = scene.cpus[0].switch(0, "lttng-consumerd").wake(1, "app").switch(41, "app").switch(42, None)
    plots.keep_waiting(cpu, 100, "api", 0.5)


def test_what_the_tracer_caused_is_background_and_still_fails_the_gate(scene):
    behind_the_tracer(scene)
    assert long_in_background(scene) == [("app", "the tracer caused it")] and fails_gate(scene, 30)
    assert [row.comm for row in stalls(scene)] == ["api"]
    assert ranked(scene).headline.endswith("longest delay is 500 us, apart from 40.0 ms that the tracer itself caused")


def test_unless_the_user_asks_about_that_thread(scene):
    behind_the_tracer(scene)
    assert ranked(scene, threads=["app"]).stands_out


def test_so_is_a_wait_for_a_disk_that_the_tracer_filled(scene):
    plots.behind_a_backup(scene, other="lttng-consumerd")
    assert ("wal", "the tracer caused it") in long_in_background(scene)


def test_a_thread_whose_switches_keep_going_missing_is_not_said_to_be_throttled(sparse):
    cpu, other = sparse.cpus[:2]
    cpu.switch(0, "probe").preempt(1, None).switch(40, "probe").switch(41, None)
    for time in range(100, 900, 20):  # it is preempted on one CPU, and next seen asleep on another
        cpu.switch(time, "probe").preempt(time + 1, None)
        other.waking(time + 10, "probe", 1)
    assert "throttled" not in [row.cause_kind for row in stalls(sparse)] and ranked(sparse).blind_spot


# --- What must not be buried ---


def test_a_journal_that_is_held_up_stands_out_though_nobody_is_seen_to_wait_for_it(scene):
    plots.journal_waits(scene, 230)
    assert ranked(scene).headline == "jbd2/sda3-8 waited 230 ms for disk 8:0" and fails_gate(scene, 200)


def test_it_follows_a_program_s_delay_that_stands_out(scene):
    plots.journal_waits(scene, 230)
    plots.keep_waiting(scene.cpus[1], 500, "api", 30)
    assert [row.comm for row in stalls(scene)] == ["api", "jbd2/sda3-8"]


def fetches(scene):
    """`app` asks once, and has its answer after 172 ms."""
    plots.waits(scene, "recvfrom", [172], plots.by_network, pause=0, sends=True)
    trace = scene.build()
    return trace, triage(trace, trace.whole, criteria_in(trace, threads=["app"]), 20)


def test_a_program_that_the_user_names_leads_with_its_longest_wait_and_no_trifles_follow(scene):
    _, found = fetches(scene)
    assert [(one.worst.wait.length // MS, one.background) for one in found.findings] == [(172, None)]
    assert not ranked(scene).stands_out


def test_and_the_report_says_where_its_time_went(scene):
    scene.end = 200
    trace, found = fetches(scene)
    said = triage_report(trace, trace.whole, found, 20).extra["time_spent"]
    assert said.startswith("Where the time of app (100) went, of 200 ms: 172 ms network: eth0")


@pytest.mark.parametrize(("late", "first"), [(5, "batch"), (15, "loop")])
def test_a_real_time_program_goes_before_ordinary_threads_that_queued_unless_it_was_barely_late(scene, late, first):
    scene.prios.update(loop=19, dsp=10)
    plots.keep_waiting(scene.cpus[0], 10, "batch", 300)
    scene.cpus[1].switch(0, "dsp").wake(500, "loop").switch(500 + late, "loop")
    assert stalls(scene)[0].comm == first


def test_it_does_not_go_before_a_longer_stall_of_another_kind(scene):
    scene.prios.update(loop=19, dsp=10)
    plots.behind_a_backup(scene)
    scene.cpus[3].switch(0, "dsp").wake(500, "loop").switch(515, "loop")
    assert [row.comm for row in stalls(scene)] == ["wal", "loop"]


def test_a_delay_stands_out_though_its_thread_has_more_trouble_straight_after(scene):
    scene.cpus[0].switch(0, "ui").irq(10, 28).irq(29, 37, 10)
    trace = scene.build()
    assert triage(trace, Range(5 * MS, 40 * MS), Criteria(), 20).stands_out


# --- What the trace does show ---


def strays(scene, idle=()):
    """`app` is woken to CPU 0 at 10 ms, and runs on CPU 1 at 70 ms. Workers keep the CPUs busy."""
    for cpu in scene.cpus:
        cpu.switch(0, None if cpu.number in idle else f"worker#{cpu.number}")
    scene.cpus[0].wake(10, "app")
    scene.cpus[1].switch(70, "app")


def test_with_no_migrations_the_switches_show_that_every_cpu_was_busy_and_with_what(sparse):
    strays(sparse)
    assert told(sparse) == [
        "app ran 60.0 ms late: worker held CPU 0 for 60.0 ms (100%), while all 4 CPUs were busy, above all with worker"
    ]


@pytest.mark.parametrize(("idle", "words"), [([3], "CPU 3 was"), ([1, 2, 3], "CPUs 1, 2 and 3 were")])
def test_other_cpus_that_were_idle_are_named(sparse, idle, words):
    strays(sparse, idle)
    (row,) = stalls(sparse)
    assert row.summary.endswith(f"worker held CPU 0 for 60.0 ms (100%), while {words} idle")
    assert "affinity or the load balancer" in row.advice


def test_a_cpu_that_was_likely_taken_offline_had_no_room(scene):
    plots.keep_waiting(scene.cpus[0], 10, "app", 60)
    scene.cpus[1].switch(0, "migration/1").switch(1, None)
    scene.cpus[2].switch(0, "cron").switch(1, None)
    assert told(scene)[0].endswith("while CPU 2 was idle")


def test_the_advice_blames_no_program_that_was_a_small_part_of_a_crowd(scene):
    cpu = scene.cpus[0].switch(0, "app")
    for number, name in enumerate(["backup", "cron", "mail", "index", "scan", "app"]):
        cpu.switch(10 + 10 * number, name, RUNNABLE if number == 0 else SLEEPING)
    assert "no one program is to blame" in stalls(scene)[0].advice


@pytest.mark.parametrize("mover", [None, "migration/0"])
def test_a_thread_has_left_a_cpu_that_goes_idle_or_runs_the_stopper(sparse, mover):
    sparse.cpus[0].switch(0, "app").preempt(10, mover or "hog").switch(10.1, mover and "hog")
    sparse.cpus[1].switch(0, "other").switch(70, "app")
    assert diagnoses(sparse) == [("app", "thread", "other", 60)]


def test_where_it_was_while_both_were_idle_is_unknown(sparse):
    sparse.cpus[0].switch(0, "app").preempt(10, "hog").switch(11, None)
    sparse.cpus[1].switch(0, None).switch(70, "app")
    assert diagnoses(sparse) == [("app", "unknown", "migration not recorded", 60)]


def test_slow_work_that_mostly_queued_is_put_down_to_the_queue_and_not_to_itself(scene):
    def slow_frame(_):
        for number, time in enumerate(range(200, 300, 10)):
            here, there = scene.cpus[number % 2], scene.cpus[1 - number % 2]
            here.preempt(time + 4, f"rival{number % 4}").switch(time + 10, None)
            there.switch(time + 10, "ui")

    plots.frames(scene.lacks(Family.MIGRATIONS), slow_frame)
    assert "for work that usually takes 2.00 ms: it queued for 60.0 ms (60%) behind 4 threads" in told(scene)[0]


def test_flags_alone_show_a_burst_of_interrupts_and_the_thread_that_it_landed_on_is_not_blamed(sparse):
    plots.flagged_burst(sparse)
    assert told(sparse)[0].startswith("stepper ran 1.80 ms late: CPU 0 likely took one interrupt after another")


@pytest.mark.parametrize(("flags", "kind"), [(0x08, "thread"), (0x0C, "interrupts")])
def test_behind_an_equal_it_takes_the_flag_that_a_switch_was_due(sparse, flags, kind):
    plots.flagged_burst(sparse, prio=120, flags=flags)
    assert [row.cause_kind for row in stalls(sparse) if row.comm == "stepper"] == [kind]


def test_with_no_flags_the_threads_of_interrupts_show_the_burst(sparse):
    plots.flagged_burst(sparse, flags=Missing.VALUE)
    assert stalls(sparse)[0].cause_kind == "interrupts"


def test_wake_ups_by_the_running_thread_itself_are_no_burst(sparse):
    plots.flagged_burst(sparse, flags=0x04)
    assert stalls(sparse)[0].cause_name == "backup"


def switch_text(old, new):
    names = {"prev": old, "next": new}
    sides = (f"{side}_comm={name} {side}_pid={len(name)} {side}_prio=120" for side, name in names.items())
    return "sched:sched_switch: " + " prev_state=S ==> ".join(sides)


@pytest.mark.parametrize(("waker", "cpu"), [("backup", 0), ("sensors", 1)])
def test_a_few_lines_of_perf_script_that_begin_with_the_wake_up_give_the_answer(tmp_path, waker, cpu):
    (tmp_path / "trace.txt").write_text(
        f"{waker} {len(waker)} [00{cpu}] 7.020000: sched:sched_wakeup: comm=loop pid=4 prio=120 target_cpu=000\n"
        f"backup 6 [000] 7.050000: {switch_text('backup', 'loop')}\n"
        f"loop 4 [000] 7.051000: {switch_text('loop', 'backup')}\n"
    )
    assert open_trace(tmp_path / "trace.txt").triage()[0].summary.startswith("loop ran 30.0 ms late: backup held CPU 0")


def test_a_cpu_that_stays_idle_has_no_events_and_has_lost_none(scene):
    scene.cpus[2].has_stream = False
    plots.keep_waiting(scene.cpus[1], 10, "loop", 30)
    scene.cpus[0].switch(0, None).waking(20, "shipper", 2).migrate(20, "shipper", 2, 0).wakeup(20, "shipper")
    scene.cpus[0].switch(20, "shipper")
    scene.recording = replace(scene.recording, dialect="ftrace")
    assert not stalls(scene)[0].uncertain


def test_a_frame_that_misses_its_beat_on_a_slow_cpu_is_told_so(scene):
    plots.frame_on_another_cpu(scene, 26, 700)
    (row,) = stalls(scene)
    assert row.summary.endswith("on a slower CPU than usual (CPU 1 at 700 MHz, against 2.40 GHz)")
    assert "fast CPUs" in row.advice


@pytest.mark.parametrize(("length", "megahertz"), [(26, 2400), (13, 700)])
def test_but_not_one_that_had_more_to_do_or_was_done_in_time(scene, length, megahertz):
    plots.frame_on_another_cpu(scene, length, megahertz)
    assert long_ones(scene) == []


# --- What is said beside the sentence ---


def test_the_count_leaves_out_ordinary_waits_of_the_same_cause(scene):
    for time, length in [(10, 90), (200, 60), *((time, 2) for time in range(300, 900, 20))]:
        plots.keep_waiting(scene.cpus[0], time, "api", length)
    assert circumstances(ranked(scene).findings[0]).endswith("the worst of 2")


def test_another_victim_is_shown_with_its_wait_at_that_time(scene):
    cpu = scene.cpus[0].switch(0, "hog").wake(10, "api").wake(70, "cron").switch(110, "api").switch(110, "cron")
    plots.keep_waiting(cpu.switch(111, None), 800, "cron", 60)
    assert other_victims(ranked(scene).findings[0]) == "cron (102) 40.0 ms"

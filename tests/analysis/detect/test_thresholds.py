"""For each threshold, one scene just below it and just above it. Times are in milliseconds."""

import pytest

from analyses.detect.compare import Run, compare
from analyses.detect.lookup import finding_at
from analyses.detect.order.ranking import triage
from analyses.detect.outliers import outliers
from analyses.explain.phases import phases_of
from analyses.model.delays import thresholds
from analyses.model.recording import Family
from analyses.model.records import Kind
from analyses.queries.criteria import Criteria
from tests.analysis import plots
from tests.analysis.stories import diagnoses, long_ones, naps, ranked, row_at, stalls
from tests.groups.plots import burns, counted, limited
from tests.requests.wire import End, connects, scene_with
from tests.support.scene import HARD, MS, UNINTERRUPTIBLE, Scene, thread

PINNED = set()


def pins(name, outcomes):
    """The test gets a value on each side of the threshold, and the outcome that it must have."""
    below, above = outcomes.values()
    assert below != above
    PINNED.add(name)
    return lambda test: pytest.mark.threshold(name)(pytest.mark.parametrize("value, outcome", outcomes.items())(test))


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=3, unit=MS)


def test_every_threshold_is_pinned():
    assert {name for name in vars(thresholds) if name.isupper()} - {"MS"} == PINNED


# --- The kernel's own pace ---


@pins("REACTION_NS", {0.9: "unknown", 1.1: "machine"})
def test_a_timer_that_user_code_makes_late_by_more_than_a_step_shows_a_pause(scene, value, outcome):
    cpu = scene.cpus[0].switch(0, "app").arm(1, 10).switch(2, "sum").returns(3)
    cpu.timer_wakes(10 + value, "app").switch(10 + value, "app")
    assert row_at(scene, "app", 10.5).cause_kind == outcome


@pins("SLOWEST_TICK_NS", {10: "thread", 12: "throttled"})
def test_ordinary_user_code_outlasts_a_tick_only_if_the_real_time_waiter_is_throttled(scene, value, outcome):
    scene.prios["motion"] = 20
    scene.cpus[0].switch(0, "sum").returns(1).switch(10 + value, "motion")
    scene.cpus[1].switch(0, "sensor").wake(10, "motion", 0)
    assert row_at(scene, "motion", 15).cause_kind == outcome


@pins("FAIR_WAIT_NS", {23: False, 25: True})
def test_a_wait_behind_an_equal_stands_out_if_it_is_longer_than_a_round(scene, value, outcome):
    plots.keep_waiting(scene.cpus[0], 10, "app", value)
    assert ranked(scene).stands_out == outcome


@pins("WEIGHT_PER_NICE", {70: "thread", 77: "throttled"})
def test_five_steps_of_nice_allow_three_times_the_lead(scene, value, outcome):
    scene.prios["hog"] = 115
    plots.passed_over(scene, ("hog", value))
    assert row_at(scene, "api", 11).cause_kind == outcome


@pins("QUOTA_SLICE_NS", {12.5: "thread", 13.5: "throttled"})
def test_a_quota_may_run_out_while_a_cpu_still_holds_a_slice_of_it(scene, value, outcome):
    counted(limited(scene, "/api", quota=20), "/api", {200: 80}).group("/api", "api").group("/batch", "hog")
    burns(scene.cpus[0], "api", value, [200], then="hog")
    assert row_at(scene, "api", 150).cause_kind == outcome


@pins("QUOTA_PERIOD_NS", {9: "throttled", 10: "thread"})
def test_three_waits_in_step_with_a_timer_are_chance_among_enough_timers(scene, value, outcome):
    plots.loses_to_a_peer(scene, [200, 300, 400])
    for other in range(1, value):
        plots.fires(scene.cpus[1], 195 + other / 10, 7 + other)
    for time in (198, 298, 398):
        plots.fires(scene.cpus[1], time)
    assert row_at(scene, "api", 150).cause_kind == outcome


@pins("SHORTEST_RTO_NS", {190: "delayed ACK", 210: "retransmission"})
def test_an_ack_is_delayed_for_only_so_long(scene, value, outcome):
    plots.timer_sends(scene.cpus[0].switch(0, "client").sleeps(10, "connect"), 10 + value)
    assert diagnoses(scene) == [("client", "network", outcome, value)]


@pins("DIRTY_EXPIRY_NS", {34_000: "archiver", 36_000: "kworker/u8:1"})
def test_pages_stay_dirty_for_only_so_long(value, outcome):
    scene = Scene(end=40_000, cpus=4, unit=MS)
    scene.cpus[3].switch(0, "archiver").call(1, "write", first=3).returns(1, 2 << 20)
    plots.behind_writeback(scene, begin=value)
    assert row_at(scene, "wal", value + 100).causes[0].behind[0].comm == outcome


@pins("SPIN_ADDRESSES", {4: "poll", 5: "thread"})
def test_a_spin_is_a_loop_of_a_few_instructions(scene, value, outcome):
    naps(scene.process("api", "holder").cpus[2].switch(0, "holder"), 5, "holder", 209.5)
    plots.asks_api(scene, lambda cpu: [cpu.samples(time, time + 1, f"| at{time % value}") for time in range(10, 210)])
    assert row_at(scene, "client", 100).cause_kind == outcome


@pins("AFTER_SPIN_SHARE", {3.5: "poll", 4.5: "thread"})
def test_a_spin_ends_soon_after_the_thread_that_it_waits_for_has_run(scene, value, outcome):
    holder = scene.process("api", "holder").cpus[2].switch(0, "holder")
    holder.preempt(5, "hog").switch(205, "holder").sleeps(210 - value, "futex")
    plots.asks_api(scene, lambda cpu: None)
    assert row_at(scene, "client", 100).cause_kind == outcome


# --- Shares of a whole ---


@pins("MAJORITY", {48: True, 52: False})
def test_holders_are_a_crowd_unless_one_took_more_than_the_others_together(scene, value, outcome):
    scene.cpus[0].switch(0, "a").wake(10, "ui").switch(10 + value, "b").switch(85, "c").switch(110, "ui")
    assert bool(row_at(scene, "ui", 50).crowd) == outcome


@pins("MOSTLY", {78: 102, 82: 82})
def test_a_wait_that_is_most_of_a_turn_s_excess_is_listed_in_its_place(scene, value, outcome):
    def slow_frame(cpu):
        plots.preemptions(cpu, 200, 200 + value, value)
        plots.preemptions(cpu, 200 + value, 302, 2)

    plots.frames(scene, slow_frame, 102)
    assert diagnoses(scene)[0] == ("ui", "thread", "hog", outcome)


@pins("NEARLY_ALL", {88: None, 92: 92 * MS})
def test_waits_for_a_disk_are_split_if_the_requests_of_nearly_all_are_seen(scene, value, outcome):
    scene.cpus[0].switch(0, "app").sleeps(10, "fsync", state=UNINTERRUPTIBLE).resumes(110.01, "app")
    cpu = scene.cpus[1].switch(0, "jbd2/sda1-8").request(10, Kind.DISK_ISSUE).switch(10, None, UNINTERRUPTIBLE)
    cpu.disk_wakes(10 + value, "jbd2/sda1-8").switch(10 + value, "jbd2/sda1-8")
    cpu.switch(10.01 + value, None, UNINTERRUPTIBLE).disk_wakes(110, "jbd2/sda1-8", sector=99)
    cpu.switch(110, "jbd2/sda1-8").wake(110, "app", 0)
    assert row_at(scene, "app", 50).causes[0].service_ns == outcome


# --- What took the time ---


@pins("LONG_CALL_SHARE", {9: ["ui"], 11: ["ui", "munmap"]})
def test_a_call_is_a_cause_of_its_own_if_it_is_a_good_part_of_the_turn(scene, value, outcome):
    plots.frames(scene, lambda cpu: cpu.call(210, "munmap").returns(210 + value))
    assert [cause.name for cause in stalls(scene)[0].causes] == outcome


@pins("LAPS", {3: "thread", 4: "throttled"})
def test_a_rival_that_passes_a_thread_again_and_again_shows_that_it_was_not_in_the_queue(scene, value, outcome):
    plots.passed_over(scene, *[("a", 3), ("b", 2)] * value)
    assert row_at(scene, "api", 11).cause_kind == outcome


@pins("MOST_RIVALS", {4: "throttled", 5: "thread"})
def test_among_many_rivals_a_long_wait_is_a_long_queue(scene, value, outcome):
    plots.passed_over(scene, *[(f"rival-{number}", 30) for number in range(value)])
    assert row_at(scene, "api", 11).cause_kind == outcome


@pins("UNCONFIRMED_LEAD", {46: "thread", 50: "throttled"})
def test_with_no_other_sign_a_nicer_thread_needs_a_long_lead_to_show_a_quota(value, outcome):
    scene = Scene(unit=MS, without=[Family.TIMERS])
    scene.prios["batch"] = 125
    scene.cpus[0].switch(0, "api").preempt(10, "batch").switch(10 + value, "api")
    assert row_at(scene, "api", 11).cause_kind == outcome


@pins("ROUND_TRIP_SHARE", {28: "retransmission", 32: "eth0"})
def test_an_answer_is_to_a_retransmission_only_if_it_follows_soon(scene, value, outcome):
    plots.answered_from_afar(scene, 310, [310 - value])
    assert diagnoses(scene) == [("client", "network", outcome, 300)]


@pins("MOST_RETRANSMISSIONS", {8: "retransmission", 9: "eth0"})
def test_more_retransmissions_than_back_off_allows_are_other_sockets(scene, value, outcome):
    plots.answered_from_afar(scene, 310, range(300 - value, 300))
    assert diagnoses(scene) == [("client", "network", outcome, 300)]


@pins("SILENCE_MARGIN", {1.8: "all CPUs", 2.2: "CPU 0"})
def test_cpus_that_fall_silent_nearly_together_are_one_pause(scene, value, outcome):
    scene.cpus[0].switch(0, "app").arm(1, 10).switch(2, "sum-a").returns(3).timer_wakes(30, "app").switch(30, "app")
    scene.cpus[1].switch(0, "sum-b").returns(3).irq(9.99 + value, 10 + value)
    scene.cpus[2].switch(0, None)
    assert diagnoses(scene)[0] == ("app", "machine", outcome, 20)


@pins("WORTH_A_STACK_NS", {0.45: "sleep", 0.55: "disk"})
def test_the_stack_of_a_short_sleep_is_not_read(scene, value, outcome):
    cpu = scene.cpus[0].switch(0, "log").arm(10, 10 + value).switch(10, None).under("schedule balance_dirty_pages")
    cpu.timer_wakes(10 + value, "log").switch(10 + value, "log")
    assert row_at(scene, "log", 10.2).cause_kind == outcome


def function_of_hog(scene, length, samples):
    cpu = scene.cpus[0].switch(0, "hog").returns(0).wake(10, "app").samples(11, 11 + samples, "| crunch")
    cpu.switch(10 + length, "app")
    return ranked(scene).findings[0].explanation.main.location.function


@pins("FEWEST_SAMPLES", {2: None, 3: "crunch"})
def test_it_takes_a_few_samples_to_name_a_function(scene, value, outcome):
    assert function_of_hog(scene, 5, value) == outcome


@pins("SAMPLED_SHARE", {23: None, 27: "crunch"})
def test_samples_name_a_function_only_if_they_stand_for_enough_of_the_time(scene, value, outcome):
    assert function_of_hog(scene, 100, value) == outcome


@pins("BURST_BYTES", {240: False, 272: True})
def test_a_few_sectors_ahead_on_the_disk_are_not_blamed(scene, value, outcome):
    plots.behind_a_backup(scene, ahead=value)
    assert ("backup" in stalls(scene)[0].advice) == outcome


@pins("BURST_FACTOR", {3700: False, 4300: True})
def test_requests_ahead_are_blamed_only_if_they_dwarf_the_one_that_waited(scene, value, outcome):
    plots.behind_a_backup(scene, own=1000, ahead=value)
    assert ("backup" in stalls(scene)[0].advice) == outcome


@pins("PHASE_SHARE", {2.7: 1, 3.3: 2})
def test_a_small_part_of_a_path_gets_no_phase(scene, value, outcome):
    scene.cpus[0].switch(0, "ui").locks(10).switch(10, None).resumes(110.01, "ui")
    scene.cpus[1].switch(0, "holder").preempt(110 - value, "hog").switch(110, "holder").wake(110, "ui", 0)
    trace = scene.build()
    assert len(phases_of(finding_at(trace, thread(trace, "ui"), 50 * MS).worst, 8)) == outcome


# --- Whether it mattered ---


def victims_beside(scene, longest, length):
    plots.keep_waiting(scene.cpus[0], 10, "long", longest)
    plots.keep_waiting(scene.cpus[0], 100, "short", length)
    return [row.comm for row in stalls(scene)]


@pins("FLOOR_NS", {0.9: ["long"], 1.1: ["long", "short"]})
def test_a_short_delay_is_not_listed(scene, value, outcome):
    assert victims_beside(scene, 50, value) == outcome


@pins("CALM_FLOOR_SHARE", {0.45: ["long"], 0.55: ["long", "short"]})
def test_in_a_calm_trace_the_longest_delay_sets_the_floor(scene, value, outcome):
    assert victims_beside(scene, 2, value) == outcome


@pins("NOTABLE_NS", {9: False, 11: True})
def test_a_real_time_thread_s_delays_stand_out_by_their_length_alone(scene, value, outcome):
    scene.prios.update(loop=50, hog=10)
    for time in (100, 200):
        plots.keep_waiting(scene.cpus[0], time, "loop", value)
    assert ranked(scene).stands_out == outcome


@pins("HABITUAL", {4: [], 5: [("client", "thread", "server", 100)]})
def test_it_takes_some_answers_to_know_that_one_is_slow(scene, value, outcome):
    plots.rpc(scene, [1] * (value - 1) + [100], pause=0)
    assert long_ones(scene)[:1] == outcome


@pins("HABITUAL_WORK", {9: [], 10: [("ui", "thread", "ui", 100)]})
def test_it_takes_more_turns_to_know_that_one_is_too_much_work(scene, value, outcome):
    plots.frames(scene, lambda cpu: None, before=value)
    assert diagnoses(scene) == outcome


@pins("OFTEN", {9: [("fb0", "device", "gpu", 400)], 11: []})
def test_a_thread_that_others_often_wake_from_its_only_sleep_may_be_a_driver_at_rest(value, outcome):
    scene = Scene(end=700, unit=MS, without=[Family.SYSCALLS, Family.STATE_DUMP])
    driver, other = scene.cpus[0].switch(0, "fb0"), scene.cpus[1].switch(0, "display")
    for number, end in enumerate([*range(5, 200, 5), 600]):
        driver.switch(min(end - 4, 200), None, UNINTERRUPTIBLE).switch(end, "fb0")
        if number < value:
            other.wake(end - 0.01, "fb0", 0)
        else:
            other.enter(end - 0.01, HARD, 9, "gpu").wake(end - 0.01, "fb0", 0).leave(end - 0.01, HARD, 9)
    assert [found for found in diagnoses(scene) if found[-1] > 4] == outcome


@pins("MINOR_SITE", {2.3: [("ui", "thread", "worker", 100)], 2.7: []})
def test_a_wait_that_is_short_beside_the_thread_s_pauses_is_no_rest(scene, value, outcome):
    cpu, worker, time = scene.cpus[0].switch(0, "ui"), scene.cpus[1].switch(0, "worker"), 1
    for length in [value] * 20 + [100]:
        cpu.sleeps(time, "futex").resumes(time + length, "ui")
        worker.wake(time + length - 0.01, "ui", 0)
        naps(cpu, time + length + 0.1, "ui", time + length + 10.1)
        time += length + 10.2
    assert long_ones(scene) == outcome


@pins("UNUSUAL_WAIT", {18: [], 22: [("client", "thread", "server", 22)]})
def test_an_answer_is_late_if_it_takes_many_times_its_usual_length(scene, value, outcome):
    plots.rpc(scene, [2] * 20 + [value], pause=0)
    assert [found for found in long_ones(scene) if found[0] == "client"] == outcome


@pins("UNUSUAL_TURN", {9: 1, 11: 11})
def test_short_waits_add_up_if_they_make_a_turn_several_times_as_long(scene, value, outcome):
    plots.frames(scene, lambda cpu: plots.preemptions(cpu, 200, 200 + value, 1), value)
    assert diagnoses(scene)[0] == ("ui", "thread", "hog", outcome)


@pins("UNUSUAL_WORK", {19: [], 21: [("ui", "syscall", "munmap", 21)]})
def test_a_turn_on_the_cpu_must_be_longer_still(scene, value, outcome):
    plots.frames(scene, lambda cpu: cpu.call(201, "munmap").returns(199 + value), value)
    assert diagnoses(scene) == outcome


def marked_interrupts(scene, usual, longest):
    for time, length in enumerate([usual] * 99 + [longest], 1):
        scene.cpus[0].irq(time, time + length)
    trace = scene.build()
    return len(outliers(trace, triage(trace, trace.whole, Criteria(), 20)).interrupts)


@pins("UNUSUAL_INTERRUPT", {0.23: 0, 0.27: 1})
def test_the_timeline_marks_an_interrupt_that_is_far_above_its_line_s_mean(scene, value, outcome):
    assert marked_interrupts(scene, 0.01, value) == outcome


@pins("INTERRUPT_FLOOR_NS", {0.09: 0, 0.11: 1})
def test_the_timeline_marks_no_short_interrupt_however_unusual(scene, value, outcome):
    assert marked_interrupts(scene, 0.001, value) == outcome


@pins("OUTLIER_FACTOR", {4.6: False, 5.4: True})
def test_a_short_delay_stands_out_if_it_dwarfs_all_others(scene, value, outcome):
    scene.prios["hog"] = 10
    plots.keep_waiting(scene.cpus[0], 100, "app", 1)
    plots.keep_waiting(scene.cpus[0], 200, "app", value)
    assert ranked(scene).stands_out == outcome


@pins("THREADS_PER_POOL", {3: "audio", 4: "worker-3"})
def test_a_pool_s_further_threads_come_after_a_lone_victim(scene, value, outcome):
    for number in range(value):
        plots.keep_waiting(scene.cpus[0], 30 * number, f"worker-{number}", 20 - number)
    plots.keep_waiting(scene.cpus[0], 900, "audio", 12)
    assert stalls(scene)[-1].comm == outcome


# --- What differs between two runs ---


def changes(play, before, after):
    runs = []
    for value in before, after:
        scene = Scene(end=1000, unit=MS)
        play(scene.cpus[0], value)
        trace = scene.build()
        runs.append(Run(trace, trace.whole))
    return [(row.subject, row.change_ns // MS) for row in compare(*runs).leading]


@pins("CHANGE_FACTOR", {57: [], 63: [("api", 33)]})
def test_a_delay_must_grow_by_more_than_healthy_runs_differ(value, outcome):
    assert changes(lambda cpu, length: plots.keep_waiting(cpu, 10, "api", length), 30, value) == outcome


@pins("TELLING_SHARE", {190: [], 230: [("api", 220)]})
def test_a_total_must_change_by_a_good_part_of_the_run(value, outcome):
    assert changes(lambda cpu, length: cpu.switch(0, "api").switch(length, None), 10, value) == outcome


# --- Requests ---


@pins("FIRST_SYN_TIMEOUT_NS", {900: [], 1100: ["retransmission"]})
def test_a_handshake_that_takes_a_second_was_sent_again(value, outcome):
    scene = scene_with(False)
    scene.cpus[0].switch(0, "shop")
    connects(scene, End(3, 40001, 80), None, 10, 10 + value)
    assert [row.cause_name for row in stalls(scene)] == outcome


# --- Sparse traces, and the first screen ---


@pins("FLAGGED_GAP_NS", {0.45: "interrupts", 0.55: "thread"})
def test_interrupts_that_are_far_apart_leave_the_cpu_time_for_its_thread(scene, value, outcome):
    plots.flagged_burst(scene.lacks(Family.HARD_IRQS), count=8, gap=value)
    assert row_at(scene, "stepper", 10.5).cause_kind == outcome


@pins("FEWEST_FLAGGED", {2: "thread", 3: "interrupts"})
def test_a_few_interrupts_in_a_wait_may_be_chance(scene, value, outcome):
    plots.flagged_burst(scene.lacks(Family.HARD_IRQS), count=value, gap=0.4)
    assert row_at(scene, "stepper", 10.5).cause_kind == outcome


@pins("SLOW_STORAGE_NS", {95: False, 105: True})
def test_a_journal_may_take_as_long_as_a_spinning_disk_does(scene, value, outcome):
    plots.journal_waits(scene, value)
    assert ranked(scene).stands_out == outcome


@pins("LIKE_USUAL", {11: [], 13: [("app", "disk", "8:0", 13)]})
def test_a_wait_a_little_over_the_median_is_as_usual(scene, value, outcome):
    plots.waits(scene, "read", [8] * 9 + [value], plots.by_disk, state=UNINTERRUPTIBLE)
    assert long_ones(scene) == outcome


@pins("SLOWER_CPU", {1500: 1, 1700: 0})
def test_a_cpu_that_is_a_little_slower_explains_nothing(scene, value, outcome):
    plots.frame_on_another_cpu(scene, 18, value)
    assert len(long_ones(scene)) == outcome


@pins("SMALL_CORE", {34: 1, 38: 0})
def test_a_slow_cpu_explains_only_so_much(scene, value, outcome):
    plots.frame_on_another_cpu(scene, value, 1200)
    assert len(long_ones(scene)) == outcome

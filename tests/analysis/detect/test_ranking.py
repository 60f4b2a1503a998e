"""Which delays are listed, and in what order. Times are in milliseconds."""

import pytest

from analyses.base.times import Range
from analyses.detect.lookup import findings_at
from analyses.detect.order import budget, ranking
from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import finding_row
from analyses.queries.criteria import Criteria, criteria_in
from tests.analysis.plots import frames, keep_waiting, preemptions, waits
from tests.analysis.stories import diagnoses, diagnosis, naps, ranked, stalls
from tests.support.scene import HARD, MS, UNINTERRUPTIBLE, Scene, thread


@pytest.fixture
def scene():
    return Scene(end=1000, cpus=3, unit=MS)


def listed(scene):
    rows = map(finding_row, ranked(scene).findings)
    return [(row.comm, row.duration_ns / MS, row.count, *["background"] * row.background) for row in rows]


def test_repeats_of_one_victim_and_cause_are_one_row(scene):
    for time, length in (10, 5), (100, 30), (200, 8):
        keep_waiting(scene.cpus[0], time, "victim", length)
    assert listed(scene) == [("victim", 30, 3)]


def test_a_sleep_on_a_timer_is_harmless(scene):
    scene.cpus[0].switch(0, "napper").arm(1, 900).switch(1, None).timer_wakes(900, "napper").switch(900, "napper")
    assert listed(scene) == []


def test_a_listener_is_not_late_however_busy_its_waker_was(scene):
    scene.cpus[0].switch(0, "listener").switch(1, None).switch(900, "listener")
    scene.cpus[1].switch(0, "worker").wake(900, "listener", 0)
    assert listed(scene) == []


def test_one_wait_for_a_disk_needs_no_history(scene):
    scene.cpus[0].switch(0, "writer").switch(5, None, UNINTERRUPTIBLE).disk_wakes(80, "writer").switch(80, "writer")
    assert listed(scene) == [("writer", 75, 1)]


def test_kernel_and_tracer_threads_come_last_and_are_not_hidden(scene):
    for cpu, victim, length in zip(scene.cpus, ("kworker/0:1", "lttng-consumerd", "app"), (90, 50, 5), strict=True):
        cpu.switch(0, f"hog{cpu.number}").wake(10, victim).switch(10 + length, victim)
    assert listed(scene) == [
        ("app", 5, 1),
        ("kworker/0:1", 90, 1, "background"),
        ("lttng-consumerd", 50, 1, "background"),
    ]


def test_a_delay_that_overlaps_a_loss_ranks_below_certain_ones(scene):
    keep_waiting(scene.cpus[0], 10, "long", 90)
    keep_waiting(scene.cpus[0], 500, "short", 5)
    scene.cpus[1].switch(0, None).discards(20, 30)
    assert [row[0] for row in listed(scene)] == ["short", "long"]


def test_a_crowd_of_namesakes_does_not_bury_a_lone_victim(scene):
    for number in range(25):
        keep_waiting(scene.cpus[0], 30 * number, f"worker-{number}", 20)
    keep_waiting(scene.cpus[0], 900, "audio", 12)
    assert [row[0] for row in listed(scene)].index("audio") == 3


@pytest.mark.parametrize(
    ("victim_prio", "hog_prio", "lengths", "stands_out"),
    [
        (120, 10, (3, 4), False),
        (120, 10, (1, 6), True),
        (50, 10, (11, 12), True),
        (120, 120, (1, 12), False),
        (120, 120, (25, 26), True),
    ],
)
def test_a_delay_stands_out_if_it_is_long_or_unlike_the_others_and_no_fair_share(
    scene, victim_prio, hog_prio, lengths, stands_out
):
    scene.prios.update(victim=victim_prio, hog=hog_prio)
    for number, length in enumerate(lengths, 1):
        keep_waiting(scene.cpus[0], 100 * number, "victim", length)
    assert ranked(scene).stands_out == stands_out


def test_victims_of_one_cause_at_one_time_are_one_incident_under_the_end_of_the_chain(scene):
    scene.cpus[0].switch(0, "store").switch(5, None, UNINTERRUPTIBLE).disk_wakes(80, "store").switch(80, "store")
    scene.cpus[0].call(81, "futex").wake(81, "front", 1)
    scene.cpus[1].switch(0, "front").locks(20).switch(20, None).resumes(81, "front")
    scene.cpus[2].switch(0, "late").switch(500, None, UNINTERRUPTIBLE).disk_wakes(540, "late").switch(540, "late")
    assert [(row.comm, row.incident) for row in stalls(scene)] == [("front", 1), ("store", 1), ("late", 2)]


def many_delays(scene):
    """Thirty threads wait ten times each, for lengths that all differ."""
    for number in range(300):
        keep_waiting(scene.cpus[0], 3.3 * number, f"{chr(65 + number % 30)}-victim", 2.2 - number / 300)


def test_past_the_budget_counts_say_from_which_length_they_are_whole(scene, monkeypatch):
    many_delays(scene)
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 10_000)
    whole = ranked(scene)
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 200)
    cut = ranked(scene)
    assert whole.counted_over_ns == whole.floor_ns < cut.counted_over_ns
    for full, partial in zip(whole.findings[:20], cut.findings[:20], strict=True):
        assert partial.worst.wait == full.worst.wait and len(partial.waits) < len(full.waits)
        assert {wait for wait in full.waits if wait.length >= cut.counted_over_ns} <= {*partial.waits}


def test_the_limit_changes_no_row_and_no_count(scene, monkeypatch):
    many_delays(scene)
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 60)
    few, usual, many = ([*map(finding_row, ranked(scene, limit).findings[:limit])] for limit in (3, 20, 30))
    assert few == usual[:3] and usual == many[:20] and len(many) == 30


def test_a_name_stands_for_a_thread_only_from_the_exec_that_gave_it(scene):
    scene.tids["tar"] = scene.tids["sh"] = 50
    cpu = scene.cpus[0].switch(0, "sh").preempt(10, "hog").switch(90, "sh").exec(100, "/bin/tar").has("tar")
    cpu.preempt(110, "hog").switch(130, "tar")
    trace = scene.build()

    def found(name):
        criteria = criteria_in(trace, threads=[name])
        return [
            (row.comm, row.duration_ns / MS)
            for row in map(finding_row, triage(trace, trace.whole, criteria, 20).findings)
        ]

    assert (found("tar"), found("sh"), found("50")) == ([("tar", 20)], [("sh", 80)], [("sh", 80)])


def test_a_running_thread_is_said_to_be_running_and_no_other_wait_is_explained(scene):
    scene.cpus[0].switch(0, "hog").wake(10, "app").switch(30, "app").call(40, "munmap").returns(70).switch(80, None)
    trace = scene.build()
    (finding,), notes = findings_at(trace, [thread(trace, "app")], 50 * MS)
    assert diagnosis(finding_row(finding)) == ("app", "syscall", "munmap", 50) and len(notes) == 1


def test_a_pool_cannot_use_up_the_time_that_a_lone_victim_needs(scene, monkeypatch):
    for number in range(100):
        keep_waiting(scene.cpus[0], 8 * number, f"worker-{number % 3}", 5)
    scene.cpus[1].switch(0, "audio").preempt(10, "indexer").switch(13, "audio").preempt(20, "gc").switch(22, "audio")
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 200)
    assert diagnoses(scene)[3:] == [("audio", "thread", "indexer", 3), ("audio", "thread", "gc", 2)]


def test_culprits_of_one_name_make_one_row(scene):
    scene.cpus[0].switch(0, "app").preempt(10, "cc1").switch(40, "app").preempt(50, "cc1#2").switch(70, "app")
    assert listed(scene) == [("app", 30, 2)]


@pytest.mark.parametrize(("hog", "prio"), [("kworker/0:1", 120), ("hog", 50), (None, 120)])
def test_only_ordinary_threads_share_a_cpu_fairly(scene, hog, prio):
    scene.prios["app"] = prio
    scene.cpus[0].switch(0, hog).wake(10, "app").switch(18, "app")
    assert ranked(scene).stands_out


def test_a_kernel_thread_s_delay_does_not_raise_the_floor(scene):
    keep_waiting(scene.cpus[0], 10, "kworker/0:1", 50)
    keep_waiting(scene.cpus[0], 100, "app", 0.5)
    assert listed(scene)[0] == ("app", 0.5, 1)


@pytest.mark.parametrize("name", ["kworker/0:1", "lttng-consumerd"])
def test_a_thread_that_was_asked_for_is_never_background(scene, name):
    keep_waiting(scene.cpus[0], 10, name, 50)
    assert [finding.background for finding in ranked(scene, threads=[name]).findings] == [None]


def test_threads_that_were_asked_for_are_no_pool(scene):
    names = [*(f"worker-{number}" for number in range(5)), "audio"]
    for number, name in enumerate(names):
        keep_waiting(scene.cpus[0], 30 * number, name, 20 - number)
    assert [finding_row(finding).comm for finding in ranked(scene, threads=names).findings] == names


@pytest.mark.parametrize(("filters", "names"), [({"min_ns": 30 * MS}, ["b"]), ({"cpus": [0]}, ["a"])])
def test_filters_apply_to_sleeps(scene, filters, names):
    for cpu, name, end in zip(scene.cpus, "ab", (30, 50), strict=False):
        cpu.switch(0, name).switch(10, None, UNINTERRUPTIBLE).disk_wakes(end, name).switch(end, name)
    trace = scene.build()
    assert [finding_row(one).comm for one in triage(trace, trace.whole, Criteria(**filters), 20).findings] == names


def test_a_sleep_outside_the_range_is_not_listed(scene):
    scene.cpus[0].switch(0, "app").switch(10, None, UNINTERRUPTIBLE).disk_wakes(50, "app").switch(50, "app")
    trace = scene.build()
    assert triage(trace, Range(60 * MS, 90 * MS), Criteria(), 20).findings == []


def test_past_the_budget_for_spans_a_thread_is_read_around_its_longest_waits(scene, monkeypatch):
    cpu = scene.cpus[0].switch(0, "app")
    for time in range(0, 600, 100):
        naps(cpu, time + 1, "app", time + 100)
    cpu.switch(610, None, UNINTERRUPTIBLE).disk_wakes(650, "app").switch(650, "app")
    monkeypatch.setattr(budget, "SPAN_BUDGET", 4)
    assert listed(scene) == [("app", 40, 1)]


def test_a_thread_s_habits_do_not_add_to_the_count_of_its_stall(scene):
    waits(scene, "write", [3] * 8 + [100])
    assert listed(scene)[0] == ("app", 100, 1)


def test_a_stall_takes_the_row_of_longer_waits_that_did_not_matter(scene):
    cpu = scene.cpus[0].switch(0, "app")
    for time in range(1, 600, 100):
        cpu.sleeps(time, "ioctl", state=UNINTERRUPTIBLE).enter(time + 90, HARD, 9, "gpu").wake(time + 90, "app")
        cpu.leave(time + 90, HARD, 9).resumes(time + 90, "app")
    cpu.sleeps(700, "munmap", state=UNINTERRUPTIBLE).enter(730, HARD, 9, "gpu").wake(730, "app")
    cpu.leave(730, HARD, 9).resumes(730, "app")
    assert listed(scene) == [("app", 30, 1)]


def test_the_headline_is_a_delay_that_stands_out_and_else_the_longest(scene):
    keep_waiting(scene.cpus[0], 10, "batch", 20)
    assert ranked(scene).headline == "Nothing stands out: the longest delay is 20.0 ms"
    scene.prios["loop"] = 50
    keep_waiting(scene.cpus[0], 100, "loop", 12)
    assert ranked(scene).headline.startswith("loop")


def test_a_delay_on_a_cpu_that_was_not_chosen_does_not_raise_the_floor(scene):
    keep_waiting(scene.cpus[0], 10, "app", 50)
    keep_waiting(scene.cpus[1], 100, "audio", 0.5)
    trace = scene.build()
    assert len(triage(trace, trace.whole, Criteria(cpus=(1,)), 20).findings) == 1


def test_a_sleep_that_overlaps_a_loss_is_not_listed_and_a_delay_only_once(scene):
    scene.cpus[0].switch(0, "app").switch(10, None, UNINTERRUPTIBLE).disk_wakes(90, "app").switch(90, "app")
    scene.cpus[1].switch(0, "audio").preempt(10, "hog").switch(50, "audio")
    scene.cpus[2].switch(0, None).discards(20, 30)
    assert listed(scene) == [("audio", 40, 1)]


def test_nor_is_a_turn(scene):
    frames(scene, lambda cpu: preemptions(cpu, 200, 300))
    scene.cpus[1].switch(0, None).discards(222, 223)
    assert max(length for _, length, *_ in listed(scene)) < 5


def test_a_loss_at_another_time_does_not_count_a_habit_twice(scene):
    waits(scene, "write", [30] * 8)
    scene.cpus[2].discards(900, 910)
    assert ("app", 30, 8, "background") in listed(scene)


def test_a_kernel_thread_that_was_not_asked_for_is_not_listed(scene):
    keep_waiting(scene.cpus[0], 10, "kworker/0:1", 50)
    keep_waiting(scene.cpus[0], 100, "app", 5)
    assert [finding_row(finding).comm for finding in ranked(scene, threads=["app"]).findings] == ["app"]


def test_a_preemption_is_listed_though_it_lies_in_a_long_turn_of_own_work(scene):
    frames(scene, lambda cpu: cpu.preempt(230, "hog").switch(250, "ui"))
    assert diagnoses(scene) == [("ui", "thread", "ui", 100), ("ui", "thread", "hog", 20)]


def test_a_row_names_the_victim_s_cpu_and_the_culprit_s_thread(scene):
    keep_waiting(scene.cpus[1], 10, "app", 50)
    (row,) = stalls(scene)
    assert (row.cpu, row.causes[0].tid) == (1, scene.tids["hog"])


def test_the_wait_for_a_cpu_after_a_sleep_can_make_it_the_worst_of_its_row(scene):
    cpu = scene.cpus[0].switch(0, "app").switch(10, None, UNINTERRUPTIBLE).disk_wakes(45, "app").switch(45, "app")
    cpu.switch(100, "hog", UNINTERRUPTIBLE).disk_wakes(130, "app").switch(140, "app")
    assert listed(scene) == [("app", 40, 2)]


@pytest.mark.parametrize(
    "ending",
    [lambda cpu: cpu.gap(50, 60), lambda cpu: cpu.switch(110, "app").stops(120)],
    ids=["at a gap", "after the trace's last event"],
)
def test_a_wait_whose_end_is_not_seen_is_unfinished(ending):
    scene = Scene(end=100, cpus=1, unit=MS)
    ending(scene.cpus[0].switch(0, "app").preempt(10, "hog"))
    assert [row.unfinished for row in stalls(scene) if row.comm == "app"] == [True]


@pytest.mark.parametrize(
    ("call", "threads", "is_listed"), [("read", [], True), ("poll", [], False), ("poll", ["app"], True)]
)
def test_a_lone_wait_in_a_call_that_daemons_rest_in_is_listed_only_on_request(call, threads, is_listed):
    scene = Scene(end=300, unit=MS)
    app = scene.cpus[0].switch(0, "app").call(10, "write").wake(10, "helper", 1).returns(10)
    app.sleeps(10, call).resumes(210.01, "app")
    scene.cpus[1].switch(10.01, "helper").call(210, "write").wake(210, "app", 0)
    assert any(one.worst.wait.length > 100 * MS for one in ranked(scene, threads=threads).findings) == is_listed

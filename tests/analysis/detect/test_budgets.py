"""What is still found when a trace is too large to read or to explain whole. Times are in milliseconds."""

import numpy as np
import pytest

from analyses.detect.candidates import plain_wait
from analyses.detect.order import budget, ranking, shortlist
from analyses.detect.order.findings import Findings, Standing
from analyses.detect.order.rows import finding_row
from analyses.explain.delay import Delay
from analyses.model.tables import DelaySpan
from analyses.queries.criteria import Criteria
from tests.analysis.plots import keep_waiting
from tests.analysis.stories import diagnoses, long_ones, naps, ranked
from tests.support.scene import DEAD, MS, UNINTERRUPTIBLE, Scene, thread


@pytest.fixture
def scene():
    return Scene(end=3000, cpus=3, unit=MS)


@pytest.fixture
def few_spans(monkeypatch):
    monkeypatch.setattr(budget, "SPAN_BUDGET", 8)
    monkeypatch.setattr(budget, "_WINDOW_SPANS", 2)


def writes(cpu, name, time, length):
    cpu.sleeps(time, "write").softirq_wakes(time + length, name).resumes(time + length, name)


def on_disk(cpu, name, time, length):
    cpu.switch(time, None, UNINTERRUPTIBLE).disk_wakes(time + length, name).switch(time + length, name)


def long_sleeps(cpu, name, call, is_timed_out=False, length=200):
    """Six, of which the last ends at 1300 ms."""
    cpu.switch(0, name)
    for end in range(250, 1301, 210):
        wake = cpu.timer_wakes if is_timed_out else cpu.softirq_wakes
        cpu.sleeps(end - length, call)
        wake(end, name).resumes(end, name)
    return cpu


def short_sleeps(cpu, name, begin, end):
    for time in range(begin, end, 10):
        naps(cpu, time + 1, name, time + 10)
    return cpu


@pytest.mark.usefixtures("few_spans")
@pytest.mark.parametrize(("call", "is_timed_out"), [("epoll_wait", False), ("poll", True)])
def test_long_rests_do_not_use_up_a_thread_s_share(scene, call, is_timed_out):
    cpu = short_sleeps(long_sleeps(scene.cpus[0], "app", call, is_timed_out), "app", 1300, 1500)
    writes(cpu, "app", 1501, 60)
    short_sleeps(cpu, "app", 1561, 1800).sleeps(1801, "epoll_wait")
    assert [length for *_, length in long_ones(scene)] == [60]


@pytest.mark.usefixtures("few_spans")
def test_an_uninterruptible_wait_is_read_though_other_waits_are_longer(scene):
    cpu = short_sleeps(long_sleeps(scene.cpus[0], "app", "read"), "app", 1300, 1500)
    on_disk(cpu, "app", 1501, 60)
    cpu.sleeps(1562, "epoll_wait")
    (finding,) = ranked(scene).findings
    assert finding.worst.wait.length == 60 * MS and finding.counted_over_ns > 200 * MS


@pytest.mark.usefixtures("few_spans")
def test_each_pool_has_its_own_share(scene):
    long_sleeps(scene.cpus[0], "daemon", "read").sleeps(1301, "epoll_wait")
    cpu = short_sleeps(scene.cpus[1].switch(0, "app"), "app", 0, 200)
    writes(cpu, "app", 201, 60)
    cpu.sleeps(262, "epoll_wait")
    assert [length for *_, length in long_ones(scene)] == [60]


@pytest.mark.usefixtures("few_spans")
def test_only_the_chosen_threads_of_a_pool_are_read(scene):
    for cpu, name in zip(scene.cpus, ("worker-1", "worker-2"), strict=False):
        on_disk(short_sleeps(cpu.switch(0, name), name, 0, 200), name, 201, 60)
    on_disk(scene.cpus[2].switch(0, "other"), "other", 201, 60)
    assert [finding_row(found).comm for found in ranked(scene, threads=["worker-1"]).findings] == ["worker-1"]


@pytest.mark.usefixtures("few_spans")
def test_pools_that_would_each_fit_the_budget_are_not_all_read_whole(scene, monkeypatch):
    for cpu, name in zip(scene.cpus, "abc", strict=True):
        short_sleeps(cpu.switch(0, name), name, 0, 500)
    monkeypatch.setattr(budget, "SPAN_BUDGET", 200)
    trace = scene.build()
    plan = budget.within_budget(trace, np.ones(len(trace.threads), np.bool_), trace.owners.pools, trace.whole, MS)
    assert sum(map(len, budget.batches(trace, plan))) <= 200


def test_small_batches_hold_each_span_of_the_chosen_threads_once(scene, monkeypatch):
    short_sleeps(scene.cpus[0].switch(0, "busy"), "busy", 0, 3000)
    short_sleeps(scene.cpus[1].switch(0, "other"), "other", 0, 3000)
    keep_waiting(scene.cpus[2], 0, "small", 1)
    for number in range(20):
        keep_waiting(scene.cpus[2], 10 + 10 * number, f"quiet-{number}", 1)
    trace = scene.build()
    chosen = ~np.isin(np.arange(len(trace.threads)), [thread(trace, "other"), thread(trace, "small")])
    monkeypatch.setattr(budget, "_BATCH_SPANS", 50)
    sizes = list(map(len, budget.batches(trace, budget.everything(trace, chosen))))
    assert sum(sizes) == len(trace.thread_spans.rows(chosen, 0, trace.whole.end + 1)) and max(sizes) <= 100


@pytest.mark.parametrize("members", [1, 30], ids=["one thread", "a pool"])
def test_a_page_full_of_namesakes_delays_does_not_hide_a_lone_victim(scene, monkeypatch, members):
    for number in range(60):
        keep_waiting(scene.cpus[0], 10 * number, f"worker-{number % members}", 5)
    keep_waiting(scene.cpus[0], 900, "audio", 3)
    monkeypatch.setattr(shortlist, "PAGE", 20)
    findings = {finding_row(found).comm: found for found in ranked(scene).findings}
    assert findings["audio"].is_count_whole and not findings["worker-0"].is_count_whole


def test_one_thread_s_many_delays_do_not_hide_another_of_its_pool(scene, monkeypatch):
    for number in range(30):
        keep_waiting(scene.cpus[0], 10 * number, "worker-1", 5)
    keep_waiting(scene.cpus[0], 900, "worker-2", 3)
    monkeypatch.setattr(shortlist, "PAGE", 20)
    assert [name for name, *_ in diagnoses(scene)] == ["worker-1", "worker-2"]


def test_past_the_look_ups_only_each_thread_s_worst_delay_is_explained(scene, monkeypatch):
    for number in range(9):
        keep_waiting(scene.cpus[0], 100 * number, ("audio", "video", "input")[number % 3], 50 - number)
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 0)
    assert [(row.comm, row.count) for row in map(finding_row, ranked(scene).findings)] == [
        ("audio", 1),
        ("video", 1),
        ("input", 1),
    ]


@pytest.mark.parametrize(("limit", "rows"), [(20, 20), (25, 25)])
def test_and_only_if_it_would_make_the_list(scene, monkeypatch, limit, rows):
    for number in range(30):
        keep_waiting(scene.cpus[0], 60 * number, f"{chr(65 + number)}-victim", 50 - number)
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 0)
    assert len(ranked(scene, limit).findings) == rows


def test_habits_do_not_crowd_a_stall_out_of_its_pool_s_page(scene, monkeypatch):
    cpu = scene.cpus[0].switch(0, "app")
    for time in range(101, 1300, 100):
        writes(cpu, "app", time, 90)
    on_disk(cpu, "app", 1292, 30)
    cpu.sleeps(1323, "pause")
    monkeypatch.setattr(shortlist, "PAGE", 10)
    assert long_ones(scene) == [("app", "disk", "8:0", 30)]


def test_counts_in_the_background_are_cut_first_and_do_not_qualify_the_list(scene, monkeypatch):
    for time in range(0, 1000, 100):
        keep_waiting(scene.cpus[0], time, "kworker/0:1", 20)
        keep_waiting(scene.cpus[0], time + 50, "app", 10)
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 60)
    result = ranked(scene)
    assert [finding.is_count_whole for finding in result.findings] == [True, False]
    assert result.counted_over_ns == result.floor_ns


def victims(scene, names):
    for number, name in enumerate(names):
        keep_waiting(scene.cpus[0], 60 * number, name, 50 - number)


def test_a_higher_limit_adds_nothing_to_a_thread_that_is_listed_already(scene, monkeypatch):
    victims(scene, [f"{chr(65 + number)}-victim" for number in range(21)])
    for time, name in ((2000, "Z-victim"), (2100, "A-victim")):
        keep_waiting(scene.cpus[0], time, name, 60 - time // 100)
        scene.cpus[1].discards(time + 1, time + 2)
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 0)
    assert [len(ranked(scene, limit).findings[0].waits) for limit in (20, 30)] == [1, 1]


def test_past_the_look_ups_a_pool_s_repeats_do_not_seem_to_make_the_list(scene, monkeypatch):
    victims(scene, [f"worker-{number}" for number in range(30)])
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 0)
    assert len(ranked(scene).findings) == ranking.FIRST_ROWS


def test_past_the_look_ups_a_wait_that_may_be_a_habit_is_not_explained(scene, monkeypatch):
    for cpu, name in zip(scene.cpus, ("first", "second"), strict=False):
        long_sleeps(cpu, name, "write")
    assert len(ranked(scene).findings) == 2
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 0)
    result = ranked(scene)
    assert len(result.findings) == 1 and result.counted_over_ns > result.floor_ns


def test_a_kernel_thread_s_sleeps_do_not_use_up_the_programs_look_ups(scene, monkeypatch):
    journal = scene.cpus[1].switch(0, "jbd2/sda-8")
    for time in range(10, 400, 100):
        on_disk(journal, "jbd2/sda-8", time, 90)
        keep_waiting(scene.cpus[0], time, "app", 10)
    monkeypatch.setattr(ranking, "LOOKUP_BUDGET", 14)
    assert len(ranked(scene).findings[0].waits) == 4


def test_all_pools_together_get_only_so_many_pages(scene, monkeypatch):
    for number in range(20):
        for again in range(2):
            keep_waiting(scene.cpus[0], 120 * number + 60 * again, f"{chr(65 + number)}-victim", 50 - number)
    trace = scene.build()
    monkeypatch.setattr(shortlist, "PAGE", 2)
    everyone, pools = np.ones(len(trace.threads), np.bool_), trace.owners.pools
    pages, left_out = shortlist.longest_delays(trace, everyone, pools, trace.whole, MS, lambda spans: spans["end"] > 0)
    assert len(pages) == 12 and left_out[thread(trace, "T-victim")] == 31 * MS
    kept, rest = shortlist.trimmed(shortlist.waits_for_cpu(trace, trace.delays.rows(None, 0, trace.whole.end)), pools)
    assert len(kept) == 12 and len(rest) >= 28


@pytest.mark.usefixtures("few_spans")
def test_the_time_before_a_thread_is_seen_and_after_its_end_uses_none_of_its_share(scene):
    cpu = short_sleeps(scene.cpus[0].switch(1000, "app"), "app", 1000, 1100)
    writes(cpu, "app", 1101, 30)
    writes(short_sleeps(cpu, "app", 1132, 1232), "app", 1233, 29)
    cpu.exit(1263).switch(1263, None, DEAD)
    assert len(ranked(scene).findings[0].waits) == 2


@pytest.mark.parametrize(
    ("name", "length", "place"), [("web-4", 35, 4), ("web-4", 55, 1), ("web-3", 35, 3), ("audio", 35, 3)]
)
def test_a_fourth_of_one_pool_would_rank_below_a_lone_victim_unless_it_beats_one_of_the_three(
    scene, name, length, place
):
    victims = {"web-1": 60, "web-2": 50, "web-3": 40, "ui": 10, "web-4": 1, "audio": 1}
    for number, (victim, wait) in enumerate(victims.items()):
        keep_waiting(scene.cpus[0], 100 * number, victim, wait)
    keep_waiting(scene.cpus[0], 700, "web-1", 60)
    trace = scene.build()
    findings = Findings(trace.owners.pools)
    for delay in map(DelaySpan.of, trace.delays.longest(None, 0, trace.whole.end, 5)):
        findings.add(Delay(trace, plain_wait(trace, delay)), None, False)
    assert findings.place_of(thread(trace, name), length * MS, Standing(False, False)) == place


def test_a_triage_of_the_foreground_has_the_same_stalls_and_explains_no_kernel_thread(scene):
    keep_waiting(scene.cpus[0], 10, "kworker/0:1", 80)
    keep_waiting(scene.cpus[0], 200, "app", 50)
    whole = [finding_row(one) for one in ranked(scene).findings]
    trace = scene.build()
    found = ranking.triage_foreground(trace, trace.whole, Criteria(), effort=1).findings
    assert [row.comm for row in whole] == ["app", "kworker/0:1"] and list(map(finding_row, found)) == whole[:1]

"""What holds in every trace: for seeded random ranges of recordings, and for random events that make no sense."""

import random
from collections import Counter
from dataclasses import asdict
from functools import cache, partial

import numpy as np
import pytest

from analyses.base.times import Range
from analyses.describe.sentences import sentence
from analyses.detect.lookup import finding_at
from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import cause_of, finding_row
from analyses.explain.finishing import finish
from analyses.kernel.results import take_spans
from analyses.locating import Options
from analyses.model.tables import ThreadId
from analyses.opening import open_trace
from analyses.queries.criteria import Criteria
from analyses.queries.sched.cpus import cpu_usage
from analyses.queries.sched.irqs import irq_stats
from analyses.queries.sched.threads import thread_stats
from tests.support.needs import trace_path
from tests.support.scene import DEAD, HARD, RUNNABLE, SLEEPING, SOFTIRQ, STOPPED, UNINTERRUPTIBLE, Scene

RECORDINGS = ["tour", "lost-events", "switch-only", "slow-disk", "rt-kernel-softirq", "snapshot", "viz-wget"]
STATUS_KEYS = [f"{status}_ns" for status in ("running", "interrupted", "waiting", "blocked", "stopped", "unknown")]


@cache
def chaos(seed):
    """Each CPU does anything, to any thread, whatever the others do."""
    chance, scene = random.Random(seed), Scene(end=3000, cpus=3, unit=10_000)
    names = ["a", "b", "c", "d", "e", "f"]
    scene.prios["a"] = 10
    states = [RUNNABLE, SLEEPING] * 8 + [UNINTERRUPTIBLE] * 4 + [STOPPED, DEAD]
    for cpu in scene.cpus:
        for time in range(cpu.number, 2990, 5):
            name, other = chance.choice(names), chance.randrange(3)
            weights, events = zip(
                (20, (cpu.switch, time, chance.choice([name, None]), chance.choice(states))),
                (20, (cpu.wake, time, name, other)),
                (4, (cpu.waking, time, name, other)),
                (3, (cpu.migrate, time, name, other, cpu.number)),
                (5, (cpu.irq, time, time + 3)),
                (3, (cpu.enter, time, chance.choice((HARD, SOFTIRQ)), other)),
                (3, (cpu.leave, time, chance.choice((HARD, SOFTIRQ)), other)),
                (3, (cpu.arm, time, time + 9)),
                (3, (cpu.timer_wakes, time, name)),
                (2, (cpu.disk_wakes, time, name)),
                (3, (cpu.call, time, "read")),
                (3, (cpu.returns, time)),
                (0.3, (cpu.fork, time, name)),
                (0.2 * (seed % 2), (chance.choice((cpu.gap, cpu.discards)), time, time + 4)),
                strict=True,
            )
            [(event, *arguments)] = chance.choices(events, weights)
            event(*arguments)
    return scene.build()


@pytest.fixture(params=[*RECORDINGS, *range(8)])
def trace(request, recorded):
    return chaos(request.param) if isinstance(request.param, int) else recorded(request.param)


def cuts(trace, count):
    """Three times in order; half of them fall exactly on a change of state."""
    chance, edges = random.Random(0), trace.cpu_spans.rows(trace.cpus[0], 1, trace.whole.end)["begin"].tolist()
    for _ in range(count):
        times = {chance.choice((chance.randrange(trace.whole.end), chance.choice(edges))) for _ in range(9)}
        yield sorted(chance.sample(sorted(times), 3))
    yield 0, trace.whole.end // 2, trace.whole.end


def tiles(spans):
    return bool((spans["begin"][1:] == spans["end"][:-1]).all() and (spans["end"] >= spans["begin"]).all())


def test_states_tile_each_cpu_s_time(trace):
    for cpu in trace.cpus:
        spans = trace.cpu_spans.rows(cpu, 0, 1 << 62)
        assert tiles(spans) and spans["begin"][0] == 0 and spans["end"][-1] >= trace.whole.end


def test_statuses_tile_each_thread_s_life(trace):
    for thread in range(ThreadId.FIRST, len(trace.threads)):
        spans = trace.thread_spans.rows(thread, 0, 1 << 62)
        assert tiles(spans) and spans["begin"][0] == trace.threads["born"][thread]


def test_a_thread_s_delays_do_not_overlap(trace):
    for thread in range(ThreadId.FIRST, len(trace.threads)):
        delays = trace.delays.rows(thread, 0, 1 << 62)
        assert (delays["begin"][1:] >= delays["end"][:-1]).all()


def test_each_row_adds_up(trace):
    for begin, _, end in cuts(trace, 3):
        for row in cpu_usage(trace, Range(begin, end)):
            times = [ns or 0 for key, ns in asdict(row).items() if key != "cpu"]
            assert sum(times) == end - begin and min(times) >= 0
        for row in thread_stats(trace, Range(begin, end)):
            times = [getattr(row, key) or 0 for key in STATUS_KEYS]
            assert sum(times) == row.alive_ns <= end - begin and min(times) >= 0


def amounts(trace, within):
    tables = (
        ("cpu", cpu_usage(trace, within), ["idle_ns", "user_ns", "syscall_ns", "softirq_ns", "interrupt_ns"]),
        ("id", thread_stats(trace, within), [*STATUS_KEYS, "switches", "wakeups", "migrations"]),
        ("line", irq_stats(trace, within, Criteria()), ["count", "total_ns", "self_ns", "raise_count"]),
    )
    return +Counter(
        {
            (getattr(row, name), key): getattr(row, key) or 0
            for name, rows, keys in tables
            for row in rows
            for key in keys
        }
    )


def test_adjoining_ranges_add_up(trace):
    for begin, middle, end in cuts(trace, 4):
        whole = amounts(trace, Range(begin, end))
        assert whole and amounts(trace, Range(begin, middle)) + amounts(trace, Range(middle, end)) == whole


def test_a_zoomed_out_cell_has_the_exact_time_of_its_spans(trace):
    for cells, (begin, _, end) in zip((1, 7, 200), cuts(trace, 2), strict=True):
        edges = np.linspace(begin, end, cells + 1).astype(np.int64)
        spans, times = trace.cpu_spans.rows(trace.cpus[-1], begin, end), np.zeros((cells, 9), np.int64)
        for cell in range(cells):
            low, high = edges[cell : cell + 2]
            np.add.at(times[cell], spans["state"], spans["end"].clip(low, high) - spans["begin"].clip(low, high))
        assert (trace.cpu_spans.profile(trace.cpus[-1], edges).times == times).all()


def test_the_longest_spans_are_those_that_sorting_all_would_give(trace):
    for begin, _, end in cuts(trace, 3):
        every, longest = trace.delays.rows(None, begin, end), trace.delays.longest(None, begin, end, 10)
        assert (longest["end"] - longest["begin"]).tolist() == sorted(every["end"] - every["begin"])[::-1][:10]


def test_the_longest_spans_are_found_without_reading_all(monkeypatch):
    scene = Scene(end=100_000, cpus=1)
    for time in range(0, 100_000, 5):
        scene.cpus[0].irq(time, time + (4 if time == 50_000 else 1))
    frames, blocks_read = scene.build().frames, []
    read = frames._spans
    monkeypatch.setattr(frames, "_spans", lambda blocks, *rest: blocks_read.extend(blocks) or read(blocks, *rest))
    assert frames.longest(None, 0, 100_000, 1)["begin"].tolist() == [50_000]
    assert 0 < len(blocks_read) < len(frames.peaks()[0]) // 4


def test_causes_add_up_to_the_delay(trace):
    chance = random.Random(0)
    threads = trace.delays.rows(None, 0, trace.whole.end)["thread"].tolist()
    findings = [finding_at(trace, chance.choice(threads), chance.randrange(trace.whole.end)) for _ in range(150)]
    findings = [*filter(None, findings), *triage(trace, trace.whole, Criteria(min_ns=1), 50).findings]
    assert len(findings) > 30
    for finding in findings:
        delay = finding.worst
        explanation = finish(delay)
        lengths = [cause_of(charge).duration_ns for charge in explanation.causes]
        assert sum(lengths) == delay.wait.length and lengths == sorted(lengths, reverse=True) and lengths[-1] > 0
        assert sentence(explanation).startswith(trace.thread_name(delay.wait.thread, delay.wait.end))


@pytest.mark.parametrize("name", ["tour", "viz-apt", "tc-many-threads", "ref-16-cores-rt"])
def test_a_triage_does_not_depend_on_where_the_blocks_of_the_index_end(name, tmp_path, monkeypatch):
    def rows(trace):
        found = triage(trace, trace.whole, Criteria(), 20)
        return [*map(finding_row, found.findings)]

    whole_blocks = rows(open_trace(trace_path(name), Options(tmp_path / "whole")))
    monkeypatch.setattr("analyses.index.build._RECORDS_PER_CHORES", 1)
    monkeypatch.setattr("analyses.index.build.take_spans", partial(take_spans, everything=True))
    assert rows(open_trace(trace_path(name), Options(tmp_path / "cut"))) == whole_blocks

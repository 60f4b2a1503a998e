"""The compiled trackers, the index and the queries agree with a naive tracker on real recordings."""

import random
from collections import Counter, defaultdict
from functools import cache
from itertools import groupby

import numpy as np
import pytest

from analyses.base.times import Range
from analyses.index.table import SpanTable, Split
from analyses.model.recording import Family
from analyses.model.tables import CpuState, FrameState, LineKind, Status, ThreadId
from analyses.model.threads.kernel_threads import SOFTIRQ_THREAD
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
from analyses.queries.io.syscalls import syscall_stats
from analyses.queries.sched.threads import is_wakeup, thread_stats
from tests.support.naive_tracker import NaiveTracker

NAMES = ["tour", "ctf2-tour", "slow-disk", "all-events", "rt-kernel-softirq", "ref-16-cores-rt", "viz-simple"]
WORDS = {Status.RUNNING: "running", Status.WOKEN: "waiting", Status.PREEMPTED: "waiting", Status.DEAD: "dead"}


@cache
def replay(trace):
    """The naive result, and the time in which every CPU has switched and none has stopped."""
    naive = NaiveTracker(trace.recording.kernel)
    for event in events(trace, trace.whole, Criteria()):
        naive.feed(event.place.time, event.cpu, event.name, event.fields)
    begin = max(changes[0][0] for changes in naive.cpu_changes.values())
    return naive, Range(begin + 1, min(end for _, _, end in trace.facts.coverage))


@pytest.fixture(params=NAMES)
def case(request, recorded):
    trace = recorded(request.param)
    return trace, *replay(trace)


def changes_in(within, timeline):
    firsts = (next(group) for _, group in groupby(timeline, lambda change: change[1:]))
    return [change for change in firsts if within.begin <= change[0] < within.end]


def test_cpus_go_through_the_same_states(case):
    trace, naive, within = case
    for cpu, wanted in naive.cpu_changes.items():
        spans = trace.cpu_spans.rows(cpu, 0, within.end)[["begin", "thread", "state"]].tolist()
        found = [(begin, trace.tid(thread), CpuState(state).name.lower()) for begin, thread, state in spans]
        assert changes_in(within, found) == changes_in(within, wanted)


def test_threads_go_through_the_same_statuses(case):
    trace, naive, within = case
    found = defaultdict(list)
    for thread, begin, end, state in trace.thread_spans.rows(None, 0, within.end)[
        ["thread", "begin", "end", "state"]
    ].tolist():
        if begin < end and state != Status.UNKNOWN:
            found[trace.tid(thread)].append((begin, WORDS.get(state, "blocked")))
    for tid, wanted in naive.thread_changes.items():
        seen = Range(max(within.begin, wanted[0][0]), within.end)  # the state dump may have told of it earlier
        assert changes_in(seen, found[tid]) == changes_in(seen, wanted), tid


def test_interrupts_have_the_same_lengths_self_times_and_raise_latencies(case):
    trace, naive, _ = case
    frames = trace.frames.rows(None, 0, trace.whole.end + 1)
    frames = frames[frames["state"] == FrameState.COMPLETE]
    kinds = [LineKind(line.kind).name.lower() for line in trace.lines]
    rows = frames[["begin", "end", "cpu", "line", "self_time", "raise_latency"]].tolist()
    assert sorted((*row[:3], kinds[row[3]], *row[4:]) for row in rows) == sorted(naive.frames)


def test_wake_ups_have_the_same_latencies_and_wakers(case):
    trace, naive, within = case
    spans = trace.thread_spans.rows(None, within.begin, within.end)
    spans = spans[is_wakeup(trace, spans, within) & (spans["end"] < within.end)]
    rows = spans[["begin", "end", "thread", "waker", "waker_line"]].tolist()
    wanted = [wakeup for wakeup in naive.wakeups if within.begin <= wakeup[0] and wakeup[1] < within.end]
    assert sorted((begin, end, trace.tid(thread)) for begin, end, thread, *_ in rows) == sorted(wanted)
    by_threads = []  # the waker that we name, and the thread in whose context the wake-up was
    for begin, _, thread, waker, line in rows:
        context = naive.wakers.get((begin, trace.tid(thread)))
        if isinstance(context, str):
            assert (waker, LineKind(trace.lines[line].kind).name.lower()) == (ThreadId.UNKNOWN, context)
        elif context and not SOFTIRQ_THREAD.match(trace.thread_name(thread)):  # those are woken as an IRQ ends
            by_threads.append((trace.tid(waker), context))
    named = [(waker, context) for waker, context in by_threads if waker is not None]
    assert all(waker == context for waker, context in named)
    assert len(named) > 0.8 * len(by_threads) > 0  # we decline to name a thread that only happened to be there


def test_syscalls_have_the_same_counts_and_times(case):
    trace, naive, within = case
    within = Range(within.begin + within.length // 5, within.end - within.length // 5)
    wanted, found = defaultdict(list), {}
    for tid, name, entry, returned in naive.syscalls:
        if within.begin <= entry < within.end and name != "unknown":
            wanted[tid, name].append(returned - entry)
    for row in syscall_stats(trace, within, Criteria(), per_thread=True):
        if not row.name.startswith("syscall "):
            found[row.tid, row.name] = row.count, row.total_ns, row.max_ns
    assert found == {key: (len(lengths), sum(lengths), max(lengths)) for key, lengths in wanted.items()}


def test_migrations_and_page_faults_have_the_same_counts(case):
    trace, naive, _ = case
    migrations, faults = Counter(), Counter()
    for row in thread_stats(trace, trace.whole):
        migrations[row.tid] += row.migrations or 0
        faults[row.tid] += row.page_faults or 0
        assert (row.page_faults is not None) == trace.has(Family.FAULTS)
    assert (migrations, faults) == (naive.migrations, naive.faults)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["tour", "ref-16-cores-rt"])
def test_the_sums_in_blocks_give_the_same_rows_as_reading_every_span(recorded, monkeypatch, name, seed):
    trace = recorded(name)
    within = Range(*sorted(random.Random(seed).sample(range(trace.whole.end), 2))) if seed else trace.whole
    summed = thread_stats(trace, within)
    assert seed or len(trace.thread_spans.split(None, 0, within.end + 1).blocks)

    def reading_all(table, track, begin, end):
        return Split(table.scan(track, begin, end), *np.zeros((2, 0), np.int64), iter(()))

    monkeypatch.setattr(SpanTable, "split", reading_all)
    assert thread_stats(trace, within) == summed

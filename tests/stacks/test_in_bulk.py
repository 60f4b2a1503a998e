"""Stacks that are named, added up and merged as numbers are the same as when each is done by itself."""

from collections import defaultdict
from functools import reduce

import pytest

from analyses.queries.stacks.flames import flame_graph, matches
from analyses.queries.stacks.tallies import longer, merged, of_absences, of_samples, stack_row, tallies
from analyses.symbols.frame import hint, names_of
from analyses.symbols.meaning import without_tracer
from tests.benchmarks import stacks
from tests.reading.common import opened
from tests.stacks.common import KERNEL, SLEEP, inside, kallsyms, perf_data, sleeps


@pytest.fixture(params=["off CPU", "on CPU", "generated"])
def case(request, recorded, tmp_path):
    """A trace, and whether its samples are meant."""
    if request.param != "generated":
        return recorded("mutex-stacks"), request.param == "on CPU"
    stacks.generate(tmp_path / "trace", 100)
    return opened(tmp_path / "trace"), False


def one_by_one(trace, on_cpu):
    if on_cpu:
        return merged(of_samples(trace, trace.samples.rows(None, 0, trace.whole.end + 1)))
    return merged(of_absences(trace, trace.off_cpu.rows(None, 0, trace.whole.end), trace.whole))


def by_trail(found):
    under = defaultdict(list)
    for tally in found:
        trail = (tally.comm, *reversed(names_of(without_tracer(tally.stack))))
        for depth in range(len(trail) + 1):
            under[trail[:depth]].append(tally)
    return under


def walk(flame, trail=()):
    yield trail, flame
    for name, child in flame.children.items():
        yield from walk(child, (*trail, name))


def test_tallies_have_the_same_order_figures_and_hint(case):
    trace, on_cpu = case
    found, wanted = tallies(trace, trace.whole, on_cpu=on_cpu), one_by_one(trace, on_cpu)
    assert list(found) == wanted and list(found.rows()) == list(map(stack_row, wanted))
    assert found.hint() == hint(tally.stack for tally in wanted)


def test_each_flame_adds_up_the_stacks_under_it(case):
    trace, on_cpu = case
    flames, under = dict(walk(flame_graph(trace, trace.whole, (), on_cpu).root)), by_trail(one_by_one(trace, on_cpu))
    assert flames.keys() == under.keys()
    for trail, flame in flames.items():
        assert flame.frame.name == (trail[-1] if trail else "all")
        assert flame.duration_ns == sum(tally.duration_ns for tally in under[trail])
        assert flame.count == sum(tally.count for tally in under[trail])
        assert flame.longest == reduce(longer, (tally.longest for tally in under[trail]))


@pytest.mark.parametrize("text", ["E", "_1", "work", "no such name"])
def test_a_search_finds_the_outermost_flames_that_match(case, text):
    trace, on_cpu = case
    root = flame_graph(trace, trace.whole, (), on_cpu).root
    wanted = [
        (-flame.duration_ns, trail)
        for trail, flame in walk(root)
        if [text.lower() in name.lower() for name in trail] == [False] * (len(trail) - 1) + [True]
    ]
    assert [(-flame.duration_ns, trail) for trail, flame in matches(root, text)] == sorted(wanted)


def test_stacks_with_the_same_time_go_by_their_names(tmp_path):
    (tmp_path / "kallsyms").write_text(kallsyms())
    named = [SLEEP, SLEEP[:2], ["__schedule", "pipe_write"]]
    trace = opened(perf_data(tmp_path, sleeps(*((inside(names), []) for names in named)), KERNEL))
    assert [row.stack for row in tallies(trace, trace.whole).rows()] == sorted(named)

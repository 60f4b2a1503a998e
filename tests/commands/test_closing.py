"""A trace's descriptors go with it."""

import gc
from pathlib import Path

import pytest

from analyses import TraceError, open_trace
from tests.support.needs import BUNDLED

TRACES = ["tour", "mutex-stacks"]


def descriptors():
    return len(list(Path("/proc/self/fd").iterdir()))


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.enable()


def use_everything(trace):
    for query in (trace.triage, trace.syscalls, trace.files, trace.spans, trace.stacks, trace.irqs, trace.processes):
        list(query())
    trace.stacks(on_cpu=True)
    trace.compare(before=(None, "50ms"), after=("50ms", None))
    trace.breakdown(thread=trace.triage()[0].tid)
    next(trace.events())
    next(trace.table("incidents"))


@pytest.mark.parametrize("name", TRACES)
def test_the_end_of_a_with_block_closes_every_descriptor(name, tmp_path):
    before = descriptors()
    with open_trace(BUNDLED / name, cache_dir=tmp_path) as trace:
        use_everything(trace)
        assert descriptors() > before
    assert descriptors() == before
    trace.close()


@pytest.mark.parametrize("name", TRACES)
def test_so_does_the_last_reference_with_no_help_from_the_collector(name, tmp_path):
    before = descriptors()
    use_everything(open_trace(BUNDLED / name, cache_dir=tmp_path))
    assert descriptors() == before


def test_an_iterator_keeps_its_trace_open():
    assert len(list(open_trace(BUNDLED / "tour").calls())) > 0


def test_a_closed_trace_and_its_iterators_say_so_and_spare_the_cache(tmp_path):
    with open_trace(BUNDLED / "tour", cache_dir=tmp_path) as trace:
        use_everything(trace)
        iterators = [trace.events(), trace.calls(), trace.requests(), trace.table("cpu_spans")]
    entries = set(tmp_path.iterdir())
    for use in (trace.cpus, trace.syscalls, lambda: trace.summary, *(one.__next__ for one in iterators)):
        with pytest.raises(TraceError, match="the trace is closed"):
            use()
    assert set(tmp_path.iterdir()) == entries

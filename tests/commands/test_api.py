from dataclasses import asdict

import pytest

import analyses
from tests.commands.conftest import TOUR
from tests.support.needs import BUNDLED


@pytest.fixture
def trace():
    return analyses.open_trace(TOUR)


@pytest.mark.parametrize("query", ["cpus", "irqs", "threads", "triage", "events"])
def test_the_api_and_the_reports_agree(lttui, trace, query):
    report = lttui(query, TOUR, "--json", "--begin", "620ms", "--end", "700ms").json
    rows = [asdict(row) for row in getattr(trace, query)(620_000_000, "+80ms")]
    assert rows
    assert sorted(rows, key=str) == sorted(report["rows"], key=str)
    assert asdict(trace.summary) == report["trace"]


def test_a_running_thread_has_no_wait_to_explain(trace):
    assert trace.explain("rt-hog", "640ms") is None
    assert trace.explain(238, "640ms") == trace.triage(thread=238)[0]


def test_outside_the_trace_the_state_is_unknown(trace):
    for time in (-1, "1h"):
        assert {(cpu.state, cpu.tid, cpu.comm) for cpu in trace.state_at(time)} == {("unknown", None, None)}


def test_a_float_is_refused_as_it_may_be_seconds(trace):
    with pytest.raises(TypeError):
        trace.state_at(0.64)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda trace: trace.table("spans"),
        lambda trace: trace.triage(thread="nobody"),
        lambda trace: trace.events(cpu=4),
        lambda trace: trace.cpus("2s"),
        lambda trace: trace.explain("logger", "2s"),
        lambda _: analyses.open_trace(TOUR / "gone"),
    ],
)
def test_a_mistake_raises_at_once(trace, mistake):
    with pytest.raises(analyses.TraceError):
        mistake(trace)


def test_losses_are_in_the_warnings():
    assert "events lost" in " ".join(analyses.open_trace(BUNDLED / "lost-events").warnings)

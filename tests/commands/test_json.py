"""The JSON is a public contract: keys may be added here, but never renamed or removed."""

import json
from collections import Counter
from datetime import datetime

import pytest

import analyses
from tests.commands.conftest import TOUR
from tests.support.needs import BUNDLED

EXPECTED = json.loads((TOUR / "expected.json").read_text())
CPU_TIMES = "unknown_ns idle_ns user_ns syscall_ns running_ns softirq_ns interrupt_ns"
THREAD_TIMES = "running_ns interrupted_ns waiting_ns blocked_ns stopped_ns unknown_ns"
FINDING = (
    "tid pid comm count begin_ns duration_ns cpu summary background uncertain unfinished inversion "
    "cause_kind cause_name causes advice"
)
ROW_KEYS = {
    "info": "name count",
    "cpus": f"cpu {CPU_TIMES}",
    "irqs": "kind number name cpu count total_ns self_ns min_ns mean_ns max_ns stdev_ns p50_ns p99_ns "
    "raise_count raise_min_ns raise_mean_ns raise_max_ns returns uncertain_count",
    "irqs --log": "begin_ns duration_ns self_ns cpu kind number name ret raise_ns tid comm uncertain",
    "threads": f"id tid pid comm priority switches wakeups wakeup_mean_ns wakeup_max_ns {THREAD_TIMES} alive_ns "
    "migrations page_faults",
    "events --end 50ms": "time_ns cpu name fields context",
    "requests": "server pid address count p50_ns p99_ns max_ns queued_ns unanswered",
    "requests --log": "begin_ns duration_ns queued_ns server tid client peer known_by",
    "triage": FINDING,
    "explain --thread control-loop": FINDING,
}
TRACE_KEYS = "events cpus duration_ns lost_events lost_packets start_clock_ns start_time hostname kernel tracer"


def times_in(value):
    if isinstance(value, dict):
        yield from (item for key, item in value.items() if key.endswith("_ns"))
        value = list(value.values())
    if isinstance(value, list):
        yield from (time for item in value for time in times_in(item))


@pytest.mark.parametrize("command", ROW_KEYS)
def test_every_report_has_the_promised_keys(lttui, command):
    report = lttui(*command.split(), TOUR, "--json").json
    assert report["schema"] == 1
    assert report["warnings"] == [] or command.startswith("requests")  # the tour has none on a socket
    assert set(report["trace"]) >= set(TRACE_KEYS.split())
    assert set(report["range"]) >= {"begin_ns", "end_ns", "duration_ns"}
    assert report["rows"]
    assert all(set(row) >= set(ROW_KEYS[command].split()) for row in report["rows"])
    assert {type(time) for time in times_in(report)} <= {int, type(None)}


@pytest.mark.parametrize("command", ROW_KEYS)
def test_csv_has_the_rows_and_keys_of_the_json(lttui, command):
    rows = lttui(*command.split(), TOUR, "--json").rows
    as_text = [
        {key: "" if v is None else v if isinstance(v, str) else json.dumps(v) for key, v in row.items()} for row in rows
    ]
    assert lttui(*command.split(), TOUR, "--csv").csv == as_text


@pytest.mark.parametrize("command", ROW_KEYS)
@pytest.mark.parametrize("limit", [0, 2])
def test_a_limit_keeps_the_first_rows(lttui, command, limit):
    rows = lttui(*command.split(), TOUR, "--json").rows
    assert lttui(*command.split(), TOUR, "--json", "--limit", limit).rows == rows[:limit]


def test_trace_describes_the_whole_trace_whatever_the_range(lttui):
    report = lttui("cpus", TOUR, "--json", "--begin", "100ms", "--end", "0.3s").json
    assert report["range"] == {"begin_ns": 100_000_000, "end_ns": 300_000_000, "duration_ns": 200_000_000}
    trace = report["trace"]
    assert trace == lttui("info", TOUR, "--json").json["trace"]
    assert (trace["events"], trace["cpus"], trace["hostname"]) == (EXPECTED["events"], 4, "lab")
    assert datetime.fromisoformat(trace["start_time"]).tzinfo is not None


def test_info_counts_every_event_once(lttui):
    parts = [lttui("info", TOUR, "--json", edge, "500ms").rows for edge in ("--begin", "--end")]
    assert sum(row["count"] for row in lttui("info", TOUR, "--json").rows) == EXPECTED["events"]
    assert sum(row["count"] for rows in parts for row in rows) == EXPECTED["events"]


def span_times(name, table, *keys):
    """From 100 to 350 ms. These are sums of single spans, where the report on CPUs reads the blocks' summaries."""
    totals = Counter()
    for batch in analyses.open_trace(BUNDLED / name).table(table, "100ms", "350ms"):
        for *key, ns in zip(*(batch[column].tolist() for column in (*keys, "duration_ns")), strict=True):
            totals[tuple(key)] += ns
    return totals


def rows_in_part(lttui, command, name):
    rows = lttui(command, BUNDLED / name, "--json", "--begin", "100ms", "--end", "+250ms").rows
    assert rows
    return rows


@pytest.mark.parametrize("name", ["tour", "lost-events", "switch-only"])
def test_each_time_of_a_cpu_is_that_of_its_spans(lttui, name):
    spans = span_times(name, "cpu_spans", "cpu", "state")
    for row in rows_in_part(lttui, "cpus", name):
        expected = {key: spans[row["cpu"], key.removesuffix("_ns")] for key in CPU_TIMES.split()}
        assert {key: row[key] or 0 for key in expected} == expected
        assert sum(expected.values()) == 250_000_000


@pytest.mark.parametrize("name", ["tour", "lost-events", "switch-only"])
def test_each_time_of_a_thread_is_that_of_its_spans(lttui, name):
    spans = span_times(name, "thread_spans", "thread_id", "status")
    on_cpus = span_times(name, "cpu_spans", "thread_id", "state")
    rows = rows_in_part(lttui, "threads", name)
    for row in rows:
        own = Counter({status: ns for (thread, status), ns in spans.items() if thread == row["id"]})
        assert row["running_ns"] + (row["interrupted_ns"] or 0) == own["running"]
        assert (row["interrupted_ns"] or 0) - on_cpus[row["id"], "interrupt"] in (0, on_cpus[row["id"], "softirq"])
        assert row["waiting_ns"] == own["woken"] + own["preempted"]
        assert row["blocked_ns"] == own["sleeping"] + own["uninterruptible"] + own["kernel_idle"]
        assert (row["stopped_ns"], row["unknown_ns"], row["alive_ns"]) == (own["stopped"], own["unknown"], own.total())
        assert row["tid"] != 0
    assert max(row["alive_ns"] for row in rows) == 250_000_000


@pytest.mark.parametrize("name", ["tour", "lost-events", "switch-only"])
def test_causes_add_up(lttui, name):
    rows = lttui("triage", BUNDLED / name, "--json", "--end", "350ms").rows
    assert rows
    for row in rows:
        lengths = [cause["duration_ns"] for cause in row["causes"]]
        assert sum(lengths) == row["duration_ns"]
        assert lengths == sorted(lengths, reverse=True)
        assert all(set(cause) >= {"kind", "name", "tid", "cpu", "role"} for cause in row["causes"])


def test_figures_are_those_of_babeltrace(lttui):
    irqs = [{key: row[key] for key in EXPECTED["interrupts"][0]} for row in lttui("irqs", TOUR, "--json").rows]
    assert [row for row in irqs if row["kind"] != "hrtimer"] == EXPECTED["interrupts"]
    switches = {str(row["tid"]): row["switches"] for row in lttui("threads", TOUR, "--json").rows}
    assert switches.items() >= EXPECTED["switches_by_tid"].items()


def test_what_was_not_recorded_is_null(lttui):
    trace = BUNDLED / "switch-only"
    assert {(row["softirq_ns"], row["syscall_ns"]) for row in lttui("cpus", trace, "--json").rows} == {(None, None)}
    assert {(row["wakeups"], row["wakeup_max_ns"]) for row in lttui("threads", trace, "--json").rows} == {(None, None)}


def test_triage_gives_twenty_rows_unless_asked_for_more(lttui):
    assert len(lttui("triage", TOUR, "--json").rows) == 20
    assert len(lttui("triage", TOUR, "--json", "--limit", 25).rows) == 25


def test_warnings_go_to_stderr_and_into_the_json(lttui):
    result = lttui("threads", BUNDLED / "lost-events", "--json")
    assert result.json["trace"]["lost_events"] > 0
    assert "events lost" in result.err
    assert result.err.splitlines() == [f"lttui: warning: {warning}" for warning in result.json["warnings"]]

"""`lttui stacks`, the API and the exports."""

import json
from collections import Counter
from dataclasses import asdict

import duckdb
import pytest

from analyses import open_trace
from tests.stacks.common import sleeps
from tests.support.needs import BUNDLED, trace_path
from tests.support.text_writer import line_of

MUTEX = BUNDLED / "mutex-stacks"
STALL = ("--begin", "1.276s", "--end", "+200ms")


def test_off_cpu_time_is_the_time_that_threads_reports_as_blocked_or_waiting(lttui):
    rows = lttui("stacks", MUTEX, "--thread", "worker", *STALL, "--json").rows
    threads = lttui("threads", MUTEX, "--thread", "worker", *STALL, "--json").rows
    assert sum(row["duration_ns"] for row in rows) == sum(row["blocked_ns"] + row["waiting_ns"] for row in threads)
    assert rows[0]["comm"] == "worker" and {"futex_wait", "serve"} <= set(rows[0]["stack"])


def test_each_sample_stands_for_its_period(lttui):
    first = lttui("stacks", MUTEX, "--on-cpu", "--process", "worker", *STALL, "--json").rows[0]
    assert (first["comm"], first["stack"][:2]) == ("refresher", ["rebuild_cache", "hold_lock"])
    assert first["duration_ns"] == 2_000_000 * first["count"] > 150_000_000


def test_cycles_are_turned_into_the_time_on_a_cpu():
    trace = open_trace(trace_path("formats/text-perf-script-stacks"))
    running = sum(row.running_ns for row in trace.threads() if row.comm == "readerThread")
    sampled = sum(row.duration_ns for row in trace.stacks(thread="readerThread", on_cpu=True))
    assert sampled == pytest.approx(running, rel=0.15)


def test_folded_lines_and_the_api_have_the_same_rows_as_json(lttui):
    rows = lttui("stacks", MUTEX, "--json").rows
    folded = [f"{';'.join([row['comm'], *row['stack'][::-1]])} {row['duration_ns']}" for row in rows]
    assert lttui("stacks", MUTEX, "--folded").out.splitlines() == folded
    assert list(map(asdict, open_trace(MUTEX).stacks())) == rows


def test_a_name_stays_text_and_one_frame(lttui, tmp_path):
    frame = "\t1234 a;b\x07[bold]+0x1 (/bin/app)\n"
    (tmp_path / "trace").write_text("".join(line_of(event) + frame for event in sleeps(((), ()))))
    assert lttui("stacks", tmp_path, "--folded").out == "worker 100;a:b\\x07[bold] 8000000\n"


def test_there_is_one_hint_for_all_that_has_no_name(lttui):
    (warning,) = lttui("stacks", MUTEX, "--json").json["warnings"]
    assert "have no names" in warning


def test_a_trace_without_stacks_says_how_to_record_them(lttui):
    result = lttui("stacks", BUNDLED / "tour", "--json")
    assert result.rows == [] and "record --level stacks" in result.err
    assert lttui("triage", BUNDLED / "tour", "--json").rows[0]["stack"] is None


@pytest.mark.parametrize("options", [("--on-cpu", "--off-cpu"), ("--folded", "--json")])
def test_options_that_exclude_each_other(lttui, options):
    assert "Choose one" in lttui("stacks", MUTEX, *options).error


def test_explain_lists_both_stacks(lttui):
    text = lttui("explain", MUTEX, "--thread", "worker", "--limit", 1).out
    assert "Stack of worker off CPU, innermost first:\n  - futex_wait_queue\n" in text
    assert "Stack of refresher on CPU, innermost first:\n  - rebuild_cache\n" in text


@pytest.mark.parametrize(("table", "option"), [("thread_spans", "--off-cpu"), ("samples", "--on-cpu")])
def test_parquet_adds_up_to_the_report(lttui, tmp_path, table, option):
    assert lttui("export", MUTEX, *STALL, "--format", "parquet", "--output", tmp_path).status == 0
    query = f"SELECT stack, sum(duration_ns) FROM '{tmp_path}/{table}.parquet' WHERE stack IS NOT NULL GROUP BY ALL"
    reported = Counter()
    for row in lttui("stacks", MUTEX, option, *STALL, "--json").rows:
        reported[tuple(row["stack"])] += row["duration_ns"]
    assert {tuple(stack): total for stack, total in duckdb.sql(query).fetchall()} == reported


def test_perfettos_file_has_them_on_delays_sleeps_and_samples(lttui):
    events = json.loads(lttui("export", MUTEX, *STALL).out)["traceEvents"]
    functions = {(event.get("cat"), name) for event in events for name in event["args"].get("stack", ())}
    assert {("delay", "serve"), ("status", "futex_wait"), ("sample", "rebuild_cache")} <= functions


def test_json_keeps_a_name_that_has_quotes(lttui, tmp_path):
    frame = '\t1234 operator""_é+0x1 (/bin/app)\n'
    (tmp_path / "trace").write_text("".join(line_of(event) + frame for event in sleeps(((), ()))))
    assert [row["stack"] for row in lttui("stacks", tmp_path, "--json").rows] == [['operator""_é']]

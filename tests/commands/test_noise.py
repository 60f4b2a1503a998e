"""`lttui noise`, and the same figures in the API and in Parquet."""

from dataclasses import asdict

import duckdb

from analyses import open_trace
from tests.commands.conftest import TOUR
from tests.support.needs import BUNDLED, trace_path


def test_one_cpu_gets_its_sentence_its_senders_and_its_advice(lttui):
    text = " ".join(lttui("noise", BUNDLED / "mutex-stacks", "--cpu", 1).out.split())
    for part in ("CPU 1 was disturbed", "longest quiet stretch was", "Who sent vector call_function_single: "):
        assert part in text
    assert "hrtimer tick_sched_timer The tick. Boot with nohz_full=1" in text


def test_a_trace_without_vectors_gives_only_a_bound_for_quiet_and_says_why(lttui):
    result = lttui("noise", TOUR, "--cpu", 1)
    assert "quiet stretch was at most" in " ".join(result.out.split())
    assert "x86 vectors" in result.err


def test_the_advice_follows_the_rows_that_are_shown(lttui):
    text = lttui("noise", TOUR, "--cpu", 1, "--sort", "count", "--limit", 1).out
    assert text.partition("What removes them:\n")[2].count("\n  ") <= 3 and "slowdev" not in text


def test_json_csv_the_api_and_parquet_agree(lttui, tmp_path):
    bounds = "--begin", "600ms", "--end", "900ms"
    printed, trace = lttui("noise", TOUR, "--json", *bounds).json, open_trace(TOUR)
    assert printed["rows"] == list(map(asdict, trace.noise("600ms", "900ms")))
    assert printed["cpus"] == list(map(asdict, trace.cpu_noise("600ms", "900ms")))
    figures = [(row["cpu"], row["name"], row["total_ns"]) for row in printed["rows"]]
    assert (1, "slowdev") in [row[:2] for row in figures]
    as_csv = lttui("noise", TOUR, "--csv", *bounds).csv
    assert [(int(row["cpu"]), row["name"], int(row["total_ns"])) for row in as_csv] == figures
    assert lttui("export", TOUR, "--format", "parquet", "-o", tmp_path, *bounds).status == 0
    assert duckdb.connect().sql(f"select cpu, name, total_ns from '{tmp_path}/noise.parquet'").fetchall() == figures


def test_a_cpu_that_the_trace_lacks_is_an_error(lttui):
    assert "no CPU 9" in lttui("noise", TOUR, "--cpu", 9).error


def test_a_real_time_server_s_cpu(lttui):
    rows = lttui("noise", trace_path("ref-16-cores-rt"), "--cpu", 3, "--json").rows
    found = {(row["kind"], row["number"]): (row["count"], row["total_ns"], row["max_ns"]) for row in rows}
    assert (found["hard", 28], found["vector", 252][0]) == ((293, 68_745, 670), 113)

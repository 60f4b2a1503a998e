"""`lttui requests`, on a recording of gunicorn whose two workers both wait for another service."""

import json
from dataclasses import asdict, replace

import duckdb
import numpy as np
import pytest

import analyses
from analyses.detect.guessed_requests import all_requests
from analyses.explain.waterfall import StageRow
from analyses.queries.criteria import Criteria
from analyses.queries.requests.table import Service, blank_requests
from tests.analysis.plots import by_network, waits
from tests.commands.conftest import TOUR
from tests.requests.test_clients import warm_client
from tests.requests.wire import STEP, End, scene_with, serves, warm_server
from tests.support.needs import BUNDLED
from tests.support.scene import MS, Scene
from tui.reports.waterfall import waterfall_lines
from tui.target import Target

BUSY = BUNDLED / "busy-workers"
(STALL,) = json.loads((BUSY / "expected.json").read_text())["stalls"]


@pytest.fixture
def requests(lttui):
    return lambda *options: lttui("requests", BUSY, "--json", *options)


@pytest.fixture
def on_scene(lttui, monkeypatch):
    def run(scene, command, *options):
        monkeypatch.setattr(Target, "select", lambda *_, **__: (trace := scene.build(), trace.whole, Criteria()))
        return lttui(command, "scene", *options)

    return run


def test_each_service_has_the_figures_of_its_log(requests):
    rows = requests().rows
    assert [(row["server"], row["address"]) for row in rows] == [("gunicorn", ":8000"), ("tax-service", None)]
    for row in rows:
        log = requests("--log", "--service", row["name"]).rows
        lengths = sorted(one["duration_ns"] for one in log)
        assert (row["count"], row["max_ns"], row["p50_ns"]) == (len(log), lengths[-1], lengths[(len(log) - 1) // 2])
        assert row["queued_ns"] == sum(one["queued_ns"] or 0 for one in log)
        assert row["slow"] == sum(one["slow"] for one in log) > 0


def test_the_log_agrees_with_the_client_s_own_clock(requests):
    log = requests("--log", "--process", "storefront").rows
    assert len(log) == pytest.approx(41, rel=0.1)  # as in clients.txt
    assert max(row["duration_ns"] for row in log) == pytest.approx(STALL["duration_ns"], rel=0.1)
    assert [row["begin_ns"] for row in log] == sorted(row["begin_ns"] for row in log)


def test_the_range_the_least_length_and_the_order_choose_from_the_log(requests):
    log = requests("--log").rows
    early, late = (requests("--log", edge, "2.3s").rows for edge in ("--end", "--begin"))
    assert early and late and early + late == log
    slowest = sorted(log, key=lambda row: -row["duration_ns"])
    assert requests("--log", "--sort", "length", "--limit", 3).rows == slowest[:3]
    assert requests("--log", "--sort", "length", "--min", f"{slowest[4]['duration_ns']}ns").rows == slowest[:5]


@pytest.mark.parametrize("name", ["gunicorn", "GUNI*", ":8000", "8000", "gunicorn :8000", " gunicorn  :8000"])
def test_a_service_is_chosen_by_its_name_or_its_port(requests, name):
    assert [row["name"] for row in requests("--service", name).rows] == ["gunicorn :8000"]


def test_a_mistake_is_named(lttui, requests):
    assert lttui("requests", TOUR, "--service", "web").error.endswith("it has database\n")
    assert "no service '80'; it has gunicorn :8000, tax-service" in requests("--service", "80").error
    assert "fewer than 1,000 such requests" in requests("--explain", 1000).error


def test_a_waterfall_tiles_its_request_through_both_hops(requests):
    report = requests("--process", "storefront", "--explain", 1).json
    told, stages = report["explained"], report["waterfall"]
    edges = np.cumsum([told["begin_ns"], *(stage["duration_ns"] for stage in stages)]).tolist()
    assert edges == [*(stage["begin_ns"] for stage in stages), told["begin_ns"] + told["duration_ns"]]
    assert {(stage["hop"], stage["service"]) for stage in stages} == {(0, "gunicorn :8000"), (1, "tax-service")}
    longest = max(stages, key=lambda stage: stage["duration_ns"])
    assert (longest["step"], longest["causes"][0]["label"]) == ("queued", "tax-service asleep")


@pytest.mark.parametrize("options", [[], ["--log"], ["--explain", 2]])
def test_the_text_fits_80_columns(lttui, options):
    lines = lttui("requests", BUSY, *options).out.splitlines()
    assert len(lines) > 10 and max(map(len, lines)) <= 80


def test_a_long_waterfall_keeps_its_longest_stages_and_adds_up_the_rest():
    begins = np.cumsum(range(21)).tolist()
    stages = [StageRow(begins[n], n + 1, 0, "served", "db", f"step {n}", "db", 1, []) for n in range(20)]
    _, first, *_, rest = waterfall_lines(stages)
    assert first.endswith("step 4") and rest.strip() == "10 ns  in 4 shorter stages"


def test_explain_shows_the_waterfall_only_of_a_request(lttui):
    assert "queued at gunicorn :8000" in lttui("explain", BUSY, "--thread", "storefront").out
    assert "Waterfall" not in lttui("explain", TOUR, "--thread", "control-loop").out


def test_what_only_wake_ups_show_is_called_a_guess(lttui):
    result = lttui("requests", TOUR)
    assert "database: a guess, from wake-ups alone." in result.out and "database working" in result.out
    assert "no request on a socket was found" in result.err
    assert {(row["known_by"], row["queued_ns"]) for row in lttui("requests", TOUR, "--json").rows} == {
        ("wake-ups", None)
    }


@pytest.mark.parametrize(("name", "advice"), [("quiet", "lttui record"), ("switch-only", "--syscall")])
def test_a_trace_with_no_requests_says_what_to_record(lttui, name, advice):
    report = lttui("requests", BUNDLED / name, "--json", "--explain", 1).json
    assert (report["rows"], report["waterfall"]) == ([], None) and advice in report["warnings"][0]


@pytest.mark.parametrize("said", ["overlapped another", "got no answer"])
def test_a_request_of_unknown_length_is_counted_and_left_out_of_the_times(on_scene, said):
    scene, end = scene_with(sockets=True), End(8, 80, 40001)
    warm_server(scene, end)
    end.arrives(scene.cpus[-1], 200, ("api", 0))
    end.reads(scene.cpus[0].resumes(200 + STEP, "api"), 200 + STEP).sleeps(201, "epoll_wait")
    if "overlapped" in said:
        serves(scene, end, 900)
    (row,) = on_scene(scene, "requests", "--json").rows
    assert (row["count"], row["max_ns"]) == (11, MS)
    assert f"api :80: the times leave out 1 request that {said}" in on_scene(scene, "requests").out


def test_a_service_that_only_streams_is_listed_with_no_figures(on_scene):
    scene, end = scene_with(sockets=True), End(8, 80, 40001)
    cpu = scene.cpus[0].switch(0, "ingest").sleeps(1, "epoll_wait")
    for time in range(10, 200, 10):
        end.arrives(scene.cpus[-1], time, ("ingest", 0))
        end.reads(cpu.resumes(time + STEP, "ingest"), time + STEP).sleeps(time + 0.1, "epoll_wait")
    assert [(row["count"], row["max_ns"]) for row in on_scene(scene, "requests", "--json").rows] == [(0, None)]
    assert "ingest :80: requests are unknown on 1 streaming" in on_scene(scene, "requests").out


def test_a_service_on_another_machine_is_named_with_its_caller(on_scene):
    scene = scene_with(sockets=True)
    warm_client(scene, End(3, 40001, 5432))
    report = on_scene(scene, "requests", "--json", "--service", 5432, "--explain", 1).json
    assert [(row["name"], row["server"], row["caller"]) for row in report["rows"]] == [
        (":5432 from shop", None, "shop")
    ]
    assert report["waterfall"][0]["step"] == "elsewhere"


def test_the_api_and_the_reports_agree(requests):
    with analyses.open_trace(BUSY) as trace:
        assert list(map(asdict, trace.services("1s"))) == requests("--begin", "1s").rows
        served = list(trace.served(service=8000))
        assert list(map(asdict, served)) == requests("--log", "--service", 8000).rows
        slowest, report = max(served, key=lambda row: row.duration_ns), requests("--explain", 1).json
        assert list(map(asdict, trace.waterfall(slowest.id))) == report["waterfall"]
        assert trace.explain_served(slowest.id).summary == report["explained"]["summary"]
        with pytest.raises(analyses.TraceError, match="no request with the id -1"):
            trace.waterfall(-1)


def test_the_export_has_the_log_and_the_count_of_those_held_up(lttui, requests, tmp_path):
    assert lttui("export", BUSY, "--format", "parquet", "-o", tmp_path).status == 0
    keys, sql = ["begin_ns", "duration_ns", "queued_ns", "service", "tid", "client", "slow"], duckdb.connect().sql
    exported = sql(f"SELECT {', '.join(keys)} FROM '{tmp_path}/served.parquet'").fetchall()
    assert exported == [tuple(map(row.get, keys)) for row in requests("--log").rows]
    held_up = sql(f"SELECT requests FROM '{tmp_path}/incidents.parquet'").fetchall()
    assert held_up[0] == (requests().rows[0]["slow"],) and (None,) in held_up


def test_the_longest_hidden_delay_may_be_of_an_incident_s_other_victim(lttui):
    head, *others = lttui("triage", BUSY, "--json").rows
    longest = max(others, key=lambda row: row["duration_ns"])
    assert longest["duration_ns"] > head["duration_ns"] and longest["incident"] == head["incident"]
    assert f"The longest of them: {longest['summary']}" in lttui("triage", BUSY, "--limit", 0).out


@pytest.mark.parametrize(("limit", "status"), [("90ms", 2), ("110ms", 0)])
def test_the_gate_does_not_pass_a_longer_wait_that_it_cannot_judge(on_scene, limit, status):
    scene = Scene(end=1500, cpus=3, unit=MS)
    waits(scene, "read", [100], by_network, pause=0, sends=True)
    result = on_scene(scene, "triage", "--fail-over", limit)
    assert (result.status, "may have been a stall" in result.err) == (status, status == 2)


def test_a_guessed_service_is_judged_by_its_own_usual_time_and_not_by_another_s(recorded):
    rows = blank_requests(30)
    rows["service"], rows["end"] = [0] * 20 + [1] * 10, [500 * MS] * 20 + [MS] * 9 + [400 * MS]
    two = replace(all_requests(recorded("tour")), rows=rows, services=[Service(name, True, 0) for name in "ab"])
    assert np.flatnonzero(two.is_slow).tolist() == [29]

"""The generated traces of the benchmarks are what they claim to be."""

from tests.benchmarks import server, spans, stacks


def test_the_server_is_consistent_and_has_one_stall(lttui, tmp_path):
    server.generate(trace := tmp_path / "server", events=1, cpus=4, threads=20)
    health, triage = lttui("info", trace, "--json"), lttui("triage", trace, "--json")
    assert {(cpu["anomalies"], cpu["lost_events"], cpu["uncertain_ns"]) for cpu in health.json["health"]["cpus"]} == {
        (0, 0, 0)
    }
    assert triage.json["warnings"] == []
    assert triage.json["headline"].endswith("to answer a request to :443: cache was working for 200 ms (99%)")
    assert [row["count"] for row in lttui("requests", trace, "--json").rows] == [1000, 1000]


def test_every_generated_stack_is_different_and_named(lttui, tmp_path):
    stacks.generate(trace := tmp_path / "stacks", 300)
    found = lttui("stacks", trace, "--json")
    assert found.json["warnings"] == [] and [row["count"] for row in found.rows] == [1] * 299  # the last has no length
    assert {(row["stack"][1], row["stack"][-1]) for row in found.rows} == {("__schedule", "shop_step_0")}


def test_every_generated_span_is_whole(lttui, tmp_path):
    spans.generate(tmp_path, 400)
    rows = lttui("spans", tmp_path, "--json").rows
    assert [(row["unfinished"], row["uncertain"]) for row in rows] == [(False, False)] * 400

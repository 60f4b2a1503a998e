"""The generated traces of the benchmarks are what they claim to be."""

from tests.benchmarks import server


def test_the_server_is_consistent_and_has_one_stall(lttui, tmp_path):
    server.generate(trace := tmp_path / "server", events=1, cpus=4, threads=20)
    health, triage = lttui("info", trace, "--json"), lttui("triage", trace, "--json")
    assert {(cpu["anomalies"], cpu["lost_events"], cpu["uncertain_ns"]) for cpu in health.json["health"]["cpus"]} == {
        (0, 0, 0)
    }
    assert triage.json["warnings"] == []
    assert triage.json["headline"].endswith("to answer a request to :443: cache was working for 200 ms (99%)")
    assert [row["count"] for row in lttui("requests", trace, "--json").rows] == [1000, 1000]

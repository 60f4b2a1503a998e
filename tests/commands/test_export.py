import shutil
import sys
from collections import defaultdict

import duckdb
import pytest

from analyses.base.errors import TraceError
from analyses.export import chrome
from analyses.export.tables import TABLES
from tests.commands.conftest import TOUR
from tests.support.full_disk import full_disk
from tests.support.needs import BUNDLED, trace_path

RANGE = ["--begin", "300ms", "--end", "650ms"]


def slices_by_track(document):
    """Each track's name, and its slices as beginning and end in nanoseconds, and name."""
    events = document["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in (event for event in events if event["ph"] == "X"):
        begin = round(event["ts"] * 1000)
        tracks[names[event["tid"]], event["tid"]].append((begin, begin + round(event["dur"] * 1000), event["name"]))
    return tracks


@pytest.mark.parametrize("name", ["tour", "lost-events", "odd-names", "switch-only", "rt-kernel-softirq", "perf-ctf"])
def test_slices_on_a_track_nest_as_perfetto_needs(lttui, name):
    tracks = slices_by_track(lttui("export", trace_path(name)).json)
    assert tracks
    for track, slices in tracks.items():
        open_ends = []
        for begin, end, _ in sorted(slices, key=lambda item: (item[0], -item[1])):
            open_ends = [other for other in open_ends if other > begin]
            assert 0 <= begin <= end <= min(open_ends, default=end), track
            open_ends.append(end)


def test_the_json_shows_victim_culprit_and_finding(lttui):
    tracks = {name: slices for (name, _), slices in slices_by_track(lttui("export", TOUR, *RANGE).json).items()}

    def at_640_ms(track):
        return [name for begin, end, name in tracks[track] if begin <= 640_000_000 < end]

    assert at_640_ms("CPU 1") == ["rt-hog"]
    assert at_640_ms("control-loop") == ["woken"]
    assert "rt-hog held CPU 1" in at_640_ms("02. control-loop")[0]
    assert all(300_000_000 <= begin < end <= 650_000_000 for begin, end, _ in tracks["CPU 1"])


@pytest.fixture
def query(lttui, tmp_path):
    def export_and_connect(trace, *options):
        assert lttui("export", trace, "--format", "parquet", "-o", tmp_path / "out", *options).status == 0
        database = duckdb.connect()
        for table in set(TABLES) - {"samples", "groups"}:  # these traces have none
            database.read_parquet(str(tmp_path / "out" / f"{table}.parquet")).create_view(table)
        return lambda sql: database.sql(sql).fetchall()

    return export_and_connect


@pytest.mark.parametrize("name", ["tour", "lost-events", "ref-16-cores-rt"])
def test_parquet_adds_up_to_the_reports(lttui, query, name):
    trace = trace_path(name)
    sql = query(trace, *RANGE)
    cpus, irqs, threads = (lttui(command, trace, "--json", *RANGE).rows for command in ("cpus", "irqs", "threads"))
    assert set(sql("SELECT cpu, state || '_ns', sum(duration_ns) FROM cpu_spans GROUP BY ALL")) == {
        (row["cpu"], key, ns) for row in cpus for key, ns in row.items() if key != "cpu" and ns
    }
    assert set(sql("SELECT kind, number, name, count(*), sum(self_ns) FROM interrupts GROUP BY ALL")) == {
        (row["kind"], row["number"], row["name"], row["count"], row["self_ns"]) for row in irqs
    }
    assert set(sql("SELECT thread_id, tid, pid, sum(duration_ns) FROM thread_spans GROUP BY ALL")) == {
        (row["id"], row["tid"], row["pid"], row["alive_ns"]) for row in threads
    }


def test_the_delay_table_holds_the_delay_that_triage_found(lttui, query):
    worst = lttui("triage", TOUR, "--json", "--thread", "control-loop").rows[0]
    found = query(TOUR)("SELECT host, comm, begin_ns, duration_ns FROM delays ORDER BY duration_ns DESC LIMIT 1")
    assert found == [("lab", "control-loop", worst["begin_ns"], worst["duration_ns"])]


def test_an_empty_table_has_the_columns_of_a_full_one(lttui, query):
    full = query(TOUR)("DESCRIBE interrupts")
    sql = query(BUNDLED / "switch-only", "--force")
    assert sql("SELECT count(*) FROM interrupts") == [(0,)]
    assert sql("DESCRIBE interrupts") == full


@pytest.mark.parametrize(
    ("form", "output", "existing"), [("chrome", "a.json", "a.json"), ("parquet", ".", "delays.parquet")]
)
def test_a_file_is_replaced_only_with_force(lttui, tmp_path, form, output, existing):
    (tmp_path / existing).write_text("mine")
    command = ["export", TOUR, "--format", form, "--output", tmp_path / output, *RANGE]
    assert "--force" in lttui(*command).error
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert lttui(*command, "--force").status == 0
    assert (tmp_path / existing).stat().st_size > 1000


def test_a_failed_export_leaves_the_old_file(lttui, tmp_path, monkeypatch):
    def fail(*_):
        raise TraceError("the trace is gone")

    output = tmp_path / "a.json"
    output.write_text("mine")
    monkeypatch.setattr(chrome, "batches", fail)
    assert "the trace is gone" in lttui("export", TOUR, "-o", output, "--force").error
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_text() == "mine"


def test_nothing_is_exported_into_a_trace(lttui, tmp_path):
    trace = shutil.copytree(TOUR, tmp_path / "trace")
    (tmp_path / "link").symlink_to(trace)
    for output in (trace / "a.json", tmp_path / "link/a.json", trace / "kernel/metadata"):
        assert "inside a trace" in lttui("export", trace, "-o", output, "--force").error
    assert "inside a trace" in lttui("export", TOUR, "-o", trace / "kernel/a.json").error


def test_what_an_export_lacks_is_named(lttui, tmp_path, monkeypatch):
    assert "No such file or directory" in lttui("export", TOUR, "-o", tmp_path / "gone/a.json").error
    assert "Name a folder" in lttui("export", TOUR, "--format", "parquet").error
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install pyarrow" in lttui("export", TOUR, "--format", "parquet", "-o", tmp_path).error
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "Name a file" in lttui("export", TOUR).error


@pytest.mark.parametrize("name", ["out.json", "out.parquet"])
def test_a_full_disk_leaves_no_file_and_says_what_to_do(lttui, tmp_path, name):
    lttui("info", TOUR)  # which makes the index
    with full_disk():
        result = lttui("export", TOUR, "-o", tmp_path / name)
    assert "File too large; free some space" in result.error
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []

"""Groups on the command line, in the API and in the export."""

from dataclasses import asdict

import duckdb
import pytest

from analyses import open_trace
from analyses.queries.sched.process_tree import TIMES
from tests.groups.files import APP, APP_PATH, ODD, POD
from tests.support.needs import BUNDLED
from tests.support.tracepoints import MS
from tui.columns import GROUPS, table_lines
from tui.commands.group import cli

WEB = BUNDLED / "busy-workers"
ODD_NAME = r"=1+1 [b]\x1b[2J'\n"


def test_triage_tells_the_quota_and_the_neighbour_apart(lttui, pod):
    text = lttui("triage", pod).out
    assert f"{APP} was throttled for 70.0 ms (99%) by its own CPU quota, which its thread reindex used up" in text
    assert f"backup.service took {APP}'s CPU for 40.0 ms" in text and f"; pid 100 (1 inside) in {APP}" in text
    row = lttui("triage", pod, "--json").rows[0]
    assert (row["group"], row["inner_pid"], row["cause_group"], row["causes"][0]["group"]) == (APP, 1, APP, APP)


def test_groups_gives_the_limits_and_the_throttling_first(lttui, pod):
    row = lttui("groups", pod, "--json").rows[0]
    keys = ["name", "path", "threads", "throttled_ns", "throttled_by", "quota_cpus", "memory_max_bytes"]
    assert [row[key] for key in keys] == [APP, APP_PATH, 2, 80 * MS, "counted", 0.2, 1 << 30]
    assert lttui("groups", pod, "--json", "--begin", "50ms", "--end", "60ms").rows[0]["throttled_ns"] == 10 * MS
    assert [row["name"] for row in lttui("groups", pod, "--csv", "--sort", "running", "--limit", 2).csv] == [
        f"'{ODD_NAME}",
        "backup.service",
    ]


def test_the_times_of_groups_are_those_of_their_threads_summed(lttui):
    threads = lttui("threads", WEB, "--json", "--begin", "1s", "--end", "3s").rows
    groups = lttui("groups", WEB, "--json", "--begin", "1s", "--end", "3s").rows
    assert len(groups) > 4
    for group in groups:
        own = [row for row in threads if row["group"] == group["name"]]
        assert [group[key] for key in TIMES] == [sum(row[key] for row in own) for key in TIMES]


def test_a_narrow_table_cuts_a_long_name_in_the_middle(pod):
    with open_trace(pod) as trace:
        narrow, wide = (list(table_lines(GROUPS, trace.groups(), room)) for room in (80, 300))
    assert narrow[1].startswith("checkout-fronten…5d-x2x4z/server ") and "CPU limit" in narrow[0]
    assert wide[1].startswith(APP) and max(map(len, narrow)) <= 80


def test_a_table_has_no_columns_for_limits_that_no_group_has(lttui, pod):
    assert "memory limit" in lttui("groups", pod).out and "I/O limit" not in lttui("groups", pod).out
    assert "limit" not in lttui("groups", WEB).out


@pytest.mark.parametrize(("name", "advice"), [("tour", "lttng add-context"), ("perf-sched", "--all-cgroups")])
def test_a_trace_with_no_groups_says_how_to_record_them(lttui, name, advice):
    assert advice in lttui("groups", BUNDLED / name).err
    assert advice in lttui("threads", BUNDLED / name, "--group", "web").error
    assert "group" not in lttui("threads", BUNDLED / name).out


def test_every_command_that_takes_a_process_takes_a_group():
    options = {name: {param.name for param in command.params} for name, command in cli.commands.items()}
    assert [name for name, own in options.items() if ("process" in own) != ("group" in own)] == []


@pytest.mark.parametrize(
    "command",
    [
        "triage",
        "explain",
        "requests --log",
        "breakdown",
        "syscalls",
        "io --by thread",
        "processes",
        "threads",
        "groups",
        "stacks",
    ],
)
def test_a_group_of_one_process_chooses_what_that_process_does(lttui, command):
    name, *options = command.split()
    by_group = lttui(name, WEB, *options, "--json", "--group", "storefront").rows
    assert by_group and by_group == lttui(name, WEB, *options, "--json", "--process", "storefront").rows


def test_compare_takes_a_group(lttui):
    text = lttui("compare", WEB, "--before", "0..1s", "--after", "2s..3s", "--group", "storefront").out
    assert "storefront" in text and "tax-service asleep" in text


def test_a_thread_that_moves_counts_for_a_group_only_from_then_on(lttui, pod):
    chosen = "--json", "--group", "backup"
    assert [row["name"] for row in lttui("syscalls", pod, *chosen).rows] == ["read"]
    assert [row["time_ns"] for row in lttui("events", pod, *chosen, "--name", "*sys_enter").rows] == [251 * MS]
    assert ODD not in [row["tid"] for row in lttui("threads", pod, *chosen, "--end", "245ms").rows]


@pytest.mark.parametrize("command", ["threads", "processes"])
def test_a_process_has_its_pid_in_its_container_beside_the_host_s(lttui, pod, command):
    heading, row = lttui(command, pod, "--group", POD).out.splitlines()[2:4]
    assert "pid  inside" in heading and "100       1" in row and APP in row


@pytest.mark.parametrize("command", ["groups", "threads", "processes"])
def test_an_odd_name_stays_text(lttui, pod, command):
    text = lttui(command, pod, "--end", "200ms", "--group", ODD_NAME).out
    assert ODD_NAME in text and "\x1b" not in text


def test_the_api_gives_the_same_rows(lttui, pod):
    with open_trace(pod) as trace:
        assert list(map(asdict, trace.groups("50ms", "60ms"))) == (
            lttui("groups", pod, "--json", "--begin", "50ms", "--end", "60ms").rows
        )
        assert {row.comm for row in trace.triage(group="server")} == {"http", "reindex"}
        assert [row.name for row in trace.calls(group="backup")] == ["read"]
        assert trace.breakdown(thread="reindex", group=POD)[1].label == f"CPU quota of {APP}"


def test_the_export_has_a_table_of_groups_and_each_span_s_group_at_its_time(lttui, pod, tmp_path):
    assert lttui("export", pod, "--format", "parquet", "-o", tmp_path).status == 0

    def query(columns, table, where):
        return duckdb.sql(f"SELECT {columns} FROM '{tmp_path}/{table}.parquet' WHERE {where} ORDER BY ALL").fetchall()

    assert query("name, throttled_ns, quota_ns", "groups", "throttled_ns > 0") == [(APP, 80 * MS, 20 * MS)]
    assert query('name, "group"', "syscalls", "true") == [("read", "backup.service"), ("write", ODD_NAME)]
    assert query('"group", inner_pid, cause_group', "incidents", "is_head") == [
        (APP, 1, "backup.service"),
        (APP, 1, APP),
    ]

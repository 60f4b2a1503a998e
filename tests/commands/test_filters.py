import shlex

import pytest

from analyses import opening
from analyses.base.errors import TraceError
from analyses.locating import Options
from analyses.queries.criteria import criteria_in
from tests.commands.conftest import TOUR
from tests.support.ctf_writer import TraceWriter
from tests.support.needs import BUNDLED


def values(result, key):
    return [row[key] for row in result.rows]


@pytest.mark.parametrize("command", ["cpus", "irqs", "irqs --log", "events --end 0.3s", "triage", "explain -t bash"])
def test_cpu_keeps_one_cpu(lttui, command):
    assert set(values(lttui(*command.split(), TOUR, "--json", "--cpu", 2), "cpu")) == {2}
    assert "no CPU 9; it has 0, 1, 2, 3" in lttui(*command.split(), TOUR, "--cpu", 9).error


@pytest.mark.parametrize("command", ["threads", "triage"])
def test_threads_are_chosen_by_name_tid_or_process(lttui, command):
    assert set(values(lttui(command, TOUR, "--json", "-t", "control-loop", "-t", 239), "tid")) == {238, 239}
    assert set(values(lttui(command, TOUR, "--json", "--process", "lttng-consumerd"), "pid")) == {223}
    assert set(values(lttui(command, TOUR, "--json", "-t", 238, "-t", 239, "-p", 238), "tid")) == {238}
    assert "did you mean control-loop?" in lttui(command, TOUR, "--thread", "contrl-loop").error
    assert "is in the process" in lttui(command, TOUR, "--thread", "logger", "--process", "database").error


def test_duration_filters_are_inclusive_and_come_before_the_statistics(lttui):
    longest = max(values(lttui("irqs", TOUR, "--json"), "max_ns"))
    (row,) = lttui("irqs", TOUR, "--json", "--min", f"{longest}ns", "--max", f"{longest}ns").rows
    assert (row["name"], row["count"], row["min_ns"], row["total_ns"]) == ("slowdev", 1, longest, longest)
    assert "--min is longer" in lttui("irqs", TOUR, "--min", "2ms", "--max", "1ms").error


def test_the_log_and_the_rows_per_cpu_hold_the_same_instances(lttui):
    log = lttui("irqs", TOUR, "--json", "--log", "--min", "100us")
    per_cpu = lttui("irqs", TOUR, "--json", "--per-cpu", "--min", "100us")
    assert values(log, "begin_ns") == sorted(values(log, "begin_ns"))
    assert sum(values(per_cpu, "total_ns")) == sum(values(log, "duration_ns"))
    assert None not in values(per_cpu, "cpu")


def test_sorting_comes_before_the_limit(lttui):
    lengths = values(lttui("irqs", TOUR, "--json", "--log"), "duration_ns")
    top = lttui("irqs", TOUR, "--json", "--log", "--sort", "length", "--limit", 3)
    assert values(top, "duration_ns") == sorted(lengths, reverse=True)[:3]


def test_names_and_ids_sort_upwards_and_what_is_missing_goes_last(lttui):
    for key in ("comm", "tid"):
        found = values(lttui("threads", TOUR, "--json", "--sort", key), key)
        assert found == sorted(found)
    latencies = values(lttui("threads", TOUR, "--json", "--sort", "wakeup_max"), "wakeup_max_ns")
    assert latencies[-1] is None
    assert latencies == sorted(latencies, key=lambda ns: -1 if ns is None else ns, reverse=True)
    assert "the keys are id, tid" in lttui("threads", TOUR, "--sort", "speed").error


def test_events_are_chosen_by_name_text_and_thread(lttui):
    counts = {row["name"]: row["count"] for row in lttui("info", TOUR, "--json").rows}
    names = values(lttui("events", TOUR, "--json", "--name", "irq_handler_*,sched_process_fork"), "name")
    assert len(names) == sum(counts[name] for name in ("irq_handler_entry", "irq_handler_exit", "sched_process_fork"))
    slow = lttui("events", TOUR, "--json", "--name", "irq_*", "--text", "SLOWDEV")
    assert values(slow, "fields") == [{"irq": 36, "name": "slowdev"}] * 2
    switches = values(lttui("events", TOUR, "--json", "--name", "sched_switch", "--thread", "rt-hog"), "fields")
    assert len(switches) == 8
    assert all(244 in (fields["prev_tid"], fields["next_tid"]) for fields in switches)
    assert "no event is named sched_swich" in lttui("events", TOUR, "--name", "sched_swich").err


def test_triage_keeps_delays_that_are_long_enough_and_overlap_the_range(lttui):
    assert min(values(lttui("triage", TOUR, "--json", "--min", "10ms"), "duration_ns")) >= 10_000_000
    rows = lttui("triage", TOUR, "--json", "--begin", "640ms", "--end", "641ms").rows
    assert rows[0]["cause_name"] == "rt-hog"
    assert all(640e6 - row["duration_ns"] < row["begin_ns"] < 641e6 for row in rows)


def test_the_command_that_triage_suggests_explains_its_first_row(lttui):
    lines = lttui("triage", TOUR).out.splitlines()
    first = next(line for line in lines if line.startswith("1. "))
    explained = lttui(*shlex.split(lines[-1].removeprefix("More: lttui"))).out
    assert first.removeprefix("1. ") in explained
    assert "Critical path:" in explained


def test_explain_takes_a_process(lttui):
    assert {row["comm"] for row in lttui("explain", TOUR, "--json", "--process", "control-loop").rows} >= {
        "control-loop"
    }
    assert "'--thread', '--process' or '--group'" in lttui("explain", TOUR).error


def test_explain_says_so_if_the_thread_was_not_waiting_then(lttui):
    report = lttui("explain", TOUR, "--json", "--thread", "control-loop", "--at", "1ms").json
    assert report["rows"] == []
    assert "does not show that thread at 1.000 ms" in report["warnings"][0]
    assert "leave out --cpu" in lttui("explain", TOUR, "--thread", "logger", "--at", "1s", "--cpu", 1).error


def test_fail_over_fails_only_past_the_longest_foreground_delay(lttui):
    longest = max(row["duration_ns"] for row in lttui("triage", TOUR, "--json").rows if not row["background"])
    assert lttui("triage", TOUR, "--fail-over", f"{longest}ns").status == 0
    failed = lttui("triage", TOUR, "--fail-over", f"{longest - 1}ns")
    assert failed.status == 1
    assert failed.out == lttui("triage", TOUR).out
    assert "is over the limit" in failed.err


@pytest.mark.parametrize(
    ("options", "status"),
    [("--thread logger", 0), ("--end 300ms", 0), ("--thread control-loop", 1), ("--limit 0", 1), ("--min 1s", 1)],
)
def test_fail_over_follows_the_filters_but_not_what_is_printed(lttui, options, status):
    assert lttui("triage", TOUR, "--fail-over", "20ms", *options.split()).status == status


def test_fail_over_does_not_pass_a_range_with_losses(lttui):
    result = lttui("triage", BUNDLED / "lost-events", "--fail-over", "500ms")
    assert result.status == 2 and "--fail-over cannot tell, as CPU" in result.err
    assert lttui("triage", BUNDLED / "lost-events", "--fail-over", "15ms", "--end", "20ms").status == 0


def test_the_command_for_missing_wakeups_also_records_their_wakers(lttui):
    result = lttui("triage", BUNDLED / "switch-only", "--fail-over", "1s")
    assert "record them with `lttng enable-event -k sched_wakeup,sched_wakeup_new,sched_waking`" in result.err


def test_fail_over_does_not_pass_a_trace_that_can_show_no_delay(lttui, tmp_path):
    events = {"irq_handler_entry": {"irq": "i", "name": "string"}, "irq_handler_exit": {"irq": "i", "ret": "i"}}
    with TraceWriter(tmp_path, events=events) as trace:
        trace.irq(100, 200, 0, 9)
    result = lttui("triage", tmp_path, "--fail-over", "1ms")
    assert result.status == 2
    assert "has no switches; record them with `lttng enable-event -k sched_switch`" in result.err


def test_missing_events_come_with_the_command_that_adds_them(lttui):
    result = lttui("triage", BUNDLED / "switch-only")
    assert result.status == 0
    assert "cannot be sure" in result.out
    assert "lttng enable-event -k sched_wakeup" in result.err
    assert "lttng enable-event -k irq_handler_entry" in lttui("irqs", BUNDLED / "switch-only").err


@pytest.mark.parametrize("command", ["cpus", "irqs --per-cpu", "irqs --log", "events --end 0.3s", "triage -n 100"])
def test_a_repeated_cpu_means_any_of_them(lttui, command):
    result = lttui(*command.split(), TOUR, "--json", "--cpu", 1, "--cpu", 2)
    assert (set(values(result, "cpu")), result.err) == ({1, 2}, "")
    assert "no CPU 9" in lttui(*command.split(), TOUR, "--cpu", 9, "--cpu", 1).error


def test_the_figures_of_two_cpus_are_added_up(lttui):
    first, second, both = (
        lttui("irqs", TOUR, "--json", *cpus) for cpus in (["--cpu=1"], ["--cpu=2"], ["--cpu=1", "--cpu=2"])
    )
    assert sum(values(both, "total_ns")) == sum(values(first, "total_ns") + values(second, "total_ns"))
    assert set(values(both, "cpu")) == {None}


def test_explain_takes_several_threads_and_cpus(lttui):
    result = lttui("explain", TOUR, "--json", "-t", "control-loop", "-t", 239, *(f"--cpu={cpu}" for cpu in range(4)))
    assert set(values(result, "tid")) == {238, 239}


@pytest.mark.parametrize("repeat", ["--min 1s --min 1ms", "-n 1 --limit 2", "--begin=1s --begin=2ms"])
def test_an_option_that_keeps_only_its_last_value_says_so(lttui, repeat):
    words = repeat.split()
    repeated, single = lttui("irqs", TOUR, *words), lttui("irqs", TOUR, *words[len(words) // 2 :])
    assert (repeated.out, single.err) == (single.out, "")
    assert "takes one value and was given 2; the last is used" in repeated.err


def test_event_names_match_in_any_case(lttui):
    upper, lower = (lttui("events", TOUR, "--json", "--name", name) for name in ("SCHED_PROCESS_*", "sched_process_*"))
    assert upper.rows == lower.rows != []
    assert upper.err == ""


def test_the_recorder_may_name_threads_that_a_stretch_lacks_but_not_only_those():
    trace = opening.open_trace(BUNDLED / "tour", Options())
    chosen = criteria_in(trace, threads=["absent", "logger"], processes=["absent", "logger"], may_lack=True)
    assert chosen.threads == criteria_in(trace, threads=["logger"]).threads != ()
    with pytest.raises(TraceError, match="absent"):
        criteria_in(trace, threads=["logger"], processes=["absent"], may_lack=True)

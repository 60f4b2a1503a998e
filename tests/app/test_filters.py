"""A pane's filter means what the same options do on the command line."""

import json

import pytest

from tests.support.needs import BUNDLED
from tui.main import run

LARGE = (200, 50)


@pytest.fixture
def printed(capsys):
    def rows(line):
        assert run([*line.split(), str(BUNDLED / "tour"), "--json"]) == 0
        return json.loads(capsys.readouterr().out)["rows"]

    return rows


@pytest.mark.parametrize(
    ("pane", "text", "line", "key"),
    [
        ("4", "thread:223 thread:logger process:223", "threads -t 223 -t logger -p 223", "tid"),
        ("3", "cpu:1 cpu:2 >100us", "irqs --cpu 1 --cpu 2 --min 100us", "total_ns"),
        ("1", "logger control-loop process:238", "triage -t logger -t control-loop -p 238", "begin_ns"),
        ("1", "cpu:1 cpu:2", "triage --cpu 1 --cpu 2", "begin_ns"),
    ],
)
def test_a_table_has_the_rows_that_the_command_prints(explore, printed, pane, text, line, key):
    every = printed(line + " --limit 1000")
    heads = {row.get("incident", number): row for number, row in reversed(list(enumerate(every)))}
    expected = sorted(row[key] for place, row in heads.items() if pane != "1" or place <= 20)
    ui = explore("tour").press(pane).answer("/", text)
    if "The other delays are" in ui.text:
        ui.press("end", "down")  # unfolds them
    rows = ui.app.widgets.pane.focused().rows
    assert sorted(getattr(row, key) for row in rows) == expected != []


@pytest.mark.parametrize("title", ["tid", "name", "switches"])
def test_a_column_sorts_in_the_direction_that_the_option_does(explore, printed, title):
    key = "comm" if title == "name" else title
    expected = [row[key] for row in printed(f"threads --sort {title}")]
    ui = explore("tour", LARGE).press("4")
    rows = ui.click(ui.lines[4].index(title), 4).app.widgets.pane.focused().rows
    assert [getattr(row, key) for row in rows] == expected


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("SCHED_PROCESS_*", "-e sched_process_*"),
        ("Sched_Switch cpu:2 cpu:3", "-e sched_switch --cpu 2 --cpu 3"),
        ("sched_process_fork,irq_handler_e???", "-e sched_process_fork,irq_handler_e???"),
    ],
)
def test_the_event_list_starts_as_the_command_does(explore, printed, text, options):
    expected = [(row["time_ns"], row["name"]) for row in printed(f"events {options} -n 10")]
    shown = explore("tour", LARGE).press("5").answer("/", text).app.widgets.pane._visible[:10]
    assert [(event.place.time, event.name) for event in shown] == expected != []


@pytest.mark.parametrize(
    ("pane", "text", "message"),
    [
        ("4", "thread:logger process:database", "no thread logger is in the process database"),
        ("3", ">2ms <1ms", "nothing is at least 2.00 ms and at most 1.00 ms long"),
        ("3", ">2ms >1ms", "give >LENGTH only once"),
        ("5", "shed_*", "no event is named shed_*"),
        ("5", "sched_switch shed_*", "no event is named shed_*"),
        ("5", '"sched_*"', "no event matches"),
    ],
)
def test_what_can_match_nothing_is_named(explore, pane, text, message):
    assert message in explore("tour").press(pane).answer("/", text).prose

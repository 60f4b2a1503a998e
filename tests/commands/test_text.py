"""What is printed, and that text from a trace stays text."""

import shutil
import sys

import pytest

from tests.commands.conftest import TOUR
from tests.support.needs import BUNDLED
from tui.columns import width_of

ODD = BUNDLED / "odd-names"
COMMANDS = ["info", "cpus", "irqs --log", "threads", "events -e sched_*", "triage --min 100us", "explain -t 276"]


@pytest.mark.parametrize("form", ["", "--csv", "--json"])
@pytest.mark.parametrize("command", COMMANDS)
def test_no_control_character_is_printed(lttui, command, form):
    result = lttui(*command.split(), ODD, *form.split())
    assert result.status == 0
    assert (result.out + result.err).replace("\n", "").isprintable()


def test_odd_names_are_spelled_out(lttui):
    table = lttui("threads", ODD).out
    for name in ("a[/]b", "[bold red]x", r"\x1b[2Jclear", r"line\nbreak", "=1+2", "日本語スレ"):
        assert name in table


@pytest.mark.parametrize("command", ["threads", "irqs --log", "triage --min 100us --thread =1+2"])
def test_no_csv_cell_is_a_formula(lttui, command):
    rows = lttui(*command.split(), ODD, "--csv").csv
    assert "'=1+2" in [row["comm"] for row in rows]
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]


def test_quotes_and_commas_survive_csv(lttui):
    assert 'two words,"q"' in [row["comm"] for row in lttui("threads", ODD, "--csv").csv]


def test_the_name_of_a_trace_stays_text(lttui, tmp_path):
    folder = shutil.copytree(TOUR, tmp_path / "it's $(odd) \x1b[2J")
    text = lttui("triage", folder).out + lttui("triage", folder / "gone").error
    assert text.replace("\n", "").isprintable()
    assert """it'"'"'s $(odd)""" in text


def test_columns_line_up_under_wide_characters(lttui):
    _, _, *lines = lttui("threads", ODD).out.splitlines()
    assert len({width_of(line) for line in lines}) == 1


@pytest.mark.parametrize("command", ["triage", "explain --thread frontend"])
def test_findings_are_ascii(lttui, command):
    text = lttui(*command.split(), TOUR).out
    assert "database was working" in text
    assert text.isascii()


@pytest.mark.parametrize("command", ["cpus", "irqs", "irqs --log", "threads"])
def test_a_table_fits_the_terminal_and_a_pipe_gets_all_of_it(lttui, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    piped = lttui(*command.split(), TOUR).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    fitted = lttui(*command.split(), TOUR).out
    assert max(map(len, fitted.splitlines())) <= 80
    assert ("--wide adds" in fitted) == (fitted != piped)
    assert lttui(*command.split(), TOUR, "--wide").out == piped


def test_the_sorted_column_is_shown_on_a_narrow_terminal(lttui, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "migrations" in lttui("threads", TOUR, "--sort", "migrations").out.splitlines()[2]

"""Help, mistakes, and lttui as a process among others."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import analyses
from tests.commands.conftest import PROGRAM, TOUR
from tests.support.forked import Piped, run_forked
from tests.support.needs import BUNDLED, program
from tui.commands.group import cli

pytestmark = pytest.mark.usefixtures("lttui")


def test_version(lttui):
    assert lttui("--version").out == f"lttui {analyses.__version__}\n"


@pytest.mark.parametrize("command", ["", *sorted(cli.commands.keys() - {"record", "live"})])  # which no test runs here
def test_the_examples_in_each_help_work(lttui, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LTTUI_CACHE_DIR", str(tmp_path / "cache"))
    for name, target in (("trace", TOUR), ("bad", TOUR), ("good", BUNDLED / "quiet")):
        Path(name).symlink_to(target)
    text = lttui(*command.split(), "--help").out
    examples = [line.strip().split("  ")[0].split("|")[0] for line in text.splitlines() if line.startswith("    lttui")]
    assert examples
    assert "..." not in text
    for example in examples:
        result = lttui(*shlex.split(example.replace("nginx", "logger"))[1:])
        assert result.status == ("--fail-over" in example), result.err


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("nowhere", "no such file or folder"),
        ("triage", "Missing argument 'TRACE'"),
        ("triag TRACE", "did you mean 'triage'?"),
        ("TRACE --json", f"lttui triage {TOUR} --json"),
        ("triage TRACE --json --csv", "one of --json and --csv"),
        ("triage TRACE --fail-over 5", "needs a unit"),
        ("triage TRACE --limit -1", "--limit"),
        ("explain TRACE", "--thread"),
        ("info TRACE/expected.json", "is JSON, not a kernel trace"),
        ("info ''", "empty"),
        ("recipe --perf --ftrace", "--perf"),
    ],
)
def test_a_mistake_gets_one_line(lttui, line, advice):
    assert advice in lttui(*(word.replace("TRACE", str(TOUR)) for word in shlex.split(line))).error


def test_a_folder_of_traces_gets_a_list_of_paths_that_open(lttui):
    result = lttui("triage", BUNDLED)
    assert result.status == 2
    (path,) = shlex.split(result.err.splitlines()[1], comments=True)
    assert lttui("info", path).status == 0


def test_the_command_can_come_after_options_or_the_trace(lttui):
    expected = lttui("cpus", TOUR, "--begin", "1s", "--json")
    assert lttui("--begin", "1s", "cpus", TOUR, "--json") == lttui(TOUR, "cpus", "--begin", "1s", "--json") == expected


def test_a_trace_may_have_the_name_of_a_command(lttui, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("threads").symlink_to(TOUR)
    assert "\n1. " in lttui("threads").out
    assert len(lttui("cpus", "threads", "--json").rows) == 4


def test_the_cache_is_shown_and_cleared_and_other_files_stay(lttui, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    lttui("cpus", TOUR, "--cache-dir", tmp_path)
    assert f"{tmp_path}: 1 entry" in lttui("cache", "--cache-dir", tmp_path).out
    cleared = run_forked([*PROGRAM, "cache", "clear", "--cache-dir", tmp_path])
    assert "0 entries" in cleared.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_damaged_index_is_built_again(lttui, tmp_path):
    command = [*PROGRAM, "triage", TOUR, "--json", "--cache-dir", tmp_path]
    expected = run_forked(command).stdout
    largest = max(tmp_path.glob("*/*"), key=lambda path: path.stat().st_size)
    os.truncate(largest, largest.stat().st_size // 2)
    again = run_forked(command)
    assert expected and (again.returncode, again.stdout) == (0, expected)


def test_no_command_writes_inside_the_trace(lttui, tmp_path):
    trace = shutil.copytree(TOUR, tmp_path / "trace")
    before = {path: path.stat().st_mtime_ns for path in trace.rglob("*")}
    assert {lttui(command, trace).status for command in ("open", "triage", "info", "events", "export")} == {0}
    assert "inside" in lttui("triage", trace, "--cache-dir", trace / "cache").error
    assert {path: path.stat().st_mtime_ns for path in trace.rglob("*")} == before


def test_with_no_terminal_a_bare_trace_prints_its_triage(lttui):
    result = run_forked([*PROGRAM, TOUR])
    assert (result.returncode, result.stdout, result.stderr) == (0, lttui("triage", TOUR).out, "")


@pytest.mark.parametrize("command", ["events", "export"])
def test_a_reader_that_stops_early_gets_no_complaint(command):
    with Piped([*PROGRAM, command, TOUR]) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_full_disk_is_an_error():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([*PROGRAM, "cpus", TOUR], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (2, "lttui: cannot write the output: No space left on device\n")


def test_an_ascii_terminal_gets_every_row():
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert b"?????" in subprocess.check_output([*PROGRAM, "threads", BUNDLED / "odd-names"], env=ascii_only)


RUNS_EACH = """
import json, sys, tui.main
assert not any(map(tui.main.run, json.loads(sys.argv[1])))
print("\\n", *{name.partition(".")[0] for name in sys.modules})
"""


def imported_by(*command_lines):
    """The packages that a new process has imported once it has run them all."""
    printed = subprocess.check_output([sys.executable, "-c", RUNS_EACH, json.dumps(command_lines)], text=True)
    return set(printed.splitlines()[-1].split())


def test_a_report_loads_nothing_that_draws(tmp_path):
    commands = ["open", "triage", "explain -t 238", "info", "cpus", "irqs", "threads", "export"]
    imported = imported_by(*([*command.split(), str(TOUR), f"--cache-dir={tmp_path}"] for command in commands))
    assert imported & {"numpy", "textual", "plotext", "rich", "pyarrow"} == {"numpy"}


def test_help_does_not_wait_for_numpy():
    assert imported_by(["--help"], ["recipe"]) & {"click", "numpy"} == {"click"}


@pytest.mark.parametrize(
    ("typed", "offered"), [("tri", "triage"), ("triage --fa", "--fail-over"), ("recipe --level sc", "scheduler")]
)
def test_bash_completes(tmp_path, typed, offered):
    launcher = tmp_path / "lttui"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(PROGRAM)} "$@"\n')
    launcher.chmod(0o755)
    script = f"""
        PATH={shlex.quote(str(tmp_path))}:$PATH
        eval "$(_LTTUI_COMPLETE=bash_source lttui)"
        COMP_WORDS=(lttui {typed}) COMP_CWORD={len(typed.split())}
        _lttui_completion lttui
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output([program("bash"), "-c", script], text=True) == f"{offered}\n"

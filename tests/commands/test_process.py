"""lttui in hard surroundings: closed or full streams, numbers too large for anything, and signals."""

import json
import os
import re
import select
import shlex
import signal
import subprocess
from pathlib import Path

import click
import pytest

from tests.commands.conftest import PROGRAM, TOUR
from tests.support.forked import Piped, run_forked
from tests.support.needs import BUNDLED
from tests.support.polling import is_ready
from tests.support.stalling import LONG_EXPORT, has_ended, stalling_bt2, wait_until
from tui.commands.group import cli
from tui.commands.options import Length

pytestmark = pytest.mark.usefixtures("lttui")
LOSSY = BUNDLED / "lost-events"  # every report on it warns


def in_shell(redirection, *arguments):
    line = shlex.join(map(str, [*PROGRAM, *arguments]))
    return subprocess.run(f"{line} {redirection}", shell=True, capture_output=True, text=True)


def test_a_closed_input_is_no_terminal(lttui):
    result = in_shell("<&-", TOUR)
    assert (result.returncode, result.stdout, result.stderr) == (0, lttui("triage", TOUR).out, "")


@pytest.mark.parametrize("arguments", [[TOUR], ["export", TOUR], ["recipe"], ["--help"]])
def test_a_closed_output_is_an_error(arguments):
    result = in_shell(">&-", *arguments)
    assert (result.returncode, result.stderr) == (2, "lttui: cannot write the output: Bad file descriptor\n")


def test_an_export_to_a_file_needs_no_stream(tmp_path):
    output = tmp_path / "out.json"
    assert in_shell("<&- >&- 2>&-", "export", LOSSY, "--end", "50ms", "-o", output).returncode == 0
    assert json.loads(output.read_text())["traceEvents"]


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
@pytest.mark.parametrize(("options", "status"), [("", 0), ("--fail-over 1us", 1), ("--cpu 9", 2)])
def test_the_report_and_the_status_do_not_depend_on_stderr(lttui, redirection, options, status):
    expected = lttui("triage", LOSSY, "--json", *options.split())
    result = in_shell(redirection, "triage", LOSSY, "--json", *options.split())
    assert expected.err
    assert (result.returncode, result.stdout) == (status, expected.out)


def test_a_bug_does_not_look_like_a_delay():
    script = "import tui.main; tui.main.run = lambda _: 1 / 0; tui.main.main()"
    result = run_forked([PROGRAM[0], "-c", script])
    assert result.returncode == 70
    assert "ZeroDivisionError" in result.stderr


def huge_options(command):
    for option in cli.commands[command].params:
        if isinstance(option.type, click.IntRange) or option.name in ("thread", "process"):
            yield from (f"{option.opts[0]}={number}" for number in (2**63 - 1, 10**400, "9" * 5000))
        elif isinstance(option.type, Length) or option.name in ("begin", "end", "at"):
            yield from (f"{option.opts[0]}={time}" for time in (f"{2**63}ns", f"{10**30}h", f"+{10**30}h", 10**19))


@pytest.mark.parametrize(
    "line", ["triage", "explain -t control-loop", "info", "cpus", "irqs --log", "threads", "events -e sched_switch"]
)
def test_a_huge_number_gets_an_answer_or_one_line(lttui, line):
    options = list(huge_options(line.split()[0]))
    assert options and lttui(*line.split(), BUNDLED / "quiet").status == 0
    for option in options:
        result = lttui(*line.split(), BUNDLED / "quiet", option)
        assert result.status == 0 or result.error, option


@pytest.mark.parametrize("line", ["threads --sort tid", "explain -t control-loop"])
def test_a_huge_limit_gives_every_row(lttui, line):
    huge, ample = (lttui(*line.split(), TOUR, "--json", "--limit", limit).rows for limit in (10**30, 1000))
    assert huge == ample != []


def start_long_export(output, script=LONG_EXPORT, env=None):
    process = Piped([PROGRAM[0], "-c", script, "export", TOUR, "-o", output, "--cache-dir", "/dev/null/cache"], env)
    assert process.stdout.readline() == b"writing\n"
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_neither_half_an_export_nor_the_temporary_cache(tmp_path, number):
    with start_long_export(tmp_path / "out.json", env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        assert len(list(tmp_path.iterdir())) == 2
        process.send_signal(number)
        assert process.stdout.readline() == b"cleaning up\n"
        process.send_signal(signal.SIGHUP)
        said, errors = process.communicate()
    assert (process.returncode, said, list(tmp_path.iterdir())) == (128 + number, b"cleaned up\n", [])
    assert b"Traceback" not in errors


def test_a_hang_up_under_nohup_is_ignored(tmp_path):
    nohup = "import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)"
    with start_long_export(tmp_path / "out.json", nohup + LONG_EXPORT) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate()
    assert (process.returncode, (tmp_path / "out.json").exists()) == (0, True)


def naps_of(pid):
    return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_bt2_child(tmp_path, number):
    environment, wait_for_child = stalling_bt2(tmp_path)
    command = [*PROGRAM, "info", TOUR, "--reader", "bt2", "--cache-dir", tmp_path / "cache"]
    with Piped(command, env={**os.environ, **environment}) as process:
        child, before = wait_for_child(), naps_of(process.pid)
        wait_until(lambda: naps_of(process.pid) > before + 2)  # it may not yet have returned from starting the child
        process.send_signal(number)
    assert has_ended(child)
    assert (process.returncode, list((tmp_path / "cache").iterdir())) == (128 + number, [])


def test_a_signal_does_not_wait_for_a_reader_that_has_stalled():
    reading, writing = os.pipe()
    with subprocess.Popen([*PROGRAM, "events", TOUR], stdout=writing) as process:
        wait_until(lambda: not is_ready(writing, event=select.POLLOUT))
        process.terminate()
    os.close(reading)
    os.close(writing)
    assert process.returncode == 128 + signal.SIGTERM

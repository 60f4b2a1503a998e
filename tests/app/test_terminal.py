"""The real process on a terminal: what it sends, and how it leaves."""

import re
import signal
from contextlib import ExitStack

import pytest

from tests.support.needs import BUNDLED
from tests.support.stalling import has_ended, stalling_bt2
from tests.support.terminal import LTTUI, Terminal

TOUR = BUNDLED / "tour"
FINDING = "frontend waited 46.3 ms"


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(*arguments, is_forked=True, **options):
            return stack.enter_context(Terminal([*LTTUI, *arguments], is_forked=is_forked, **options))

        yield start


def cost(terminal, key):
    before = len(terminal.output)
    terminal.type(key).wait_until(lambda: len(terminal.output) > before).bytes_until_quiet(0.3)
    return len(terminal.output) - before


def test_a_large_screen_costs_little_to_keep_up(start):
    terminal = start(TOUR, size=(200, 50), is_forked=False).wait_for(FINDING).type("2").wait_for("CPU 0 at")
    terminal.bytes_until_quiet(1)
    assert max(cost(terminal, key) for key in "LLLllh..,") <= 8000
    assert max(cost(terminal, key) for key in "wwwwwsd") <= 60_000
    assert terminal.bytes_until_quiet(1.5) == 0
    cost(terminal, "g")
    assert terminal.type("\x1b[O\x1b[I").bytes_until_quiet(1.5) == 0  # at a prompt, as the window loses and gains focus


@pytest.mark.parametrize("keys", ["q", "\x03", "\x11", ":\x03"], ids=["q", "ctrl+c", "ctrl+q", "in the palette"])
def test_quitting_restores_the_terminal(start, keys):
    terminal = start(TOUR).wait_for(FINDING)
    assert not terminal.is_restored
    for key in keys[:-1]:
        cost(terminal, key)
    assert terminal.type(keys[-1]).status == 0 and terminal.is_restored


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_restores_the_terminal(start, number):
    terminal = start(TOUR).wait_for(FINDING)
    terminal.process.send_signal(number)
    assert terminal.status == 128 + number and terminal.is_restored


@pytest.mark.parametrize("is_controlling", [True, False], ids=["with SIGHUP", "as under sudo"])
def test_a_hang_up_ends_the_process(start, is_controlling):
    terminal = start(TOUR, is_controlling=is_controlling).wait_for(FINDING)
    terminal.hang_up()
    assert terminal.status == 128 + signal.SIGHUP


def test_a_bad_trace_leaves_its_error_on_the_screen(start, tmp_path):
    terminal = start(tmp_path)
    assert terminal.status == 2 and terminal.is_restored and b"holds no kernel trace" in terminal.output


def test_the_app_needs_no_terminal_for_its_errors(tmp_path):
    logging = ["sh", "-c", f'exec "$@" 2>>{tmp_path}/log', "sh", *LTTUI]
    with Terminal([*logging, TOUR]) as terminal:
        assert terminal.wait_for("q quit").type("2").wait_for("CPU 0 at").type("q").status == 0 and terminal.is_restored
    with Terminal([*logging, tmp_path / "nowhere"]) as terminal:
        assert terminal.status == 2
    assert re.fullmatch("lttui: .*nowhere: no such file.*\n", (tmp_path / "log").read_text())


def test_a_bug_in_the_app_does_not_look_like_a_delay():
    script = (
        "import tui.main, tui.panes.base.pane; tui.panes.base.pane.Pane.action_fit = lambda _: 1 / 0; tui.main.main()"
    )
    with Terminal([LTTUI[0], "-c", script, TOUR], is_forked=True) as terminal:
        assert terminal.wait_for(FINDING).type("f").status == 70
        assert terminal.is_restored and b"ZeroDivisionError" in terminal.output


def test_a_signal_ends_the_list_of_traces_with_its_status(start):
    terminal = start(BUNDLED).wait_for("kernel traces")
    terminal.process.terminate()
    assert terminal.status == 128 + signal.SIGTERM and terminal.is_restored


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_bt2_child_and_removes_the_temporary_cache(start, tmp_path, number):
    environment, wait_for_child = stalling_bt2(tmp_path)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    terminal = start(TOUR, "--reader=bt2", "--cache-dir=/dev/null/cache", TMPDIR=str(scratch), **environment)
    terminal.wait_for("indexing")
    child = wait_for_child()
    assert any(scratch.iterdir())
    terminal.hang_up() if number == signal.SIGHUP else terminal.process.terminate()
    assert terminal.status == 128 + number
    assert has_ended(child) and not any(scratch.iterdir())


def test_a_resize_redraws(start):
    terminal = start(TOUR).wait_for(FINDING)
    terminal.resize(160, 40)
    assert terminal.wait_for("next cause").wait_until(lambda: "q quit" in terminal.text.splitlines()[-1])


def styles(terminal):
    return {int(code) for codes in re.findall(rb"\x1b\[([\d;]+)m", terminal.output) for code in codes.split(b";")}


@pytest.mark.parametrize(
    ("environment", "has_colour"), [({}, True), ({"TERM": "linux"}, True), ({"NO_COLOR": "1"}, False)]
)
def test_only_the_terminal_s_own_sixteen_colours_are_used(start, environment, has_colour):
    terminal = start(TOUR, **environment).wait_for(FINDING).type("j\r").wait_for("waits 34.3 ms")
    assert not styles(terminal) & {38, 48}
    assert bool(styles(terminal) & {*range(30, 38), *range(40, 48)}) == has_colour


@pytest.mark.parametrize(("option", "environment"), [(["--ascii"], {}), ([], {"PYTHONIOENCODING": "latin-1"})])
def test_ascii_is_asked_for_or_chosen_by_the_encoding(start, option, environment):
    terminal = start(TOUR, *option, is_forked=not environment, **environment)  # Python reads it as it starts
    terminal.wait_for(FINDING).type("2").wait_for("CPU 0 at")
    assert terminal.output.isascii() and "???" not in terminal.text.splitlines()[2]


def test_a_dumb_terminal_gets_the_triage_as_text(start):
    terminal = start(TOUR, TERM="dumb")
    assert terminal.status == 0 and FINDING.encode() in terminal.output and b"\x1b" not in terminal.output


def test_no_name_sends_an_escape(start, recorded):
    hostile = [name.encode().decode("unicode_escape") for name in recorded("odd-names").facts.names if "\\x1b" in name]
    terminal = start(BUNDLED / "odd-names", size=(200, 50)).wait_for("Incidents")
    for key, text in ("2", "CPU 0 at"), ("4", "\\x1b"), ("5", "fields"), ("/comm=a[/]b\r", " comm=a[/]b tid=273"):
        terminal.type(key).wait_for(text)
    assert hostile and [name for name in hostile if name.encode() in terminal.output] == []


def test_copying_sends_osc_52(start):
    assert b"\x1b]52;c;" in start(TOUR).wait_for(FINDING).type("y").wait_for("copied").output


def test_a_folder_of_traces_gets_a_list_to_choose_from(start, tmp_path):
    for name in ("quiet", "tour"):
        (tmp_path / name).symlink_to(BUNDLED / name)
    terminal = start(tmp_path).wait_for("2 kernel traces").type("j\r").wait_for(FINDING)
    assert terminal.type("q").status == 0 and terminal.is_restored


SLOW_INDEXING = """
import sys, time
from analyses.base.cancel import checkpoint
from analyses.index.store import IndexWriter
from tui.main import main

def never_finish(*_):
    while True:
        checkpoint()
        time.sleep(0.01)

IndexWriter.finish = never_finish
main()
"""


def test_quitting_while_indexing_leaves_no_draft(tmp_path):
    with Terminal([LTTUI[0], "-c", SLOW_INDEXING, TOUR, "--cache-dir", tmp_path], is_forked=True) as terminal:
        terminal.wait_for("indexing").wait_until(lambda: any(tmp_path.iterdir()))
        assert terminal.type("q").status == 0 and terminal.is_restored and not any(tmp_path.iterdir())

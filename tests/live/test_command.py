"""`lttui live` on a terminal, and on the stand-in kernel."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.support.terminal import Terminal

STALL = "worker waited 194 ms in futex: refresher was working"


def live(root, *options, **environment):
    return Terminal([sys.executable, "-m", "tests.live.playing", root, "live", *options], is_forked=True, **environment)


def names_in_session(leader):
    """Of the processes that have not ended."""
    names = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = path.read_text().partition("(")[2].rpartition(") ")
        except OSError:
            continue
        state, _, _, session, *_ = rest.split()
        names += [name] * (int(session) == leader and state != "Z")
    return set(names)


def test_it_lists_freezes_saves_and_leaves_its_incidents_on_the_terminal(root, tmp_path, lttui):
    with live(root, "-o", tmp_path / "a.data", LTTUI_BUNDLE="./lttui") as terminal:
        terminal.wait_for(STALL).type("F").wait_for("frozen at").type("G").wait_for("lttui live")
        terminal.type("S").wait_for("a.data").type("Sq")
        assert terminal.status == 0 and terminal.is_restored
        afterwards = terminal.output.rpartition(b"\x1b[?1049l")[2].decode()
    assert STALL in afterwards and f"open it with: ./lttui {tmp_path}/a.data" in afterwards
    assert (tmp_path / "a-2.data").exists()
    assert lttui("triage", tmp_path / "a.data", "--json").rows[0]["summary"].startswith(STALL)


def test_even_a_kill_leaves_no_process_and_no_file(root, tmp_path):
    with live(root, HOME=str(tmp_path), TMPDIR=str(tmp_path), LTTUI_CACHE_DIR=str(tmp_path / "cache")) as terminal:
        terminal.wait_for(STALL).type("\r").wait_for("incident at")
        assert names_in_session(terminal.process.pid) == {"lttui-live", "lttui-record", "lttui-check"}
        os.kill(pid := terminal.process.pid, signal.SIGKILL)
        for _ in range(600):
            if not names_in_session(pid):
                break
            terminal.read(0.05)
        assert not names_in_session(pid) and list(tmp_path.iterdir()) == []


def test_a_refusal_is_one_line_and_the_screen_is_never_taken(root):
    shutil.rmtree(root / "sys/kernel/tracing")
    with live(root) as terminal:
        assert terminal.status == 2
        assert terminal.output.decode().splitlines() == [
            "lttui: tracefs is not mounted; run `sudo mount -t tracefs nodev /sys/kernel/tracing`"
        ]


def test_an_output_that_will_not_do_is_refused_at_once(root, tmp_path):
    with live(root, "-o", tmp_path / "no/a.data") as terminal:
        assert terminal.status == 2 and b"there is no folder" in terminal.output


@pytest.mark.parametrize(
    ("options", "words"), [([], "needs a terminal"), (["--when", "0"], "--when"), (["--keep", "1ms"], "--keep")]
)
def test_bad_usage(lttui, options, words):
    assert words in lttui("live", *options).error

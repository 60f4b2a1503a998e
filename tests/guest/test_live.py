"""The live view on a real kernel. It comes before the recorder's tests, the last of which locks the kernel down."""

import re
import time

import pytest

from tests.guest.common import IS_GUEST, LTTUI, report
from tests.guest.test_recorder import clerk, what_could_be_left
from tests.support.terminal import Terminal

pytestmark = pytest.mark.skipif(not IS_GUEST, reason="records the kernel, so it runs only under `make test-guest`")


def live(*options):
    assert IS_GUEST
    return Terminal([*LTTUI, "live", *map(str, options)], (120, 35))


def test_a_stall_shows_while_it_goes_on_and_then_its_holder_and_it_freezes_and_saves(tmp_path):
    with clerk("long lock") as begin, live("--when", "1s", "-o", tmp_path / "a.data") as terminal:
        terminal.wait_for("events/s")
        begin()
        terminal.wait_for("going on: clerk waited")
        terminal.wait_until(lambda: re.search(r"  clerk waited [\d.]+ s.*rival", terminal.text))
        terminal.type("\r").wait_for("incident at").wait_for("rival").type("S").wait_for("saved /")
        terminal.type("G").wait_for("lttui live").type("5").wait_for("frozen at").wait_for("[tid=").type("q")
        assert terminal.status == 0 and terminal.is_restored
    assert report("triage", tmp_path / "a.data")["rows"][0]["comm"] == "clerk"
    assert not report("events", tmp_path / "a.data", "--thread", str(terminal.process.pid), "--name", "*sys_enter")[
        "rows"
    ]


def test_a_quiet_machine_has_no_incident_and_a_kill_leaves_nothing():
    before = what_could_be_left()
    with live("--when", "500ms") as terminal:
        terminal.wait_for("events/s")
        sent, began = len(terminal.output), time.monotonic()
        while time.monotonic() < began + 10:
            terminal.read(0.5)
        assert len(terminal.output) - sent <= 5000 * 10 and "none so far" in terminal.text
    time.sleep(3)
    assert what_could_be_left() == before

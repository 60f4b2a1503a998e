"""What the live view sends to its terminal. Time passes only as the test says."""

import os
import sys

import pytest

from tests.support.terminal import Terminal

LOOKS = 8


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
def test_a_quiet_machine_takes_at_most_5_kb_a_second_and_a_frozen_view_nothing(tmp_path, size):
    os.mkfifo(pipe := tmp_path / "ticks")
    command = [sys.executable, "-m", "tests.live.quiet", pipe]
    with Terminal(command, size, is_forked=True) as terminal, pipe.open("wb", buffering=0) as ticks:
        ticks.write(b"..")
        terminal.wait_for(" 4 lost").bytes_until_quiet(0.05)
        before = len(terminal.output)
        for look in range(3, 3 + LOOKS):
            ticks.write(b".")
            terminal.wait_for(f" {2 * look} lost")
        terminal.type("?").wait_for("What it shows").type("?").wait_for("lost")  # by now, every frame is out
        sent = terminal.output.index(b"What it shows") - before
        assert 0 < sent / (2 * LOOKS) <= 5000

        terminal.type("\r").wait_for("refresher was working").bytes_until_quiet(0.3)
        ticks.write(b"." * 5)
        assert terminal.bytes_until_quiet(0.3) == 0
        terminal.type("G").wait_for(f" {2 * (LOOKS + 7)} lost").type("q")
        assert terminal.status == 0 and terminal.is_restored

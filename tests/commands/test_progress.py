"""A slow command shows how far it has come on a terminal, and Ctrl-C ends it."""

import io
import sys
import time

from analyses.base.cancel import Progress
from tests.support.needs import BUNDLED
from tests.support.terminal import Terminal
from tui.progress import ProgressLine

# Its search never gets past the middle of the trace.
STUCK = """
import time
from analyses.queries.events import listing, pieces
from analyses.base.cancel import tell_progress
from tui.main import main

def stick(doing="working", fraction=None):
    tell_progress(doing, fraction and 0.5)
    while fraction:
        time.sleep(1)

pieces.tell_progress, pieces._ALONE_PER_CPU = stick, 0
main()
"""


def test_a_slow_search_shows_its_progress_until_ctrl_c_ends_it():
    with Terminal([sys.executable, "-c", STUCK, "events", str(BUNDLED / "tour"), "--text", "zebra"]) as terminal:
        terminal.wait_for("searching 50%").type("\x03")
        assert terminal.status == 130
        assert terminal.text.strip() == ""


def test_progress_waits_for_work_to_begin_and_for_half_a_second():
    terminal, began = io.StringIO(), time.monotonic()
    line = ProgressLine(terminal)
    line.draw(began + 60)
    line.tell(Progress())
    line.draw(began)
    assert terminal.getvalue() == ""
    line.tell(Progress("searching", 0.25))
    line.draw(time.monotonic() + 1)
    assert terminal.getvalue() == "\rsearching 25%\r"


def test_progress_makes_way_for_output():
    terminal = io.StringIO()
    line = ProgressLine(terminal)
    line.tell(Progress("indexing", 1))
    line.draw(time.monotonic() + 1)
    before = time.monotonic()
    line.write(terminal, "row\n")
    line.draw(before)
    assert terminal.getvalue() == "\rindexing 100%\r\r             \rrow\n"


def test_work_that_knows_no_fraction_shows_its_seconds():
    assert Progress().describe(3.2) == "working… 3 s"

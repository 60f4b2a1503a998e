"""Work that goes on until it is stopped, for the tests of what a signal leaves behind."""

import os
import time

_GIVE_UP_S = 120

# lttui, with an export that waits for the end of its input. So does its cleaning up.
LONG_EXPORT = """
import os
from analyses.export import chrome
from tui.main import main

def write_slowly(*_):
    try:
        os.write(1, b"writing\\n")
        return len(os.read(0, 1))
    finally:
        os.write(1, b"cleaning up\\n")
        os.read(0, 1)
        os.write(1, b"cleaned up\\n")

chrome.write_chrome = write_slowly
main()
"""


def wait_until(condition):
    deadline = time.monotonic() + _GIVE_UP_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stalling_bt2(folder):
    """The environment for a bt2 that never finishes, and a function that waits for it to start and gives its pid."""
    python, pid = folder / "python", folder / "pid"
    lines = ["#!/bin/sh", '[ "$2" = -c ] && exit', f"echo $$ > '{pid}.new'; mv '{pid}.new' '{pid}'"]
    python.write_text("\n".join([*lines, f"exec sleep {_GIVE_UP_S}"]))
    python.chmod(0o755)

    def wait_for_child():
        wait_until(pid.exists)
        return int(pid.read_text())

    return {"LTTUI_BT2_PYTHON": str(python)}, wait_for_child


def has_ended(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False

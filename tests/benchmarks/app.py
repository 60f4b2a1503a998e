"""Times the app on a terminal: `python -m tests.benchmarks.app STARTS TRACE...`. Ratios are to an empty app."""

import re
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median, quantiles

from tests.support.terminal import LTTUI, Terminal

SIZE = (200, 50)
REPAINTS = 12  # at each start
EMPTY_APP = [sys.executable, "-m", "tests.benchmarks.empty_app"]
ZOOM_LEVELS = 10  # three presses apart
KEYS = {"pan": "dddaaa", "zoom": "wswwss", "step": "..,.ll", "pane": "134252"}
HELD, REPEAT_S = "ddaa" * 50, 0.01
FRAME_GAP_S = 0.03  # output after a longer silence is another frame
UNFINISHED = ("working…", "searching…", "indexing")


def start_and_quit(trace):
    """Seconds until a timeline or a finding is drawn, with an empty cache; and from `q` until the process has ended."""
    with tempfile.TemporaryDirectory() as cache, Terminal([*LTTUI, trace, "--cache-dir", cache], SIZE) as terminal:
        terminal.wait_until(lambda: b"CPU 0" in terminal.output or b"root cause" in terminal.output)
        drawn, pressed = terminal.last_byte_at - terminal.started_at, time.perf_counter()
        assert terminal.type("q").status == 0
        return drawn, time.perf_counter() - pressed


def settle(terminal):
    terminal.wait_until(
        lambda: not terminal.read(FRAME_GAP_S) and not any(word in terminal.text for word in UNFINISHED)
    )


def press(terminal, key):
    """Seconds until the frame that answers a key has arrived, and until no query is left; None if none comes."""
    terminal.bytes_until_quiet(0)
    pressed = time.perf_counter()
    if not terminal.type(key).read(1):
        return None
    terminal.bytes_until_quiet(0.002)
    frame = terminal.last_byte_at - pressed
    settle(terminal)
    return frame, terminal.last_byte_at - pressed


def hold(terminal, keys):
    """Seconds from the last of many repeats, which come faster than any keyboard's, until the screen stands still."""
    for key in keys:
        terminal.type(key)
        pressed = time.perf_counter()
        while (left := pressed + REPEAT_S - time.perf_counter()) > 0:
            terminal.read(left)
    terminal.bytes_until_quiet(0.2)
    return max(terminal.last_byte_at - pressed, 0)


def key_times(trace):
    """By kind of key, at zooms from the whole trace down to nanoseconds, around its middle. Then `hold`, and memory."""
    times = defaultdict(list)
    with Terminal([*LTTUI, trace], SIZE) as terminal:
        terminal.wait_for("root cause").type("2" + "L" * 8).wait_for("CPU 0 at").bytes_until_quiet(1)
        for level in range(ZOOM_LEVELS):
            if level == 1:
                held = hold(terminal, HELD)
            for kind, keys in KEYS.items():
                times[kind] += filter(None, (press(terminal, key) for key in keys))
            times["zoom"] += filter(None, (press(terminal, key) for key in "www"))
        peak_kib = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{terminal.process.pid}/status").read_text())[1]
    return times, held, 1024 * int(peak_kib)


def empty_app():
    """Seconds until its first screen, and for each of some repaints. It sends frames as often as lttui does."""
    with Terminal(EMPTY_APP, SIZE, TEXTUAL_FPS="1000") as terminal:
        terminal.wait_until(lambda: b"nothing here" in terminal.output)
        drawn = terminal.last_byte_at - terminal.started_at
        terminal.bytes_until_quiet()
        return drawn, [press(terminal, "x")[0] for _ in range(REPAINTS)]


def p95(seconds):
    return quantiles(seconds, n=20)[-1]


def figures(trace, start_count):
    """By label: seconds, and those of the empty app to compare them with, which takes turns with lttui."""
    starts = [(*start_and_quit(trace), *empty_app()) for _ in range(start_count)]
    drawn, ended, empty_drawn, repaints = zip(*starts, strict=True)
    repaint = p95([seconds for some in repaints for seconds in some])
    found = {
        "First screen, empty cache": (median(drawn), median(empty_drawn)),
        "The empty app's first screen": (median(empty_drawn), None),
        "Quitting then": (median(ended), None),
        "The empty app's repaint": (repaint, None),
    }
    times, held, peak = key_times(trace)
    for kind, pairs in times.items():
        found[f"Key to frame: {kind}"] = p95([frame for frame, _ in pairs]), repaint
    found["From letting go of a held key"] = held, None
    found["Until the pane's tables are filled"] = p95([filled for _, filled in times["pane"]]), None
    return found, peak


def cell(seconds, empty):
    return f"{seconds * 1000:,.0f} ms" + (f" ({seconds / empty:.1f}x)" if empty else "")


if __name__ == "__main__":
    traces = [*map(Path, sys.argv[2:])]
    columns, peaks = zip(*(figures(trace, int(sys.argv[1])) for trace in traces), strict=True)
    print("| In the app |", " | ".join(trace.name for trace in traces), "|\n|---|" + "--:|" * len(traces))
    for label in columns[0]:
        print(f"| {label} |", " | ".join(cell(*found[label]) for found in columns), "|")
    print("| Peak memory, with indexing |", " | ".join(f"{peak / 1e6:,.0f} MB" for peak in peaks), "|")

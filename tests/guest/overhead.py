"""Prints what recording costs pgbench, wrk and cyclictest, beside `perf record` with the same events and buffers.

Usage: overhead RUNS [CHECKOUT]. With another checkout, it also measures what that one's recorder takes when idle.

First the servers and their clients have one CPU, and the recorder another. Then all share all CPUs, which are more than
the emulator may have cores for.
"""

import os
import re
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from analyses.record.levels import FULL, LEVELS
from analyses.record.perf_events.events import plan_events
from analyses.record.system import System
from tests.guest.common import IS_GUEST, start_recorder
from tests.guest.services import cyclictest, pgbench, serving, wrk

FILE = Path("/tmp/overhead.data")
IDLE_S = 60  # the longest pause between looks
_SETTLING_S = 6  # until the first look is over
_WAITING = "--when", "10s"
_ALL_CPUS = os.sched_getaffinity(0)


def cpu_seconds(pid):
    """With its children's, also of those that have ended."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    own = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15])) / 100
    return own + sum(map(cpu_seconds, children))


def memory_bytes(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    own = int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) << 10
    return own + sum(map(memory_bytes, children))


@contextmanager
def no_recorder(figures):
    yield None


@contextmanager
def with_perf(figures):
    names = [probe.name for probe in plan_events(System(), FULL).probes[1:]]
    events = [word for name in names for word in ("-e", name, *["--exclude-perf"] * name.startswith("raw_sys"))]
    options = "-a", "-B", "-k", "mono", "-m", "16M", "-o", FILE
    command = ["perf", "record", *options, *events, "--", "sh", "-c", "echo; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as perf:
        perf.stdout.readline()
        yield perf.pid
        perf.stdin.close()
    FILE.unlink()


def with_lttui(*options, **settings):
    @contextmanager
    def recording(figures):
        recorder = start_recorder("-o", FILE, "--no-open", *options, **settings)
        time.sleep(_SETTLING_S * bool(options))
        yield recorder.pid
        recorder.send_signal(signal.SIGKILL if options else signal.SIGINT)
        figures["shed"].append("it sheds" in recorder.communicate()[1])
        FILE.unlink(missing_ok=True)

    return recording


def idle_cost(label, *options, **settings):
    with with_lttui(*options, **settings)(defaultdict(list)) as pid:
        time.sleep(_SETTLING_S)
        before = cpu_seconds(pid)
        time.sleep(IDLE_S)
        print(f"Idle, {label}: {(cpu_seconds(pid) - before) / IDLE_S:.1%} of a CPU, {memory_bytes(pid) / 1e6:.0f} MB.")


@contextmanager
def on_cpus(cpus):
    """For the processes that start meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    yield
    os.sched_setaffinity(0, before)


def measure(recording, figures, servers_cpus):
    with recording(figures) as pid, on_cpus(servers_cpus):
        began, used = time.monotonic(), pid and cpu_seconds(pid)
        for key, value in zip(("mean", "worst", "pgbench", "wrk"), (*cyclictest(), pgbench(), wrk()), strict=True):
            figures[key].append(value)
        figures["share"].append((cpu_seconds(pid) - used) / (time.monotonic() - began) if pid else 0)


def under_load(title, runs, levels, servers_cpus, recorders_cpus):
    ways = {"Nothing": no_recorder, "`perf record`": with_perf}
    ways |= {f"`--when`, level `{level}`": with_lttui(*_WAITING, "--level", level) for level in levels}
    ways["`lttui record`"] = with_lttui()
    figures = {name: defaultdict(list) for name in ways}
    with on_cpus(servers_cpus), serving(), on_cpus(recorders_cpus):
        for _ in range(runs):
            for name, recording in ways.items():
                measure(recording, own := figures[name], servers_cpus)
                print(f"measured: {name}: { {key: values[-1] for key, values in own.items()} }", file=sys.stderr)
    print(f"| {title} | pgbench | wrk | cyclictest, mean | worst | Its own CPU | Runs that shed |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, own in figures.items():
        rates = (f"{statistics.median(own[key]):,.0f}/s" for key in ("pgbench", "wrk"))
        delays = (f"{statistics.median(own[key]):,.0f} us" for key in ("mean", "worst"))
        print("", name, *rates, *delays, f"{statistics.median(own['share']):.0%}", f"{sum(own['shed'])} |", sep=" | ")


def main(runs, other=None):
    assert IS_GUEST
    waiting = "--when", "50ms", "--count", "9", "--output", "/tmp"
    idle_cost("`--when 50ms`", *waiting)
    if other:
        idle_cost(f"the same from {other}", *waiting, cwd=other)
    under_load("With a CPU to spare", int(runs), [FULL, *(one for one in LEVELS if one != FULL)], {0}, {1})
    under_load("With none", int(runs), [FULL], _ALL_CPUS, _ALL_CPUS)


if __name__ == "__main__":
    main(*sys.argv[1:])

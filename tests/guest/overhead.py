"""Prints what recording costs hackbench and cyclictest, beside `perf record` with the same events and buffers."""

import re
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from analyses.record.events import plan_events
from analyses.record.levels import FULL
from analyses.record.system import System
from tests.guest.common import IS_GUEST, report, start_recorder

FILE = Path("/tmp/overhead.data")
HACKBENCH = ["hackbench", "--groups", "2", "--fds", "10", "--loops", "150"]
CYCLICTEST = ["cyclictest", "--quiet", "--smp", "--priority", "80", "--interval", "2000", "--duration", "2"]
IDLE_S = 20


@contextmanager
def no_recorder(figures):
    yield


@contextmanager
def with_perf(figures):
    names = [probe.name for probe in plan_events(System(), FULL).probes[1:]]
    events = [word for name in names for word in ("-e", name, *["--exclude-perf"] * name.startswith("raw_sys"))]
    command = [
        "perf",
        "record",
        "-a",
        "-B",
        "-k",
        "mono",
        "-m",
        "16M",
        "-o",
        FILE,
        *events,
        "--",
        "sh",
        "-c",
        "echo; cat",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as perf:
        perf.stdout.readline()
        yield
        perf.stdin.close()
    figures["lost"].append(report("info", FILE)["trace"]["lost_events"])
    FILE.unlink()


def with_lttui(*options):
    @contextmanager
    def recording(figures):
        recorder = start_recorder("-o", FILE, "--no-open", *options)
        time.sleep(4 * bool(options))  # until its helper has loaded
        yield recorder
        recorder.send_signal(signal.SIGINT)
        lost = re.search(r"([\d,]+|none) lost\n", recorder.communicate()[1])[1]
        figures["lost"].append(int(lost.replace(",", "").replace("none", "0")))
        FILE.unlink(missing_ok=True)

    return recording


def printed_by(command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def idle_cost():
    def usage(pids):
        ticks = sum(int(n) for pid in pids for n in Path(f"/proc/{pid}/stat").read_text().split()[13:15])
        return ticks / 100, sum(
            int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{p}/status").read_text())[1]) for p in pids
        )

    for options in (["--keep", "3s"], ["--when", "50ms", "--count", "9", "--output", "/tmp"]):
        with with_lttui(*options)(defaultdict(list)) as recorder:
            pids = [recorder.pid, *Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()]
            time.sleep(5)
            before, _ = usage(pids)
            time.sleep(IDLE_S)
            after, peak_kb = usage(pids)
        share = (after - before) / IDLE_S
        print(f"Idle, `{' '.join(options[:2])}`: {share:.1%} of a CPU, and {peak_kb / 1000:.0f} MB with the buffers.")


def main(runs):
    assert IS_GUEST
    ways = {
        "Nothing": no_recorder,
        "`perf record`": with_perf,
        "`lttui record`": with_lttui(),
        "`lttui record --when 10s`": with_lttui("--when", "10s"),
    }
    figures = {name: defaultdict(list) for name in ways}
    for _ in range(runs):
        for name, recording in ways.items():
            with recording(figures[name]):
                timers = printed_by(CYCLICTEST)
                figures[name]["hackbench"].append(float(printed_by(HACKBENCH).split()[-1]))
            print(f"measured: {name}", file=sys.stderr)
            figures[name]["mean"].append(statistics.mean(map(int, re.findall(r"Avg: *(\d+)", timers))))
            figures[name]["worst"].append(max(map(int, re.findall(r"Max: *(\d+)", timers))))
    print("| Recording with | hackbench | cyclictest, mean | cyclictest, worst | Events lost |\n|---|--:|--:|--:|--:|")
    for name, own in figures.items():
        seconds, mean, worst = (statistics.median(own[key]) for key in ("hackbench", "mean", "worst"))
        print(f"| {name} | {seconds:.2f} s | {mean:,.0f} us | {worst:,.0f} us | {sum(own['lost']):,} |")
    idle_cost()


if __name__ == "__main__":
    main(int(sys.argv[1]))

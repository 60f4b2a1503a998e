"""What `lttui record --when` costs, on one core and with no tracing: `python -m tests.benchmarks.watching`.

It replays saved buffers: those of a 64-CPU server at a set rate, and those of a server that starts a thread for
each connection, over and over.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from analyses.base.times import GIGA
from analyses.record.flight.trigger import Trigger
from tests.support.replay import Replay, Watched

_SAMPLE_NS = GIGA // 4
_SERVER = "from tests.benchmarks import server; server.generate({!r}, {}, turns_per_round=5)"


class Memory:
    """Of this process and its children together, with the files that they hold in memory."""

    def __init__(self, every_ns):
        self.samples, self.while_saving, self._every_ns, self._due = [], 0, every_ns, 0

    def sample(self, progress, watcher):
        if progress.now >= self._due:
            self._due, own = progress.now + self._every_ns, os.getpid()
            pids = [own, *map(int, Path(f"/proc/{own}/task/{own}/children").read_text().split())]
            size = sum(map(_proportional_bytes, pids)) + sum(
                dict(pair for pid in pids for pair in _files(pid)).values()
            )
            if len(pids) > 2:
                self.while_saving = max(self.while_saving, size)
            else:
                self.samples.append(size)


def _proportional_bytes(pid):
    found = re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())
    return int(found[1]) << 10


def _files(pid):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            if "memfd:" in str(link.readlink()):
                yield (status := link.stat()).st_ino, status.st_blocks * 512
        except FileNotFoundError:
            continue


def server(path, scratch, rate, memory_mib, cores):
    flow, memory = Replay(path), Memory(_SAMPLE_NS)
    flow.disown = lambda: os.sched_setaffinity(0, {min(cores)})  # the process that saves calls it, and gets a core
    length_s = flow.events / (rate * 1e6)
    flow.speed = flow.length_ns / GIGA / length_s
    trigger = Trigger(100_000_000, GIGA // 2, count=None, memory_bytes=memory_mib << 20, cpu_share=100)
    began = time.monotonic()
    watched = Watched(flow, trigger, scratch, memory.sample)
    progress, late = watched.progress, time.monotonic() - began - length_s
    used = progress.cpu_ns - progress.saving_cpu_ns
    unchecked = progress.unchecked_ns / GIGA
    print(
        f"{len(flow.cpus)} CPUs, {progress.events:,} events at {rate:.2f} million a second:",
        f"{used / progress.events:.0f} ns of CPU time each, or {progress.events * 1e3 / used:.2f} million a second.",
        f"It ended {late:.1f} s late, with {unchecked:.1f} s unchecked, and shed {progress.shed or 'nothing'}.",
        f"Memory: {max(memory.samples) / 1e6:.0f} MB, and {memory.while_saving / 1e6:.0f} MB while it saved.",
        f"Saving took {progress.saving_cpu_ns / GIGA:.1f} s.",
        *(f"\n  {headline}" for _, headline in watched.saved),
    )


def churn(path, scratch, plays):
    flow, memory = Replay(path, plays=plays), Memory(GIGA)
    watched = Watched(flow, Trigger(GIGA, count=None, cpu_share=100), scratch, memory.sample)
    size = len(memory.samples) // 4
    peaks = ", ".join(f"{max(memory.samples[part * size : (part + 1) * size]) / 1e6:.0f}" for part in range(4))
    print(
        f"{watched.progress.events // 14:,} threads and connections in {flow.length_ns / GIGA:.0f} s:",
        f"the peak memory in each quarter is {peaks} MB. Incidents: {len(watched.saved)}.",
    )


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.watching", description=__doc__)
    parser.add_argument("part", choices=["server", "churn"])
    parser.add_argument("--saved", type=Path, help="a folder that has the buffers, or is to keep them")
    parser.add_argument("--events", type=int, default=50_000_000, help="of the server")
    parser.add_argument("--plays", type=int, default=400, help="of the churn's one second")
    parser.add_argument("--rate", type=float, default=3, help="of the server's events, in millions a second")
    parser.add_argument("--memory", type=int, default=128, help="as for `lttui record`, in MiB, for the server")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        saved = arguments.saved or Path(scratch, "saved")
        if not saved.exists():
            writer = ["-c", _SERVER.format(str(saved), arguments.events)]
            subprocess.run(
                [sys.executable, *(writer if arguments.part == "server" else ["-m", "tests.benchmarks.churn", saved])],
                check=True,
            )
        os.sched_setaffinity(0, {max(cores := os.sched_getaffinity(0))})
        if arguments.part == "server":
            server(saved / "perf.data", scratch, arguments.rate, arguments.memory, cores)
        else:
            churn(saved / "perf.data", scratch, arguments.plays)


if __name__ == "__main__":
    main()

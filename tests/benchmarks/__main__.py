"""Measures lttui beside other readers, and prints the tables of docs/performance.md."""

import argparse
import compileall
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from tests.benchmarks.measure import OPEN_FILES, Case, folder_bytes, limit_open_files, race

LTTUI = [sys.executable, "-m", "tui"]
SYSTEM_PYTHON = "/usr/bin/python3"  # distributions build bt2 for this one only
BT2_READ = """
import sys, bt2
for message in bt2.TraceCollectionMessageIterator(sys.argv[1]):
    if type(message) is bt2._EventMessageConst:
        message.default_clock_snapshot.value, message.event.name
"""
PARTS = ["main", "time", "small", "large", "formats", "names", "wide", "app"]
ROOT = Path(__file__).parents[2]
TOUR = ROOT / "traces/tour"
# CPUs, threads, turns of each thread, and stream files.
BUSY = (4, 400, 1500, 4)
WIDE = (256, 100_000, 4, 5000)


class Subject:
    """A trace, with a cache of its own. Indexing it once also brings it into the page cache."""

    def __init__(self, path, scratch):
        self.path = path
        self.cache = Path(tempfile.mkdtemp(dir=scratch))
        self.streams = min(path.rglob("metadata")).parent if path.is_dir() else None
        report = subprocess.run(self.command("cpus"), stdout=subprocess.PIPE, check=True)
        self.facts = json.loads(report.stdout)["trace"]
        self.size, self.index_size = (
            folder_bytes(path) if path.is_dir() else path.stat().st_size,
            folder_bytes(self.cache),
        )
        self.cold = self.lttui("triage", is_cold=True)
        self.cached = self.lttui("triage")

    def command(self, name):
        return [*LTTUI, name, self.path, "--json", "--cache-dir", self.cache]

    def lttui(self, name, *more, is_cold=False):
        label = f"`{' '.join(['lttui', name, *more])} --json`, {'empty cache' if is_cold else 'index cached'}"
        return Case(label, [*self.command(name), *more], self.empty_cache if is_cold else lambda: None)

    def empty_cache(self):
        shutil.rmtree(self.cache, ignore_errors=True)

    def babeltrace(self):
        return installed(Case("`babeltrace2 -o dummy`", ["babeltrace2", self.streams, "-o", "dummy"]))

    def slow_readers(self):
        bt2 = Case("bt2, names and times only", [SYSTEM_PYTHON, "-c", BT2_READ, self.streams])
        analyses = Case("`lttng-schedtop`", ["lttng-schedtop", "--no-progress", "--no-intersection", self.streams])
        return installed(bt2, SYSTEM_PYTHON, "-c", "import bt2") + installed(analyses)

    def measure(self, others, ours, runs):
        """Prints a row for each case. Its speed is relative to the first of `others`."""
        race(others + ours, runs)
        files = f"{sum(path.is_file() for path in self.streams.iterdir()) - 1:,} files, " if self.streams else ""
        about = f"{self.facts['events']:,} events, {self.facts['cpus']} CPUs, {files}{megabytes(self.size)}"
        print(f"| **{self.path.name}**: {about}; index {megabytes(self.index_size)} | | | | |")
        for case in others + ours:
            speed = f"{others[0].seconds / case.seconds:.3g}x" if others else "-"
            times = f"{case.seconds:.2f} s | {case.cpu_seconds:.2f} s"
            print(f"| {case.label} | {times} | {megabytes(case.peak_bytes)} | {speed} |", flush=True)


def installed(case, *probe):
    if shutil.which(case.command[0]) and not (probe and subprocess.run(probe, capture_output=True).returncode):
        return [case]
    print(f"left out, as it is not installed: {case.label}", file=sys.stderr)
    return []


def megabytes(size):
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{size / 1e6:.1f} MB"


def generated(folder, sizes):
    subprocess.run([sys.executable, "-m", "tests.benchmarks.generate", folder, *map(str, sizes)], check=True)
    return folder


def in_corpus(name):
    corpus = os.environ.get("LTTUI_CORPUS")
    return Path(corpus, name) if corpus and Path(corpus, name).exists() else None


def measure_formats(arguments, scratch):
    """Each against the tool that prints it. The text is what trace-cmd prints of the trace.dat."""
    if arguments.dat:
        report = installed(Case("`trace-cmd report`", ["trace-cmd", "report", "-i", arguments.dat]))
        subject = Subject(arguments.dat, scratch)
        ours = [subject.cold, subject.cached]
        if report:
            with (scratch / "report.txt").open("w") as text:
                subprocess.run(report[0].command, stdout=text, check=True)
            ours.append(replace(Subject(Path(text.name), scratch).cold, label="The same from its text, empty cache"))
        subject.measure(report, ours, arguments.runs)
    if arguments.perf:
        script = installed(Case("`perf script`", ["perf", "script", "-f", "-i", arguments.perf]))
        latency = installed(Case("`perf sched latency`", ["perf", "sched", "-f", "-i", arguments.perf, "latency"]))
        subject = Subject(arguments.perf, scratch)
        subject.measure(script + latency, [subject.cold, subject.cached], arguments.runs)


def measure_time(path, scratch, runs):
    """The cached ones have a cache of their own, in which the syscalls' table is already built."""
    subject, cold = Subject(path, scratch), Subject(path, scratch).lttui("syscalls", is_cold=True)
    subprocess.run(subject.command("syscalls"), capture_output=True, check=True)
    busiest = max(
        json.loads(subprocess.check_output(subject.command("threads")))["rows"], key=lambda row: row["switches"]
    )
    cases = [cold, *map(subject.lttui, ("syscalls", "io", "processes", "periodic"))]
    cases += subject.lttui("io", "--by", "file"), subject.lttui("breakdown", "--thread", str(busiest["tid"]))
    subject.measure(subject.babeltrace(), [*cases, subject.lttui("compare", "--before=..1s", "--after=1s..")], runs)


def measure_names(path, scratch, runs):
    """The same file in a folder of its own has no symbols beside it."""
    (alone := scratch / "alone").mkdir()
    subject, bare = Subject(path, scratch), Subject(Path(shutil.copy(path, alone)), scratch)
    unnamed = replace(bare.cached, label="`lttui triage --json`, index cached, with no symbols")
    subject.measure([unnamed], [subject.cached, subject.lttui("stacks")], runs)


def describe_machine(runs):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return f"{cores}, Python {platform.python_version()}; medians of {runs}, with at most {OPEN_FILES:,} open files."


def parse_arguments():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--trace", type=Path, default=in_corpus("bulk"), help="the main trace; else one is generated")
    parser.add_argument("--small", type=Path, default=in_corpus("ref-16-cores-rt") or TOUR, help="for the slow readers")
    parser.add_argument("--large", type=Path, help="one like the main trace, but many times as long")
    parser.add_argument(
        "--dat", type=Path, default=in_corpus("tracers-bulk/dat-bulk/trace.dat"), help="a large trace.dat"
    )
    parser.add_argument(
        "--perf", type=Path, default=in_corpus("tracers-bulk/perf-bulk/perf.data"), help="a large perf.data"
    )
    stacked = in_corpus("stalls/mutex-compute/perf.data")
    parser.add_argument("--stacks", type=Path, default=stacked, help="a perf.data with a whole kallsyms beside it")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    return parser.parse_args()


def run(arguments, scratch):
    parts, runs, notes = arguments.only, arguments.runs, []
    large = arguments.large if {"large", "app"} & set(parts) else None
    print(describe_machine(runs), end="\n\n")
    print("| Trace and command | Time | CPU time | Peak memory | Speed |\n|---|--:|--:|--:|--:|")
    path = arguments.trace or ({"main", "time", "app"} & set(parts) and generated(scratch / "busy", BUSY))
    main = Subject(path, scratch) if "main" in parts else None
    if main:
        ours = [main.lttui("triage", "-j1", is_cold=True), main.cold, main.cached]
        ours += main.lttui("irqs", is_cold=True), main.lttui("threads")
        main.measure(main.babeltrace(), ours, runs)
    if "time" in parts:
        measure_time(path, scratch, runs)
    if "small" in parts:
        small = Subject(arguments.small, scratch)
        small.measure(small.babeltrace() + small.slow_readers(), [small.cold, small.cached], runs)
    if large and "large" in parts:
        subject = Subject(large, scratch)
        ours = [subject.cold, subject.cached, subject.lttui("threads"), subject.lttui("irqs")]
        subject.measure(subject.babeltrace(), ours, runs)
        shutil.rmtree(subject.cache)
        if main:
            notes.append(
                f"With {subject.facts['events'] / main.facts['events']:.1f} times the events of {main.path.name}, "
                f"a triage with an empty cache takes {subject.cold.seconds / main.cold.seconds:.1f} times the time "
                f"and {subject.cold.peak_bytes / main.cold.peak_bytes:.2f} times the memory."
            )
    if "formats" in parts:
        measure_formats(arguments, scratch)
    if "names" in parts and arguments.stacks:
        measure_names(arguments.stacks, scratch, runs)
    wide = generated(scratch / "wide", WIDE) if {"wide", "app"} & set(parts) else None
    if "wide" in parts:
        subject = Subject(wide, scratch)
        subject.measure([], [subject.cold, subject.cached, *map(subject.lttui, ("cpus", "irqs", "threads"))], runs)
    print("", *notes, sep="\n", end="\n\n" if notes else "", flush=True)
    if "app" in parts:
        traces = filter(None, (TOUR, path, large, wide))
        private = {**os.environ, "XDG_CACHE_HOME": str(scratch / "app"), "XDG_STATE_HOME": str(scratch / "app")}
        subprocess.run([sys.executable, "-m", "tests.benchmarks.app", *traces], env=private, check=True)


if __name__ == "__main__":
    limit_open_files()
    for package in ("analyses", "tui"):  # as an installer does; PYTHONDONTWRITEBYTECODE would slow every start
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory(prefix="lttui-bench-") as folder:
        run(parse_arguments(), Path(folder))

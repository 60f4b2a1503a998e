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
_OF_MAIN = ["main", "second", "time"]
PARTS = [*_OF_MAIN, "small", "large", "formats", "names", "stacks", "spans", "server", "wide", "stages", "app"]
ROOT = Path(__file__).parents[2]
TOUR = ROOT / "traces/tour"
# CPUs, threads, turns of each thread, and stream files.
BUSY = (4, 400, 1500, 4)
WIDE = (256, 100_000, 4, 5000)
ABSENT = "no-event-has-this"


class Subject:
    """A trace, with a cache of its own. A first triage also brings it into the page cache."""

    def __init__(self, path, scratch):
        self.path = path
        self.cache = Path(tempfile.mkdtemp(dir=scratch))
        self.streams = next((metadata.parent for metadata in sorted(path.rglob("metadata"))), None)
        self.facts = self.answer("triage")["trace"]
        self.after_triage = set(self.cache.rglob("*"))
        self.size, self.index_size = (
            folder_bytes(path) if path.is_dir() else path.stat().st_size,
            folder_bytes(self.cache),
        )
        self.cold = self.lttui("triage", is_cold=True)
        self.cached = self.lttui("triage")

    def command(self, name):
        return [*LTTUI, name, self.path, "--json", "--cache-dir", self.cache]

    def answer(self, name):
        return json.loads(subprocess.run(self.command(name), capture_output=True, check=True).stdout)

    def lttui(self, name, *more, is_cold=False):
        label = f"`{' '.join(['lttui', name, *more])} --json`, {'empty cache' if is_cold else 'index cached'}"
        return Case(label, [*self.command(name), *more], self.empty_cache if is_cold else lambda: None)

    def first_use(self, name, *more):
        case = self.lttui(name, *more)
        label = case.label.replace("index cached", "first after a triage")
        return replace(case, label=label, prepare=self.keep_only_index)

    def in_text(self, name):
        case = self.lttui(name, is_cold=True)
        command = [word for word in case.command if word != "--json"]
        return replace(case, label=case.label.replace(" --json", ""), command=command)

    def keep_only_index(self):
        """Whatever a later question has added to the cache goes."""
        for path in sorted(set(self.cache.rglob("*")) - self.after_triage, reverse=True):
            path.rmdir() if path.is_dir() else path.unlink()

    def empty_cache(self):
        shutil.rmtree(self.cache, ignore_errors=True)

    def babeltrace(self):
        return installed(Case("`babeltrace2 -o dummy`", ["babeltrace2", self.streams, "-o", "dummy"]))

    def slow_readers(self):
        bt2 = Case("bt2, names and times only", [SYSTEM_PYTHON, "-c", BT2_READ, self.streams])
        analyses = Case("`lttng-schedtop`", ["lttng-schedtop", "--no-progress", "--no-intersection", self.streams])
        return installed(bt2, SYSTEM_PYTHON, "-c", "import bt2") + installed(analyses)

    def measure(self, others, ours, runs, against=()):
        """Prints a row for each case. Its speed is relative to each of `against`, or else to the first of `others`."""
        race(others + ours, runs)
        files = f"{sum(path.is_file() for path in self.streams.iterdir()) - 1:,} files, " if self.streams else ""
        events = self.facts["events"] + self.facts["user_events"]
        about = f"{events:,} events, {self.facts['cpus']} CPUs, {files}{megabytes(self.size)}"
        print(f"| **{self.path.name}**: {about}; index {megabytes(self.index_size)} | | | | |")
        for case in others + ours:
            speed = "; ".join(f"{other.seconds / case.seconds:.3g}x" for other in against or others[:1]) or "-"
            times = f"{case.seconds:.2f} s | {case.cpu_seconds:.2f} s"
            print(f"| {case.label} | {times} | {megabytes(case.peak_bytes)} | {speed} |", flush=True)


def installed(case, *probe):
    if shutil.which(case.command[0]) and not (probe and subprocess.run(probe, capture_output=True).returncode):
        return [case]
    print(f"left out, as it is not installed: {case.label}", file=sys.stderr)
    return []


def megabytes(size):
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{size / 1e6:.1f} MB"


def generated(generator, folder, *sizes):
    """Once in a run, and in a process of its own: this one must stay small."""
    if not folder.exists():
        subprocess.run([sys.executable, "-m", f"tests.benchmarks.{generator}", folder, *map(str, sizes)], check=True)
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
        subject.measure(script + latency, [subject.cold, subject.cached], arguments.runs, script + latency)


def measure_main(path, scratch, parts, runs):
    """Up to three groups of rows, which share their turns with one Babeltrace. Each has a cache of its own."""
    main, cases = Subject(path, scratch), []
    if "main" in parts:
        cases += main.lttui("triage", "-j1", is_cold=True), main.cold, main.cached, main.lttui("threads")
    if "second" in parts:
        cases += second_questions(Subject(path, scratch) if cases else main)
    if "time" in parts:
        cases += later_questions(Subject(path, scratch) if cases else main)
    main.measure(main.babeltrace(), cases, runs)
    return main


def second_questions(subject):
    """A trace with no cyclictest has its busiest thread broken down."""
    threads = subject.answer("threads")["rows"]
    has_cyclictest = any(row["comm"] == "cyclictest" for row in threads)
    whose = ["-p", "cyclictest"] if has_cyclictest else ["--thread", str(busiest(threads))]
    questions = ["syscalls"], ["io", "--by", "file"], ["requests"], ["breakdown", *whose], ["events", "--text", ABSENT]
    return [subject.first_use(*question) for question in questions]


def later_questions(subject):
    """With the syscalls' table already built."""
    subject.answer("syscalls")
    cases = [*map(subject.lttui, ("syscalls", "io", "processes", "periodic")), subject.lttui("io", "--by", "file")]
    cases.append(subject.lttui("breakdown", "--thread", str(busiest(subject.answer("threads")["rows"]))))
    return [*cases, subject.lttui("compare", "--before=..1s", "--after=1s..")]


def busiest(threads):
    return max(threads, key=lambda row: row["switches"])["tid"]


def measure_many(name, scratch, runs):
    """The command, on what the generator of that name writes. Text has the first rows, and JSON all."""
    subject = Subject(generated(name, scratch / name), scratch)
    subject.measure([], [subject.in_text(name), subject.lttui(name, is_cold=True)], runs)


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
    parser.add_argument("--server", type=Path, help="one from tests.benchmarks.server; else that writes 4.5 GB")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--server-runs", type=int, default=1, help="fewer, as each is long")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="these groups of rows")
    return parser.parse_args()


def run(arguments, scratch):
    parts, runs, notes = arguments.only, arguments.runs, []
    large = arguments.large if {"large", "app"} & set(parts) else None
    print(describe_machine(runs), end="\n\n")
    print("| Trace and command | Time | CPU time | Peak memory | Speed |\n|---|--:|--:|--:|--:|")
    has_main = set(_OF_MAIN) & set(parts)
    path = arguments.trace or (
        (has_main or {"stages", "app"} & set(parts)) and generated("generate", scratch / "busy", *BUSY)
    )
    main = measure_main(path, scratch, parts, runs) if has_main else None
    if "small" in parts:
        small = Subject(arguments.small, scratch)
        small.measure(small.babeltrace() + small.slow_readers(), [small.cold, small.cached], runs)
    if large and "large" in parts:
        subject = Subject(large, scratch)
        ours = [subject.cold, subject.cached, subject.lttui("threads"), subject.lttui("irqs")]
        subject.measure(subject.babeltrace(), ours, runs)
        shutil.rmtree(subject.cache)
        if "main" in parts:
            notes.append(
                f"With {subject.facts['events'] / main.facts['events']:.1f} times the events of {main.path.name}, "
                f"a triage with an empty cache takes {subject.cold.seconds / main.cold.seconds:.1f} times the time "
                f"and {subject.cold.peak_bytes / main.cold.peak_bytes:.2f} times the memory."
            )
    if "formats" in parts:
        measure_formats(arguments, scratch)
    if "names" in parts and arguments.stacks:
        measure_names(arguments.stacks, scratch, runs)
    for name in ("stacks", "spans"):
        if name in parts:
            measure_many(name, scratch, runs)
    server = arguments.server or ({"server", "stages"} & set(parts) and generated("server", scratch / "server"))
    if "server" in parts:
        subject = Subject(server, scratch)
        subject.measure([], [subject.cold, subject.cached], arguments.server_runs)
        subject.empty_cache()
        notes.append(f"Runs of {server.name}: {arguments.server_runs}.")
    wide = generated("generate", scratch / "wide", *WIDE) if {"wide", "app"} & set(parts) else None
    if "wide" in parts:
        subject = Subject(wide, scratch)
        subject.measure([], [subject.cold, subject.cached, *map(subject.lttui, ("cpus", "irqs", "threads"))], runs)
    print("", *notes, sep="\n", end="\n\n" if notes else "", flush=True)
    if "stages" in parts:  # shares of CPU time, which vary little
        subprocess.run([sys.executable, "-m", "tests.benchmarks.stages", "--runs=1", path, server], check=True)
        print(flush=True)
    if "app" in parts:
        traces = filter(None, (TOUR, path, large, wide))
        private = {**os.environ, "XDG_CACHE_HOME": str(scratch / "app"), "XDG_STATE_HOME": str(scratch / "app")}
        subprocess.run([sys.executable, "-m", "tests.benchmarks.app", str(runs), *traces], env=private, check=True)


if __name__ == "__main__":
    limit_open_files()
    for package in ("analyses", "tui"):  # as an installer does; PYTHONDONTWRITEBYTECODE would slow every start
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory(prefix="lttui-bench-") as folder:
        run(parse_arguments(), Path(folder))

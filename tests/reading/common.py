"""What the tests of reading share."""

import shutil
import sys

from analyses.locating import Options
from analyses.model.tables import TABLES, Change, Reason
from analyses.opening import open_trace
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
from analyses.sources.finding.search import search
from analyses.sources.formats.ctf.discover import choose_trace
from tests.support.ctf_writer import Shape, TraceWriter
from tests.support.forked import run_forked
from tests.support.needs import trace_path

MS = 1_000_000
SMALL_PACKETS = Shape(packet_bytes=1024)


def opened(path, **options):
    return open_trace(path, Options(**options))


def ctf_trace(path):
    (parts,) = search(path).parts.values()
    return choose_trace(path, parts)


def copy_of(name, folder):
    return shutil.copytree(trace_path(name), folder / name, copy_function=shutil.copyfile)


def listed(trace):
    """Every event, with its time on the trace's own clock."""
    start = trace.facts.start_clock_ns
    return [(start + e.place.time, e.cpu, e.name, e.text) for e in events(trace, trace.whole, Criteria())]


def spans(trace):
    """All that the trackers made of a trace."""
    tables = (trace.cpu_spans, trace.thread_spans, trace.frames, trace.delays, trace.block_requests, trace.messages)
    tables += (trace.reclaims, trace.queues, trace.changes, trace.marks, trace.anomalies, trace.off_cpu)
    tables += (trace.samples, trace.frequencies, trace.idle_states)
    found = {
        name: sorted(row for rows in table.scan(None, 0, trace.whole.end + 1) for row in rows.tolist())
        for name, table in zip(TABLES, tables, strict=True)
    }
    # Names are numbered in whichever order the decoding threads meet them.
    names = trace.facts.names
    found["change"] = [
        (*row[:4], *(names[max(number, 0)] for number in row[4:])) if row[3] == Change.EXEC else row
        for row in found["change"]
    ]
    found["change"] = [(*row[:4], names[row[4]], row[5]) if row[3] == Change.WORK else row for row in found["change"]]
    found["off_cpu"] = [(*row[:4], trace.symbols.kernel_part(row[4])) for row in found["off_cpu"]]  # and so are stacks
    found["sample"] = [(*row[:5], *row[6:]) for row in found["sample"]]
    found["thread"] = [(*row[:-1], names[row[-1]]) if row[-2] == Reason.PACKET else row for row in found["thread"]]
    return found


def write_busy(folder, cpus=2, rounds=100, shape=SMALL_PACKETS, **more):
    """Each millisecond, on each CPU, a thread is woken, waits 10 us, runs, and goes back to sleep."""
    with TraceWriter(folder, cpus, shape, **more) as writer:
        for time in range(0, rounds * MS, MS):
            add_round(writer, time)
    return writer


def write_parts(folder, names):
    """One session's packets, shared out between folders."""
    writer = write_busy(folder / ".whole", rounds=10, shape=Shape(packet_bytes=1024, packets_per_file=1))
    for number, name in enumerate(names):
        (folder / name / "kernel").mkdir(parents=True)
        shutil.copy(writer.kernel / "metadata", folder / name / "kernel")
        for cpu, stream in writer.streams.items():
            shutil.copy(stream.packets[number][0], folder / name / f"kernel/c_{cpu}")
    return writer.kernel


def write_chunks(folder):
    """A rotated session. Gives the same trace in one folder, and the chunks' folders."""
    names = [f"archives/20260101T1200{n}-20260101T1201{n}-{n}" for n in range(3)]
    return write_parts(folder, names), [folder / name / "kernel" for name in names]


def add_round(writer, time):
    for cpu in writer.streams:
        writer.wake(time, cpu, 100 + cpu)
        writer.switch(time + 10_000, cpu, 0, 100 + cpu)
        writer.switch(time + 500_000, cpu, 100 + cpu, 0)


def patch(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def edit_metadata(kernel, old, new):
    text = (kernel / "metadata").read_text()
    assert old in text
    (kernel / "metadata").write_text(text.replace(old, new, 1))


def command(*arguments):
    return [sys.executable, "-m", "tui", *map(str, arguments)]


def lttui(*arguments, input=b"", **limits):
    """Runs the command under resource limits, such as `nofile=1024`."""
    return run_forked(command(*arguments), input, **limits)


def refusal(done):
    """The one line that a refused command printed."""
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr

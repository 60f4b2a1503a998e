"""What the tests of the four formats share."""

from dataclasses import replace
from functools import partial

from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import finding_row
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
from analyses.queries.sched.irqs import irq_stats
from analyses.queries.sched.threads import thread_stats
from tests.support.perfdata_writer import CALLCHAIN, ID, IDENTIFIER, READ, PerfShape, write_perf
from tests.support.perfetto_writer import write_perfetto
from tests.support.text_writer import write_text
from tests.support.tracedat_writer import DatShape, write_dat
from tests.support.tracepoints import MS, Machine

BIG, SMALL, BIG_AND_SMALL = Machine(True), Machine(long_size=4), Machine(True, 4)
_USUAL = PerfShape().sample_type
DAT_SHAPES = {
    "v6": DatShape(),
    "v6-big-32": DatShape(machine=BIG_AND_SMALL, has_oddities=True),
    "v6-32": DatShape(machine=SMALL),
    "v7": DatShape(7, has_oddities=True, page_size=8192),
    "v7-zstd": DatShape(7, "zstd"),
    "v7-zlib-big": DatShape(7, "zlib", BIG),
}
PERF_SHAPES = {
    "file": PerfShape(),
    "rounds": PerfShape(round_ns=3 * MS),
    "pipe": PerfShape(is_pipe=True, round_ns=20 * MS),
    "zstd": PerfShape(compression=81, round_ns=20 * MS),
    "pipe-zstd": PerfShape(compression=81, is_pipe=True),
    "overwrite": PerfShape(is_backward=True),
    "threads": PerfShape(is_folder=True),
    "threads-zstd": PerfShape(is_folder=True, compression=81),
    "big": PerfShape(BIG),
    "32": PerfShape(SMALL),
    "old-ids-and-stacks": PerfShape(sample_type=_USUAL & ~IDENTIFIER | ID | CALLCHAIN),
    "counters": PerfShape(sample_type=_USUAL | READ | CALLCHAIN),
    # Debian 12's perf cannot read these.
    "new-zstd": PerfShape(compression=83),
    "new-attributes": PerfShape(attribute_size=144),
    "big-32-pipe": PerfShape(BIG_AND_SMALL, is_pipe=True),
}
WRITERS = {
    **{f"dat-{name}": partial(write_dat, shape=shape) for name, shape in DAT_SHAPES.items()},
    **{f"perf-{name}": partial(write_perf, shape=shape) for name, shape in PERF_SHAPES.items()},
    "text": write_text,
    "text-latency": partial(write_text, is_latency=True),
    "text-tgid": partial(write_text, has_tgid=True),
    "perfetto": write_perfetto,
    "perfetto-compact": partial(write_perfetto, is_compact=True),
    "perfetto-zlib": partial(write_perfetto, is_compact=True, compression="zlib"),
    "perfetto-zstd": partial(write_perfetto, compression="zstd"),
}
ONE_OF_EACH = ["dat-v6", "perf-file", "text", "perfetto"]


def rows(trace):
    return [row for row in map(finding_row, triage(trace, trace.whole, Criteria(), 20).findings) if not row.background]


def answers(trace):
    """What must not depend on the format."""
    threads = sorted((row.tid, row.comm, row.switches, row.running_ns) for row in thread_stats(trace, trace.whole))
    irqs = [(row.name, row.count, row.total_ns) for row in irq_stats(trace, trace.whole, Criteria())]
    told = [(row.summary, row.begin_ns, row.duration_ns) for row in rows(trace)]
    return trace.event_count, trace.facts.start_clock_ns, trace.whole, threads, irqs, told, health.anomaly_counts(trace)


def raw_events(trace):
    """Time on the trace's clock, CPU, name without its system, and fields."""
    start = trace.facts.start_clock_ns
    listed = events(trace, trace.whole, Criteria())
    return [(start + e.place.time, e.cpu, e.name.rpartition(":")[2], e.fields) for e in listed]


def times_and_names(trace):
    """The first three of `raw_events`, in no order. It reads no field, and so takes a tenth of the time."""
    pieces = map(trace.open_piece, range(len(trace.pieces)))
    listed = ((piece, row) for piece in pieces for row in piece.events[["time", "cpu", "class_id"]].tolist())
    return [(time, cpu, piece.name(class_id).rpartition(":")[2]) for piece, (time, cpu, class_id) in listed]


def said(trace):
    return " ".join(health.warnings(trace, trace.whole, []))


def losing(story, cpu, begin, end, count=None):
    """The story without the CPU's events between two times."""
    gone = [event for event in story if event.cpu == cpu and begin <= event.time < end]
    following = next(event for event in story if event.cpu == cpu and event.time >= end)
    kept = (event for event in story if event.cpu != cpu or not begin <= event.time < end)
    return [replace(event, lost_before=count or len(gone)) if event is following else event for event in kept]

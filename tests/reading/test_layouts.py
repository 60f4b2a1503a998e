"""One story, written in every layout, must read the same."""

from itertools import product

import pytest

from analyses.locating import Options
from analyses.model.losses import LossReason
from analyses.opening import open_trace
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
from tests.support.ctf_writer import Shape, TraceWriter

MS = 1_000_000
# Steps that fit a compact header's time, a large one's, and neither.
TIMES = [step * MS for step in (0, 1, 100, 200, 400, 3000, 9000, 9001)]
SHAPES = [
    Shape(*choice, packet_bytes=512)
    for choice in product(("tsdl", "packets", "ctf2"), (False, True), (False, True), ("compact", "large"))
] + [Shape(packet_bytes=256, packets_per_file=1), Shape(packet_bytes=256, packets_per_file=2, numbered=False)]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: "-".join(map(str, vars(shape).values())))
def test_every_layout_gives_the_events_that_were_written(tmp_path, shape):
    expected = []
    with TraceWriter(tmp_path, [0, 5], shape) as writer:
        for tid, time in enumerate(TIMES, 100):
            writer.irq(time, time + 7, 0, 9, "x" * (tid % 5))
            writer.fork(time + 9, 5, 1, tid)
            parent = {"parent_comm": "task-1", "parent_tid": 1, "parent_pid": 1}
            child = {"child_comm": f"task-{tid}", "child_tid": tid, "child_pid": tid}
            expected += [
                (time, 0, "irq_handler_entry", {"irq": 9, "name": "x" * (tid % 5)}),
                (time + 7, 0, "irq_handler_exit", {"irq": 9, "ret": 1}),
                (time + 9, 5, "sched_process_fork", {**parent, **child, "_vtids_length": 1, "vtids": [tid]}),
            ]
    trace = open_trace(tmp_path, Options())
    assert [(e.place.time, e.cpu, e.name, e.fields) for e in events(trace, trace.whole, Criteria())] == expected
    assert (trace.cpus, trace.facts.warnings, trace.facts.losses) == ([0, 5], [], [])


def test_each_channel_is_decoded_by_its_own_stream_class(recorded):
    trace = recorded("two-channels")
    assert (trace.event_count, trace.facts.warnings) == (6707, [])


def test_the_empty_packet_that_ends_a_session_is_no_pause(recorded):
    assert recorded("ref-16-cores-rt").facts.losses == []


def test_time_between_a_stop_and_a_start_is_a_loss(tmp_path):
    with TraceWriter(tmp_path, 2) as writer:
        for begin in (0, 500 * MS):
            for cpu in (0, 1):
                writer.irq(begin, begin + MS, cpu, 9)
            writer.flush()
    losses = open_trace(tmp_path, Options()).facts.losses
    assert [(x.cpu, x.begin_ns, x.end_ns, x.reason) for x in losses] == [
        (cpu, MS, 500 * MS, LossReason.STOPPED) for cpu in (0, 1)
    ]

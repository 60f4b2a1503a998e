"""perf's converter writes no count of losses, and passes on the samples that perf recorded twice."""

import json

import numpy as np
import pytest

from analyses.model.records import Kind
from analyses.queries import health
from analyses.queries.summary import summarize
from analyses.sources.formats.repeats import without_repeats
from analyses.sources.formats.source import column, marks
from tests.reading.common import MS, SMALL_PACKETS, edit_metadata, lttui, opened, spans, write_busy
from tests.support.ctf_writer import Shape, TraceWriter

EVENTS = {
    "sched:sched_switch": {"prev_pid": "i", "prev_state": "q", "next_pid": "i"},
    "irq:softirq_entry": {"vec": "I"},
    "irq:softirq_exit": {"vec": "I"},
}
UNKNOWN = "this trace does not record whether events were lost, and "


def write_perf(folder, copies=1, lost=()):
    with TraceWriter(folder, 1, SMALL_PACKETS, EVENTS, {"tracer_name": "perf"}) as writer:
        for turn in range(50):
            samples = [
                ("sched:sched_switch", 0, 0, 7),
                ("irq:softirq_entry", 3),
                ("irq:softirq_exit", 3),
                ("sched:sched_switch", 7, 1, 0),
            ]
            for place, sample in enumerate(samples):
                for _ in range(0 if (turn, place) in lost else copies):
                    writer.event(turn * MS + 1000 * place, 0, *sample)
    return folder


def test_losses_in_converted_perf_are_unknown_and_not_0(tmp_path):
    done = lttui("info", write_perf(tmp_path), "--json")
    report = json.loads(done.stdout)
    assert (report["trace"]["lost_events"], report["health"]["cpus"][0]["lost_events"]) == (None, None)
    assert UNKNOWN + "some may have been" in done.stderr


def test_a_lost_switch_shows_that_samples_were_lost(tmp_path):
    trace = opened(write_perf(tmp_path, lost=[(20, 3)]))
    assert health.warnings(trace, trace.whole, []) == [
        "events missing on CPU 0: lttui cannot be sure what happened from 20.00 ms to 21.00 ms",
        UNKNOWN + "gaps in its scheduler events (1) show that some were",
    ]
    assert "perf record -m" in health.recording_advice(trace)[0]


def test_any_trace_with_no_counter_has_unknown_losses(tmp_path):
    kernel = write_busy(tmp_path, rounds=2).kernel
    assert summarize(opened(kernel)).lost_events == 0
    edit_metadata(kernel, "events_discarded", "padding")
    assert summarize(opened(kernel)).lost_events is None


def test_missing_packets_that_have_no_numbers_are_not_counted_as_0(tmp_path):
    kernel = write_busy(tmp_path, shape=Shape(packet_bytes=1024, packets_per_file=4, numbered=False)).kernel
    (kernel / "c_1_2").unlink()
    assert [cpu.lost_packets for cpu in health.cpu_health(opened(kernel))] == [0, None]


def test_samples_that_were_written_twice_are_listed_twice_and_tracked_once(tmp_path):
    once, twice = (opened(write_perf(tmp_path / str(copies), copies)) for copies in (1, 2))
    assert (twice.event_count, health.anomaly_counts(twice)) == (2 * once.event_count, {})
    assert spans(twice) == spans(once)


@pytest.mark.parametrize("cut", range(1, 5))
def test_a_repeat_is_found_across_batches_and_another_cpu_s_event_is_none(cut):
    batch = marks(Kind.SYSCALL_EXIT, 10, [0, 0, 0, 1, 1])
    kept = list(without_repeats(iter(np.split(batch, [cut]))))
    assert (column(np.concatenate(kept), "cpu").tolist(), all(map(len, kept))) == ([0, 1], True)


def test_a_real_recording_has_no_anomalies_from_its_repeats(recorded):
    assert health.anomaly_counts(recorded("perf-ctf")) == {}

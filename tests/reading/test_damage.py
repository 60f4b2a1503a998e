"""Damage costs only the events that it touches, is reported with its place, and never makes up a delay."""

import json
import random
import struct
from itertools import count

import pytest

from analyses.base.errors import MetadataError, TraceError
from analyses.model.losses import LossReason
from analyses.model.tables import CpuState
from analyses.queries import health
from tests.reading.common import (
    MS,
    add_round,
    copy_of,
    edit_metadata,
    listed,
    lttui,
    opened,
    patch,
    refusal,
    spans,
    write_busy,
)
from tests.support.ctf_writer import START, Shape, TraceWriter

PACKET = 1024
HIT = 5 * PACKET  # where the packet that is damaged starts, in CPU 1's file
BEGIN, CONTENT_SIZE, PACKET_SIZE, CPU_ID, FIRST_EVENT = 32, 48, 56, 80, 84  # offsets in a packet
WAIT_NS = 10_000  # of every wake-up in `write_busy`


def put(offset, data):
    return lambda path: patch(path, HIT + offset, data)


def splice(begin, end, insert=lambda data: b""):
    return lambda path: path.write_bytes((data := path.read_bytes())[:begin] + insert(data) + data[end:])


DAMAGE = {
    "zeroed events": (put(300, bytes(200)), "at byte 54"),
    "garbled events": (put(300, random.Random(0).randbytes(200)), "at byte 54"),
    "zeroed packet": (put(0, bytes(PACKET)), f"the packet at byte {HIT} is damaged; resuming at byte {HIT + PACKET}"),
    "garbled magic": (put(0, b"oops"), f"the packet at byte {HIT} is damaged; resuming at byte {HIT + PACKET}"),
    "content too large": (put(CONTENT_SIZE, b"\xff" * 4), f"the packet at byte {HIT} is damaged"),
    "wrong CPU": (put(CPU_ID, b"\x07"), f"the packet at byte {HIT} belongs to another stream"),
    "packet back in time": (put(BEGIN, struct.pack("<Q", START)), f"the packet at byte {HIT} runs backwards"),
    "packet in the future": (put(BEGIN, struct.pack("<2Q", 2 * START, 2 * START)), f"at byte {HIT} is later than"),
    "event back in time": (put(FIRST_EVENT, struct.pack("<BIQ", 31, 1, START)), f"at byte {HIT + FIRST_EVENT}, time"),
    "unknown event": (put(FIRST_EVENT, b"\x1e"), f"at byte {HIT + FIRST_EVENT}, an event has an id that"),
    "bytes dropped": (splice(HIT + 300, HIT + 400), f"resuming at byte {HIT + PACKET - 100}"),
    "bytes inserted": (splice(HIT + 300, HIT + 300, lambda data: b"\xff" * 77), f"at byte {HIT + PACKET + 77}"),
}


def longest_delay(trace):
    return max((int((rows["end"] - rows["begin"]).max()) for rows in trace.delays.scan(None, 0, 1 << 60)), default=0)


def between(events, begin, end):
    return [event for event in events if begin <= event[0] - START < end]


@pytest.fixture
def writer(tmp_path):
    return write_busy(tmp_path)


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_placed_and_reading_resumes_at_the_next_packet(writer, kind):
    whole, (damage, said) = listed(opened(writer.kernel)), DAMAGE[kind]
    damage(writer.kernel / "c_1")
    trace = opened(writer.kernel)
    assert [warning for warning in trace.facts.warnings if f"{writer.kernel}/c_1: " in warning and said in warning]
    [loss] = trace.facts.losses
    assert (loss.cpu, loss.reason) == (1, LossReason.DAMAGED)
    assert 20 * MS < loss.begin_ns < loss.end_ns < 30 * MS
    assert trace.cpu_spans.at(1, (loss.begin_ns + loss.end_ns) // 2).state == CpuState.UNKNOWN
    events = listed(trace)
    assert set(events) < set(whole)
    for begin, end in (0, loss.begin_ns), (loss.end_ns + 1, 100 * MS):
        assert between(events, begin, end) == between(whole, begin, end)
    assert longest_delay(trace) == WAIT_NS


def test_a_wrong_packet_size_costs_no_event(writer):
    patch(writer.kernel / "c_1", HIT + PACKET_SIZE, struct.pack("<Q", 1 << 40))
    trace = opened(writer.kernel)
    assert (trace.event_count, trace.facts.losses, len(trace.facts.warnings)) == (800, [], 1)


def test_a_file_cut_at_any_byte_invents_no_delay(writer):
    whole, data = set(listed(opened(writer.kernel))), (writer.kernel / "c_1").read_bytes()
    for size in range(HIT, HIT + 400, 13):
        (writer.kernel / "c_1").write_bytes(data[:size])
        trace = opened(writer.kernel)
        assert set(listed(trace)) < whole
        assert longest_delay(trace) == WAIT_NS
        assert trace.cpu_spans.at(1, 50 * MS).state == CpuState.UNKNOWN
        assert any("the trace has no data for CPU 1 after" in line for line in health.warnings(trace, trace.whole, []))
    assert trace.facts.warnings == [f"{writer.kernel}/c_1: the packet at byte {HIT} is cut short at byte {size}"]


def test_a_recorded_stream_cut_short_gives_a_warning_and_no_longer_delay(tmp_path, recorded):
    kernel = copy_of("quiet", tmp_path) / "kernel"
    (kernel / "channel0_1").write_bytes((kernel / "channel0_1").read_bytes()[:30_000])
    done = lttui("triage", kernel, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, "channel0_1: the packet at byte 0 is cut short" in done.stderr) == (0, True)
    assert longest_delay(opened(kernel)) <= longest_delay(recorded("quiet"))
    assert any("CPU 1" in warning for warning in report["warnings"])


@pytest.mark.parametrize("numbered", [True, False])
def test_a_missing_file_of_a_split_stream_is_a_gap(tmp_path, numbered):
    writer = write_busy(tmp_path, shape=Shape(packet_bytes=PACKET, packets_per_file=2, numbered=numbered))
    (writer.kernel / "c_1_3").unlink()
    trace = opened(tmp_path)
    [loss] = trace.facts.losses
    assert (loss.cpu, loss.reason, loss.packets) == (1, LossReason.MISSING, 2 if numbered else 0)
    assert trace.cpu_spans.at(1, loss.begin_ns + MS).state == CpuState.UNKNOWN
    assert longest_delay(trace) == WAIT_NS


def test_a_thread_sent_to_a_cpu_with_no_stream_does_not_seem_to_wait(tmp_path):
    with TraceWriter(tmp_path, 2) as writer:
        for time in range(0, 10 * MS, MS):
            add_round(writer, time)
            writer.wake(time + 600_000, 0, 7, target=1)
            writer.switch(time + 600_000 + WAIT_NS, 1, 0, 7)
            writer.switch(time + 700_000, 1, 7, 0)
    (writer.kernel / "c_1").unlink()
    trace = opened(tmp_path)
    assert [(loss.cpu, loss.reason) for loss in trace.facts.losses] == [(1, LossReason.NO_STREAM)]
    assert longest_delay(trace) == WAIT_NS


def test_a_stream_from_another_trace_is_left_out(writer, tmp_path):
    other = write_busy(tmp_path / ".other", uuid=bytes(16))
    (other.kernel / "c_1").replace(writer.kernel / "c_1")
    trace = opened(tmp_path)
    assert (trace.cpus, trace.event_count) == ([0], 400)
    assert "c_1: its UUID is not the metadata's" in trace.facts.warnings[0]


def test_index_files_are_not_believed(tmp_path, recorded):
    kernel = copy_of("quiet", tmp_path) / "kernel"
    for index in (kernel / "index").iterdir():
        index.write_bytes(index.read_bytes()[:16] + bytes(72))
    trace = opened(kernel)
    assert (trace.facts.event_counts, trace.facts.warnings) == (recorded("quiet").facts.event_counts, [])


def test_an_event_slightly_out_of_order_is_kept_and_counted(tmp_path):
    with TraceWriter(tmp_path) as writer:
        for time in (1000, 3000, 2000, 4000):
            writer.event(time, 0, "irq_softirq_raise", 1)
    trace = opened(tmp_path)
    assert [event[0] - START for event in listed(trace)] == [1000, 3000, 3000, 4000]
    assert trace.facts.warnings == [f"{writer.kernel}/c_0: 1 events were out of order by under 1 ms"]


def test_a_file_that_changes_under_an_open_trace_is_an_error(writer):
    trace = opened(writer.kernel)
    (writer.kernel / "c_1").write_bytes(b"")
    with pytest.raises(TraceError, match="c_1 has changed since the trace was opened"):
        listed(trace)


def test_hundreds_of_damaged_packets_give_few_warnings(tmp_path):
    writer = write_busy(tmp_path, rounds=500)
    for path, offset in writer.streams[1].packets[::2]:
        patch(path, offset, b"oops")
    warnings = opened(tmp_path).facts.warnings
    assert (len(warnings), warnings[-1].endswith("more problems with the files")) == (21, True)


def test_streams_with_nothing_readable_are_an_error(writer):
    for name in ("c_0", "c_1"):
        (writer.kernel / name).write_bytes(bytes(5000))
    assert "holds no readable packets" in refusal(lttui("info", writer.kernel))


@pytest.mark.parametrize(
    ("language", "change", "said"),
    [
        ("tsdl", lambda text: b"", "the file is empty"),
        ("tsdl", lambda text: bytes(4096), "the file is empty"),
        ("tsdl", lambda text: text[: text.index(b"stream {")], "it ends before it declares a stream"),
        ("tsdl", lambda text: text[: text.index(b"_prev_tid")], r"line \d+: this '{' is never closed"),
        ("tsdl", lambda text: text.replace(b"major =", b"major"), "line 3: expected '=', found '1'"),
        ("tsdl", lambda text: b"<html>404</html>", "line 1: expected a name, found '<'"),
        ("packets", lambda text: text[:1500], "the packet at byte 1024 is cut short"),
        ("packets", lambda text: text[:1024] + bytes(8) + text[1032:], "the packet at byte 1024 has a broken header"),
        ("ctf2", lambda text: text[:-20], r"fragment \d+: .* column \d+"),
        ("ctf2", lambda text: text.replace(b'"frequency"', b'"f"'), r"fragment \d: 'frequency' is missing"),
    ],
    ids=count(),
)
def test_broken_metadata_is_named_with_the_place(tmp_path, language, change, said):
    metadata = write_busy(tmp_path, rounds=1, shape=Shape(language)).kernel / "metadata"
    metadata.write_bytes(change(metadata.read_bytes()))
    with pytest.raises(MetadataError, match=f"^{metadata}: {said}.*; copy the file again"):
        opened(tmp_path)


def test_an_event_s_broken_fields_are_reported_when_it_first_occurs(writer):
    edit_metadata(writer.kernel, "} _prev_state", "} 5 _prev_state")
    with pytest.raises(MetadataError, match=r"metadata: line \d+: expected a name, found '5'"):
        opened(writer.kernel)


def info(path):
    return json.loads(lttui("info", path, "--json").stdout)


def test_info_gives_each_cpu_s_coverage_and_loss_and_what_to_change(tmp_path):
    with TraceWriter(tmp_path, 2, Shape(packet_bytes=PACKET)) as writer:
        for time in range(0, 100 * MS, MS):
            add_round(writer, time)
            writer.discard(0, 25 if time == 50 * MS else 0)
        writer.event(100 * MS, 0, "irq_handler_exit", 9, 1)
        writer.switch(100 * MS, 0, 55, 0)
    splice(HIT, HIT + PACKET)(writer.kernel / "c_1")
    report = info(tmp_path)
    found = report["health"]
    assert (report["trace"]["lost_events"], report["trace"]["lost_packets"]) == (25, 1)
    first, second = found["cpus"]
    assert (first["covered_ns"], first["lost_events"], first["anomalies"]) == (100 * MS, 25, 2)
    assert (second["covered_ns"] + second["uncertain_ns"], second["lost_packets"]) == (100 * MS, 1)
    assert found["anomalies"] == {"interrupt exit with no entry": 1, "switch from a thread that was not running": 1}
    assert "syscalls" in found["missing"]
    text = lttui("info", tmp_path).stdout
    assert [word for word in ("--subbuf-size", "Copy the whole", "lttng enable-event -k") if word not in text] == []


def test_info_finds_nothing_wrong_with_a_sound_trace(writer):
    report = info(writer.kernel)
    assert (report["warnings"], report["health"]["losses"], report["health"]["anomalies"]) == ([], [], {})
    assert [cpu["covered_ns"] for cpu in report["health"]["cpus"]] == [report["trace"]["duration_ns"]] * 2


@pytest.mark.parametrize("seed", range(12))
def test_the_decoder_s_quick_way_and_its_steps_read_the_same(tmp_path, monkeypatch, seed):
    kernel, chance = write_busy(tmp_path / "trace").kernel, random.Random(seed)
    for _ in range(4 * seed):
        patch(kernel / "c_1", chance.randrange(12 * PACKET), chance.randbytes(chance.choice([1, 1, 4, 40])))
    quick = opened(kernel, cache_dir=tmp_path / "quick")
    monkeypatch.setattr("analyses.sources.formats.ctf.source.with_plain_form", lambda steps: steps)
    slow = opened(kernel, cache_dir=tmp_path / "slow")
    assert (spans(quick), quick.pieces.tolist()) == (spans(slow), slow.pieces.tolist())
    assert (quick.facts.losses, quick.facts.warnings) == (slow.facts.losses, slow.facts.warnings)

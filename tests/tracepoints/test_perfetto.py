"""What Perfetto changes in the kernel's events, and what it adds to them."""

import tarfile
import zlib

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

import analyses
from analyses.base.errors import LimitError, TraceError
from analyses.model.losses import LossReason
from analyses.model.recording import Family
from analyses.model.tables import Change
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import Place, events_from
from analyses.queries.sched.irqs import irq_stats
from analyses.sources.formats.bounded import zstd
from tests.reading.common import opened
from tests.support.perfetto_writer import packets, write_perfetto, write_track_events
from tests.support.tracepoints import HARD_IRQ, MS, START, US, Story, busy
from tests.tracepoints.common import rows, said

STORY = busy()


def saved(tmp_path, trace):
    (tmp_path / "t").write_bytes(trace.SerializeToString())
    return opened(tmp_path / "t")


def bundles(trace, cpu=0):
    return [one for one in trace.packet if one.HasField("ftrace_events") and one.ftrace_events.cpu == cpu]


def expire(story, time, wakes=None):
    """The first two pointers of a read are 1 and 2, whatever they point to."""
    story.add(time, 0, "hrtimer_expire_entry", HARD_IRQ, hrtimer=1, function=2, now=START + time)
    if wakes:
        story.waking(time + US, 0, wakes, 0, HARD_IRQ)
    return story.add(time + 2 * US, 0, "hrtimer_expire_exit", HARD_IRQ, hrtimer=1)


def test_timers_are_not_paired_by_numbers_that_start_afresh(tmp_path):
    story = Story().switch(0, 0, 5).add(MS, 0, "hrtimer_start", hrtimer=1, function=2, expires=START + 6 * MS)
    expire(story.switch(2 * MS, 0, 0), 150 * MS, wakes=5).switch(150 * MS + 9 * US, 0, 5).switch(151 * MS, 0, 0)
    trace = opened(write_perfetto(tmp_path / "t", story))
    assert all(row.duration_ns < MS for row in rows(trace)) and "cannot tell if one was late" in said(trace)
    assert [(row.name, row.count) for row in irq_stats(trace, trace.whole, Criteria())] == [("unknown", 1)]


def test_a_function_is_named_by_the_symbols_of_its_own_read(tmp_path):
    story = Story().switch(0, 0, 5)
    for time in (MS, 11 * MS, 21 * MS):
        expire(story, time).add(time + MS, 0, "workqueue_execute_start", work=3, function=4)
        story.add(time + 2 * MS, 0, "workqueue_execute_end", work=3)
    trace = packets(story.switch(29 * MS, 0, 0))
    for packet, names in zip(bundles(trace), [("tick", "flush"), ("wakeup", "reap")], strict=False):
        packet.sequence_flags = packet.SEQ_INCREMENTAL_STATE_CLEARED
        for number, name in zip((2, 4), names, strict=True):
            packet.interned_data.kernel_symbols.add(iid=number, str=name.encode())
    trace = saved(tmp_path, trace)
    assert {row.name: row.count for row in irq_stats(trace, trace.whole, Criteria())} == {"tick": 1, "wakeup": 2}
    changes = trace.changes.rows(None, 0, trace.whole.end)
    names = [trace.facts.names[old] for old in changes["old"][changes["state"] == Change.WORK] if old]
    assert names == ["flush", "reap", "reap"] and not changes["new"].any()


@pytest.mark.parametrize(("device", "name"), [(0x810, "8:16"), (0x11032C, "259:300")])
def test_a_device_number_is_makedevs(tmp_path, device, name):
    story = Story().switch(0, 0, 5).add(MS, 0, "block_rq_complete", dev=device, sector=8, nr_sector=8, rwbs="R")
    assert opened(write_perfetto(tmp_path / "t", story.switch(2 * MS, 0, 0))).disk_name(1) == name


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def describe(bundle, number, name, **types):
    message = protos.DescriptorProto(name=name)
    for place, (key, type) in enumerate(types.items(), 1):
        message.field.add(name=key, number=place, type=f"TYPE_{type}")
    bundle.generic_event_descriptors.add(field_id=number, event_descriptor=message.SerializeToString())


@pytest.mark.parametrize("described_in", [0, -1], ids=["an earlier bundle", "its own bundle"])
def test_an_event_with_a_descriptor_is_named_listed_and_tracked(tmp_path, described_in):
    trace = packets(busy(2000))
    describing, last = bundles(trace)[described_in].ftrace_events, bundles(trace)[-1].ftrace_events
    describe(describing, 65536, "reschedule_entry", vector="INT64")
    describe(describing, 65537, "reschedule_exit", vector="INT64")
    describe(describing, 65540, "probe", text="STRING", ret="INT64", size="UINT64")
    payloads = {65536: field(1, 253), 65537: field(1, 253), 65540: field(1, b"hi") + field(2, -5) + field(3, 7)}
    for number, payload in payloads.items():
        last.event.add(timestamp=last.event[-1].timestamp + US).MergeFromString(field(number, payload))
    trace = saved(tmp_path, trace)
    probe = next(events_from(trace, Place(trace.whole.end + 1), Criteria(), backwards=True))
    assert len(trace.pieces) > 1 and (probe.name, probe.fields) == ("probe", {"text": "hi", "ret": -5, "size": 7})
    assert trace.has(Family.VECTORS) and "vector reschedule" in map(trace.line_label, range(1, len(trace.lines)))


def test_a_page_that_perfetto_could_not_read_is_a_loss(tmp_path):
    trace = packets(STORY)
    bundles(trace, 1)[2].ftrace_events.error.add(status="FTRACE_STATUS_ABI_INVALID_PAGE_HEADER")
    assert {(loss.cpu, loss.reason) for loss in saved(tmp_path, trace).facts.losses} == {(1, LossReason.UNREAD)}


def test_events_that_the_kernel_turned_away_are_a_loss(tmp_path):
    trace = packets(STORY)
    for dropped in (3, 10):
        trace.packet.add().ftrace_stats.cpu_stats.add(cpu=1, dropped_events=dropped)
    assert [(loss.cpu, loss.events) for loss in saved(tmp_path, trace).facts.losses] == [(1, 7)]


@pytest.mark.parametrize(("previous_end", "losses"), [(0, []), (START - MS, []), (START + 19 * MS, [(1, 0, 20)])])
def test_a_cpus_first_bundle_tells_if_earlier_ones_were_overwritten(tmp_path, previous_end, losses):
    trace = packets([event for event in STORY if event.cpu == 0 or event.time > START + 20 * MS])
    bundles(trace, 1)[0].ftrace_events.previous_bundle_end_timestamp = previous_end
    assert [(x.cpu, x.begin_ns, x.end_ns // MS) for x in saved(tmp_path, trace).facts.losses] == losses


@pytest.mark.parametrize("packet", [b"\n\0", b"\n\6P\1Z\2H\1"], ids=["empty", "a track event"])
@pytest.mark.parametrize(
    ("key", "compress"), [("compressed_packets", zlib.compress), ("zstd_compressed_packets", zstd.compress)]
)
def test_packets_that_unpack_to_far_more_are_refused_at_the_first(tmp_path, packet, key, compress, monkeypatch):
    bomb = protos.TracePacket(**{key: compress(packet * (2 << 20))})
    (tmp_path / "t").write_bytes(protos.Trace(packet=[bomb] * 100).SerializeToString())
    monkeypatch.setattr("analyses.sources.formats.perfetto.container.window_of", lambda _: pytest.fail("it was read"))
    with pytest.raises(LimitError, match="250 times its size"):
        opened(tmp_path / "t")


def test_empty_packets_are_refused_however_they_come(tmp_path):
    (tmp_path / "t").write_bytes(packets(STORY).SerializeToString() + b"\n\0" * 200_000)
    with tarfile.open(tmp_path / "t.tgz", "w:gz") as archive:
        archive.add(tmp_path / "t", "t")
    with pytest.raises(LimitError, match="100,000 packets with nothing in them"):
        opened(tmp_path / "t.tgz")


def test_track_events_open_on_their_own_and_triage_says_what_they_lack(tmp_path):
    with_kernel = analyses.open_trace(write_track_events(tmp_path / "both", busy(3)))
    alone = analyses.open_trace(write_track_events(tmp_path / "alone", []))
    assert [span.name for span in alone.spans()] == [span.name for span in with_kernel.spans()] != []
    with pytest.raises(TraceError, match=r"only an application's track events.*lttui spans"):
        alone.triage()

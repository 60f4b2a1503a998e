"""What is particular to perf.data, trace.dat and Perfetto, and what happens when they are cut or damaged."""

import random
from dataclasses import replace

import pytest

from analyses.base.errors import LimitError, MetadataError, TraceError
from analyses.model.losses import LossReason
from analyses.model.recording import Family
from analyses.model.tables import Anomaly
from analyses.queries.sched.threads import thread_stats
from analyses.queries.summary import summarize
from analyses.sources.formats.bounded import zstd
from tests.reading.common import opened, patch
from tests.support import perfdata_writer, perfetto_writer, tracedat_writer
from tests.support.perfdata_writer import PerfShape, write_perf
from tests.support.tracedat_writer import CPUSTAT, DatShape, write_dat
from tests.support.tracepoints import MS, START, Machine, Story, busy
from tests.tracepoints.common import BIG, SMALL, WRITERS, answers, losing, raw_events, rows, said

STORY = busy()
LONG = busy(400)
LATE = "worker 100 ran 30.0 ms late"


def without(story, *names):
    return [event for event in story if not event.name.startswith(names)]


@pytest.mark.parametrize("shape", [PerfShape(), PerfShape(BIG), PerfShape(SMALL), PerfShape(compression=81)])
def test_a_killed_perf_leaves_no_formats_and_its_scheduler_events_are_known_by_shape(tmp_path, shape):
    trace = opened(write_perf(tmp_path / "perf.data", STORY, replace(shape, is_killed=True)))
    assert "perf was killed" in said(trace) and rows(trace)[0].summary.startswith(LATE)
    assert [event[2:] for event in raw_events(trace) if event[2].startswith("sched")] == [
        (event.name, event.fields) for event in STORY if event.name.startswith("sched")
    ]
    assert trace.facts.event_counts["tracepoint_22"] == 120


def test_a_killed_perf_with_no_switches_says_so(tmp_path):
    with pytest.raises(TraceError, match=r"perf was killed.*stop perf with Ctrl-C"):
        opened(write_perf(tmp_path / "perf.data", without(STORY, "sched_switch"), PerfShape(is_killed=True)))


def test_a_perf_that_was_killed_just_before_its_last_write_loses_nothing(tmp_path):
    file = write_perf(tmp_path / "perf.data", STORY)
    whole = answers(opened(file))
    patch(file, 48, bytes(8))
    assert answers(opened(file)) == whole and opened(file).facts.warnings == []


def test_in_a_pid_namespace_threads_go_by_their_global_ids(tmp_path):
    inside = opened(write_perf(tmp_path / "inside", STORY, PerfShape(in_namespace=True)))
    assert answers(inside) == answers(opened(write_perf(tmp_path / "outside", STORY)))
    assert {row.pid for row in thread_stats(inside, inside.whole)} == {None}


def test_samples_lost_at_the_end_are_counted_and_others_only_once(tmp_path):
    story = losing(STORY, 1, START + 20 * MS, START + 30 * MS)
    assert summarize(opened(write_perf(tmp_path / "perf.data", story, PerfShape(lost_at_end=5)))).lost_events == 85


def test_a_sample_that_perf_wrote_twice_is_listed_twice_and_tracked_once(tmp_path):
    trace = opened(write_perf(tmp_path / "twice", [*STORY[:5], *STORY[4:]]))
    assert (trace.event_count, *answers(trace)[1:]) == (
        len(STORY) + 1,
        *answers(opened(write_perf(tmp_path / "once", STORY)))[1:],
    )


def test_tracepoints_that_perf_only_sampled_are_not_trusted_to_be_whole(tmp_path):
    trace = opened(write_perf(tmp_path / "perf.data", STORY, PerfShape(frequency=99)))
    assert "only some sched:sched_switch events" in said(trace) and summarize(trace).lost_events is None


def test_the_header_of_a_perf_folder_opens_the_folder_and_alone_is_refused(tmp_path):
    folder = WRITERS["perf-threads"](tmp_path / "perf.data", STORY)
    assert opened(folder / "data").event_count == opened(folder / "data.1").event_count == len(STORY)
    with pytest.raises(TraceError, match="name its whole folder"):
        opened((folder / "data").rename(tmp_path / "data"))


@pytest.mark.parametrize("shape", ["perf-file", "perf-pipe", "perfetto"])
def test_the_time_of_day_comes_from_the_file(tmp_path, shape):
    assert opened(WRITERS[shape](tmp_path / "t", STORY)).start_time == "2027-01-15T08:00:00.000000000+00:00"


def test_a_file_with_no_time_of_day_claims_none(tmp_path):
    assert summarize(opened(write_dat(tmp_path / "t", STORY))).start_time is None


@pytest.mark.parametrize("version", [6, 7])
def test_instances_are_merged_and_an_event_in_two_is_tracked_once(tmp_path, version):
    again = [replace(event, time=event.time + 100) for event in STORY[:-1] if event.name == "sched_switch"]
    other = sorted([*without(STORY, "sched"), *again], key=lambda event: event.time)
    trace = opened(write_dat(tmp_path / "two", without(STORY, "irq", "sys"), DatShape(version), {"other": other}))
    assert answers(trace)[1:] == answers(opened(write_dat(tmp_path / "one", STORY)))[1:]
    assert trace.event_count == len(STORY) + len(again)


def statistics(**counts):
    lines = "".join(f"{name.replace('_', ' ')}: {count}\n" for name, count in counts.items())
    return DatShape(options=[(CPUSTAT, f"CPU: 1\nentries: 0\n{lines}\0".encode())])


def test_a_loss_with_no_count_takes_it_from_the_cpus_statistics(tmp_path):
    story = losing(STORY, 1, START + 20 * MS, START + 30 * MS, count=-1)
    assert summarize(opened(write_dat(tmp_path / "with", story, statistics(overrun=80)))).lost_events == 80
    assert summarize(opened(write_dat(tmp_path / "without", story))).lost_events is None


def test_events_that_a_full_buffer_turned_away_make_all_of_its_time_uncertain(tmp_path):
    trace = opened(write_dat(tmp_path / "t", STORY, statistics(dropped_events=9)))
    assert [(x.cpu, x.begin_ns, x.end_ns, x.events) for x in trace.facts.losses] == [(1, 0, trace.whole.end, 9)]


def test_formats_tell_what_was_enabled_unless_the_file_has_those_of_every_event(tmp_path):
    quiet = ["contention_begin", "contention_end"]
    assert opened(write_dat(tmp_path / "some", STORY, described=quiet)).has(Family.LOCKS)
    extracted = opened(write_dat(tmp_path / "all", without(STORY, "sys"), described=[*quiet, "sys_enter", "sys_exit"]))
    assert not extracted.has(Family.LOCKS) and not extracted.has(Family.SYSCALLS)


@pytest.mark.parametrize("clock", ["counter", "uptime", "x86-tsc"])
def test_a_clock_that_does_not_count_nanoseconds_is_refused(tmp_path, clock):
    with pytest.raises(TraceError, match=f"`{clock}`.*-C mono"):
        opened(write_dat(tmp_path / "t", STORY, DatShape(clock=clock)))


def test_a_string_may_count_from_its_fields_end(tmp_path):
    story = Story().switch(0, 0, 5).add(MS, 0, "sched_process_exec", filename="/bin/" + "x" * 200, pid=5, old_pid=5)
    trace = opened(write_dat(tmp_path / "t", story.switch(2 * MS, 0, 0)))
    assert raw_events(trace)[1][3]["filename"] == "/bin/" + "x" * 200 in trace.facts.names


def test_a_perfetto_writer_that_dropped_packets_leaves_a_loss_on_every_cpu(tmp_path):
    trace = perfetto_writer.packets(STORY)
    del trace.packet[7:9]
    trace.packet[7].previous_packet_dropped = 1
    (tmp_path / "t").write_bytes(trace.SerializeToString())
    assert [(x.cpu, x.begin_ns // MS, x.end_ns // MS) for x in opened(tmp_path / "t").facts.losses] == [
        (0, 19, 30),
        (1, 19, 30),
    ]


def is_subsequence(some, every):
    rest = iter(every)
    return all(event in rest for event in some)


@pytest.mark.parametrize("shape", ["dat-v6", "perf-pipe", "perf-rounds", "perf-pipe-zstd", "perfetto", "perfetto-zlib"])
def test_a_file_that_is_cut_keeps_the_events_before_the_cut_and_says_so(tmp_path, shape):
    file = WRITERS[shape](tmp_path / "t", LONG)
    whole, content = [(event.time, event.cpu) for event in LONG], file.read_bytes()
    file.write_bytes(content[: len(content) * 3 // 4 + 1])
    trace = opened(file)
    assert "cut short" in said(trace) and LossReason.DAMAGED in {loss.reason for loss in trace.facts.losses}
    assert trace.event_count > len(whole) // 2 and is_subsequence([event[:2] for event in raw_events(trace)], whole)
    assert not answers(trace)[-1]


@pytest.mark.parametrize("fill", [b"\0", b"\xff"])
@pytest.mark.parametrize("shape", ["dat-v6", "dat-v7-zstd", "perf-file", "perf-rounds", "perfetto", "perfetto-zlib"])
def test_reading_resumes_after_damage_and_the_time_between_is_unknown(tmp_path, shape, fill):
    file = WRITERS[shape](tmp_path / "t", LONG)
    patch(file, file.stat().st_size * 2 // 5, fill * 300)
    trace = opened(file)
    assert "is damaged at or after byte" in said(trace)
    assert {loss.reason for loss in trace.facts.losses} == {LossReason.DAMAGED}
    assert len(LONG) // 2 < trace.event_count < len(LONG)
    assert {kind for _, kind in answers(trace)[-1]} <= {Anomaly.EXIT_WITHOUT_ENTRY}
    assert not any("worker 101 ran" in row.summary and row.duration_ns > MS for row in rows(trace))


@pytest.mark.parametrize("shape", ["perf-file", "perfetto"])
def test_a_time_that_leaps_away_and_back_is_damage(tmp_path, shape):
    story = [replace(event, time=event.time + (1 << 50)) if event is STORY[300] else event for event in STORY]
    trace = opened(WRITERS[shape](tmp_path / "t", story))
    assert (trace.event_count, trace.whole.end) == (len(STORY) - 1, STORY[-1].time - START) and "damaged" in said(trace)


@pytest.mark.parametrize("shape", ["dat-v6", "dat-v7-zstd", "perf-file", "perf-pipe"])
def test_a_header_that_is_cut_anywhere_is_refused(tmp_path, shape):
    content = WRITERS[shape](tmp_path / "t", STORY).read_bytes()
    for length in random.Random(1).sample(range(10, 900), 30):
        (tmp_path / "t").write_bytes(content[:length])
        with pytest.raises(TraceError, match=r"cut short|no events"):
            opened(tmp_path / "t")


@pytest.mark.parametrize(("shape", "offset"), [("dat-v6", 30), ("perf-file", 32)])
def test_a_size_in_a_header_is_checked_against_the_file(tmp_path, shape, offset):
    patch(file := WRITERS[shape](tmp_path / "t", STORY), offset, Machine().pack("Q", 1 << 40))
    with pytest.raises(MetadataError, match="more bytes than there are"):
        opened(file)


def test_decompression_is_bounded(tmp_path):
    stream = zstd.ZstdCompressor()
    bomb = stream.compress(b"# tracer: nop\n") + b"".join(stream.compress(b"\n" * (1 << 20)) for _ in range(200))
    (tmp_path / "text").write_bytes(bomb + stream.flush())
    with pytest.raises(LimitError, match="250 times its size"):
        opened(tmp_path / "text")
    trace = perfetto_writer.packets(STORY)
    trace.packet.add(zstd_compressed_packets=zstd.compress(b"\n\0" * (40 << 20)))
    (tmp_path / "perfetto").write_bytes(trace.SerializeToString())
    with pytest.raises(LimitError, match="250 times its size"):
        opened(tmp_path / "perfetto")


@pytest.mark.parametrize("shape", ["dat-v7-zstd", "perf-zstd"])
def test_chunks_that_unpack_to_far_more_are_refused(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(tracedat_writer, "pages", lambda *_: [bytes(4096 << 13)] * 4)
    monkeypatch.setattr(
        perfdata_writer._Writer, "compressed", lambda self, *_: self.record(81, zstd.compress(bytes(80 << 20)))
    )
    with pytest.raises(LimitError, match="250 times its size"):
        opened(WRITERS[shape](tmp_path / "t", STORY))

"""Whatever lttui knows that it missed is a loss, and what only looks like one is none."""

import gzip
import shutil
import tarfile
from dataclasses import replace

import pytest

from analyses.detect.gate import blind_spot
from analyses.model.losses import LossReason
from analyses.queries import health
from analyses.queries.criteria import Criteria
from tests.reading.common import opened, patch, write_busy, write_chunks
from tests.support.ctf_writer import Shape
from tests.support.perfdata_writer import PerfShape, write_perf
from tests.support.tracedat_writer import DatShape, write_dat
from tests.support.tracepoints import MS, START, US, Story, busy
from tests.tracepoints.common import ONE_OF_EACH, WRITERS, rows, said

STORY = busy()
SPLIT = Shape(packet_bytes=1024, packets_per_file=4)


def doubt(trace, limit=100 * MS):
    return blind_spot(trace, trace.whole, Criteria(), limit)


def reasons(trace):
    return {loss.reason for loss in trace.facts.losses}


@pytest.mark.parametrize("shape", ONE_OF_EACH)
def test_a_switch_that_the_next_one_shows_to_be_missing_is_a_loss(tmp_path, shape):
    story = Story().switch(0, 0, 5).switch(MS, 0, 6).switch(2 * MS, 0, 7).switch(3 * MS, 0, 0).waking(9 * MS, 0, 5, 0)
    trace = opened(WRITERS[shape](tmp_path / "t", [story[0], *story[2:]]))
    assert [(x.reason, x.begin_ns, x.end_ns) for x in trace.facts.losses] == [(LossReason.CONTRADICTED, 0, 2 * MS)]
    assert "events missing" in doubt(trace)


def test_a_thread_that_takes_its_dead_leaders_tid_shows_no_loss(tmp_path):
    story = Story().switch(0, 0, 5).switch(MS, 0, 6, state=32).waking(MS, 0, 7, 0)
    story.running[0] = 5
    assert opened(write_dat(tmp_path / "t", story.switch(2 * MS, 0, 7))).facts.losses == []


@pytest.mark.parametrize("cpus", [(0,), (0, 1)])
def test_a_killed_perf_lacks_each_cpus_last_events(tmp_path, cpus):
    trace = opened(write_perf(tmp_path / "t", busy(cpus=cpus), PerfShape(is_killed=True)))
    assert {(x.cpu, x.reason, x.end_ns) for x in trace.facts.losses} == {
        (cpu, LossReason.SKIPPED, trace.whole.end) for cpu in cpus
    }
    assert "events not read" in doubt(trace)


@pytest.mark.parametrize("shape", ONE_OF_EACH)
def test_a_compressed_file_that_lacks_its_end_is_a_loss_wherever_the_cut_falls(tmp_path, shape):
    (tmp_path / "t.gz").write_bytes(gzip.compress(WRITERS[shape](tmp_path / "t", STORY).read_bytes())[:-4])
    assert doubt(opened(tmp_path / "t")) is None and "events not read" in doubt(opened(tmp_path / "t.gz"))


def test_a_trace_that_is_shorter_than_the_limit_is_no_excuse(tmp_path):
    assert doubt(opened(write_perf(tmp_path / "t", STORY, PerfShape(is_killed=True))), 10_000 * MS)


def test_scheduler_events_that_perf_only_sampled_are_lost_throughout(tmp_path):
    trace = opened(write_perf(tmp_path / "t", STORY, PerfShape(frequency=99)))
    assert {(x.begin_ns, x.end_ns) for x in trace.facts.losses} == {(0, trace.whole.end)}
    assert all(row.uncertain for row in rows(trace))


def test_a_missing_file_of_a_perf_folder_is_a_loss(tmp_path):
    (write_perf(tmp_path / "t", STORY, PerfShape(is_folder=True)) / "data.0").unlink()
    assert "data.0 is missing" in said(trace := opened(tmp_path / "t")) and doubt(trace)


def test_a_cpu_that_starts_late_in_a_buffer_that_overwrites_has_lost_its_first_events(tmp_path):
    story = [event for event in STORY if event.cpu == 0 or event.time > START + 40 * MS]
    (loss,) = opened(write_perf(tmp_path / "t", story, PerfShape(is_backward=True))).facts.losses
    assert (loss.cpu, loss.begin_ns, loss.end_ns // MS) == (1, 0, 40)


@pytest.mark.parametrize(("prefix", "is_loss"), [("sched_wak", True), ("irq", False)])
def test_an_instance_on_another_clock_is_a_loss_if_it_has_scheduler_events(tmp_path, prefix, is_loss):
    other = [event for event in STORY if event.name.startswith(prefix)]
    file = write_dat(tmp_path / "t", STORY, DatShape(7), {"other": other})
    file.write_bytes(file.read_bytes().replace(b"other\0mono", b"other\0boot"))
    assert "skipped: the instance `other`" in said(trace := opened(file)) and bool(doubt(trace)) == is_loss


def dangle(path):
    path.unlink()
    path.symlink_to("nowhere")


@pytest.mark.parametrize(
    "spoil",
    [
        dangle,
        lambda path: path.write_bytes(b""),
        lambda path: path.rename(f"{path}.gz").write_bytes(gzip.compress(b"packets")),
        lambda path: patch(path, 0, bytes(4)),
    ],
    ids=["a link to nothing", "empty", "compressed", "its first packet damaged"],
)
def test_a_stream_file_that_is_not_read_is_a_loss_also_at_the_edge(tmp_path, spoil):
    kernel = write_busy(tmp_path, shape=SPLIT).kernel
    spoil(kernel / "c_1_0")
    trace = opened(kernel)
    assert any(x.cpu == 1 and x.begin_ns == 0 < x.end_ns for x in trace.facts.losses) and doubt(trace)


def test_a_stream_of_lttng_that_ends_early_fails_the_gate(tmp_path):
    kernel = write_busy(tmp_path, shape=SPLIT).kernel
    assert doubt(opened(kernel)) is None
    for file in sorted(kernel.glob("c_1_*"))[1:]:
        file.unlink()
    assert "no data for CPU 1 after" in doubt(opened(kernel))


def test_other_files_that_are_not_read_are_no_loss(tmp_path):
    kernel = write_busy(tmp_path).kernel
    (kernel / "kallsyms.gz").write_bytes(gzip.compress(b"symbols"))
    (tmp_path / "latest").symlink_to("nowhere")
    (tmp_path / "logs.zip").write_bytes(b"PK")
    assert said(trace := opened(tmp_path)).count("skipped") == 3 and doubt(trace) is None


def pack(chunk):
    shutil.rmtree(chunk.parent)
    chunk.parent.with_suffix(".tgz").write_bytes(b"\x1f\x8b")


@pytest.mark.parametrize("spoil", [pack, lambda chunk: (chunk / "metadata").write_text("/* CTF 1.8 */ trace {")])
def test_a_last_chunk_that_is_skipped_is_a_loss(tmp_path, spoil):
    spoil(write_chunks(tmp_path)[1][-1])
    assert "events not read" in doubt(opened(tmp_path))


def test_a_tar_that_stops_between_two_members_is_a_loss(tmp_path):
    kernel = write_busy(tmp_path / "session").kernel
    with tarfile.open(tmp_path / "t.tar", "w") as archive:
        archive.add(kernel / "metadata", "kernel/metadata")
        archive.add(kernel / "c_0", "kernel/c_0")
        end = archive.offset
    (tmp_path / "t.tar").write_bytes((tmp_path / "t.tar").read_bytes()[:end])
    assert reasons(opened(tmp_path / "t.tar")) == {LossReason.SKIPPED}


def starting_perf(name="perf"):
    """perf turns on CPU 0, and 20 ms later CPU 1. In between, thread 6 is sent to CPU 1, and runs there unseen."""
    story = Story()
    story.names, story.running = {9: name}, {0: 9, 1: 9}
    story.switch(MS, 0, 5).waking(2 * MS, 0, 6, 1).switch(20 * MS, 1, 0)
    story.waking(90 * MS, 0, 6, 1).switch(90 * MS + US, 1, 6).switch(99 * MS, 0, 0).switch(99 * MS, 1, 0)
    return story


@pytest.mark.parametrize(("name", "is_doubted"), [("perf", False), ("hog", True)])
def test_a_wake_up_from_before_perf_had_turned_all_cpus_on_is_no_blind_spot(tmp_path, name, is_doubted):
    trace = opened(write_perf(tmp_path / "t", starting_perf(name).told()))
    assert bool(doubt(trace, 10 * MS)) == is_doubted and trace.facts.losses == []


def test_such_a_wait_counts_if_it_lasts_until_a_recorded_switch(tmp_path):
    story = [event for event in starting_perf().told() if event.time != START + 90 * MS]
    assert "may have waited" in doubt(opened(write_perf(tmp_path / "t", story)), 10 * MS)


def test_a_wake_up_after_perf_has_begun_to_turn_cpus_off_is_no_blind_spot(tmp_path):
    story = Story().switch(0, 0, 5).switch(0, 1, 7).switch(50 * MS, 0, 9).call(51 * MS, 0, 16)
    story = story.waking(52 * MS, 1, 6, 0).switch(90 * MS, 1, 0).told()
    named = [replace(e, fields=e.fields | {"next_comm": "perf"}) if e.fields.get("next_pid") == 9 else e for e in story]
    trace = opened(write_perf(tmp_path / "perf", named))
    assert health.fully_on(trace).end == 51 * MS and doubt(trace, 10 * MS) is None
    assert "may have waited" in doubt(opened(write_perf(tmp_path / "other", story)), 10 * MS)


@pytest.mark.parametrize("shape", ["dat-v6", "perf-file", "perfetto"])
@pytest.mark.parametrize(("target", "losses"), [(0, []), (4, [(4, LossReason.NO_STREAM)])])
def test_a_silent_cpu_is_a_loss_only_if_a_thread_was_sent_there(tmp_path, shape, target, losses):
    story = Story().switch(0, 0, 5).waking(MS, 0, 6, 4)
    story.add(MS, 0, "sched_migrate_task", comm="worker 6", pid=6, prio=120, orig_cpu=4, dest_cpu=target)
    story.waking(MS + US, 0, 6, target, event="sched_wakeup").switch(9 * MS, 0, 0 if target else 6)
    trace = opened(WRITERS[shape](tmp_path / "t", story.told()))
    assert [(loss.cpu, loss.reason) for loss in trace.facts.losses] == losses

"""What perf, ftrace and LTTng tell of groups."""

from dataclasses import replace

import pytest

from analyses import open_trace
from analyses.sources.formats.perfdata.abi import Note as Noted
from analyses.sources.formats.perfdata.abi import PerfRecord, Sampled
from tests.groups.files import noted
from tests.support import ctf_writer
from tests.support.ctf_writer import TraceWriter
from tests.support.perfdata_writer import Note, PerfShape, write_perf
from tests.support.text_writer import write_text
from tests.support.tracepoints import MS, Machine, Story, busy

HOST, INSIDE = 0xEFFFFFFC, 4026532500  # PID namespaces


def threads(path, end=None):
    with open_trace(path) as trace:
        return {row.tid: (row.group, row.inner_pid) for row in trace.threads(None, end)}


@pytest.mark.parametrize("machine", [Machine(), Machine(is_big_endian=True)])
def test_perf_s_samples_give_the_group_of_the_thread_that_runs(tmp_path, machine):
    names = tuple(Note(PerfRecord.CGROUP, 0, "Q", (number,), path) for number, path in ((5, "/web"), (6, "/db")))
    shape = PerfShape(machine, sample_type=PerfShape.sample_type | Sampled.CGROUP, notes=names, groups={100: 5, 101: 6})
    found = threads(write_perf(tmp_path / "a.data", busy(rounds=3), shape))
    assert [found[tid][0] for tid in (100, 101, 999)] == ["web", "db", None]


@pytest.mark.parametrize(("in_namespace", "group"), [(False, f"pid:[{INSIDE}]"), (True, None)])
def test_perf_s_namespaces_show_a_container_unless_perf_ran_in_one(tmp_path, in_namespace, group):
    told = Note(PerfRecord.NAMESPACES, 0, "IIQ56xQ48x", (100, 100, 7, INSIDE))
    path = write_perf(tmp_path / "a.data", busy(rounds=3), PerfShape(notes=(told,), in_namespace=in_namespace))
    assert threads(path)[100][0] == group


def test_notes_that_are_cut_short_or_make_no_sense_are_passed_over(tmp_path):
    good = noted(Noted.GROUP, 0, [0, 1], ["/web"]), noted(Noted.MEMBERS, 0, [0, 1, 100, -5, 1 << 40])
    bad = noted(Noted.SETTINGS, 0, [-1, 9, 0], ["cpu.max"]), noted(Noted.LABEL, 0, [0], ["a"]), noted(99, 0, [])
    cut = replace(good[1], codes="12s"), noted(Noted.MEMBERS, 0, [1 << 50, 1, 101]), noted(Noted.READING, 0, [1], [])
    with open_trace(write_perf(tmp_path / "a.data", busy(rounds=3), PerfShape(notes=good + bad + cut))) as trace:
        assert [row.name for row in trace.groups()] == ["web"]


@pytest.mark.parametrize("write", [write_perf, write_text])
def test_the_kernel_s_event_gives_the_time_of_a_move(tmp_path, write):
    story = Story().switch(0, 0, 100).switch(9 * MS, 0, 0)
    story.add(5 * MS, 0, "cgroup_attach_task", dst_root=0, pid=100, dst_path="/system.slice/db\x1b.service")
    write(path := tmp_path / "trace", story.told())
    assert (threads(path, 5 * MS)[100][0], threads(path)[100][0]) == (None, r"db\x1b.service")


def test_a_group_that_is_made_in_the_trace_counts_from_0(tmp_path):
    story = Story().switch(0, 0, 100).add(MS, 0, "cgroup_mkdir", root=0, id=7, path="/job").switch(9 * MS, 0, 0)
    notes = (noted(Noted.READING, 5, [300], ["cgroup:0:7", "cpu.stat throttled_usec"]),)
    with open_trace(write_perf(tmp_path / "a.data", story.told(), PerfShape(notes=notes))) as trace:
        assert trace._trace.owners.readings.growth("/job", "cpu.stat throttled_usec", 2 * MS, 3 * MS).amount == 300


def test_lttng_s_state_dump_and_forks_show_containers_and_their_pids(tmp_path):
    events = ctf_writer.EVENTS | {
        "lttng_statedump_process_pid_ns": {"tid": "i", "vpid": "i", "ns_level": "i", "ns_inum": "I"},
        "sched_process_fork": ctf_writer.EVENTS["sched_process_fork"] | {"child_ns_inum": "I"},
    }
    with TraceWriter(tmp_path, events=events) as writer:
        for dumped in ((100, 1, 1, INSIDE), (100, 100, 0, HOST), (200, 200, 0, HOST)):
            writer.event(0, 0, "lttng_statedump_process_pid_ns", *dumped)
        writer.switch(MS, 0, 200, 100)
        writer.event(2 * MS, 0, "sched_process_fork", b"a", 100, 100, b"b", 101, 101, 2, [101, 2], INSIDE)
        writer.switch(3 * MS, 0, 100, 101)
        writer.switch(4 * MS, 0, 101, 0)
    assert threads(tmp_path) == {100: (f"pid:[{INSIDE}]", 1), 101: (f"pid:[{INSIDE}]", 2), 200: ("/", None)}


def test_lttng_s_contexts_name_a_container_by_its_host_name(tmp_path):
    """The contexts are written as the first fields of the event, and then moved in the metadata."""
    contexts = {"pid_ns": "I", "vpid": "i", "hostname": "string"}
    with TraceWriter(tmp_path, events={"sched_switch": contexts | ctf_writer.EVENTS["sched_switch"]}) as writer:
        writer.event(0, 0, "sched_switch", HOST, 200, b"written", b"sshd", 200, 20, 1, b"db", 100, 20)
        writer.event(MS, 0, "sched_switch", INSIDE, 1, b"db-0", b"db", 100, 20, 1, b"sshd", 200, 20)
    metadata = writer.kernel / "metadata"
    text = metadata.read_text().replace("fields := struct", "context := struct")
    metadata.write_text(text.replace("_hostname;", "_hostname; }; fields := struct {"))
    assert threads(tmp_path) == {100: ("db-0", 1), 200: ("/", None)}

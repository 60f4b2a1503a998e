"""Syscalls, the files behind their descriptors, and block requests."""

from collections import Counter

import pytest

from analyses import open_trace
from tests.support.calling import CLOSES_ON_EXEC, Caller
from tests.support.ctf_writer import DEAD
from tests.support.needs import BUNDLED, trace_path

UNINTERRUPTIBLE = 2


def written_to(folder):
    return [call.path for call in open_trace(folder).calls(name="write")]


def test_a_descriptor_is_followed_through_open_dup_and_close(tmp_path):
    with Caller(tmp_path) as app:
        app.writes(3)
        app.opens("/var/log/a", 3)
        app.writes(3)
        app.call("dup2", 3, 7, ret=7)
        app.call("close", 3)
        app.writes(7)
        app.writes(3)
        app.opens("/var/log/b", 3)
        app.opens("/missing", -2)
        app.writes(3)
    assert written_to(tmp_path) == ["fd 3", "/var/log/a", "/var/log/a", "fd 3", "/var/log/b"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_descriptor_is_followed_from_one_batch_of_events_to_the_next(tmp_path, monkeypatch, jobs):
    monkeypatch.setattr("analyses.derived.merging._ROWS_AT_ONCE", 4)
    with Caller(tmp_path) as app:
        for number in range(30):
            app.opens(f"/{number}", 3)
            app.writes(3)
            app.flush()
            app.writes(3)
    written = [call.path for call in open_trace(tmp_path, jobs=jobs).calls(name="write")]
    assert written == [f"/{number}" for number in range(30) for _ in range(2)]


def test_a_child_inherits_descriptors_and_an_exec_closes_those_marked(tmp_path):
    with Caller(tmp_path) as app:
        app.opens("/kept", 3)
        app.opens("/closed", 4, CLOSES_ON_EXEC)
        app.forks(101)
        app.runs(101)
        app.writes(4)
        app.call("execve", "/bin/true")
        app.writes(3)
        app.writes(4)
        app.runs(100)
        app.writes(4)
    assert written_to(tmp_path) == ["/closed", "/kept", "fd 4", "/closed"]


def test_the_state_dump_a_folder_and_a_connection_give_names(tmp_path):
    with Caller(tmp_path) as app:
        app.writes(1)
        app.event(app.passes(), 0, "lttng_statedump_file_descriptor", 100, 1, 0, b"/dev/pts/0")
        app.call("chdir", "/srv")
        app.opens("./wal", 3)
        app.writes(3)
        app.call("connect", 5, 2, 6379, 4, [10, 0, 0, 9], ret=-115)
        app.writes(5)
    assert written_to(tmp_path) == ["/dev/pts/0", "/srv/wal", "10.0.0.9:6379"]


def test_after_a_loss_a_descriptor_is_only_a_number(tmp_path):
    with Caller(tmp_path) as app:
        app.opens("/a", 3)
        app.writes(3)
        app.passes()
        app.irq(app.passes(), app.passes(), 0, 9)
        app.flush()
        app.discard(0, 5)
        app.irq(app.passes(), app.passes(), 0, 9)
        app.flush()
        app.writes(3)
    assert written_to(tmp_path) == ["/a", "fd 3"]


def test_a_wait_for_input_is_kept_apart_from_a_slow_call(tmp_path):
    with Caller(tmp_path) as app:
        app.opens("/data", 3)
        app.call("read", 0, 10, ret=10, sleeps=900_000)
        app.call("read", 3, 10, ret=10, sleeps=50_000, state=UNINTERRUPTIBLE)
        app.call("read", 9, 10, ret=-9)
        app.call("fsync", 3, sleeps=20_000)
        app.call("read", 0, 10, ret=None, sleeps=5_000_000)
    trace = open_trace(tmp_path)
    read, fsync, _ = trace.syscalls()
    assert (read.name, read.count, read.errors, read.total_ns) == ("read", 3, 1, 953_000)
    assert (read.idle_count, read.idle_ns, read.busy_ns, read.busy_max_ns) == (1, 900_000, 53_000, 51_000)
    assert (fsync.busy_ns, fsync.idle_ns) == (21_000, 0)
    calls = list(trace.calls(name="read"))
    assert [(call.error, call.unfinished) for call in calls[2:]] == [("EBADF", False), (None, True)]
    assert calls[1].args == {"fd": 3, "count": 10}
    file = trace.files()[0]
    assert (file.name, file.read_bytes, file.sync_ns) == ("/data", 10, 21_000)


def test_requeued_and_partly_completed_requests_are_one_request_each(tmp_path):
    with Caller(tmp_path) as app:
        for after, step in ((0, "insert"), (100, "issue"), (10, "requeue"), (90, "issue"), (500, "complete")):
            app.request(after, step, 8, 8)
        app.request(1000, "insert", 64, 16)
        app.request(50, "issue", 64, 16)
        app.request(100, "complete", 64, 8)
        app.request(100, "complete", 72, 8)
        app.request(1000, "insert", 128, 8)
        app.request(30, "issue", 128, 24)  # others were merged behind it
        app.request(70, "complete", 128, 24)
    trace = open_trace(tmp_path)
    assert [(one.bytes, one.queued_ns, one.service_ns) for one in trace.requests()] == [
        (4096, 200, 500),
        (8192, 50, 200),
        (12288, 30, 70),
    ]
    (disk,) = trace.disks()
    assert (disk.count, disk.written_bytes, disk.queued_ns, disk.service_ns) == (3, 24576, 280, 770)


def test_many_short_processes_fold_by_name_and_keep_their_exits(lttui, tmp_path):
    with Caller(tmp_path) as app:
        for child in range(200, 500):
            app.forks(child)
            app.runs(child)
            app.wake(app.passes(), 0, 100)
            app.call("exit_group", int(child == 207), ret=None)
            app.event(app.passes(), 0, "sched_switch", b"cc", child, 20, DEAD, b"task-100", 100, 20)
            app.tid = 100
    rows = lttui("processes", tmp_path, "--json").rows
    assert Counter((row["ppid"], row["exit_code"]) for row in rows[1:]) == {(100, 0): 299, (100, 1): 1}
    assert "0 x299, 1 x1" in lttui("processes", tmp_path).out


@pytest.mark.parametrize("name", ["tour", "slow-disk", "viz-wget"])
def test_counts_and_times_equal_those_of_the_raw_events(name):
    trace = open_trace(trace_path(name))
    running, entries, totals, counts = {}, {}, Counter(), Counter()
    for event in trace.events(name="sched_switch,syscall_*"):
        tid = running.get(event.cpu)
        if event.name == "sched_switch":
            running[event.cpu] = event.fields["next_tid"]
        elif event.name.startswith("syscall_entry_"):
            entries[tid or -event.cpu] = event
        elif entry := entries.pop(tid or -event.cpu, None):
            counts[entry.name.removeprefix("syscall_entry_")] += 1
            totals[entry.name.removeprefix("syscall_entry_")] += event.time_ns - entry.time_ns
    found = {row.name: (row.count, row.total_ns) for row in trace.syscalls()}
    for call in ("read", "write", "close", "mmap"):
        assert found[call] == (counts[call], totals[call])


@pytest.mark.parametrize("command", ["syscalls", "io", "periodic"])
def test_a_trace_without_the_events_says_which_to_record(lttui, command):
    result = lttui(command, BUNDLED / "switch-only")
    assert "(no rows)" in result.out and "lttng enable-event" in result.err


def test_the_file_behind_a_delay_is_in_its_sentence():
    assert "in pwrite64 on /dev/vdb for disk vdb" in open_trace(BUNDLED / "slow-disk").triage()[0].summary

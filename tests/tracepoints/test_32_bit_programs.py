"""A 32-bit program's syscalls have numbers of their own, and no event says so."""

import re

import pytest

import analyses
from analyses.model.tables import Flag
from analyses.queries.sched.threads import find_threads
from tests.reading.common import opened
from tests.support.ctf_writer import EVENTS, TraceWriter
from tests.support.perfdata_writer import PerfShape, mapping, write_perf
from tests.support.tracedat_writer import UNAME, DatShape, write_dat
from tests.support.tracepoints import MS, US, Story
from tests.tracepoints.common import WRITERS

BINARY = ["dat-v6", "perf-file", "perfetto"]
READ_OR_CLOSE, FUTEX_TIME64, EXECVE, COMPAT_EXECVE = 3, 422, 59, 11
STACK, COMPAT_STACK, GLOBAL = 0x7FFC_0000_1000, 0xFF9A_1000, 0x804_C000


def calls(story, time, number, *args, ret=0, back=None):
    return story.call(time, 0, number, *args).add(time + 9 * US, 0, "sys_exit", id=back or number, ret=ret)


def names(file):
    """What the trackers and the table of syscalls say, which must agree."""
    trace = opened(file)
    tracked = {trace.syscall_name(mode) for mode in range(2, trace.mode_count)}
    counted = {row.name: row.count for row in analyses.open_trace(file).syscalls()}
    assert tracked == counted.keys()
    return counted


def ended(story):
    return story.switch(50 * MS, 0, 0).told()


@pytest.mark.parametrize("shape", BINARY)
def test_a_call_that_only_32_bit_programs_have_names_the_earlier_ones_too(tmp_path, shape):
    story = calls(Story().switch(0, 0, 5), MS, READ_OR_CLOSE, 4, GLOBAL)
    story.call(2 * MS, 0, FUTEX_TIME64, GLOBAL, 0x80, 2).switch(3 * MS, 0, 6)
    calls(story, 4 * MS, READ_OR_CLOSE, 4, STACK).switch(5 * MS, 0, 5).add(6 * MS, 0, "sys_exit", id=422, ret=0)
    file = WRITERS[shape](tmp_path / "t", ended(story))
    assert names(file) == {"read": 1, "futex_time64": 1, "close": 1}
    trace = opened(file)
    assert trace.thread_spans.at(*find_threads(trace, "5"), 4 * MS).flags == Flag.LOCK


@pytest.mark.parametrize("shape", BINARY)
@pytest.mark.parametrize("has_event", [False, True])
def test_an_exec_returns_under_the_new_programs_number(tmp_path, shape, has_event):
    story = calls(Story().switch(0, 0, 5), MS, READ_OR_CLOSE, 4, STACK)
    for time, entry, back, stack in ((2 * MS, EXECVE, COMPAT_EXECVE, STACK), (4 * MS, COMPAT_EXECVE, EXECVE, 0)):
        calls(story, time, entry, stack, back=back)
        if has_event:
            story.add(time + US, 0, "sched_process_exec", filename="/bin/a", pid=5, old_pid=5)
        calls(story, time + MS, READ_OR_CLOSE, 4)
    assert names(WRITERS[shape](tmp_path / "t", ended(story))) == {"close": 2, "execve": 2, "read": 1}


def test_a_child_runs_its_parents_program(tmp_path):
    story = calls(Story().switch(0, 0, 5), MS, FUTEX_TIME64, GLOBAL, 1)
    story.add(2 * MS, 0, "sched_process_fork", parent_pid=5, child_comm="child", child_pid=6).switch(3 * MS, 0, 6)
    assert "read" in names(write_dat(tmp_path / "t", ended(calls(story, 4 * MS, READ_OR_CLOSE))))


def test_a_thread_runs_its_processs_program(tmp_path):
    story = calls(Story().switch(0, 0, 100), MS, FUTEX_TIME64, GLOBAL, 1).switch(3 * MS, 0, 101)
    assert "read" in names(write_perf(tmp_path / "t", ended(calls(story, 4 * MS, READ_OR_CLOSE))))


@pytest.mark.parametrize(("start", "name"), [(0xF7F0_0000, "read"), (0x7FFC_0000_0000, "close")])
def test_perf_shows_where_the_vdso_lies(tmp_path, start, name):
    story = ended(calls(Story().switch(0, 0, 5), MS, READ_OR_CLOSE))
    assert names(write_perf(tmp_path / "t", story, PerfShape(notes=[mapping(5, start, 8192, "[vdso]")]))) == {name: 1}


@pytest.mark.parametrize("shape", BINARY)
@pytest.mark.parametrize(("later", "name"), [(GLOBAL, "syscall 3"), (STACK, "close")])
def test_an_address_on_a_32_bit_stack_leaves_calls_unnamed_until_a_wider_one_comes(tmp_path, shape, later, name):
    story = calls(calls(Story().switch(0, 0, 5), MS, READ_OR_CLOSE, 4, COMPAT_STACK), 2 * MS, READ_OR_CLOSE, 4, later)
    file = WRITERS[shape](tmp_path / "t", ended(story))
    assert names(file) == {name: 2}


def test_a_call_that_the_kernel_does_not_know_shows_nothing(tmp_path):
    story = calls(calls(Story().switch(0, 0, 5), MS, FUTEX_TIME64, ret=-38), 2 * MS, READ_OR_CLOSE)
    assert names(write_dat(tmp_path / "t", ended(story))) == {"syscall 422": 1, "close": 1}


def test_arm64_runs_arms_programs_and_x32_marks_its_numbers(tmp_path):
    story = ended(calls(calls(Story().switch(0, 0, 5), MS, 346), 2 * MS, 240))
    shape = DatShape(options=[(UNAME, b"Linux host 6.1.0 aarch64\0")])
    assert names(write_dat(tmp_path / "arm", story, shape)) == {"epoll_pwait": 1, "futex": 1}
    assert names(write_dat(tmp_path / "x32", ended(calls(Story().switch(0, 0, 5), MS, 1 << 30)))) == {"read": 1}


def test_a_call_that_lttng_has_no_name_for_has_its_shared_one_and_its_arguments(tmp_path):
    arguments = {f"a{number}": "Q" for number in range(6)}
    events = EVENTS | {
        "compat_syscall_entry_unknown": {"id": "i", **arguments},
        "compat_syscall_exit_unknown": {"id": "i"},
    }
    with TraceWriter(tmp_path, events=events) as writer:
        writer.switch(0, 0, 0, 5)
        writer.event(MS, 0, "compat_syscall_entry_unknown", FUTEX_TIME64, GLOBAL, 0x80, 2, 0, 0, 0)
        writer.switch(2 * MS, 0, 5, 6)
        writer.switch(9 * MS, 0, 6, 0)
    metadata = writer.kernel / "metadata"
    metadata.write_text(re.sub(r"(?s)_a0;.*?_a5;", "_args[6];", metadata.read_text()))
    trace = opened(tmp_path)
    sleep = trace.thread_spans.at(*find_threads(trace, "5"), 5 * MS)
    assert (trace.syscall_name(sleep.syscall), sleep.flags) == ("futex_time64", Flag.LOCK)

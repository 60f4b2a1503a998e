"""The event list names syscalls and words their arguments, and finds them so."""

import pytest

import analyses
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events, unmatched
from analyses.queries.events.rows import event_row
from tests.reading.common import opened
from tests.reading.test_search import SWITCH, text_trace, wrongly_sifted
from tests.support.tracedat_writer import UNAME, DatShape, write_dat
from tests.support.tracepoints import MS, US, Story
from tests.tracepoints.common import WRITERS
from tests.tracepoints.test_32_bit_programs import BINARY, COMPAT_STACK, FUTEX_TIME64, GLOBAL, STACK, calls, ended

FUTEX, OPENAT, SCHED_YIELD, SYSFS = 202, 257, 24, 139


def listed(trace, *names, words=()):
    return list(events(trace, trace.whole, Criteria(names=names, words=words)))


def shown(trace, *names, words=()):
    return [event.call for event in listed(trace, *names, words=words) if event.syscall]


def some_calls():
    story = calls(Story().switch(0, 0, 5), MS, FUTEX, STACK, 0x80, 2, ret=-11)
    calls(story, 2 * MS, OPENAT, 0xFFFF_FF9C, STACK, 0o2000101, 0o644, ret=3)
    return ended(calls(calls(story, 3 * MS, SCHED_YIELD), 4 * MS, SYSFS, 1))


@pytest.mark.parametrize("shape", [*BINARY, "perf-big"])
def test_a_numbered_call_has_its_name_and_readable_arguments(tmp_path, shape):
    trace = opened(WRITERS[shape](tmp_path / "t", some_calls()))
    assert shown(trace) == [
        "futex(uaddr=0x7ffc00001000, op=FUTEX_WAIT|PRIVATE, val=2, utime=0x0, uaddr2=0x0, val3=0x0)",
        "futex = -11 (EAGAIN)",
        "openat(dfd=AT_FDCWD, filename=0x7ffc00001000, flags=O_WRONLY|O_CREAT|O_CLOEXEC, mode=0644)",
        "openat = 3",
        "sched_yield()",
        "sched_yield = 0",
        "sysfs(...)",
        "sysfs = 0",
    ]
    assert wrongly_sifted(trace, per_name=4) == []


def test_it_is_found_by_its_name_its_words_and_its_number(tmp_path):
    trace = opened(WRITERS["perf-file"](tmp_path / "t", some_calls()))
    both = shown(trace)[:2]
    assert shown(trace, "FUTEX") == shown(trace, "fut*") == shown(trace, words=("futex",)) == both
    assert shown(trace, words=("id=202 ",)) == both and shown(trace, words=("eagain",)) == both[1:]
    assert unmatched(trace, ["futex", "zebra"]) == ["zebra"]


def test_a_pattern_that_fits_an_event_takes_no_syscall(tmp_path):
    trace = opened(write_dat(tmp_path / "t", some_calls()))
    assert {event.name for event in listed(trace, "sched_*")} == {"sched_switch"}
    assert len(listed(trace, "sched_*", "sched_yield")) == 4


def test_rows_for_scripts_keep_the_numbers(tmp_path):
    row = event_row(listed(opened(write_dat(tmp_path / "t", some_calls())), "futex")[1])
    assert (row.name, row.syscall, str(row.fields)) == ("sys_exit", "futex", "{'id': 202, 'ret': -11}")


@pytest.mark.parametrize("shape", BINARY)
def test_a_32_bit_program_has_its_own_names_beside_a_native_one(tmp_path, shape):
    story = calls(calls(Story().switch(0, 0, 5), MS, 3, 4, GLOBAL, 9), 2 * MS, FUTEX_TIME64, GLOBAL, 1)
    calls(story.switch(3 * MS, 0, 6), 4 * MS, 3, 4, STACK)
    trace = opened(WRITERS[shape](tmp_path / "t", ended(story)))
    assert shown(trace, "read") == ["read(fd=4, buf=0x804c000, count=9)", "read = 0"]
    assert shown(trace, "close") == shown(trace, words=("close",)) == ["close(fd=4)", "close = 0"]
    assert wrongly_sifted(trace, per_name=4) == []


def test_a_program_that_may_be_32_bit_has_no_names(tmp_path):
    trace = opened(write_dat(tmp_path / "t", ended(calls(Story().switch(0, 0, 5), MS, 3, 4, COMPAT_STACK))))
    assert [event.text[:4] for event in listed(trace, "sys_*")] == ["id=3", "id=3"]
    assert shown(trace, "close") == shown(trace, "read") == []


def test_an_exec_into_a_32_bit_program_returns_as_an_exec(tmp_path):
    """On arm64 it keeps its number, which is fcntl64's in the new program."""
    story = calls(Story().switch(0, 0, 5), MS, 221, STACK)
    story.add(MS + US, 0, "sched_process_exec", filename="/bin/a", pid=5, old_pid=5)
    shape = DatShape(options=[(UNAME, b"Linux host 6.1.0 aarch64\0")])
    trace = opened(write_dat(tmp_path / "t", ended(calls(story, 2 * MS, 346)), shape))
    assert [event.syscall for event in listed(trace, "sys_*")] == ["execve", "execve", "epoll_pwait", "epoll_pwait"]


def test_lttngs_calls_are_found_by_name_and_show_addresses_in_hex(recorded):
    trace = recorded("tour")
    entry, leaving = listed(trace, "write")[:2]
    assert (entry.name, leaving.name) == ("syscall_entry_write", "syscall_exit_write")
    assert entry.text == "fd=35 buf=0x7f0071bde000 count=4096"
    assert listed(trace, words=(entry.text,))[0] == entry


def test_ftraces_named_calls_have_counts_in_decimal_and_errors_by_name(tmp_path):
    payloads = ["sys_read(fd: ff, buf: 7ffc0010, count: 400)", "sys_read -> 0xfffffffffffffff5", "x: addr=4096"]
    trace = text_trace(tmp_path, [SWITCH, *payloads])
    texts = [event.text.partition(" [")[0] for event in listed(trace)[1:]]
    assert texts == ["fd=255 buf=0x7ffc0010 count=1024", "ret=-11 (EAGAIN)", "addr=0x1000"]
    assert wrongly_sifted(trace) == []


def test_the_table_of_syscalls_words_its_arguments_too_and_keeps_their_numbers(tmp_path):
    [call] = analyses.open_trace(write_dat(tmp_path / "t", some_calls())).calls(name="futex")
    assert call.args == {"args": [STACK, 0x80, 2, 0, 0, 0]}
    assert call.args.text.startswith("uaddr=0x7ffc00001000, op=FUTEX_WAIT|PRIVATE, val=2")

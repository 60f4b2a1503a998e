"""Text as people paste and save it."""

import gzip
import zlib

import pytest

from analyses.base.errors import LimitError, TraceError
from analyses.model.tables import Status
from analyses.queries.sched.threads import find_threads
from analyses.queries.summary import summarize
from tests.reading.common import opened
from tests.support.text_writer import HEADER, line_of, text_of
from tests.support.tracepoints import MS, START, busy
from tests.tracepoints.common import WRITERS, answers, raw_events, said

STORY = busy()
CLEAN = text_of(STORY)
BARE = "".join(map(line_of, STORY))
PAGE = "<html>\n<head><title>Android System Trace</title></head>\n<script>\n{viewer}\n</script>\n{data}</html>\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        file = tmp_path / f"text {len(list(tmp_path.iterdir()))}"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return opened(file)

    return read


def not_understood(trace):
    return [warning.partition(": ")[2] for warning in trace.facts.warnings if "not understood" in warning]


def old_page(text):
    data = '<script>\n  var linuxPerfData = "\\\n' + text.replace("\n", "\\n\\\n")
    return PAGE.format(
        viewer="", data=data + '  dummy-0000  [000] 0.0: 0: trace_event_clock_sync: parent_ts=0.0\\n";\n</script>\n'
    )


def new_page(text):
    blocks = ("PROCESS DUMP\nUSER PID\n", text, '{"traceEvents": []}')
    data = "".join(f'<script class="trace-data" type="application/text">\n{block}\n  </script>\n' for block in blocks)
    return PAGE.format(viewer=line_of(STORY[5]) + "x" * (1 << 20), data=data)


SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "atrace over adb": "capturing trace... done\r\r\nTRACE:\r\r\n" + CLEAN.replace("\n", "\r\r\n"),
    "atrace -z": b"capturing trace... done\nTRACE:\n" + zlib.compress(CLEAN.encode()),
    "bom": "\ufeff" + CLEAN,
    "bom before an event": "\ufeff" + BARE,
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n \n\n"),
    "no last newline": CLEAN.rstrip("\n"),
    "trailing blanks": CLEAN.replace("\n", " \t \n"),
    "indented": CLEAN.replace("\n", "\n    "),
    "squeezed": "".join(" ".join(line.split()) + "\n" for line in CLEAN.splitlines()),
    "grep's colours": CLEAN.replace("sched_", "\x1b[01;31m\x1b[Ksched_\x1b[m\x1b[K").replace(" [0", " \x1b[32m[0"),
    "a root prompt": "# cat /sys/kernel/tracing/trace\n" + CLEAN,
    "old systrace": old_page(CLEAN),
    "new systrace": new_page(CLEAN),
}


@pytest.fixture(scope="module")
def clean_result(tmp_path_factory):
    clean = opened(WRITERS["text"](tmp_path_factory.mktemp("clean") / "text", STORY))
    return answers(clean), raw_events(clean)


@pytest.mark.parametrize("how", SAVED)
def test_saved_text_gives_the_result_of_the_clean_file(read, clean_result, how):
    trace = read(SAVED[how])
    assert (answers(trace), raw_events(trace)) == clean_result
    assert not_understood(trace) == []


def test_lines_that_are_not_understood_are_counted_and_the_first_is_shown(read):
    lines = CLEAN.splitlines(keepends=True)
    trace = read(
        "\x1b[32mann@db\x1b[0m:~$ sudo cat trace\x07\n" + "".join([*lines[:99], "--More--\n", *lines[99:], "$ "])
    )
    assert answers(trace) == answers(read(CLEAN))
    assert not_understood(trace) == ["3 lines were not understood; the first is `ann@db:~$ sudo cat trace\\x07`"]


def test_a_last_line_that_is_cut_anywhere_changes_nothing_before_it(read):
    whole, last = answers(read(CLEAN)), line_of(STORY[-1]).replace("[000]", "[001]").replace("pid=100", "pid=7")
    for length in range(12, len(last) - len("120\n"), 7):
        trace = read(CLEAN + last[:length])
        assert answers(trace)[1:] == whole[1:]
        assert len(not_understood(trace)) == 1


@pytest.mark.parametrize(
    "name",
    [
        "=> x",
        "#",
        "<...>",
        "CPU:1 [LOST",
        "1 [0] 1.000: x",
        "lab: a",
        "ffff (a)",
        "a-1 [0] b: c",
        "x pid=5 prio=1",
        "R ==> a:1 [2]",
        "p next_pid=9",
        "(1) -",
        "\u00e9\u00e8",
    ],
)
def test_a_name_may_look_like_any_part_of_a_line(tmp_path, read, name):
    story = busy(names={100: name})
    trace = read(text_of(story).replace("      worker 100-", f"{name:>16}-"))
    assert answers(trace) == answers(opened(WRITERS["dat-v6"](tmp_path / "trace.dat", story)))


def switch(time, state, tid=5, to=0):
    fields = f"prev_comm=a prev_pid={tid} prev_prio=120 prev_state={state} ==> next_comm=a next_pid={to} next_prio=120"
    return f"a-{tid} [000] {time:.6f}: sched_switch: {fields}\n"


@pytest.mark.parametrize(
    ("idle", "state", "status"),
    [
        ("R", "R+", Status.PREEMPTED),
        ("R", "D|K", Status.UNINTERRUPTIBLE),
        ("R", "D|N", Status.KERNEL_IDLE),
        ("R", "I", Status.KERNEL_IDLE),
        ("R", "W", Status.KERNEL_IDLE),
        ("R", "t", Status.STOPPED),
        ("R", "x", Status.DEAD),
        ("R", "P", Status.SLEEPING),
        ("R", "?", Status.UNKNOWN),
        ("S", "D", Status.SLEEPING),
        ("0", "256", Status.PREEMPTED),
        ("0", "64", Status.UNKNOWN),
        ("4096", "64", Status.DEAD),
    ],
)
def test_a_state_is_read_by_what_the_idle_thread_shows_of_the_kernel(read, idle, state, status):
    trace = read(switch(1, idle, 0, 5) + switch(2, state, 5, 6) + switch(3, "R", 6, 7))
    assert trace.thread_spans.at(*find_threads(trace, "5"), 1500 * MS).state == status


def test_a_ring_that_was_overwritten_is_a_loss_before_each_cpus_first_event(read):
    kept = [event for event in STORY if event.cpu == 0 or event.time >= START + 20 * MS]
    trace = read(HEADER.format(len(kept), len(kept) + 500) + "".join(map(line_of, kept)))
    assert summarize(trace).lost_events == 500
    assert [(loss.cpu, loss.end_ns // MS) for loss in trace.facts.losses] == [(0, 0), (1, 20)]


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("CPU:1 [LOST 7 EVENTS]", 7),
        ("CPU:1 [LOST EVENTS]", None),
        ("lab: CPU:1 [7 EVENTS DROPPED]", 7),
        ("CPU:1 [EVENTS DROPPED]", None),
        ("##### CPU 1 buffer started ####", None),
        ("   perf-12 [001]   100.020000: PERF_RECORD_LOST lost 7", 7),
    ],
)
def test_each_tools_report_of_a_loss_is_one(read, line, count):
    lines = list(map(line_of, STORY))
    trace = read("".join([*lines[:320], f"{line}\n", *lines[320:]]))
    assert ([loss.cpu for loss in trace.facts.losses], summarize(trace).lost_events) == ([1], count)


def test_stacks_functions_and_messages_are_understood(read):
    start = "a-5 [000] d..2. 100.000500:"
    more = f"{start} <stack trace>\n => schedule\n{start} vfs_read <-ksys_read\n{start} hello there\n"
    more += "\tffff81 f+0x1 (vmlinux)\n"
    trace = read(CLEAN + more + f"{start} sys_read(fd: 3, count: 10)\n{start} sys_read -> 0xfffffffffffffff5\n")
    names = ["kernel_stack", "function", "message", "sys_enter_read", "sys_exit_read"]
    assert [event[2] for event in raw_events(trace) if event[0] == START + 500_000] == names
    assert not_understood(trace) == []


def test_an_architecture_is_called_likely_and_without_evidence_is_not_guessed(read):
    assert "syscalls are likely those of x86_64" in said(read(CLEAN))
    on_arm = CLEAN.replace("NR 0 ", "NR 63 ").replace("NR 202 ", "NR 98 ").replace("NR 232 ", "NR 22 ")
    assert "likely those of aarch64" in said(read(on_arm))
    unclear = read(CLEAN.replace("NR 202 ", "NR 0 ").replace("NR 232 ", "NR 0 "))
    assert "syscalls stay numbers" in said(unclear) and unclear.syscall_name(2) == "syscall 0"


def test_a_clock_that_counts_no_time_is_refused(read):
    with pytest.raises(TraceError, match=r"does not count nanoseconds.*mono"):
        read(CLEAN.replace(" 100.", " 100"))


def test_compressed_text_that_is_cut_gives_what_came_before(read):
    trace = read(gzip.compress(CLEAN.encode())[:-1000])
    assert 100 < trace.event_count < len(STORY) and "cannot be unpacked to its end" in said(trace)


def test_a_line_without_end_is_refused(read):
    with pytest.raises(LimitError, match="64 MiB"):
        read(CLEAN + "x" * (65 << 20))

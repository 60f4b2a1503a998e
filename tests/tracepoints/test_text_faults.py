"""Text that was wrapped, cut, thinned, joined or printed with other options: read as the clean file, or a loss."""

import re
import textwrap
from dataclasses import replace

import pytest

from analyses.base.errors import TraceError
from analyses.base.names import Names
from analyses.detect.gate import blind_spot
from analyses.model.losses import LossReason
from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.queries import health
from analyses.queries.criteria import Criteria
from analyses.queries.summary import summarize
from analyses.sources.formats.text import container
from analyses.sources.formats.text.fields.forms import read_fields
from analyses.sources.formats.text.lines import LineLocator
from analyses.sources.formats.windows import window_of
from tests.reading.common import opened
from tests.support.text_writer import HEADER, line_of, perf_line_of, report_line_of, text_of
from tests.support.tracepoints import MS, busy
from tests.tracepoints.common import answers, raw_events, rows, said

STORY = busy()
CLEAN = text_of(STORY)
LINES = list(map(line_of, STORY))
WIDEST = max(map(len, LINES)) - 1
PERF = "".join(map(perf_line_of, STORY))
LATER = [replace(event, time=event.time + 60_000 * MS) for event in STORY]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text):
        (file := tmp_path_factory.mktemp("text") / "trace").write_text(text)
        return opened(file)

    return read


@pytest.fixture(scope="module")
def clean(read):
    return read(CLEAN)


@pytest.fixture(scope="module")
def clean_events(clean):
    return raw_events(clean)


def can_pass(trace):
    return blind_spot(trace, trace.whole, Criteria(), 10 * MS) is None


def certain(trace):
    return {(row.comm, row.duration_ns) for row in rows(trace) if not row.uncertain}


def reasons(trace):
    return {loss.reason for loss in trace.facts.losses}


def each_line(text, change):
    return "".join(f"{part}\n" for line in text.splitlines() for part in change(line))


def folded(text, width):
    return each_line(text, lambda line: [line[at : at + width] for at in range(0, len(line), width)])


def cut(text, width):
    return each_line(text, lambda line: [line[:width]])


def mailed(text, width):
    return each_line(text, lambda line: textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False))


@pytest.mark.parametrize("width", [*range(56, WIDEST - 3, 17), WIDEST - 2, WIDEST - 1])
@pytest.mark.parametrize("wrapped", [folded, mailed])
def test_wrapped_lines_are_joined(read, clean, clean_events, wrapped, width):
    trace = read(wrapped(CLEAN, width))
    assert raw_events(trace) == clean_events and answers(trace) == answers(clean)
    assert said(trace) == said(clean)


def test_the_blanks_that_align_fields_may_go_with_the_break(read, clean):
    assert raw_events(read(mailed(re.sub(r"(\d: )(\w+:)", lambda m: f"{m[1]}{m[2]:21}", CLEAN), 84))) == raw_events(
        clean
    )


def test_a_terminal_may_drop_the_blank_at_which_it_wrapped(read, clean):
    assert raw_events(read(folded(CLEAN, 80).replace(" \n", "\r\n"))) == raw_events(clean)


@pytest.mark.parametrize("width", [*range(120, WIDEST - 16, 13), *range(WIDEST - 16, WIDEST, 3), WIDEST - 1])
def test_lines_that_are_cut_at_a_column_are_a_loss_and_invent_nothing(read, clean, width):
    trace = read(cut(CLEAN, width))
    delays = next(clean.delays.scan(None, 0, clean.whole.end))
    true_lengths = {*(delays["end"] - delays["begin"]).tolist(), *(length for _, length in certain(clean))}
    assert not can_pass(trace) and {length for _, length in certain(trace)} <= true_lengths
    assert f"cut at column {width}" in said(trace)


@pytest.mark.parametrize("whole", [CLEAN, "".join(LINES)])
@pytest.mark.parametrize("damage", ["\0" * 3000, "prev_pid=7 prev_prio=120\n", "  a-7 [001] d..1. 100.0#0: b: c\n"])
def test_what_is_left_of_events_is_a_loss_in_its_place(read, whole, damage):
    at = whole.index("\n", whole.index(max(LINES[300:], key=len))) + 1
    trace = read(whole[:at] + damage + whole[whole.index("\n", at) + 1 :])
    assert not can_pass(trace) and reasons(trace) <= {LossReason.DAMAGED, LossReason.UNREAD}
    assert all(loss.begin_ns > 0 for loss in trace.facts.losses)
    assert summarize(trace).lost_events != 0 or whole != CLEAN


def test_an_event_whose_fields_are_not_understood_is_a_loss_on_its_cpu(read):
    index = next(index for index, event in enumerate(STORY) if index > 300 and event.name == "sched_switch")
    trace = read(CLEAN.replace(LINES[index], LINES[index].replace("next_pid", "next_pod")))
    lost = [(loss.cpu, loss.begin_ns, loss.events) for loss in trace.facts.losses]
    assert lost == [(STORY[index].cpu, STORY[index].time - STORY[0].time, 1)] and not can_pass(trace)


@pytest.mark.parametrize(
    "kept", [LINES[:400], LINES[200:], LINES[:200] + LINES[250:], [line for line in LINES if "irq_" not in line]]
)
def test_events_that_the_header_counts_in_vain_may_be_missing_anywhere(read, kept):
    trace = read(HEADER.format(len(LINES), len(LINES)) + "".join(kept))
    assert summarize(trace).lost_events == len(LINES) - len(kept)
    assert not can_pass(trace) and not certain(trace) and "that its header counts" in said(trace)


JOINED = {
    "twice": CLEAN + CLEAN,
    "twice with no header": "".join(LINES * 2),
    "twice and wrapped": folded(CLEAN + CLEAN, 100),
    "two views of one ring": text_of(STORY[:400]) + text_of(STORY[300:]).replace("worker 100-", "     <...>-"),
    "a part again": "".join(LINES[:300] + LINES[280:]),
    "each CPU's own file": "".join(
        HEADER.format(len(STORY), len(STORY)) + "".join(line_of(event) for event in STORY if event.cpu == cpu)
        for cpu in (0, 1)
    ),
}


@pytest.mark.parametrize("how", JOINED)
def test_what_a_file_holds_twice_counts_once(read, clean, how):
    trace = read(JOINED[how])
    assert answers(trace) == answers(clean) and not trace.facts.losses


@pytest.mark.parametrize("dumps", [(STORY, LATER), (LATER, STORY)])
def test_the_time_between_two_dumps_is_unknown(read, clean, dumps):
    trace = read("".join(map(text_of, dumps)))
    assert reasons(trace) == {LossReason.STOPPED} and not can_pass(trace) and certain(trace) == certain(clean)
    assert all(cpu.covered_ns <= 2 * clean.whole.length for cpu in health.cpu_health(trace))


def test_dumps_that_differ_about_one_time_are_refused(read):
    with pytest.raises(TraceError, match="two dumps that differ"):
        read(CLEAN + text_of([replace(event, time=event.time + 1000) for event in STORY]))


def test_an_event_that_two_instances_recorded_is_tracked_once(read, clean):
    twice = (
        report_line_of(event, "") + report_line_of(replace(event, time=event.time + 1000), "lab") for event in STORY
    )
    trace = read("cpus=2\n" + "".join(twice))
    assert trace.event_count == 2 * len(STORY) == len(raw_events(trace))
    assert answers(trace)[4:] == answers(clean)[4:]
    assert [thread[:3] for thread in answers(trace)[3]] == [thread[:3] for thread in answers(clean)[3]]


@pytest.mark.parametrize("piece_bytes", [100, 230, 1 << 20])
def test_an_instances_loss_counts_once_and_takes_the_name_of_the_next_line(read, monkeypatch, piece_bytes):
    monkeypatch.setattr(container, "_PIECE_BYTES", piece_bytes)
    lines = [report_line_of(event, "lab") for event in STORY]
    lines[320] = f"lab: CPU:{STORY[320].cpu} [7 EVENTS DROPPED]\n" + lines[320].removeprefix("lab: ")
    trace = read("cpus=2\n" + "".join(lines))
    assert summarize(trace).lost_events == 7 and not health.anomaly_counts(trace)


def test_the_numbers_that_grep_puts_before_lines_are_no_instances(read, clean):
    assert answers(read("".join(f"{number}:  {line}" for number, line in enumerate(LINES)))) == answers(clean)


RECORDS = """\
            init     0 [000]     0.000000: PERF_RECORD_COMM: init:1/1
         swapper     0 [000]     0.000000: PERF_RECORD_FORK(2:2):(0:0)
PERF_RECORD_FINISHED_ROUND
"""
PRINTED = {
    "decimal commas": re.sub(r"(\d)\.(\d{6}:)", r"\1,\2", PERF),
    "-F +misc": PERF.replace("] ", "] K     "),
    "-F +misc,+tod": PERF.replace("] ", "] KUH   2024-01-31 12:00:00.000001 "),
    "-F -tid": re.sub(r" +\d+ \[", " [", PERF),
    "-F +ip": PERF.replace("\n", " ffffffff81000000 schedule ([kernel.kallsyms])\n"),
    "--show-task-events": RECORDS + PERF,
    "a format that libtraceevent cannot parse": PERF.replace("switch: ", "switch: [FAILED TO PARSE] "),
}


@pytest.mark.parametrize("how", PRINTED)
def test_what_perf_script_adds_changes_nothing(read, how):
    trace, plain = read(PRINTED[how]), read(PERF)
    assert answers(trace) == answers(plain) and said(trace) == said(plain)


REFUSED = {
    r"-F \+trace": re.sub(r"(:\w+: ).*", r"\1", PERF),
    r"-F \+event": re.sub(r" \w+:\w+: ", " ", PERF),
    r"-F \+cpu": re.sub(r"\[\d+\] ", "", PERF),
    r"-F \+time": re.sub(r"\d+\.\d{6}:", "", PERF),
    "--deltatime": re.sub(r"\d+\.\d{6}:", lambda time: f"0.{time.start() * 7919 % 997:06}:", PERF),
    "context-info": re.sub(r"(?m)^.*\.\d{6}: ", "", CLEAN),
    "a form that lttui does not know": CLEAN.replace("pid=", "tid="),
    "cut at column 52": cut(CLEAN, 52),
    "cut at column 80": cut(CLEAN, 80),
    "cut or wrapped": folded(CLEAN, 30),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(read, cause):
    with pytest.raises(TraceError, match=cause):
        read(REFUSED[cause])


def test_a_syscall_has_six_arguments(clean):
    fields = next(fields for _, _, name, fields in raw_events(clean) if name == "sys_enter")
    assert list(fields) == ["id", *(f"args.{number}" for number in range(6))]


def test_some_named_syscalls_are_not_called_none(read):
    named = re.sub(r"sys_exit: .*", "sys_read -> 0x0", re.sub(r"sys_enter: .*", "sys_read(fd: 3)", CLEAN))
    trace = read(named)
    assert "only some kinds of syscall" in health.missing_warning(trace, [Family.SYSCALLS])
    assert "other syscalls" in health.missing_warning(trace, [Family.SYSCALLS, Family.DISK])


@pytest.mark.parametrize("payload", ["fd: a, buf: 561b41, count: 24)", "fd: 0xa, buf: 0x561b41, count: 0x24"])
def test_each_argument_of_a_named_syscall_is_a_field(payload):
    assert read_fields("sys_enter_write", payload) == {"fd": 10, "buf": 0x561B41, "count": 0x24}


def test_a_first_line_is_read_without_looking_before_the_window():
    locator, window = LineLocator(Names(), 0, False), window_of(b")\n  odd\n")
    locator.locate(window[2:], 6, True, Missing.VALUE)
    assert locator.notices.count == 1

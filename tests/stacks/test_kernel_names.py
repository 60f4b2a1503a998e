"""The kernel's addresses get the right names, or none."""

import os
import time

import pytest

from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import events
from analyses.queries.stacks.tallies import tallies
from analyses.symbols import kernel
from analyses.symbols.frame import hint
from tests.analysis.recordings.test_corpus_stalls import foreground
from tests.reading.common import opened
from tests.stacks.common import KERNEL, MODULE, SIZE, SLEEP, TEXT, inside, kallsyms, only_stack, perf_data, sleeps
from tests.support.needs import trace_path
from tests.support.perfdata_writer import bpf_program, kernel_mapping
from tests.support.tracedat_writer import DatShape, write_dat

STORY = sleeps(([*inside(SLEEP), MODULE + 0x49], []))
DISK = kernel_mapping(MODULE, 0x4000, "/lib/modules/6.1.0/my-disk.ko.xz")
NAMED = [*SLEEP, "submit"]
UNNAMED = ["kernel+0x109", "kernel+0x209", "kernel+0x309", "kernel+0x509", "my_disk.ko+0x49"]
SLIDE = 0x200000


def named_with(folder, symbols, is_given=False, notes=(KERNEL, DISK)):
    file = folder / ("given" if is_given else "kallsyms")
    file.write_bytes(symbols.encode())
    trace = opened(perf_data(folder, STORY, *notes), kallsyms=file if is_given else None)
    return only_stack(trace), "".join(hint(tally.stack for tally in tallies(trace, trace.whole)))


@pytest.mark.parametrize(
    "symbols",
    [
        kallsyms(),
        kallsyms().replace("\n", "\r\n"),
        "\ufeff" + kallsyms().partition("\n")[2].rstrip(),
        "$ sudo cat /proc/kallsyms\n\n" + "\n\n".join(reversed(kallsyms().splitlines())),
    ],
    ids=["clean", "crlf", "bom", "pasted"],
)
def test_a_list_as_people_save_it(tmp_path, symbols):
    assert named_with(tmp_path, symbols) == (NAMED, "")


@pytest.mark.parametrize(
    ("symbols", "cause"),
    [
        (kallsyms(TEXT + SLIDE), "another boot"),
        (kallsyms(size=SIZE + 0x40), "another build"),
        (kallsyms().replace("schedule", "other"), "another kernel"),
        ("0000000000000000 T _text\n0000000000000000 T schedule\n", "not read by root"),
        ("hello\n", "no list of kernel symbols"),
        ("", "no list of kernel symbols"),
    ],
    ids=range(6),
)
def test_a_list_that_does_not_fit_is_not_used_and_the_hint_says_why(tmp_path, symbols, cause):
    stack, said = named_with(tmp_path, symbols)
    assert stack == UNNAMED and cause in said and "--kallsyms" in said


def test_a_given_list_of_the_same_build_is_shifted_but_names_no_module(tmp_path):
    assert named_with(tmp_path, kallsyms(TEXT + SLIDE), is_given=True)[0] == [*SLEEP, "my_disk.ko+0x49"]


def test_a_module_that_was_loaded_again_elsewhere_is_not_named(tmp_path):
    assert named_with(tmp_path, kallsyms(module=MODULE - 0x40))[0] == [*SLEEP, "my_disk.ko+0x49"]


def test_without_perfs_record_of_kaslr_the_scheduler_must_be_where_the_switches_are(tmp_path):
    assert named_with(tmp_path, kallsyms(), notes=())[0] == NAMED
    stack, said = named_with(tmp_path, kallsyms(TEXT - 0x200), notes=())
    assert stack == list(map(hex, STORY[1].kernel)) and "another boot" in said


def test_a_bpf_program_has_the_name_that_perf_recorded(tmp_path):
    assert named_with(tmp_path, "", notes=[bpf_program(MODULE, 0x80, "bpf_prog_1_f")])[0][-1] == "bpf_prog_1_f"


def test_a_trace_dat_whose_own_list_is_all_zeros_takes_the_one_beside_it(tmp_path):
    (tmp_path / "kallsyms").write_text(kallsyms())
    path = write_dat(tmp_path / "trace.dat", STORY, DatShape(kallsyms=b"0000000000000000 T _text\n"))
    assert only_stack(opened(path)) == NAMED


@pytest.mark.parametrize(("other_host", "age_s", "is_named"), [("", 0, True), ("x", 0, False), ("", 10**9, False)])
def test_the_running_kernel_serves_only_for_a_trace_of_this_boot(tmp_path, monkeypatch, other_host, age_s, is_named):
    (tmp_path / "running").write_text(kallsyms())
    monkeypatch.setattr(kernel, "RUNNING", tmp_path / "running")
    host = os.uname().nodename + other_host, os.uname().release, time.time_ns() - age_s * 10**9
    assert only_stack(opened(perf_data(tmp_path, STORY, KERNEL, DISK, host=host))) == (NAMED if is_named else UNNAMED)


def test_timers_and_work_items_of_an_lttng_trace_are_named_from_the_list_beside_it(recorded):
    trace = recorded("stalls/work-item/lttng")
    assert {"tick_sched_timer", "hrtimer_wakeup"} <= set(map(trace.line_name, range(1, len(trace.lines))))
    row = foreground(trace)[0]
    assert "mostly in recalibrate, while" in row.summary and row.causes[0].stack == ["recalibrate"]
    (event,) = events(trace, trace.whole, Criteria(names=("workqueue_execute_start",), words=("function=recalibrate",)))
    assert event.fields["function"] == 0xFFFFFFFFC0438300


def test_another_boots_list_leaves_an_lttng_traces_timers_as_addresses(lttui):
    result = lttui("irqs", trace_path("tour"), "--json", "--kallsyms", trace_path("stalls/work-item") / "kallsyms")
    timers = [row["name"] for row in result.rows if row["kind"] == "hrtimer"]
    assert timers and all(name.startswith("0xffff") for name in timers) and "another boot" in result.err


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--kallsyms", "nowhere", "no such"),
        ("--kallsyms", ".", "takes a file"),
        ("--symfs", __file__, "takes a folder"),
    ],
)
def test_a_mistyped_path_is_an_error(lttui, option, value, cause):
    assert cause in lttui("triage", trace_path("tour"), option, value).error

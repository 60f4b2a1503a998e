"""Real files of each format give the figures in their expected.json."""

from collections import Counter

import pytest

from analyses.queries.sched.threads import thread_stats
from tests.analysis.corpus import STALLS, expected
from tests.analysis.recordings.test_corpus_stalls import foreground, is_stall, ranked
from tests.reading.common import opened
from tests.support.needs import trace_path
from tests.tracepoints.common import raw_events

EXCERPTS = ("formats/text-atrace-tgid", "formats/text-systrace-html")  # their headers count over 100,000 events
FORMATS = [
    *("dat-v6-arm32", "dat-v6-arm64", "dat-v6-i686", "dat-v7-zstd-stacks", "perf-file", "perf-pipe"),
    *("perfetto-arm64-compact", "perfetto-x86-callstacks", "text-android-overwritten", "text-atrace-tgid"),
    *("text-perf-script", "text-perf-script-stacks", "text-report-latency", "text-report-plugin", "text-report-raw"),
    *("text-syscalls-noheader", "text-systrace-html", "text-systrace-html-old"),
]
TRACERS = [
    *("dat-instance", "dat-lost", "dat-v6", "dat-v7", "perf-lost", "perf-overwrite", "perf-piped", "perf-plain"),
    *("perf-zstd", "text-latency", "text-lost"),
]
SAMPLES = ["perf-sched", "ftrace-text", *(f"formats/{n}" for n in FORMATS), *(f"tracers/{n}" for n in TRACERS)]


def written_twice(trace):
    """perf's repeated samples, by the thread that they switch to. expected.json counts lines, and lttui switches."""
    events = raw_events(trace)
    pairs = zip(events, events[1:], strict=False)  # noqa: RUF007
    return Counter(str(one[3]["next_pid"]) for one, other in pairs if one == other and one[2] == "sched_switch")


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_gives_its_figures(name, recorded):
    trace, wanted = recorded(name), expected(name)
    switches = written_twice(trace) if name in ("tracers/perf-plain", "tracers/perf-zstd") else Counter()
    for row in thread_stats(trace, trace.whole):
        switches[str(row.tid)] += row.switches
    assert {tid: switches[tid] for tid in wanted["switches_by_tid"]} == wanted["switches_by_tid"]
    assert (
        sum(n for event, n in trace.facts.event_counts.items() if event.endswith("sched_switch")) == wanted["switches"]
    )
    assert bool(trace.facts.losses) == (wanted.get("has_loss", False) or name in EXCERPTS)
    assert ["that its header counts" in warning for warning in trace.facts.warnings] == [True] * (name in EXCERPTS)
    for stall in wanted.get("stalls", ()):
        row = foreground(trace)[0]
        assert is_stall(trace, row, {"clock_ns": trace.facts.start_clock_ns + row.begin_ns, **stall})
        assert row.cause_name == "rt-hog"


@pytest.mark.parametrize("name", STALLS)
def test_lttng_and_perf_give_the_same_incident(name, recorded):
    by_lttng, by_perf = recorded(f"stalls/{name}/lttng"), opened(trace_path(f"stalls/{name}") / "perf.data")
    ours, theirs = foreground(by_perf)[0], foreground(by_lttng)[0]
    assert ranked(by_perf).stands_out and is_stall(by_perf, ours, *expected(f"stalls/{name}")["stalls"])
    assert (ours.comm, ours.cause_kind) == (theirs.comm, theirs.cause_kind)
    assert ours.cause_name == theirs.cause_name.replace("vdb", "254:16")  # only LTTng records the names of disks
    assert ours.duration_ns == pytest.approx(theirs.duration_ns, rel=0.02)


def test_nothing_stands_out_among_healthy_services_that_perf_recorded():
    assert not ranked(opened(trace_path("stalls/calm-services") / "perf.data")).stands_out


@pytest.mark.parametrize(
    ("name", "words"),
    [("retransmit", "the network: a retransmission to 127.0.0.1:6379"), ("mmap-lock", "on a kernel lock in mmap")],
)
def test_the_kernels_own_events_make_a_guess_certain(name, words):
    assert words in foreground(opened(trace_path(f"stalls/{name}") / "perf.data"))[0].summary


def test_perfs_ctf_has_the_names_of_its_syscalls(recorded):
    trace = recorded("perf-ctf")
    assert "clock_nanosleep" in map(trace.syscall_name, range(trace.mode_count))


def test_the_letters_of_a_kernel_that_shifts_them_do_not_make_sleepers_uninterruptible(recorded):
    trace = recorded("formats/text-syscalls-noheader")
    assert not ranked(trace).stands_out and not any("poll" in row.summary for row in foreground(trace))

"""Services that stalled on a real kernel, and situations from bug reports, give what their expected.json asks."""

import re
import shutil

import pytest

from analyses.base.times import parse_length
from analyses.detect.gate import blind_spot, check
from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import finding_row
from analyses.locating import Options
from analyses.opening import open_trace
from analyses.queries.criteria import Criteria
from analyses.sources.formats.ctf.metadata.reading import _packet_contents
from tests.analysis.corpus import CASES_OF_STALLS, STALLS, expected
from tests.support.needs import trace_path

MS = 1_000_000
WAKEUPS = ["sched_waking", "sched_wakeup"]
INTERRUPTS = ["irq_handler_", "irq_softirq_", "timer_hrtimer_"]


def ranked(trace):
    return triage(trace, trace.whole, Criteria(), 20)


def foreground(trace):
    return [row for row in map(finding_row, ranked(trace).findings) if not row.background]


def is_stall(trace, row, stall):
    """The row is the victim's, and it shares half of the longer with the victim's own measurement."""
    begin = trace.facts.start_clock_ns + row.begin_ns
    for start, length in [(stall["clock_ns"], stall["duration_ns"]), *stall.get("or", ())]:
        shared = min(begin + row.duration_ns, start + length) - max(begin, start)
        if row.comm == stall["comm"] and 2 * shared >= max(row.duration_ns, length):
            return True
    return False


def row_of(trace, stall):
    rows = foreground(trace)[:3]
    found = [row for row in rows if is_stall(trace, row, stall)]
    assert found, [row.summary for row in rows]
    return found[0]


@pytest.mark.parametrize("name", [*(f"stalls/{x}" for x in STALLS), *(f"cases/{x}" for x in CASES_OF_STALLS)])
def test_the_stall_is_the_first_incident_and_its_cause_is_named(name, recorded):
    trace = recorded(f"{name}/lttng" if name.startswith("stalls") else name)
    (stall,) = expected(name)["stalls"]
    row = row_of(trace, stall)
    text = f"{row.summary} {row.cause_kind} {row.cause_name}".lower()
    for words in stall.get("names", ()):
        assert any(word in text for word in ([words] if isinstance(words, str) else words)), text
    assert row.cause_kind != "thread" or row.cause_name not in stall.get("not", ())
    assert row.incident == 1 and ranked(trace).stands_out


def test_nothing_stands_out_among_healthy_services(recorded):
    trace = recorded("stalls/calm-services/lttng")
    assert not ranked(trace).stands_out
    assert max(row.duration_ns for row in foreground(trace)) <= expected("stalls/calm-services")["no_delay_over_ns"]


@pytest.mark.parametrize(
    "name", ["clock-step", "deadline-yield", "delayed-dequeue", "perf-debian-419", "silent-drop", "suspend-resume"]
)
def test_no_delay_is_invented(name, recorded):
    longest = max((row.duration_ns for row in foreground(recorded(f"cases/{name}"))), default=0)
    assert longest <= expected(f"cases/{name}")["no_delay_over_ns"]


def test_a_thread_that_was_only_interrupted_is_not_taken_for_the_waker(recorded):
    causes = [cause for row in foreground(recorded("cases/irq-waker-perf-sched")) for cause in row.causes]
    blamed = {cause.name for cause in causes if cause.duration_ns > 10 * MS}
    assert blamed and blamed.isdisjoint(expected("cases/irq-waker-perf-sched")["never_blames"])


@pytest.mark.parametrize(
    ("name", "limit", "is_seen"),
    [("cases/isolated-cpu", "1ms", True), ("cases/one-process-only", "1ms", False), ("ref-16-cores-rt", "100us", True)],
)
def test_the_gate_does_not_pass(name, limit, is_seen, recorded):
    trace = recorded(name)
    arguments = trace, trace.whole, Criteria(), parse_length(limit)
    assert check(*arguments).delay if is_seen else blind_spot(*arguments)


def test_a_network_wait_names_the_peer_that_the_packet_came_from(recorded):
    causes = [(row.cause_kind, row.cause_name) for row in foreground(recorded("viz-kernel-and-ust"))]
    assert ("network", "93.184.216.34:80") in causes


def without(name, prefixes, folder):
    """A recording in which some events have names that lttui does not know."""
    copy = shutil.copytree(trace_path(f"stalls/{name}/lttng"), folder / "trace", copy_function=shutil.copyfile)
    (metadata,) = copy.rglob("metadata")
    text = b"".join(_packet_contents(metadata.read_bytes()))
    for prefix in prefixes:
        assert f'"{prefix}'.encode() in text
        text = text.replace(f'"{prefix}'.encode(), f'"X{prefix[1:]}'.encode())
    metadata.write_bytes(text)
    return open_trace(copy, Options())


@pytest.mark.parametrize(
    ("name", "missing", "words"),
    [
        ("fsync-behind", WAKEUPS, "disk vdb"),
        ("fsync-behind", [*WAKEUPS, *INTERRUPTS, "syscall_"], "disk vdb"),
        ("fsync-behind", ["block_rq_"], "likely a disk"),
        ("fsync-behind", [*WAKEUPS, "block_rq_"], "wake-ups were not recorded"),
        ("major-fault", WAKEUPS, "disk vdb"),
        ("redis-keys", INTERRUPTS, "redis-server"),
        ("redis-keys", ["syscall_"], "redis-server"),
        ("redis-stopped", ["signal_generate"], "stopped by profiler"),
        ("memory-limit", ["mm_vmscan_"], "likely short of memory"),
        ("mutex-compute", ["sched_waking"], "does not show the waker"),
        ("mutex-compute", ["syscall_"], "refresher"),
        ("quota-busy", INTERRUPTS, "likely throttled"),
    ],
)
def test_with_fewer_events_the_answer_degrades_and_does_not_vanish(name, missing, words, tmp_path):
    trace = without(name, missing, tmp_path)
    assert words in row_of(trace, *expected(f"stalls/{name}")["stalls"]).summary


@pytest.mark.parametrize("name", ["viz-apt", "viz-wget", "viz-simple", "tc-many-threads", "tc-arm32"])
def test_no_daemon_at_rest_on_a_real_machine_is_listed(name, recorded):
    long_rows = [row.summary for row in foreground(recorded(name)) if row.duration_ns > 30 * MS]
    assert [
        summary for summary in long_rows if re.search(r"waited [^:]* in (epoll_wait|p?poll|p?select)", summary)
    ] == []

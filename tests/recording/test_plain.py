"""`lttui record`, straight to a file."""

import errno
import os
import re
import shutil
import signal
import stat
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tests.recording.kernel import CPUS, SAVED
from tests.support.needs import program

pytestmark = pytest.mark.usefixtures("kernel")


def send(number):
    return lambda: signal.raise_signal(number)


def test_it_records_every_event_and_then_triages(lttui, kernel):
    result = lttui("record", "--seconds", 3.15, "--buffer", 1)
    (path,) = Path().glob("lttui-*.data")
    assert result.status == 0 and f"saved {path}: 3.15 s, {kernel.played:,} events, none lost" in result.err
    assert "1. worker waited 194 ms in futex: refresher was working" in result.out
    assert lttui("info", path, "--json").rows == lttui("info", SAVED, "--json").rows
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and not kernel.open_events


def test_perf_reads_it(lttui, kernel):
    lttui("record", "--seconds", 1, "--no-open", "-o", "a.data")
    printed = subprocess.run(
        [program("perf"), "script", "-i", "a.data"], capture_output=True, text=True, check=True
    ).stdout
    assert len(printed.splitlines()) == kernel.played and re.search(
        r"sched:sched_switch: prev_comm=\S+ prev_pid", printed
    )


def test_a_level_leaves_out_the_events_of_those_above_it(lttui):
    lttui("record", "--seconds", 1, "--no-open", "-o", "a.data", "--level", "scheduler")
    assert {row["name"].partition(":")[0] for row in lttui("info", "a.data", "--json").rows} == {"sched"}


def test_its_own_syscalls_are_filtered_out(lttui, kernel):
    lttui("record", "--seconds", 0.1, "--no-open")
    assert kernel.filters == [b"common_pid != %d\0" % os.getpid()] * 2 * CPUS


def test_with_little_locked_memory_the_buffers_shrink_and_losses_are_counted(lttui, kernel):
    kernel.locked_bytes = 64 << 10
    result = lttui("record", "--seconds", 3, "--no-open", "-o", "a.data")
    trace = lttui("info", "a.data", "--json").json["trace"]
    assert trace["lost_events"] > 100 and f"{trace['lost_events']:,} events lost; raise --buffer" in result.err
    assert "buffer has only 64" in result.err and "ulimit -l" in result.err
    assert trace["events"] + trace["lost_events"] + sum(b.lost for b in kernel.buffers.values()) == kernel.played


def test_the_file_is_whole_at_every_moment_so_that_a_kill_loses_little(lttui, kernel):
    written = []
    for n in (1, 2, 3):
        kernel.happenings.append((n * 500_000_000, lambda: written.append(kernel.played)))
        kernel.happenings.append((n * 500_000_000 + 1, lambda n=n: shutil.copy("a.data", f"{n}.data")))
    lttui("record", "--seconds", 2, "--no-open", "-o", "a.data")
    results = [lttui("info", f"{n}.data", "--json").json for n in (1, 2, 3)]
    assert [one["trace"]["events"] for one in results] == written
    assert not [warning for one in results for warning in one["warnings"] if "unfinished" in warning]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGHUP, 129), (signal.SIGTERM, 143)])
def test_a_signal_ends_it_and_keeps_all(lttui, kernel, number, status):
    kernel.happenings = [(10**9, send(number))]
    result = lttui("record", "-o", "a.data")
    assert (result.status, bool(result.out)) == (status, number == signal.SIGINT)
    assert lttui("info", "a.data", "--json").json["trace"]["events"] == kernel.played


def test_a_commands_status_is_passed_on(lttui, kernel):
    kernel.happenings = [(10**9, lambda: os.waitid(os.P_PID, int(Path("pid").read_text()), os.WEXITED | os.WNOWAIT))]
    kernel.happenings.insert(0, (0, lambda: Path("ready").read_text()))
    os.mkfifo("ready")
    result = lttui("record", "--no-open", "--", "sh", "-c", "echo $$ >pid; echo >ready; exit 3")
    assert result.status == 3 and "saved lttui-" in result.err


def test_it_says_what_the_kernel_lacks(lttui, kernel, root):
    shutil.rmtree(root / "sys/kernel/tracing/events/lock")
    signals = next(id for id, format in kernel.header.tracefs.formats.items() if format.name == "signal_generate")
    kernel.refusal = lambda event: errno.EINVAL if event.asks_for_build_ids or event.config == signals else None
    result = lttui("record", "--seconds", 1, "--no-open")
    lacking = "bios, kernel locks, TCP connections, TCP reads, writeback, work items, signal:signal_generate"
    assert result.status == 0 and f"lacks the events for: {lacking}" in result.err


@pytest.mark.parametrize(("release", "is_told"), [("6.1.0", False), ("6.12.9", True)])
def test_it_is_silent_on_events_that_are_newer_than_the_kernel(lttui, root, release, is_told):
    (root / "proc/sys/kernel/osrelease").write_text(release)
    assert ("socket events" in lttui("record", "--seconds", 0.1, "--no-open").err) == is_told


def test_of_the_tcp_segments_it_takes_only_those_with_data(lttui, kernel, root):
    (folder := root / "sys/kernel/tracing/events/tcp/tcp_probe").mkdir()
    (folder / "format").write_text("name: tcp_probe\nID: 9999\n")
    lttui("record", "--seconds", 0.1, "--no-open")
    assert kernel.filters.count(b"data_len > 0\0") == CPUS


@pytest.mark.parametrize(("symbols", "words"), [("", "is missing"), ("0000 T _stext\n", "kptr_restrict")])
def test_it_says_why_the_kernel_will_have_no_names(lttui, root, symbols, words):
    (root / "proc/kallsyms").write_text(symbols)
    assert words in lttui("record", "--seconds", 0.1, "--no-open").err


def test_it_says_that_the_build_ids_were_not_written(lttui, monkeypatch):
    monkeypatch.setattr("analyses.record.perf_file.PerfFile.finish", Mock(side_effect=OSError(errno.EIO, "Broken")))
    assert "no build ids: Broken" in lttui("record", "--seconds", 0.1, "--no-open").err


def test_it_stops_at_the_size_limit(lttui):
    result = lttui("record", "--max-size", 16, "--no-open", "-o", "a.data")
    assert "it would pass --max-size" in result.err and 15 << 20 < Path("a.data").stat().st_size < 17 << 20


def test_it_stops_before_the_disk_is_full(lttui, kernel, monkeypatch):
    nearly_full = SimpleNamespace(total=100 << 30, free=1 << 30)
    kernel.happenings = [(10**9, lambda: monkeypatch.setattr("shutil.disk_usage", lambda _: nearly_full))]
    assert "the disk is nearly full" in lttui("record", "--no-open", "-o", "a.data").err
    assert "too little free space" in lttui("record").error
    assert lttui("threads", "a.data", "--json").rows


def test_under_sudo_the_file_goes_to_the_caller(lttui, monkeypatch):
    owners = []
    monkeypatch.setattr("os.fchown", lambda _, *owner: owners.append(owner))
    monkeypatch.setenv("SUDO_UID", "1234")
    monkeypatch.setenv("SUDO_GID", "99")
    lttui("record", "--seconds", 0.1, "--no-open")
    assert owners == [(1234, 99)]


def test_a_recording_in_which_no_file_has_a_build_id_is_whole(lttui, monkeypatch):
    monkeypatch.setattr("analyses.record.perf_events.existing.Inventory.build_ids", lambda _: [])
    lttui("record", "--seconds", 1, "--no-open", "-o", "a.data")
    assert not [warning for warning in lttui("info", "a.data", "--json").json["warnings"] if "unfinished" in warning]

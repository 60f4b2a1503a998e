"""The recorder on a real kernel."""

import os
import re
import signal
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.guest.common import IS_GUEST, report, start_recorder

pytestmark = pytest.mark.skipif(not IS_GUEST, reason="records the kernel, so it runs only under `make test-guest`")


@contextmanager
def clerk(kind):
    """It starts its work when the function is called."""
    command = [sys.executable, Path(__file__).with_name("clerk.py"), kind, "300"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        try:
            yield process.stdin.close
        finally:
            process.kill()


def what_could_be_left():
    settings = ("set_event", "tracing_on", "buffer_size_kb", "current_tracer")
    events = [
        link for link in Path("/proc").glob("[0-9]*/fd/*") if link.is_symlink() and "perf_event" in str(link.readlink())
    ]
    names = [path.read_text() for path in Path("/proc").glob("[0-9]*/comm")]
    return (
        events,
        [n for n in names if "lttui" in n],
        [Path("/sys/kernel/tracing", name).read_text() for name in settings],
    )


def test_a_command_is_recorded_for_perf_and_for_the_user_who_called_sudo(tmp_path):
    path, environment = tmp_path / "a.data", os.environ | {"SUDO_UID": "1234", "SUDO_GID": "99"}
    recorder = start_recorder("-o", path, "--level", "stacks", "--", "sh", "-c", "sleep 0.3; exit 3", env=environment)
    out, said = recorder.communicate()
    assert recorder.returncode == 3 and "none lost" in said and out.startswith("a.data: guest, Linux")
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_uid, path.stat().st_gid) == (0o600, 1234, 99)
    printed = subprocess.run(
        ["perf", "script", "-f", "-G", "-i", path], capture_output=True, text=True, check=True
    ).stdout
    assert f"{len(printed.splitlines()):,} events" in said
    assert not re.search(rf" {recorder.pid} \[.*:sys_enter:", printed) and re.search("sleep.*:sys_enter:", printed)
    stack = " ".join(report("stacks", path, "--thread", "sleep")["rows"][0]["stack"])
    assert re.search(r"do_nanosleep .* entry_SYSCALL\w+ clock_nanosleep", stack), stack


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGHUP, 129), (signal.SIGKILL, -9)])
def test_a_signal_keeps_the_recording_and_leaves_nothing(tmp_path, number, status):
    before = what_could_be_left()
    recorder = start_recorder("-o", tmp_path / "a.data", "--no-open")
    time.sleep(1.5)
    recorder.send_signal(number)
    assert recorder.wait() == status and what_could_be_left() == before
    result = report("triage", tmp_path / "a.data")
    assert result["trace"]["duration_ns"] > 1e9 and result["warnings"] == []


def test_a_killed_flight_recorder_leaves_nothing(tmp_path):
    before = what_could_be_left()
    recorder = start_recorder("-o", tmp_path, "--when", "10s")
    assert what_could_be_left() != before
    recorder.kill()
    recorder.communicate()
    time.sleep(1)
    assert what_could_be_left() == before and not list(tmp_path.iterdir())


def test_losses_are_counted_alike_by_the_recorder_and_in_its_file(tmp_path):
    recorder = start_recorder("-o", tmp_path / "a.data", "--buffer", 1, "--no-open")
    recorder.send_signal(signal.SIGSTOP)
    subprocess.run(["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=20000", "status=none"], check=True)
    recorder.send_signal(signal.SIGCONT)
    time.sleep(2)
    recorder.send_signal(signal.SIGINT)
    said, lost = recorder.communicate()[1], report("info", tmp_path / "a.data")["trace"]["lost_events"]
    assert lost > 10_000 and f"{lost:,} events lost" in said


@pytest.mark.parametrize(
    ("kind", "words"), [("lock", "rival chose to sleep"), ("disk", "for disk"), ("quota", "throttled")]
)
def test_a_stall_is_caught_and_explained(tmp_path, kind, words):
    with clerk(kind) as begin:
        recorder = start_recorder("-o", tmp_path / "a.data", "--when", "100ms", "--thread", "clerk", "--seconds", 60)
        begin()
        out, _ = recorder.communicate()
    assert out.startswith(f"{tmp_path}/a.data: clerk ") and words in out
    assert any(words in row["summary"] for row in report("triage", tmp_path / "a.data")["rows"])


def test_a_calm_machine_fires_nothing_until_a_signal_does(tmp_path):
    with clerk("calm") as begin:
        recorder = start_recorder("-o", tmp_path, "--when", "100ms", "--keep", "2s")
        begin()
        time.sleep(15)
        assert not list(tmp_path.iterdir())
        recorder.send_signal(signal.SIGUSR1)
        recorder.communicate()
    (path,) = tmp_path.iterdir()
    assert 1.8e9 < report("info", path)["trace"]["duration_ns"] < 3e9


def test_a_cpu_that_goes_and_comes_back_is_followed(tmp_path):
    recorder, online = (
        start_recorder("-o", tmp_path / "a.data", "--when", "5s"),
        Path("/sys/devices/system/cpu/cpu1/online"),
    )
    for state in "01":
        online.write_text(state)
    time.sleep(9)
    subprocess.run(["taskset", "--cpu-list", "1", "uname"], check=True)
    recorder.send_signal(signal.SIGUSR1)
    assert "ended early" not in recorder.communicate()[1]
    assert report("threads", tmp_path / "a.data", "--thread", "uname")["rows"][0]["switches"]
    subprocess.run(["perf", "script", "-f", "-i", tmp_path / "a.data"], capture_output=True, check=True)


def test_a_group_narrows_the_syscalls_that_the_kernel_records(tmp_path):
    (group := Path("/sys/fs/cgroup/narrow")).mkdir()
    recorder = start_recorder("-o", tmp_path / "a.data", "--when", "5s", "--group", "narrow")
    subprocess.run(["sh", "-c", f"echo 0 >{group}/cgroup.procs; exec uname"], check=True)
    subprocess.run(["id"], check=True)
    recorder.send_signal(signal.SIGUSR1)
    recorder.communicate()
    inside, outside = (report("events", tmp_path / "a.data", "--thread", name)["rows"] for name in ("uname", "id"))
    assert any("sys_enter" in row["name"] for row in inside)
    assert outside and not any("sys_enter" in row["name"] for row in outside)


def test_in_a_pid_namespace_it_still_leaves_its_own_calls_out(tmp_path):
    path, apart = tmp_path / "a.data", ["unshare", "--pid", "--fork", "--mount-proc"]
    assert start_recorder("-o", path, "--seconds", 1, "--no-open", before=apart).wait() == 0
    (row,) = report("threads", path, "--thread", "lttui-record")["rows"]
    assert row["switches"] and not report("events", path, "--thread", "lttui-record", "--name", "*sys_enter")["rows"]


def unmounted(*namespaces):
    return ["unshare", "--mount", *namespaces, "sh", "-c", 'umount /sys/kernel/tracing; exec "$@"', "-"]


@pytest.mark.parametrize(
    ("before", "words"),
    [
        (["setpriv", "--reuid=1234", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"], "sudo"),
        # The guest shares the host's files, so under Docker it is taken for a container.
        pytest.param(
            unmounted(), "mount -t tracefs", marks=pytest.mark.skipif(Path("/.dockerenv").exists(), reason="Docker")
        ),
        (unmounted("--pid", "--fork", "--mount-proc"), "container has no tracefs"),
        (["unshare", "--user", "--map-root-user"], "container may not"),
    ],
    ids=["user", "no-tracefs", "container", "user-namespace"],
)
def test_a_refusal_is_one_line_with_the_remedy(before, words):
    recorder = start_recorder("-o", "/tmp", "--seconds", 1, before=before)
    assert words in recorder.first_line and recorder.communicate() == ("", "") and recorder.returncode == 2


def test_lockdown_which_cannot_be_undone_and_so_comes_last(tmp_path):
    Path("/sys/kernel/security/lockdown").write_text("confidentiality")
    recorder = start_recorder("-o", tmp_path, "--seconds", 1)
    assert "locked down" in recorder.first_line and recorder.wait() == 2 and not list(tmp_path.iterdir())

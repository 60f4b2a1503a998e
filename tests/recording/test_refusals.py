"""What cannot be recorded gets one line, and leaves no file and no event."""

import errno
import os
import pkgutil
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest

from analyses.base.errors import TraceError


@pytest.fixture(autouse=True)
def leaves_nothing(kernel):
    yield
    assert not kernel.open_events and not list(Path().glob("lttui-*"))


@pytest.mark.parametrize(
    ("user", "number", "files", "words"),
    [
        (1000, errno.EACCES, {}, "run `sudo lttui record`"),
        (0, errno.EPERM, {".dockerenv": ""}, "--privileged"),
        (0, errno.EPERM, {"sys/kernel/security/lockdown": "none [confidentiality]"}, "lockdown=integrity"),
        (0, errno.EACCES, {}, "CAP_PERFMON"),
        (0, errno.EACCES, {"proc/sys/kernel/perf_event_paranoid": "3\n"}, "needs CAP_SYS_ADMIN, as kernel.perf_event"),
        (0, errno.ENOSYS, {}, "no perf events"),
        (0, errno.EMFILE, {}, "ulimit -n"),
        (0, errno.ENFILE, {}, "fs.file-max"),
        (0, errno.ENOMEM, {}, "free some memory"),
    ],
)
def test_the_kernel_refuses(lttui, kernel, root, monkeypatch, user, number, files, words):
    monkeypatch.setattr("os.geteuid", lambda: user)
    kernel.refusal = lambda _: number
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    assert words in lttui("record", "--when", "5ms").error


def fail_on(monkeypatch, target, ending, number):
    real = pkgutil.resolve_name(target)

    def failing(path, *more, **options):
        if str(path).endswith(ending):
            raise OSError(number, os.strerror(number))
        return real(path, *more, **options)

    monkeypatch.setattr(target, failing)


@pytest.mark.parametrize(
    ("target", "ending"),
    [
        ("builtins.open", "kallsyms"),
        ("builtins.open", "245/comm"),
        ("pathlib.Path.read_bytes", "header_page"),
        ("os.scandir", "task"),
        ("os.open", ".data"),
    ],
)
def test_a_lack_of_descriptors_is_neither_passed_over_nor_blamed_on_the_file(lttui, monkeypatch, target, ending):
    fail_on(monkeypatch, target, ending, errno.EMFILE)
    assert "Too many open files; raise `ulimit -n`" in lttui("record", "--level", "scheduler", "--seconds", 0.1).error


def test_a_helper_that_cannot_start_is_not_blamed_on_the_output(lttui, monkeypatch):
    fail_on(monkeypatch, "os.memfd_create", "lttui", errno.ENOMEM)
    assert "cannot record: Cannot allocate memory" in lttui("record", "--when", "5ms").error


@pytest.mark.parametrize("error", [TraceError("out of order"), OSError(errno.EIO, "out of order")])
def test_a_check_that_fails_is_no_all_clear(lttui, monkeypatch, error):
    monkeypatch.setattr("analyses.record.flight.watcher.RunningKernel", Mock(side_effect=error))
    result = lttui("record", "--when", "50ms", "--seconds", 1)
    assert result.status == 2 and "out of order" in result.err


def test_no_locked_memory_is_not_blamed_on_the_right_to_trace(lttui, kernel):
    kernel.locked_bytes = 0
    assert "ulimit -l" in lttui("record").error


def test_there_is_no_tracefs(lttui, root):
    shutil.rmtree(root / "sys/kernel/tracing")
    assert "mount -t tracefs" in lttui("record").error
    (root / "proc/filesystems").write_text("")
    assert "CONFIG_EVENT_TRACING" in lttui("record").error


def test_no_file_is_replaced(lttui):
    Path("a.data").write_text("mine")
    Path("link").symlink_to("nowhere")
    assert all("replaces no recording" in lttui("record", "-o", name).error for name in ("a.data", "link"))
    assert Path("a.data").read_text() == "mine" and not Path("nowhere").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-o missing/a.data", "no folder missing"),
        ("--when 50", "unit"),
        ("--when 0ms", "longer than 0"),
        ("--seconds nan", "--seconds"),
        ("--thread a", "narrow --when"),
        ("--count 2", "need --when"),
        ("-- no-such-program", "no such program"),
    ],
)
def test_bad_usage(lttui, options, words):
    assert words in lttui("record", *options.split()).error

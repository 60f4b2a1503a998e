"""What cannot be recorded gets one line, and leaves no file and no event."""

import errno
import shutil
from pathlib import Path

import pytest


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
        (0, errno.ENOSYS, {}, "no perf events"),
        (0, errno.EMFILE, {}, "ulimit -n"),
    ],
)
def test_the_kernel_refuses(lttui, kernel, root, monkeypatch, user, number, files, words):
    monkeypatch.setattr("os.geteuid", lambda: user)
    kernel.refusal = lambda _: number
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    assert words in lttui("record", "--when", "5ms").error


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

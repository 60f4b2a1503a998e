"""`lttui` with no argument offers the traces in this folder, and the live view."""

import os
import shutil

import pytest

from analyses.sources.finding import nearby
from tests.commands.conftest import lttui
from tests.support.needs import BUNDLED
from tests.support.terminal import LTTUI, Terminal

__all__ = ["lttui"]
ODD = "-[bold]a\x1b[31m\nb"


def dated(path, time):
    os.utime(path, (time, time))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "here").mkdir()
    shutil.copytree(BUNDLED / "switch-only", folder / "session")
    shutil.copy(BUNDLED / "perf-sched/perf.data", folder / ODD)
    for name in ("notes.txt", "trace.log", "photos.zip", "trace.zip"):
        (folder / name).write_text("no trace")
    (folder / "src").mkdir()
    (folder / "gone").symlink_to("nowhere")
    os.mkfifo(folder / "perf.fifo")
    for time, name in enumerate(("trace.zip", "session", ODD), 1):
        dated(folder / name, time)
    return folder


def started_in(folder, euid):
    """The live view is never started: it would record this machine."""
    script = (
        f"import os, tui.main, tui.commands.live as view; os.chdir({str(folder)!r}); os.geteuid = lambda: {euid}; "
        "view.live.callback = lambda **options: print('live, level', options['level']); tui.main.main()"
    )
    return Terminal([LTTUI[0], "-c", script], is_forked=True)


def test_traces_are_known_by_their_content_and_come_newest_first(folder):
    found = [(one.path.name, one.kind) for one in nearby.traces_in(folder).traces]
    assert found == [(ODD, "perf.data"), ("session", "CTF"), ("trace.zip", "archive")]
    assert [one.path for one in nearby.traces_in(folder / "session/kernel").traces] == [folder / "session/kernel"]


def test_among_many_files_only_the_likeliest_are_read(folder, monkeypatch):
    monkeypatch.setattr(nearby, "MOST_LOOKED_INTO", 5)
    dated((folder / ODD).rename(folder / "perf.data.old"), 0)
    for number in range(20):
        (folder / f"{number}.log").touch()
    offer = nearby.traces_in(folder)
    assert [one.path.name for one in offer.traces] == ["session", "trace.zip", "perf.data.old"]
    assert offer.passed_over == 20


def test_enter_opens_the_newest_and_its_name_stays_text(folder):
    with started_in(folder, os.geteuid()) as terminal:
        assert "-[bold]a\\x1b[31m" in terminal.wait_for("trace.zip").text
        assert terminal.type("\r").wait_for("rt-hog").type("q").status == 0 and terminal.is_restored


@pytest.mark.parametrize(("euid", "status", "said"), [(0, 0, b"live, level"), (1000, 2, b"run `sudo lttui live`")])
def test_the_live_view_is_offered_and_without_root_it_says_how_to_run_it(tmp_path, euid, status, said):
    with started_in(tmp_path, euid) as terminal:
        assert ("needs root" in terminal.wait_for("q quits").text) == bool(euid)
        assert terminal.type("\r").status == status and said in terminal.output[-200:]


def test_with_no_terminal_it_prints_help(lttui):
    result = lttui()
    assert result.status == 2 and "Usage:" in result.err

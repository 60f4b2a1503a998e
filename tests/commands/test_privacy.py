"""No file that lttui writes is more readable than the trace, or than the file that it replaces."""

import os
import shutil
import stat
import struct

import pytest

from tests.app.driver import Driver
from tests.commands.conftest import PROGRAM, TOUR
from tests.reading.test_cache import NOBODY, needs_root
from tests.recording.kernel import SAVED
from tests.support.forked import run_forked
from tui.state.bookmarks import Bookmarks

BRIEFLY = ["--begin", "1.9s", "--end", "2.2s"]


@pytest.fixture(autouse=True)
def usual_umask(monkeypatch):
    monkeypatch.delenv("SUDO_UID", raising=False)
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def trace(tmp_path):
    (tmp_path / "traces").mkdir()
    return shutil.copyfile(SAVED, tmp_path / "traces/a.data.zst")


@pytest.fixture
def exported_mode(lttui, tmp_path):
    def export(trace, output=tmp_path / "a.json"):
        assert lttui("export", trace, "--end", "1ms", "--force", "-o", output).status == 0
        return mode_of(output)

    return export


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(("mode", "folder_mode"), [(0o600, 0o700), (0o640, 0o750), (0o644, 0o755)])
def test_each_export_has_the_traces_readers(lttui, trace, tmp_path, mode, folder_mode):
    trace.chmod(mode)
    for name in ("a.json", "a.html", "a.parquet"):
        assert lttui("export", trace, *BRIEFLY, "-o", tmp_path / name).status == 0
    files = [tmp_path / "a.json", tmp_path / "a.html", *(tmp_path / "a.parquet").iterdir()]
    assert set(map(mode_of, files)) == {mode} and mode_of(tmp_path / "a.parquet") == folder_mode


@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_so_has_what_the_app_saves_and_bookmarks_are_private(trace, tmp_path, mode):
    trace.chmod(mode)
    with Driver(trace) as ui:
        ui.answer("Y", str(tmp_path / "a.txt")).answer("Y", str(tmp_path / "a.html")).answer("b", "here")
        assert mode_of(Bookmarks(ui.session.trace).path) == 0o600
    assert mode_of(tmp_path / "a.txt") == mode_of(tmp_path / "a.html") == mode


def test_a_comparison_with_a_private_baseline_is_private(trace, tmp_path):
    trace.chmod(0o600)
    with Driver(TOUR, baseline=trace) as ui:
        ui.press("9").answer("Y", str(tmp_path / "a.txt"))
    assert mode_of(tmp_path / "a.txt") == 0o600


@pytest.mark.parametrize(
    ("old", "of_trace", "new"), [(0o600, 0o644, 0o600), (0o644, 0o600, 0o600), (0o440, 0o644, 0o440)]
)
def test_force_widens_nothing(exported_mode, trace, tmp_path, old, of_trace, new):
    (tmp_path / "a.json").touch(old)
    trace.chmod(of_trace)
    assert exported_mode(trace) == new


def test_a_folder_that_guards_the_trace_counts_unless_it_guards_the_export_too(exported_mode, trace):
    trace.parent.chmod(0o700)
    assert (exported_mode(trace), exported_mode(trace, trace.with_name("a.json"))) == (0o600, 0o644)


def test_the_least_readable_file_of_a_trace_counts(exported_mode, tmp_path):
    copy = shutil.copytree(TOUR, tmp_path / "tour")
    next(copy.rglob("metadata")).chmod(0o600)
    assert exported_mode(copy) == 0o600


@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_an_archive_counts_and_not_its_copy_in_the_cache(exported_mode, trace, tmp_path, mode):
    archive = shutil.make_archive(tmp_path / "packed", "tar", trace.parent)
    os.chmod(archive, mode)  # noqa: PTH101
    assert exported_mode(archive) == mode


def test_a_trace_from_a_pipe_gives_a_private_file(trace, tmp_path):
    command = [*PROGRAM, "export", "-", "--end", "1ms", "-o", tmp_path / "a.json"]
    assert run_forked(command, trace.read_bytes()).returncode == 0
    assert mode_of(tmp_path / "a.json") == 0o600


def test_with_an_acl_the_groups_bits_prove_nothing(exported_mode, trace):
    entries = [(0x01, 6, -1), (0x02, 4, NOBODY), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]  # u:nobody:r, g::-
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(trace, "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("this file system has no ACLs")
    assert (mode_of(trace), exported_mode(trace)) == (0o640, 0o600)


@needs_root
def test_another_group_does_not_get_the_traces_groups_rights(exported_mode, trace):
    os.chown(trace, -1, NOBODY)
    trace.chmod(0o640)
    assert exported_mode(trace) == 0o600


@needs_root
@pytest.mark.parametrize(("mode", "caller", "owner"), [(0o600, "", 0), (0o600, NOBODY, NOBODY), (0o644, "", NOBODY)])
def test_root_hands_a_file_only_to_a_reader_or_the_caller(
    exported_mode, trace, tmp_path, monkeypatch, mode, caller, owner
):
    os.chown(tmp_path, NOBODY, NOBODY)
    trace.chmod(mode)
    monkeypatch.setenv("SUDO_UID", str(caller))
    exported_mode(trace)
    assert (tmp_path / "a.json").stat().st_uid == owner

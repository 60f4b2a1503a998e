"""Whatever happens to the cache or to lttui itself, the result is right or an error, and the next run works."""

import os
import shutil
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from analyses.base.errors import TraceError
from analyses.base.folders import cache_folder, remove_tree
from analyses.index.cache import Cache
from analyses.index.format import Entry
from analyses.index.store import load_index
from analyses.locating import Options
from analyses.opening import open_trace
from tests.reading.common import listed, lttui, opened, patch, refusal, spans, write_busy
from tests.support.forked import run_forked

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act for another user")


@pytest.fixture
def kernel(tmp_path):
    return write_busy(tmp_path / "trace", rounds=1000).kernel


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def kinds(cache):
    return sorted(path.name.partition("-")[0] for path in cache.iterdir())


def threads(path, cache, **limits):
    return lttui("threads", path, "--json", "--cache-dir", cache, **limits)


def test_an_index_is_private_and_used_again_until_the_trace_changes(kernel, cache):
    def is_indexed():
        fractions = []
        open_trace(kernel, Options(cache), fractions.append)
        return bool(fractions)

    assert [is_indexed(), is_indexed()] == [True, False]
    assert {path.stat().st_mode & 0o777 for path in (cache, *cache.iterdir())} == {0o700}
    patch(kernel / "c_0", 0, b"oops")
    assert is_indexed()


def test_a_write_that_fails_is_one_line_and_leaves_nothing(kernel, cache):
    assert "no room for the index" in refusal(threads(kernel, cache, fsize=2000))
    assert kinds(cache) == []
    assert threads(kernel, cache).returncode == 0


def test_free_space_is_checked_first(kernel, cache, monkeypatch):
    usage = shutil.disk_usage(kernel)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(TraceError, match=r"the index needs about 0.2 MiB, and .*cache has 0.0 MiB free"):
        opened(kernel, cache_dir=cache)


def test_an_unwritable_cache_gives_the_same_result_and_a_note(kernel, cache):
    cache.write_text("a file, which not even root can make a folder in")
    trace = opened(kernel, cache_dir=cache / "lttui")
    assert spans(trace) == spans(opened(kernel))
    assert trace.notes[0].startswith(f"cannot write to the cache {cache}/lttui")


def rot(path, at=20):
    """Change a byte as a bad disk does, leaving the size and the times."""
    status = path.stat()
    patch(path, at, bytes([path.read_bytes()[at] ^ 1]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def rot_first_thread(path):
    first_block = load_index(path.parent).array("thread")[0]
    rot(path, int(first_block[Entry.columns.index("offset")]) + 20)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("manifest", rot),
        ("arrays", rot),
        ("blocks", rot_first_thread),
        ("blocks", Path.unlink),
        ("blocks", lambda p: os.truncate(p, 9)),
    ],
)
def test_a_corrupt_index_is_built_again(kernel, cache, name, damage):
    command = "explain", kernel, "--thread", "100", "--json", "--cache-dir", cache
    expected = lttui(*command).stdout
    [file] = cache.glob(f"index-*/{name}")
    good = file.read_bytes()
    damage(file)
    done = lttui(*command)
    assert (done.returncode, done.stdout, file.read_bytes()) == (0, expected, good)


def test_an_unpacked_archive_that_lost_a_file_is_unpacked_again(kernel, cache, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "ticket", "gztar", kernel))
    opened(archive, cache_dir=cache)
    next(cache.glob("files-*/c_1")).unlink()
    assert opened(archive, cache_dir=cache).event_count == 8000


KILLED_WHILE_INDEXING = """
import os, pathlib, sys
from analyses.locating import Options
from analyses.opening import open_trace
open_trace(pathlib.Path(sys.argv[1]), Options(pathlib.Path(sys.argv[2])), lambda fraction: os.kill(os.getpid(), 9))
"""


def test_the_run_after_a_kill_works_and_clears_up(kernel, cache):
    killed = run_forked([sys.executable, "-c", KILLED_WHILE_INDEXING, kernel, cache])
    assert (killed.returncode, kinds(cache)) == (-signal.SIGKILL, ["draft"])
    assert spans(opened(kernel, cache_dir=cache)) == spans(opened(kernel))
    assert kinds(cache) == ["index"]


def test_a_process_that_finishes_first_does_not_disturb_one_that_is_indexing(kernel, cache):
    others = []
    trace = open_trace(kernel, Options(cache), lambda _: others.append(lttui("info", kernel, "--cache-dir", cache)))
    assert {other.returncode for other in others} == {0}
    assert (spans(trace), kinds(cache)) == (spans(opened(kernel)), ["index"])


def test_processes_that_start_together_agree(kernel, cache):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: threads(kernel, cache), range(3)))
    assert {(done.returncode, done.stdout) for done in results} == {(0, threads(kernel, cache).stdout)}
    assert kinds(cache) == ["index"]


def test_the_entries_that_were_used_longest_ago_are_evicted(cache):
    names = [f"index-{number:032x}" for number in range(4)]

    def add(name):
        with Cache(cache, limit=35_000).draft(name) as draft:
            (draft / "data").write_bytes(bytes(10_000))

    for age, name in enumerate(names[:3]):
        add(name)
        os.utime(cache / name, (age, age))
    (cache / "notes").write_bytes(bytes(50_000))
    assert Cache(cache).find(names[0])
    add(names[3])
    assert sorted(path.name for path in cache.iterdir()) == [names[0], names[2], names[3], "notes"]


@pytest.fixture
def deepen():
    """Makes folders 1,200 deep, and removes them, which pytest could not."""
    tops = []

    def make(folder):
        tops.append(folder / "d")
        for _ in range(1200):
            (folder := folder / "d").mkdir(parents=True)
        return folder

    yield make
    for top in filter(Path.exists, tops):
        remove_tree(top)


def test_an_entry_of_any_depth_is_cleared_and_no_link_is_followed(kernel, cache, deepen):
    (deepen(cache / "draft-lttui-12345678") / "link").symlink_to(kernel)
    assert "1 entry" in lttui("cache", "--cache-dir", cache).stdout
    assert (lttui("cache", "clear", "--cache-dir", cache).returncode, kinds(cache)) == (0, [])
    assert (kernel / "metadata").exists()


def test_a_trace_opens_at_any_depth(kernel, deepen):
    kernel.rename(deepen(kernel.parent) / "kernel")
    assert opened(kernel.parent).event_count == 8000


def test_an_open_trace_is_not_evicted(kernel, cache, tmp_path):
    trace = opened(Path(shutil.make_archive(tmp_path / "ticket", "zip", kernel)), cache_dir=cache, cache_limit=0)
    assert lttui("cache", "clear", "--cache-dir", cache).returncode == 0
    assert (kinds(cache), len(listed(trace))) == (["files", "index"], 8000)


@needs_root
def test_under_sudo_the_user_s_own_cache_is_left_alone(tmp_path, monkeypatch):
    os.chown(tmp_path, NOBODY, NOBODY)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert not cache_folder().is_relative_to(tmp_path)


@needs_root
def test_under_sudo_a_cache_named_in_the_user_s_home_belongs_to_the_user(kernel, tmp_path):
    (home := tmp_path / "home").mkdir()
    os.chown(home, NOBODY, NOBODY)
    opened(Path(shutil.make_archive(tmp_path / "ticket", "zip", kernel)), cache_dir=home / "new/cache")
    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in home.rglob("*")} == {(NOBODY, NOBODY)}


@pytest.fixture
def shared_folder():
    """Root may read and write anything, so a test run as root goes on as another user."""
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        opened(write_busy(Path(folder, "warm-up")).kernel).event_reader  # noqa: B018 (imports, while they are readable)
        Path(folder).chmod(0o777)
        os.seteuid(user or NOBODY)
        yield Path(folder)
        os.seteuid(user)


def test_a_read_only_trace_opens_and_an_unreadable_one_says_what_to_do(shared_folder):
    kernel = write_busy(shared_folder / "trace").kernel
    for path in (*kernel.iterdir(), kernel):
        path.chmod(0o500)
    assert opened(kernel, cache_dir=shared_folder / "cache").event_count == 800
    for path in (kernel / "c_1", kernel):
        path.chmod(0)
        with pytest.raises(TraceError, match=f"^{path}: permission denied; run lttui with sudo"):
            opened(kernel.parent, cache_dir=shared_folder / "cache")


def test_an_unreadable_folder_beside_a_trace_is_named(shared_folder):
    write_busy(shared_folder / "trace")
    (locked := shared_folder / "trace/chunk-2").mkdir(0)
    notes = opened(locked.parent, cache_dir=shared_folder / "cache").notes
    assert notes == [f"skipped: {locked} cannot be read (Permission denied)"]

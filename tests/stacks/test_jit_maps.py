"""Where a JIT's map is found, and when it is not believed."""

import os
import time

import pytest

from analyses.queries.stacks.tallies import tallies
from analyses.symbols import jit
from analyses.symbols.frame import hint, names_of
from analyses.symbols.running import Running, running
from analyses.symbols.search_path import booted_ns
from tests.reading.common import opened
from tests.reading.test_cache import NOBODY, needs_root
from tests.stacks.test_user_names import BASE, named
from tests.support.needs import trace_path
from tests.support.perfdata_writer import mapping

CODE = mapping(100, BASE, 1 << 20, "//anon")
HERE = os.uname().nodename, os.uname().release
MINUTE = 60 * 10**9


@pytest.fixture
def live_map(tmp_path_factory, monkeypatch):
    """In a stand-in for /tmp. Its process has ended."""
    (folder := tmp_path_factory.mktemp("machine") / "tmp").mkdir()
    folder.chmod(0o1777)
    monkeypatch.setattr(jit, "LIVE_FOLDER", folder)
    monkeypatch.setattr(jit, "running", lambda _: None)
    (folder / "perf-100.map").write_text(f"{BASE:x} 20 render\n")
    return folder / "perf-100.map"


def of_this_boot(folder):
    return named(folder, [BASE + 4], CODE, host=(*HERE, time.time_ns()))


def test_javas_map_in_the_symfs_beside_a_trace(tmp_path):
    (tmp_path / "symfs/tmp").mkdir(parents=True)
    lines = [f"{BASE + 0x20 * n:#018x} {0x20:#018x} void Shop.{name}()\n" for n, name in enumerate(["buy", "sell"])]
    (tmp_path / "symfs/tmp/perf-100.map").write_text("".join(lines))
    assert named(tmp_path, [BASE + 0x20] * 2, CODE) == (["void Shop.sell()", "void Shop.buy()"], "")


def test_a_real_jvms_frames_have_names():
    trace = opened(trace_path("field/fs-frozen"))
    stacks = [tally.stack for tally in tallies(trace, trace.whole)]
    assert any("SocketDispatcher.read0" in name for stack in stacks for name in names_of(stack)), hint(stacks)


def test_this_boots_map_serves_only_this_machines_trace(tmp_path, live_map):
    assert of_this_boot(tmp_path) == (["render"], "")
    assert "was not found" in named(tmp_path, [BASE + 4], CODE)[1]


@pytest.mark.parametrize("is_beside", [False, True])
def test_a_map_from_before_this_boot_names_nothing(tmp_path, live_map, is_beside):
    os.utime(live_map, ns=(0, booted_ns() - MINUTE))
    names, said = of_this_boot(live_map.parent if is_beside else tmp_path)
    assert names == [hex(BASE + 4)] and "before this boot" in said


@needs_root
@pytest.mark.parametrize("is_beside", [False, True])
def test_nor_does_another_users_unless_the_process_is_theirs(tmp_path, live_map, monkeypatch, is_beside):
    folder = live_map.parent if is_beside else tmp_path
    os.chown(live_map, NOBODY, NOBODY)
    names, said = of_this_boot(folder)
    assert names == [hex(BASE + 4)] and "another user" in said
    monkeypatch.setattr(jit, "running", lambda _: Running(NOBODY, booted_ns(), 100, live_map.parents[1]))
    assert of_this_boot(folder)[0] == ["render"]


@needs_root
def test_nor_does_a_symfs_that_another_user_put_in_tmp(live_map):
    (planted := live_map.parent / "symfs/tmp").mkdir(parents=True)
    live_map.rename(planted / live_map.name)
    assert of_this_boot(live_map.parent)[0] == ["render"]
    os.chown(planted.parent, NOBODY, NOBODY)
    assert of_this_boot(live_map.parent)[0] == [hex(BASE + 4)]


@pytest.mark.parametrize(("started", "written", "words"), [(0, -2, "an earlier process"), (60, 61, "a later process")])
def test_nor_does_that_of_another_process_with_the_id(tmp_path, live_map, monkeypatch, started, written, words):
    now = time.time_ns()
    monkeypatch.setattr(jit, "running", lambda _: Running(0, now + started * 10**9, 100, live_map.parents[1]))
    os.utime(live_map, ns=(0, now + written * 10**9))
    names, said = of_this_boot(tmp_path)
    assert names == [hex(BASE + 4)] and words in said


def test_proc_gives_a_processs_owner_and_start():
    owner, started_ns, *_ = running(os.getpid())
    assert owner == os.geteuid() and booted_ns() <= started_ns <= time.time_ns()

"""A recording with stacks names its user frames anywhere, whatever has become of their files."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from analyses.record.perf_file import padded, record
from analyses.record.stacks.code_watch import CodeWatch
from analyses.record.stacks.copying import Ration
from analyses.record.system import System
from analyses.sources.formats.perfdata.abi import Misc, PerfRecord
from tests.support.elf_writer import BASE, TEXT, elf, jitdump, loaded_bytes
from tests.support.needs import program

pytestmark = pytest.mark.usefixtures("kernel")
BUILD_ID, JIT, SECOND = "ab" * 20, 0x7F0000000000, 10**9
APP = elf({}, [("serve", TEXT, 16), ("secret_plan", TEXT + 16, 16)], BUILD_ID)
WORKER, FRAMES = 245, "render;serve;"
RECORD = "record", "--level", "stacks", "--no-open", "-o", "a.data"


def place(path):
    return f"{BASE:x}-{BASE + loaded_bytes(APP):x} r-xp 00000000 00:2a {path.stat().st_ino} /bin/app\n"


@pytest.fixture
def container(root, kernel):
    """`worker` runs in it as process 1. Each of its switches is in `serve`, under a JIT's `render`."""
    inside, own = root / "container", root / f"proc/{WORKER}"
    files = {inside / "bin/app": APP, inside / "tmp/perf-1.map": b"%x 20 render\n" % JIT}
    files |= {own / "ns/mnt": b"", root / "proc/self/ns/mnt": b"", own / "status": b"NSpid:\t245\t1\n"}
    for path, content in (files | {own / "stat": b"245 (worker)" + b" 0" * 20}).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    (own / "maps").write_text(place(inside / "bin/app") + f"{JIT:x}-{JIT + 4096:x} rwxp 00000000 00:00 0\n")
    (own / "root").symlink_to(inside)
    (root / "proc/self/root").symlink_to(root)
    kernel.add_chains(WORKER, [TEXT + 4, JIT + 4])
    return inside


def remove(container):
    shutil.rmtree(container)
    shutil.rmtree(container.with_name("proc") / str(WORKER))


def stacks(lttui, *options):
    return lttui("stacks", "a.data", "--thread", "worker", "--folded", *options)


def held_files(container):
    return [link for link in Path("/proc/self/fd").iterdir() if str(container) in os.path.realpath(link)]


@pytest.mark.parametrize("options", [["--seconds", 3], ["--when", "50ms"]])
def test_a_container_that_goes_during_the_recording_has_its_names(lttui, kernel, container, options):
    kernel.happenings = [(SECOND, lambda: remove(container))]
    result = lttui(*RECORD, *options)
    assert result.status == 0 and FRAMES in stacks(lttui).out and not held_files(container)


def test_perf_reads_it(lttui, container):
    lttui(*RECORD, "--seconds", 1)
    printed = subprocess.run([program("perf"), "script", "-i", "a.data"], capture_output=True, text=True, check=True)
    assert "(/bin/app)" in printed.stdout


def test_a_jitdump_keeps_its_times(lttui, kernel, container):
    written = [(0, 1, JIT, 32, "before"), (kernel.started + SECOND, 2, JIT, 32, "after")]
    (dump := container / "tmp/jit-1.dump").write_bytes(jitdump(written))
    with (container.with_name("proc") / f"{WORKER}/maps").open("a") as maps:
        maps.write(f"1000-2000 r-xp 00000000 00:2a {dump.stat().st_ino} /tmp/jit-1.dump\n")
    kernel.happenings = [(SECOND, lambda: remove(container))]
    lttui(*RECORD, "--seconds", 3)
    early, late = stacks(lttui, "--end", "900ms").out, stacks(lttui, "--begin", "2.3s").out
    assert ("before" in early, "after" in early, "before" in late, "after" in late) == (True, False, False, True)


def test_a_map_that_is_written_as_its_process_ends_is_read(lttui, kernel, container):
    (container / "tmp/perf-1.map").rename(container / "later")

    def end():
        (container / "later").rename(container / "tmp/perf-1.map")
        (container / "tmp").rename(container.with_name("unmounted"))
        remove(container)

    kernel.happenings = [(SECOND, end)]
    lttui(*RECORD, "--seconds", 2)
    assert FRAMES in stacks(lttui).out


def test_a_file_that_is_written_over_lends_no_names(lttui, kernel, container):
    def replace():
        (container / "bin/app").write_bytes(elf({}, [("other", TEXT, 16)], "cd" * 20))
        os.utime(container / "bin/app", ns=(0, 0))

    kernel.happenings = [(SECOND, replace)]
    lttui(*RECORD, "--seconds", 2)
    assert "render;app+0x1004;" in stacks(lttui).out


@pytest.mark.parametrize(("limit", "value"), [("MOST_SECONDS", -1), ("MOST_BYTES", 1)])
def test_past_its_budget_it_says_so_and_the_binary_still_serves(lttui, container, monkeypatch, limit, value):
    monkeypatch.setattr(f"analyses.record.stacks.user_names.{limit}", value)
    assert "some need their binaries" in lttui(*RECORD, "--seconds", 1).err
    assert FRAMES in stacks(lttui, "--symfs", container).out


def test_damaged_names_are_not_used(lttui, container):
    lttui(*RECORD, "--seconds", 1)
    Path("a.data").write_bytes(Path("a.data").read_bytes()[:-1] + b"?")
    assert "app+0x1004;" in stacks(lttui).out


def note(kind, body, time, misc=Misc.USER):
    return record(kind, body + struct.pack("=8xQ16x", time), misc)


def maps_app(pid, time, build_id=BUILD_ID):
    body = struct.pack("=IIQQQB3x20s8x", pid, pid, BASE, 4096, 0, 20, bytes.fromhex(build_id)) + padded(b"/bin/app")
    return note(PerfRecord.MMAP2, body, time, Misc.USER | Misc.HAS_BUILD_ID)


def forks(parent, child, time):
    return note(PerfRecord.FORK, struct.pack("=IIIIQ", child, parent, child, parent, time), time)


@pytest.fixture
def watch(root, container):
    watch = CodeWatch(System(root))
    yield watch
    watch.close()


def test_a_process_that_has_already_ended_had_its_parents_root(watch):
    watch.follow([maps_app(WORKER, 1, "cd" * 20)], SECOND)
    assert not watch.reach().files
    watch.follow([maps_app(300, 3), forks(WORKER, 300, 2)], SECOND)
    assert [held.handle.link.read_bytes() for held in watch.reach().files.values()] == [APP]


def test_files_are_let_go_once_no_process_in_the_history_needs_them(watch, root, container):
    (root / "proc/300").mkdir()
    watch.follow([maps_app(WORKER, 1), forks(WORKER, 300, 2)], SECOND)
    remove(container)
    watch.follow([], 10 * SECOND)
    watch.forget_before(11 * SECOND)
    (root / "proc/300").rmdir()
    watch.follow([], 20 * SECOND)
    watch.forget_before(19 * SECOND)
    assert len(held_files(container)) == 2
    watch.forget_before(21 * SECOND)
    assert not held_files(container) and not watch.reach().files


def test_no_more_files_are_held_than_there_is_room_for(root, container, monkeypatch):
    monkeypatch.setattr("analyses.record.stacks.code_watch._MOST_FILES", 1)
    (watch := CodeWatch(System(root))).follow([maps_app(WORKER, 1)], SECOND)
    assert len(held_files(container)) == 1
    watch.close()


def test_stacks_are_copied_only_on_request(lttui, kernel, container):
    def copy_sizes():
        content = Path("a.data").read_bytes()
        entry_bytes, first, size = struct.unpack_from("=3Q", content, 16)
        Path("a.data").unlink()
        return [struct.unpack_from("=I", content, at + 88)[0] for at in range(first, first + size, entry_bytes)]

    assert "copies" not in lttui(*RECORD, "--seconds", 0.1).err and not any(copy_sizes())
    assert "copies of stacks" in lttui(*RECORD, "--seconds", 0.1, "--copy-stacks", 8).err
    assert list(filter(None, copy_sizes())) == [8192, 8192]
    assert "needs --level stacks" in lttui("record", "--level", "full", "--copy-stacks", 8).err


def test_copies_of_switches_pause_while_the_recording_is_over_its_budget(lttui, kernel, container, monkeypatch):
    enabled = []
    kernel.happenings = [(time, lambda: enabled.append(len(kernel._enabled))) for time in (0, 2 * SECOND)]
    monkeypatch.setattr("analyses.record.stacks.copying.USUAL_BYTES_PER_S", 10_000)
    assert "too fast to copy" in lttui(*RECORD, "--seconds", 2.5, "--copy-stacks", 1).err
    assert enabled[0] - enabled[1] == 4


def test_they_go_on_once_it_is_back_within_it():
    ration = Ration(1000)
    changes = [ration.spend(size, SECOND // 4) for size in (250, 500, 1, 10**6, 0, 0, 0)]
    assert changes == [False, False, False, True, False, False, True] and ration.paused_ns == 3 * SECOND // 4

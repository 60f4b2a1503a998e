"""Files inside a process's own namespaces."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from analyses.symbols.places import Handle, Place
from tests.reading.test_cache import needs_root
from tests.stacks.test_jit_maps import CODE, HERE
from tests.stacks.test_user_names import BASE, build, install, named
from tests.support.needs import program
from tests.support.perfdata_writer import execs, forks, mapping
from tests.support.tracepoints import MS, START


def just_now():
    return *HERE, time.time_ns() + 10**8


@pytest.mark.parametrize("target", ["/real", "../../../real", "/opt/../real"])
def test_a_link_in_a_root_leads_to_that_roots_file(tmp_path, library, target):
    install(tmp_path, library.path, "real/libapp.so")
    (tmp_path / "symfs/opt").mkdir()
    (tmp_path / "symfs/opt/lib").symlink_to(target)
    assert named(tmp_path, [library.at("shown")], library.mapped("/opt/lib/libapp.so"))[0] == ["shown"]


def test_a_link_out_of_a_copied_root_serves_only_with_a_build_id(tmp_path, library):
    (tmp_path / "symfs/opt").mkdir(parents=True)
    (tmp_path / "symfs/opt/libapp.so").symlink_to(library.path)
    assert named(tmp_path, [library.at("shown")], library.mapped())[0] == [library.offset("shown")]
    assert named(tmp_path, [library.at("shown")], library.mapped(build_id=library.build_id))[0] == ["shown"]


@pytest.mark.parametrize("path", ["loop", "pipe", "to-pipe", "", "folder/..", "a\0b"])
def test_a_root_gives_only_its_regular_files(tmp_path, path):
    (tmp_path / "loop").symlink_to("/loop")
    (tmp_path / "to-pipe").symlink_to("/pipe")
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match=r"not a regular file|Too many levels"):
        Place(tmp_path, path).open()


def test_the_kernels_files_are_not_opened_under_any_name():
    for source in (Place(Path("/"), "proc/version"), Place(Path("/proc"), "version"), Handle(Path("/proc/version"))):
        with pytest.raises(OSError, match="not a regular file"):
            source.open()


def test_the_root_beside_the_trace_serves_for_what_the_given_one_lacks(tmp_path, library):
    install(tmp_path, library.path)
    (tmp_path / "other").mkdir()
    assert named(tmp_path, [library.at("shown")], library.mapped(), symfs=tmp_path / "other")[0] == ["shown"]


def test_a_processs_root_holds_no_copies_so_its_file_must_be_the_one_that_was_mapped(tmp_path, library):
    def names(inode):
        note, host = library.mapped(library.path, inode=inode), ("pod", "6.1", just_now()[2])
        return named(tmp_path, [library.at("shown")], note, host=host, symfs=Path("/proc/self/root"))[0]

    assert (names(library.path.stat().st_ino), names(1)[0].partition("+")[0]) == (["shown"], library.path.name)


def test_the_build_id_that_perf_took_from_the_hosts_file_lends_a_container_no_names(tmp_path, library):
    def names(inode):
        note, ids = library.mapped(library.path, inode=inode), [(str(library.path), library.build_id)]
        return named(tmp_path, [library.at("shown")], note, host=just_now(), build_ids=ids)[0]

    assert (names(library.path.stat().st_ino), names(1)[0].partition("+")[0]) == (["shown"], library.path.name)


@pytest.fixture
def container(tmp_path):
    """The id, on the host, of a process that is number 1 to itself, and has a /tmp of its own."""
    script = "mount -t tmpfs none /tmp && read -r pid _ </proc/self/stat && echo $pid && read -r _"
    command = [program("unshare"), "--mount", "--pid", "--fork", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield int(process.stdout.readline() or pytest.skip("namespaces are forbidden here"))


@needs_root
def test_a_running_containers_binary_and_map_are_found_with_no_option(tmp_path, library, container):
    inside = Path(f"/proc/{container}/root/tmp")
    shutil.copy(library.path, inside / "libapp.so")
    (inside / "perf-1.map").write_text(f"{BASE - 4096:x} 20 render\n")
    (inside / f"perf-{container}.map").write_text(f"{BASE - 4096:x} 20 another's\n")
    notes = (
        library.mapped("/tmp/libapp.so", container, build_id=library.build_id),
        mapping(container, BASE - 4096, 4096, "//anon"),
    )
    arguments = [library.at("hidden"), BASE - 4090], *notes
    for symfs in (None, inside.parent):
        assert named(tmp_path, *arguments, process=container, host=(*HERE, time.time_ns()), symfs=symfs) == (
            ["hidden", "render"],
            "",
        )
    (inside / f"perf-{container}.map").write_text(f"{BASE << 1:x} 20 another's\n")
    assert named(tmp_path, *arguments, process=container, symfs=inside.parent)[0] == ["hidden", "render"]
    shutil.copy(build(tmp_path, 2).path, inside / "libapp.so")
    assert named(tmp_path, *arguments, process=container, host=just_now())[0][0] == library.offset("hidden")


def test_a_deleted_program_is_read_through_the_process_that_runs_it(tmp_path, library, monkeypatch):
    monkeypatch.setattr("analyses.symbols.running.PROC", tmp_path / "proc")
    (tmp_path / "proc/100/root").mkdir(parents=True)
    with Path(shutil.copy(library.path, tmp_path / "old")).open("rb") as held:
        host = just_now()
        (tmp_path / "old").unlink()
        (tmp_path / "proc/100/exe").symlink_to(f"/proc/self/fd/{held.fileno()}")
        note = library.mapped("/opt/libapp.so (deleted)", inode=os.fstat(held.fileno()).st_ino)
        assert named(tmp_path, [library.at("hidden")], note, host=host)[0] == ["hidden"]


@pytest.mark.parametrize(
    ("others", "maps", "is_named"),
    [
        ([], {2: BASE << 1}, True),
        ([forks(100, 7, START), execs(7, START + MS)], {}, True),
        ([forks(100, 7, START)], {}, False),
        ([mapping(7, BASE, 4096, "//anon")], {}, False),
        ([], {2: BASE + 64}, False),
    ],
)
def test_a_map_in_a_copied_root_is_that_of_the_only_process_that_it_fits(tmp_path, others, maps, is_named):
    (tmp_path / "symfs/tmp").mkdir(parents=True)
    for inner, start in {1: BASE, **maps}.items():
        (tmp_path / f"symfs/tmp/perf-{inner}.map").write_text(f"{start:x} 20 render\n")
    assert named(tmp_path, [BASE + 4], CODE, *others)[0] == ["render" if is_named else hex(BASE + 4)]

"""The recorder's notes of descriptors and disks."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from analyses import open_trace
from analyses.record.notes import descriptors
from analyses.record.notes.descriptors import Census
from analyses.record.system import System
from tests.reading.common import opened
from tests.support.needs import program

pytestmark = pytest.mark.skipif(sys.byteorder == "big", reason="the addresses are a little-endian machine's")
_NOWHERE = "00000000:0000"


def holds(root, pid, targets, namespace=1):
    for folder in ("fd", "fdinfo", "ns", "net"):
        (root / f"proc/{pid}/{folder}").mkdir(parents=True, exist_ok=True)
    (root / f"proc/{pid}/ns/net").symlink_to(f"net:[{namespace}]")
    for fd, target in targets.items():
        (root / f"proc/{pid}/fd/{fd}").symlink_to(target)


def lists(root, pid, table, *sockets):
    rest = "00000000:00000000 00:00000000 00000000     0        0"
    lines = (
        f"   0: {local} {peer} {state} {rest} {inode} 1 0000000000000000\n" for local, peer, state, inode in sockets
    )
    (root / f"proc/{pid}/net/{table}").write_text("  sl  local_address rem_address   st\n" + "".join(lines))


def census(root):
    taken = Census(System(root), True)
    while not taken.is_done:
        taken.step()
    return taken


def test_sockets_have_their_addresses_and_each_namespace_its_own_listeners(tmp_path):
    holds(tmp_path, 10, {3: "socket:[1]", 4: "socket:[2]", 5: "socket:[3]", 6: "socket:[4]", 7: "socket:[99]"})
    holds(tmp_path, 20, {3: "socket:[5]"}, namespace=2)
    lists(tmp_path, 10, "tcp", ("00000000:1538", _NOWHERE, "0A", 1), ("0703000A:1538", "0803000A:9C40", "01", 2))
    lists(tmp_path, 10, "tcp6", (f"{'0' * 24}01000000:0050", f"{'0' * 16}FFFF00000100007F:0051", "01", 3))
    lists(tmp_path, 10, "udp", ("0100007F:0035", _NOWHERE, "07", 4))
    lists(tmp_path, 20, "tcp", ("0903000A:1538", "0803000A:0050", "01", 5))
    assert sorted((*note[1:9], note.name) for note in census(tmp_path).notes) == [
        (10, 3, "", "tcp", "0.0.0.0:5432", "", True, False, ":5432"),
        (10, 4, "", "tcp", "10.0.3.7:5432", "10.0.3.8:40000", False, True, "10.0.3.8:40000"),
        (10, 5, "", "tcp", "[::1]:80", "127.0.0.1:81", False, False, "127.0.0.1:81"),
        (10, 6, "", "udp", "127.0.0.1:53", "", False, False, "127.0.0.1:53"),
        (10, 7, "socket:[99]", "", "", "", False, False, "socket:[99]"),
        (20, 3, "", "tcp", "10.0.3.9:5432", "10.0.3.8:80", False, False, "10.0.3.8:80"),
    ]


def test_the_kernels_own_list_tells_the_ends_of_a_unix_socket_apart(tmp_path):
    path = str(tmp_path / "a b")
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as client:
        listener.bind(path)
        listener.listen()
        client.connect(path)
        with listener.accept()[0] as accepted:
            links = (Path(f"/proc/self/fd/{one.fileno()}").readlink() for one in (listener, client, accepted))
            holds(tmp_path, 10, dict(enumerate(links)))
            (tmp_path / "proc/10/net/unix").symlink_to("/proc/self/net/unix")
            notes = sorted(census(tmp_path).notes, key=lambda note: note.fd)
    told = [(note.protocol, note.path, note.is_listening, note.is_accepted) for note in notes]
    assert told == [("unix", path, True, False), ("unix", "", False, False), ("unix", path, False, True)]


def test_a_process_with_very_many_descriptors_crowds_out_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(descriptors, "_MOST_BYTES", 20_000)
    holds(tmp_path, 10, dict.fromkeys(range(1000), "pipe:[7]"))
    holds(tmp_path, 20, {3: "/srv/wal"})
    taken = census(tmp_path)
    assert taken.is_partial and len(taken.notes) < 500 and "/srv/wal" in {note.path for note in taken.notes}


def test_in_a_pid_namespace_nothing_is_noted(tmp_path):
    holds(tmp_path, 10, {3: "/srv/wal"})
    (tmp_path / "proc/self/ns").mkdir(parents=True)
    (tmp_path / "proc/self/ns/pid").symlink_to("pid:[1]")
    assert not census(tmp_path).notes


def test_the_file_has_notes_from_both_ends_and_perf_still_reads_it(lttui, kernel, root):
    holds(root, 245, {7: "/srv/\udcff\x1b"})
    (root / "proc/245/fdinfo/7").write_text("pos:\t0\nino:\t12\n")
    kernel.happenings = [(10**9, lambda: shutil.copy("a.data", "killed.data"))]
    lttui("record", "--seconds", 1.5, "--no-open", "-o", "a.data")
    trace = opened(Path("a.data"))
    first, last = trace.descriptors
    assert first.time <= 0 and last.time >= trace.whole.end and opened(Path("killed.data")).descriptors == [first]
    assert (first.pid, first.fd, first.path, first.inode) == (245, 7, "/srv/\ufffd\\x1b", 12)
    printed = subprocess.run([program("perf"), "script", "-i", "a.data"], capture_output=True, check=True)
    assert len(printed.stdout.splitlines()) == kernel.played and not printed.stderr


def test_the_buffers_are_emptied_while_it_takes_notes(lttui, kernel, root, monkeypatch):
    monkeypatch.setattr("analyses.record.notes.descriptors.STEP_PAUSE_S", 0.1)
    holds(root, 245, dict.fromkeys(range(1000), "pipe:[7]"))
    result = lttui("record", "--seconds", 0.1, "--no-open", "-o", "a.data")
    assert len({note.time for note in opened(Path("a.data")).descriptors}) > 10 and "none lost" in result.err


@pytest.mark.parametrize("options", [["--seconds", 1, "--no-open"], ["--when", "50ms"]])
def test_disks_have_their_names(lttui, kernel, root, options):
    (root / "proc/diskstats").write_text(" 254      16 vdb 1 0 8 0\n")
    lttui("record", "-o", "a.data", *options)
    trace = opened(Path("a.data"))
    assert (trace.disk_name(1), trace.disk_name(1, by_number=True)) == ("vdb", "254:16")


@pytest.mark.usefixtures("short_rounds")
def test_an_incidents_file_has_the_descriptors_that_stayed_open_since_its_end(lttui, kernel, root):
    """Process 198 closes its descriptor 3 at 2.79 s, between the file's end and the check. 999 never runs."""
    holds(root, 198, {3: "/reopened", 7: "/kept"})
    holds(root, 999, {3: "/asleep"})
    lttui("record", "--when", "50ms", "--keep", "1500ms", "--seconds", 3.05, "-o", "a.data")
    assert [note.path for note in opened(Path("a.data")).descriptors] == ["/kept", "/asleep"]
    assert open_trace("a.data").triage()[0].summary.startswith("worker waited 194 ms")

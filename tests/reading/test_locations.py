"""However the user points at a trace, it opens, or one line says why not."""

import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from analyses.base.errors import SeveralTracesError, TraceError
from tests.reading.common import (
    MS,
    SMALL_PACKETS,
    add_round,
    edit_metadata,
    listed,
    lttui,
    opened,
    refusal,
    write_busy,
    write_chunks,
    write_parts,
)
from tests.support.ctf_writer import Shape, TraceWriter


@pytest.fixture
def session(tmp_path):
    write_busy(tmp_path / "session", rounds=10)
    return tmp_path / "session"


def link(path, target):
    path.symlink_to(target)
    return path


def packed(folder, form):
    return Path(shutil.make_archive(folder.parent / "ticket", form, folder.parent, folder.name))


WAYS = {
    "kernel folder": lambda session: session / "kernel",
    "metadata file": lambda session: session / "kernel/metadata",
    "stream file": lambda session: session / "kernel/c_1",
    "folder above": lambda session: session.parent,
    "renamed": lambda session: (session / "kernel").rename(session / "copy"),
    "spaces and accents": lambda session: session.rename(session.with_name("été 2026 (1)")),
    "name that is not UTF-8": lambda session: session.rename(session.with_name("caf\udce9")),
    "link": lambda session: link(session.with_name("latest"), session),
    "link to the metadata": lambda session: link(session.with_name("latest"), session / "kernel/metadata"),
    "links in a loop": lambda session: link(session / "again", session).parent,
    "tar": lambda session: packed(session, "tar"),
    "tar.gz": lambda session: packed(session, "gztar"),
    "tar.xz": lambda session: packed(session, "xztar"),
    "tar.bz2": lambda session: packed(session, "bztar"),
    "zip": lambda session: packed(session, "zip"),
    "archive without a suffix": lambda session: packed(session, "gztar").rename(session.with_name("attachment")),
    "folder in an archive": lambda session: packed(session, "zip") / "session/kernel",
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_point_at_a_trace_gives_the_same_events(session, way):
    expected = listed(opened(session))
    trace = opened(WAYS[way](session))
    assert (len(expected), listed(trace), trace.facts.warnings) == (80, expected, [])


def test_nothing_is_written_in_a_trace(session):
    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in (session, *session.rglob("*"))}

    before = state()
    listed(opened(session))
    with pytest.raises(TraceError, match="is inside the trace"):
        opened(session, cache_dir=session / "cache")
    assert state() == before


def test_notes_and_hidden_files_beside_the_streams_are_passed_over(session):
    for name in ("README.txt", "._c_0", ".DS_Store"):
        (session / "kernel" / name).write_text("recorded on Tuesday")
    trace = opened(session)
    assert (trace.event_count, trace.facts.warnings) == (80, [])


def test_a_stream_copied_beside_itself_is_read_once(session):
    shutil.copy(session / "kernel/c_0", session / "kernel/c_0.bak")
    assert opened(session).event_count == 80


@pytest.mark.parametrize("form", [None, "gztar"])
def test_several_hosts_get_a_list_of_paths_that_open(tmp_path, form):
    for rounds, host in enumerate(("db", "web"), 1):
        write_busy(tmp_path / "all" / host, rounds=rounds, uuid=bytes([rounds]) * 16, environment={"hostname": host})
    with pytest.raises(SeveralTracesError, match="holds 2 kernel traces") as raised:
        opened(given := packed(tmp_path / "all", form) if form else tmp_path)
    assert raised.value.choices == [(given / "all" / host / "kernel", host) for host in ("db", "web")]
    assert [opened(path).event_count for path, _ in raised.value.choices] == [8, 16]


def test_snapshots_of_one_session_are_separate_traces(tmp_path):
    write_parts(tmp_path, ["snap-20260101-120000-0", "snap-20260101-120100-1"])
    done = lttui("info", tmp_path)
    assert (done.returncode, done.stderr.count("/kernel  # written\n")) == (2, 2)


def test_rotation_chunks_are_one_trace(tmp_path):
    whole, _ = write_chunks(tmp_path)
    assert listed(opened(tmp_path)) == listed(opened(whole))


@pytest.mark.parametrize("bare", range(3))
def test_a_chunk_without_metadata_is_read_with_another_s_and_named(tmp_path, bare):
    whole, chunks = write_chunks(tmp_path)
    (chunks[bare] / "metadata").unlink()
    trace = opened(tmp_path)
    (warning,) = trace.facts.warnings
    assert warning.startswith(f"{chunks[bare]} has no `metadata` file, so it is read with ")
    assert listed(trace) == listed(opened(whole))


@pytest.mark.parametrize("uuid", [bytes(range(16)), bytes(16)], ids=["a copy", "another session"])
def test_other_streams_without_metadata_are_named_and_not_read(session, uuid):
    bare = write_busy(session / "more", rounds=10, uuid=uuid).kernel
    (bare / "metadata").unlink()
    said = f"{bare} has CTF streams but no `metadata` file; copy the whole trace folder"
    trace = opened(session)
    assert (trace.event_count, trace.facts.warnings) == (80, [f"skipped: {said}"])
    assert refusal(lttui("info", bare)) == f"lttui: {said}\n"


BESIDE = {
    "chunk-2.tar.gz": (Path.touch, "is an archive"),
    "renamed": (lambda path: shutil.copy(path.parent / "kernel/c_0", path), "is a CTF stream with no `metadata`"),
    "kernel/c_2": (lambda path: link(path, "gone"), "cannot be read (No such file or directory)"),
    "loop": (lambda path: link(path, path), "cannot be read (Too many levels"),
}


@pytest.mark.parametrize("name", BESIDE)
def test_what_is_found_and_not_read_is_named_even_if_the_index_is_cached(session, name):
    make, said = BESIDE[name]
    assert opened(session).notes == []
    make(session / name)
    (note,) = opened(session).notes
    assert note.startswith(f"skipped: {session / name} {said}")


SAVED = {
    "no signature": lambda text: text.removeprefix(b"/* CTF 1.8 */\n"),
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "byte order mark": lambda text: b"\xef\xbb\xbf" + text,
    "blank lines around": lambda text: b"\n\n" + text + b"\n\n",
    "no last newline": lambda text: text.rstrip(),
    "padded with NULs": lambda text: text + bytes(100),
}


@pytest.mark.parametrize("language", ["tsdl", "ctf2"])
@pytest.mark.parametrize("change", SAVED)
def test_text_metadata_reads_the_same_however_it_was_saved(tmp_path, language, change):
    metadata = write_busy(tmp_path, rounds=2, shape=Shape(language)).kernel / "metadata"
    expected = listed(opened(tmp_path))
    metadata.write_bytes(SAVED[change](metadata.read_bytes()))
    assert listed(opened(tmp_path)) == expected


@pytest.mark.parametrize("channel", ["my channel", "irq_7", "metadata", "é.idx"])
def test_a_channel_may_have_any_name(tmp_path, channel):
    write_busy(tmp_path, cpus=[2, 9], rounds=10, channel=channel)
    trace = opened(tmp_path)
    assert (trace.cpus, trace.event_count, trace.facts.warnings) == ([2, 9], 80, [])


def test_an_enum_value_with_no_label_is_shown_as_its_number(tmp_path):
    with TraceWriter(tmp_path) as writer:
        for vector in (1, 7):
            writer.event(vector, 0, "irq_softirq_raise", vector)
    number = "integer { size = 32; align = 8; signed = 0; }"
    edit_metadata(writer.kernel, f"{number} _vec", f"enum : {number} {{ TIMER = 1 }} _vec")
    assert [text for *_, text in listed(opened(tmp_path))] == ["vec=1(TIMER)", "vec=7"]


def test_a_trace_that_is_being_written_opens_as_far_as_it_goes(tmp_path):
    with TraceWriter(tmp_path, 2, SMALL_PACKETS) as writer:
        for time in range(0, 50 * MS, MS):
            add_round(writer, time)
        early = opened(tmp_path)
    so_far, whole = listed(early), listed(opened(tmp_path))
    assert (len(whole), early.facts.warnings) == (400, [])
    assert len(so_far) > 350
    assert set(so_far) < set(whole)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("perf.data", b"PERFILE2" + bytes(96), "is cut short or damaged"),
        ("trace.dat", b"\x17\x08Dtracing6\0", "is cut short or damaged"),
    ],
)
def test_a_file_that_is_only_a_header_is_called_cut_short(tmp_path, name, content, said):
    (tmp_path / name).write_bytes(content)
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(TraceError, match=said):
            opened(path)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("nowhere", "no such file or folder; check the path"),
        ("empty", "holds no kernel trace; lttui reads CTF, perf.data"),
        ("notes.txt", "is text with no events, not a kernel trace"),
        ("notes.txt/more", "Not a directory"),
        ("bare", "has no stream files"),
    ],
)
def test_a_path_with_no_trace_gets_one_line(tmp_path, name, said):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("hello")
    TraceWriter(tmp_path / "bare")
    line = refusal(lttui("info", tmp_path / name))
    assert line.startswith(f"lttui: {tmp_path / name}")
    assert said in line


def test_a_warning_names_the_file_inside_its_archive(session):
    (session / "kernel/c_1").write_bytes(b"")
    archive = packed(session, "gztar")
    assert opened(archive).facts.warnings == [f"{archive}/session/kernel/c_1: the file is empty"]


def test_an_archive_cannot_write_outside_the_cache(session, tmp_path):
    with zipfile.ZipFile(archive := packed(session, "zip"), "a") as bundle:
        bundle.writestr("../../escaped", "x")
    with pytest.raises(TraceError, match="a member outside its own folder"):
        opened(archive, cache_dir=tmp_path / "cache")
    assert (list((tmp_path / "cache").iterdir()), (tmp_path / "escaped").exists()) == ([], False)


def test_only_plain_files_are_unpacked_and_only_inside_the_cache(session, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    members = {"link": tarfile.SYMTYPE, "link/through": tarfile.REGTYPE, "pipe": tarfile.FIFOTYPE}
    with tarfile.open(archive := packed(session, "tar"), "a") as tape:
        for name, kind in {**members, f"{outside}/absolute": tarfile.REGTYPE}.items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode = kind, str(outside), 0o4777
            tape.addfile(member)
    assert opened(archive, cache_dir=tmp_path / "cache").event_count == 80
    assert list(outside.iterdir()) == []
    made = list((tmp_path / "cache").rglob("*"))
    assert [path for path in made if path.is_symlink() or path.is_fifo() or path.stat().st_mode & 0o4000] == []


@pytest.mark.parametrize("form", ["gztar", "xztar", "bztar", "zip"])
def test_a_damaged_archive_is_refused_or_the_damage_was_harmless(session, form):
    expected, archive = listed(opened(session)), packed(session, form)
    whole = archive.read_bytes()
    places = range(len(whole) // 16, len(whole), len(whole) // 16)
    refused = 0
    for damaged in [
        whole[: len(whole) // 2],
        *(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in places),
    ]:
        archive.write_bytes(damaged)
        try:
            assert listed(opened(archive)) == expected
        except TraceError as error:
            assert str(error).startswith(f"{archive} cannot be unpacked (")
            refused += 1
    assert refused > 8

"""An archive gives what its folder gives, names what it leaves out, and cannot ask for much memory."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import struct
import tarfile
import zipfile
import zlib
from functools import cache
from itertools import pairwise

import pytest

from analyses.base.errors import TraceError
from analyses.base.limits import Limit
from tests.reading.common import listed, lttui, opened, patch, refusal, write_busy, write_chunks

CAPS = {"data": 250 << 20, "fsize": 100 << 20, "cpu": 20}
MIB = 1 << 20


@pytest.fixture
def session(tmp_path):
    write_busy(tmp_path / "session", rounds=10)
    return tmp_path / "session"


def tar_of(folder, *more, name="ticket.tar"):
    """`more` are pairs of a header and its content."""
    with tarfile.open(archive := folder.with_name(name), "w") as tape:
        tape.add(folder, folder.name)
        for member, content in more:
            tape.addfile(member, io.BytesIO(content))
    return archive


def header(name, size=0, kind=tarfile.REGTYPE, link=""):
    member = tarfile.TarInfo(name)
    member.size, member.type, member.linkname = size, kind, link
    return member


def zip_of(folder, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(archive := folder.with_name("ticket.zip"), "w", method) as bundle:
        for path in sorted(folder.rglob("*")):
            name = str(path.relative_to(folder.parent))
            if path.is_symlink():
                item = zipfile.ZipInfo(name)
                item.external_attr = path.lstat().st_mode << 16
                bundle.writestr(item, str(path.readlink()))
            else:
                bundle.write(path, name)
    return archive


@pytest.mark.parametrize(("is_hard", "pack"), [(True, tar_of), (False, tar_of), (False, zip_of)])
def test_chunks_whose_metadata_is_a_link_are_read(tmp_path, is_hard, pack):
    whole, chunks = write_chunks(tmp_path / "session")
    for chunk, following in pairwise(chunks):
        (chunk / "metadata").unlink()
        if is_hard:
            (chunk / "metadata").hardlink_to(chunks[-1] / "metadata")
        else:
            (chunk / "metadata").symlink_to(os.path.relpath(following / "metadata", chunk))
    trace = opened(pack(tmp_path / "session"))
    assert (listed(trace), trace.notes, trace.facts.warnings) == (listed(opened(whole)), [], [])


@pytest.mark.parametrize(
    ("member", "said"),
    [
        (header("session/kernel/c_2", kind=tarfile.SYMTYPE, link="/etc/hostname"), "is a link to something that is"),
        (header("session/kernel/c_2", kind=tarfile.LNKTYPE, link="../../outside"), "is a link to something that is"),
        (header("session/loop", kind=tarfile.SYMTYPE, link="loop"), "is a link to something that is"),
        (header("session/latest", kind=tarfile.SYMTYPE, link="kernel"), "is a link to the folder"),
        (header("session/kernel/c_2", kind=tarfile.FIFOTYPE), "is not a plain file"),
    ],
)
def test_a_member_that_is_not_unpacked_is_named(session, tmp_path, member, said):
    (tmp_path / "outside").write_text("private")
    archive = tar_of(session, (member, b""))
    for _first_and_cached in range(2):
        trace = opened(archive, cache_dir=tmp_path / "cache")
        (note,) = trace.notes
        assert note.startswith(f"skipped: {archive}/{member.name} {said}")
        assert trace.event_count == 80


def test_a_file_that_was_given_to_tar_twice_is_read(session):
    name = "session/kernel/c_0"
    trace = opened(tar_of(session, (header(name, kind=tarfile.LNKTYPE, link=name), b"")))
    assert (trace.event_count, trace.notes) == (80, [])


def test_a_tar_that_ends_early_or_goes_on_says_so(session):
    with tarfile.open(archive := tar_of(session)) as tape:
        last, end = tape.getmembers()[-1], tape.offset
    whole = archive.read_bytes()
    archive.write_bytes(whole + whole)
    assert opened(archive).notes == [f"skipped: {archive} has more data after its end at byte {end}"]
    archive.write_bytes(whole[:end])
    assert opened(archive).notes == [f"skipped: {archive} is cut short, and lacks whatever came after byte {end}"]
    patch(archive, last.offset, b"oops")
    with pytest.raises(TraceError, match=f"the header at byte {last.offset} is damaged"):
        opened(archive)


@pytest.mark.parametrize("name", ["ticket.tar", "attachment", "misnamed.zip"])
def test_a_tar_whose_last_member_is_a_zip_is_a_tar(session, tmp_path, name):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/syslog").write_text("all quiet")
    logs = zip_of(tmp_path / "logs").read_bytes()
    archive = tar_of(session, (header("logs.zip", len(logs)), logs), name=name)
    trace = opened(archive)
    assert (trace.event_count, trace.notes) == (80, [f"skipped: {archive}/logs.zip is an archive; name it to open it"])


@pytest.mark.parametrize("inside", ["session", "session/kernel", "session/kernel/metadata", "session/x/../kernel/c_0"])
def test_a_path_may_go_on_inside_an_archive_and_inside_one_in_that(session, tmp_path, inside):
    inner = zip_of(session).read_bytes()
    outer = tar_of(session, (header("inner.zip", len(inner)), inner))
    for archive in (outer, outer / "inner.zip"):
        assert listed(opened(archive / inside)) == listed(opened(session))


def test_a_path_that_an_archive_lacks_says_what_it_has(session):
    archive = tar_of(session)
    said = refusal(lttui("info", archive / "session/kernal"))
    assert said == f"lttui: {archive}/session/kernal is not in the archive; {archive}/session holds kernel\n"
    assert "leads out of the archive" in refusal(lttui("info", archive / "../session"))


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_each_method_of_a_zip_is_read_and_checked(session, method):
    archive = zip_of(session, method)
    assert listed(opened(archive)) == listed(opened(session))
    patch(archive, archive.read_bytes().rindex(b"PK\1\2") + 16, b"oops")
    with pytest.raises(TraceError, match="metadata has a wrong checksum"):
        opened(archive)


def test_an_xz_file_may_hold_several_streams(session):
    whole = (archive := tar_of(session)).read_bytes()
    archive.write_bytes(lzma.compress(whole[:5000]) + bytes(8) + lzma.compress(whole[5000:]) + bytes(4))
    assert listed(opened(archive)) == listed(opened(session))


def one_file_zip(name, method, data, size):
    sizes = struct.pack("<HHHIIIIHH", 46, 0, method, 0, 0, len(data), size, len(name), 0)
    local = b"PK\3\4" + sizes + name + data
    entry = b"PK\1\2" + struct.pack("<H", 46) + sizes + bytes(14) + name
    return local + entry + b"PK\5\6" + struct.pack("<4xHHIIH", 1, 1, len(entry), len(local), 0)


@cache
def bzip2_zeros():
    """640 MB of zeros in one stream. Repeating one block is quicker than compressing them."""
    block = bz2.compress(bytes(40_000_000))
    bits = "".join(f"{byte:08b}" for byte in block[4:])
    bits = bits[: bits.rindex(f"{0x177245385090:048b}")] * 16
    bits += "0" * (-len(bits) % 8)
    return block[:4] + int(bits, 2).to_bytes(len(bits) // 8)


def long_header(kind):
    return gzip.compress(header("x", 512 * MIB, kind).tobuf(tarfile.GNU_FORMAT)) + gzip.compress(b"a" * MIB) * 512


def greedy_xz():
    """Its block asks for a dictionary of 4 GiB."""
    data = bytearray(lzma.compress(header("x").tobuf() + bytes(1024)))
    data[16] = 40
    data[20:24] = struct.pack("<I", zlib.crc32(data[12:20]))
    return data


def long_zip_directory():
    entry = b"PK\1\2" + bytes(42)
    count = Limit.ZIP_DIRECTORY_BYTES // len(entry) + 1
    return entry * count + b"PK\5\6" + struct.pack("<4xHHIIH", 1, 1, count * len(entry), 0, 0)


BOMBS = {
    "metadata.zip": (lambda: one_file_zip(b"metadata", 12, bzip2_zeros(), 640_000_000), "larger than 32 MiB"),
    "stream.zip": (lambda: one_file_zip(b"c_0", 12, bzip2_zeros(), 640_000_000), "more than 10,000 times its size"),
    "understated.zip": (lambda: one_file_zip(b"metadata", 12, bzip2_zeros(), 1000), "has a wrong checksum"),
    "dictionary.zip": (lambda: one_file_zip(b"c_0", 14, b"\x09\4\5\0\x5d" + b"\xff" * 4 + bytes(9), 9), "160 MiB"),
    "directory.zip": (long_zip_directory, "a list of members that takes more than 32 MiB"),
    "long name.tgz": (lambda: long_header(tarfile.GNUTYPE_LONGNAME), "take more than 64 KiB"),
    "long name with no suffix": (lambda: long_header(tarfile.GNUTYPE_LONGNAME), "take more than 64 KiB"),
    "attributes.tgz": (lambda: long_header(tarfile.XHDTYPE), "take more than 64 KiB"),
    "many long names.tgz": (
        lambda: gzip.compress(header("a" * 60_000, kind=tarfile.DIRTYPE).tobuf(tarfile.GNU_FORMAT)) * 5000,
        "names that together take more than 32 MiB",
    ),
    "dictionary.txz": (greedy_xz, "needs more than 160 MiB of memory"),
    "deep.tgz": (lambda: gzip.compress(header("d/" * 1200 + "metadata").tobuf() + bytes(1024)), "more than 100 deep"),
    "name.tar": (lambda: header("a" * 300).tobuf() + bytes(1024), "a member whose name is too long"),
    "clash.tar": (lambda: header("a").tobuf() + header("a/b").tobuf() + bytes(1024), "a file and a folder of one name"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_an_archive_past_a_limit_is_refused_in_little_memory_and_leaves_nothing(tmp_path, name):
    make, said = BOMBS[name]
    (tmp_path / name).write_bytes(make())
    line = refusal(lttui("info", tmp_path / name, "--cache-dir", tmp_path / "cache", **CAPS))
    assert (line.startswith(f"lttui: {tmp_path / name} "), said in line) == (True, True), line
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_member_cannot_stand_in_for_the_cache_s_own_files(session):
    archive = tar_of(session, (header(".skipped/x"), b""), (header(".contents/x"), b""))
    assert opened(archive).event_count == 80


def test_a_compressed_stream_is_named(session):
    stream = session / "kernel/c_1"
    stream.with_suffix(".gz").write_bytes(gzip.compress(stream.read_bytes()))
    stream.unlink()
    assert f"skipped: {stream}.gz is compressed or an archive; unpack it" in opened(session).facts.warnings


def test_a_folder_with_only_an_archive_says_to_name_it(session):
    archive = tar_of(session)
    shutil.rmtree(session)
    with pytest.raises(TraceError, match=f"{archive} is an archive; name it to open it"):
        opened(archive.parent)

"""Recognises tar and zip archives, and reads their members in bounded memory."""

import bz2
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from copy import copy
from enum import Enum, auto
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from analyses.base.cancel import checkpoint
from analyses.base.errors import LimitError
from analyses.base.limits import Limit
from analyses.sources.formats.bounded import BAD_STREAM, Decompressed, Rationed, lzma_decompressor
from analyses.sources.formats.compressed import uncompressed
from analyses.sources.formats.packed import is_named_as_archive

# zipfile raises RuntimeError for a password or an unknown method. Both raise the last three for some broken headers.
DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, *BAD_STREAM, RuntimeError),
    *(ValueError, IndexError, OverflowError),
)
_CHUNK_BYTES = 1 << 20
_LONGEST_LINK = 4096  # PATH_MAX
_UNKNOWN_SIZE = b"\xff" * 8


class MemberKind(Enum):
    FILE = auto()
    FOLDER = auto()
    LINK = auto()  # hard or symbolic
    UNREAD = auto()


class Member(NamedTuple):
    name: str
    kind: MemberKind
    size: int = 0
    content: Iterator[bytes] = iter(())  # of a file; valid until the next member is asked for
    target: str = ""  # of a link, from the archive's root
    problem: str = ""  # of what is not read


def is_archive(path: Path) -> bool:
    """A damaged archive is still one if its name says so, and gets an error that says that it is damaged."""
    return is_named_as_archive(path) or _is_tar(path) or zipfile.is_zipfile(path)


def members(archive: Path) -> Generator[Member, None, None]:
    """A zip is known by its end and a tar by its start. So a tar that ends with a zip looks like both, and is a tar."""
    is_zip = not _is_tar(archive) and (zipfile.is_zipfile(archive) or archive.suffix.lower() == ".zip")
    return _zip_members(archive) if is_zip else _tar_members(archive)


def _is_tar(path: Path) -> bool:
    """`tarfile.is_tarfile` would read a long name of any length."""
    with suppress(*DAMAGE, OSError), uncompressed(path) as file:
        tarfile.TarInfo.frombuf(file.read(tarfile.BLOCKSIZE), "utf-8", "replace")
        return True
    return False


def _tar_members(archive: Path) -> Generator[Member, None, None]:
    refusal = f"{archive} has a member whose name and attributes take more than {Limit.MEMBER_HEADER_BYTES >> 10} KiB"
    with uncompressed(archive) as file:
        rationed = Rationed(file, Limit.MEMBER_HEADER_BYTES, f"{refusal}, which is lttui's limit")
        with tarfile.TarFile(fileobj=cast(IO[bytes], rationed)) as tape:
            while member := tape.next():
                rationed.ration = None
                yield _tar_member(tape, member)
                rationed.ration = Limit.MEMBER_HEADER_BYTES
                vars(tape).update(members=[], pax_headers={})  # it would keep every header that it has read
        yield from _check_end(file, tape.offset)


def _check_end(file: IO[bytes], offset: int) -> Iterator[Member]:
    """tarfile takes a damaged or missing header for the end. The real end is zeros, then the compressor's checksum."""
    rest = file.read(_CHUNK_BYTES)
    if any(rest[: tarfile.BLOCKSIZE]):
        raise tarfile.ReadError(f"the header at byte {offset} is damaged")
    if any(rest):
        yield Member(".", MemberKind.UNREAD, problem=f"has more data after its end at byte {offset}")
    elif file.tell() < offset + tarfile.BLOCKSIZE:
        yield Member(".", MemberKind.UNREAD, problem=f"is cut short, and lacks whatever came after byte {offset}")


def _tar_member(tape: tarfile.TarFile, member: tarfile.TarInfo) -> Member:
    if member.size < 0:
        raise tarfile.ReadError("a member's size is negative")
    if member.isfile() and (content := tape.extractfile(member)):
        return Member(member.name, MemberKind.FILE, member.size, _chunks(content.read, member.size))
    if member.islnk():
        return Member(member.name, MemberKind.LINK, target=member.linkname)
    if member.issym():
        return _symbolic_link(member.name, member.linkname)
    if member.isdir():
        return Member(member.name, MemberKind.FOLDER)
    return Member(member.name, MemberKind.UNREAD, member.size, problem="is not a plain file")


def _symbolic_link(name: str, target: str) -> Member:
    return Member(name, MemberKind.LINK, target=os.path.normpath(PurePosixPath(name).parent / target))


def _chunks(read: Callable[[int], bytes], size: int) -> Iterator[bytes]:
    while size:
        checkpoint()
        chunk = read(min(size, _CHUNK_BYTES))
        if not chunk:
            raise EOFError("a member is cut short")
        size -= len(chunk)
        yield chunk


def _zip_members(archive: Path) -> Generator[Member, None, None]:
    refusal = f"{archive} has a list of members that takes more than {Limit.ZIP_DIRECTORY_BYTES >> 20} MiB"
    with archive.open("rb") as file:
        rationed = Rationed(file, Limit.ZIP_DIRECTORY_BYTES, f"{refusal}, which is lttui's limit")
        with zipfile.ZipFile(cast(IO[bytes], rationed)) as bundle:
            rationed.ration = None
            for item in bundle.infolist():
                if item.filename.endswith("/"):
                    yield Member(item.filename, MemberKind.FOLDER)
                elif not stat.S_ISLNK(item.external_attr >> 16):
                    yield Member(item.filename, MemberKind.FILE, item.file_size, _zip_content(bundle, item))
                elif item.file_size > _LONGEST_LINK:
                    raise LimitError(f"{archive} has a link longer than {_LONGEST_LINK} bytes, which is lttui's limit")
                else:
                    yield _symbolic_link(item.filename, os.fsdecode(b"".join(_zip_content(bundle, item))))


def _zip_content(bundle: zipfile.ZipFile, item: zipfile.ZipInfo) -> Iterator[bytes]:
    checksum = 0
    for chunk in _chunks(_open_zipped(bundle, item).read, item.file_size):
        checksum = zlib.crc32(chunk, checksum)
        yield chunk
    if checksum != item.CRC:
        raise zipfile.BadZipFile(f"{item.filename} has a wrong checksum")


def _open_zipped(bundle: zipfile.ZipFile, item: zipfile.ZipInfo) -> IO[bytes]:
    """zipfile bounds what one read inflates to only for deflate. So for the others, it is asked for the raw bytes."""
    if item.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        return bundle.open(item)
    stored = copy(item)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, item.compress_size
    del stored.CRC  # it is the checksum of the content
    raw = bundle.open(stored)
    if item.compress_type == zipfile.ZIP_BZIP2:
        return cast(IO[bytes], Decompressed(raw, bz2.BZ2Decompressor))
    properties = raw.read(9)[4:]  # after a version and their length; with a size, they are the header of a .lzma file
    return cast(IO[bytes], Decompressed(raw, lzma_decompressor, start=properties + _UNKNOWN_SIZE))

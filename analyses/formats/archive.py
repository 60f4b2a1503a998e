"""Unpacks a trace that came as a .tar or .zip archive."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from analyses.base.cancel import checkpoint
from analyses.base.errors import LimitError, TraceError
from analyses.base.limits import Limit

_CHUNK_BYTES = 1 << 20
# zipfile raises RuntimeError for a password or an unknown method, and ValueError for some broken headers.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


def unpack(archive: Path, target: Path) -> None:
    """Write the archive's regular files under `target`: no links, devices, owners or modes."""
    total = 0
    room = min(Limit.ARCHIVE_BYTES, shutil.disk_usage(target).free // 2)
    try:
        for count, (name, size, content) in enumerate(_members(archive)):
            checkpoint()
            path = PurePosixPath(name)
            if ".." in path.parts:
                raise TraceError(f"{archive} has a member outside its own folder ({name!r}), so it is not unpacked")
            total += size
            if count >= Limit.ARCHIVE_MEMBERS:
                raise LimitError(f"{archive} has more than {Limit.ARCHIVE_MEMBERS:,} members, which is lttui's limit")
            if total > room:
                raise LimitError(
                    f"{archive} unpacks to more than {room / 2**30:.1f} GiB (the limit is {Limit.ARCHIVE_BYTES >> 30} "
                    "GiB, or half of the cache's free space); unpack it yourself and open the folder"
                )
            if content is not None:
                file = target.joinpath(*path.parts[path.is_absolute() :])
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("wb") as out:
                    out.writelines(_chunks(content))
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # gzip and bz2 report damage as an OSError with no number
            raise
        cause = str(error).partition("\n")[0].rstrip(":")
        raise TraceError(f"{archive} cannot be unpacked ({cause}); fetch it again, or unpack it yourself") from None


def is_archive(path: Path) -> bool:
    """A damaged archive is still one, and gets an error that says so."""
    suffixes = (".zip", ".tar", ".tgz", ".txz", ".tar.gz", ".tar.xz", ".tar.bz2")
    return path.name.lower().endswith(suffixes) or zipfile.is_zipfile(path) or tarfile.is_tarfile(path)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(_CHUNK_BYTES):
        checkpoint()
        yield chunk


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    if archive.suffix.lower() == ".zip" or zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as bundle:
            for item in bundle.infolist():
                is_file = not item.is_dir() and not stat.S_ISLNK(item.external_attr >> 16)
                yield item.filename, item.file_size, bundle.open(item) if is_file else None
    else:
        with tarfile.open(archive) as tape:
            for member in tape:
                yield member.name, member.size, tape.extractfile(member) if member.isfile() else None
            tape.fileobj.read(_CHUNK_BYTES)  # the compressor's checksum comes after the archive's closing blocks

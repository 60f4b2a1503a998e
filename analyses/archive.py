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

from analyses.cancel import checkpoint
from analyses.errors import LimitError, TraceError
from analyses.limits import Limit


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
                    shutil.copyfileobj(content, out)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, RuntimeError) as error:
        raise TraceError(f"{archive} cannot be unpacked ({error}); fetch it again, or unpack it yourself") from None


def is_archive(path: Path) -> bool:
    """A damaged archive is still one, and gets an error that says so."""
    suffixes = (".zip", ".tar", ".tgz", ".txz", ".tar.gz", ".tar.xz", ".tar.bz2")
    return path.name.lower().endswith(suffixes) or zipfile.is_zipfile(path) or tarfile.is_tarfile(path)


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    if archive.suffix.lower() == ".zip" or zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as bundle:
            for item in bundle.infolist():
                is_file = not item.is_dir() and not stat.S_ISLNK(item.external_attr >> 16)
                yield item.filename, item.file_size, bundle.open(item) if is_file else None
    else:
        with tarfile.open(archive, "r|*") as stream:
            for member in stream:
                yield member.name, member.size, stream.extractfile(member) if member.isfile() else None

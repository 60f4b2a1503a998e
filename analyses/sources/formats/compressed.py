"""Files that are compressed as a whole. The libraries are imported late: most files are not."""

import io
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from analyses.base.cancel import checkpoint
from analyses.base.errors import LimitError
from analyses.base.limits import Limit
from analyses.model.losses import Unread, Where
from analyses.sources.formats.format import START_BYTES, Derived, start_of

_STARTS = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh.1AY&SY)|(?P<xz>\xfd7zXZ\0|\x5d\0\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"  # the second is a skippable frame, as pzstd writes
    rb"|(?P<atrace>(?:capturing trace[^\n]{0,20}\n)?TRACE:\n(?=\x78[\x01\x5e\x9c\xda]))",
    re.DOTALL,
)
_CHUNK_BYTES = 1 << 20

Chunks = Iterator[tuple[bytes, int]]  # each with the number of compressed bytes that have been read


def is_compressed(start: bytes) -> bool:
    return bool(_STARTS.match(start))


@contextmanager
def uncompressed(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        yield _content_of(file)


def _content_of(file: io.BufferedReader) -> IO[bytes]:
    import bz2
    import gzip

    from analyses.sources.formats.bounded import Decompressed, ZlibDecompressor, lzma_decompressor, zstd_decompressor

    start = _STARTS.match(file.peek())
    if start is None:
        return file
    if start["gzip"]:
        return cast(IO[bytes], gzip.open(file))
    if start["bzip2"]:
        return cast(IO[bytes], bz2.open(file))
    if start["atrace"]:
        file.seek(start.end())
        return io.BufferedReader(Decompressed(file, ZlibDecompressor))
    return io.BufferedReader(Decompressed(file, lzma_decompressor if start["xz"] else zstd_decompressor))


def plain_start(file: Path) -> bytes:
    """As `start_of`, but of the content. If that cannot be had, of the file."""
    start = start_of(file)
    if not is_compressed(start):
        return start
    from analyses.sources.formats.bounded import BAD_STREAM

    plain = b""
    with suppress(*BAD_STREAM, OSError), uncompressed(file) as content:
        for chunk in chunks_of(content, START_BYTES):
            plain += chunk
            if len(plain) >= START_BYTES:
                break
    return plain[:START_BYTES] or start


def chunks_of(content: IO[bytes], size: int = _CHUNK_BYTES) -> Iterator[bytes]:
    """`read` would drop what it has gathered when it comes to damage."""
    while chunk := cast(io.BufferedIOBase, content).read1(size):
        yield chunk


def plain_file(file: Path, derived: Derived) -> tuple[Path, str]:
    """The file itself, or its content in the cache; and a warning, if not all of it could be unpacked."""
    if not is_compressed(start_of(file)):
        return file, ""

    def content() -> Chunks:
        with file.open("rb") as packed:
            yield from ((chunk, packed.tell()) for chunk in chunks_of(_content_of(packed)))

    return plain_copy(file, "plain", content, derived)


def plain_copy(file: Path, purpose: str, content: Callable[[], Chunks], derived: Derived) -> tuple[Path, str]:
    """Keep in the cache what `content` unpacks from the file. Also gives a warning, or nothing."""

    def fill(folder: Path) -> None:
        with (folder / "content").open("wb") as copy:
            room = min(Limit.ARCHIVE_BYTES, shutil.disk_usage(folder).free // 2)
            (folder / "problem").write_text(_copy(file, content(), copy, room))

    folder = derived(f"{purpose} {file}", fill)
    problem = (folder / "problem").read_text()
    warning = f"{file} cannot be unpacked to its end ({problem}); showing what came before"
    return folder / "content", problem and Unread(warning, Where.AT_END)


def _copy(file: Path, chunks: Chunks, copy: IO[bytes], room: int) -> str:
    from analyses.sources.formats.bounded import BAD_STREAM, Allowance

    allowance = Allowance(file)
    try:
        for chunk, packed in chunks:
            checkpoint()
            if copy.tell() + len(chunk) > room:
                raise LimitError(
                    f"{file} unpacks to more than {room / 2**30:.1f} GiB (the limit is "
                    f"{Limit.ARCHIVE_BYTES >> 30} GiB, or half of the cache's free space); use --cache-dir"
                )
            allowance.packed = packed
            allowance.spend(len(chunk))
            copy.write(chunk)
    except (*BAD_STREAM, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # gzip and bz2 report damage as an OSError with no number
            raise
        return str(error).partition("\n")[0]
    return ""

"""Readers that hold memory to a limit, whatever the bytes ask for."""

import io
import lzma
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Protocol

from analyses.base.errors import LimitError
from analyses.base.limits import Limit

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BAD_STREAM = (zlib.error, lzma.LZMAError, zstd.ZstdError, EOFError)
_INPUT_BYTES = 1 << 16


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


class ZlibDecompressor:
    """zlib's, with the interface that the others share."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj()
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        plain = self._stream.decompress(self._stream.unconsumed_tail + data, max_length)
        self.eof, self.unused_data = self._stream.eof, self._stream.unused_data
        self.needs_input = len(plain) < max_length
        return plain


def zstd_decompressor() -> Decompressor:
    """It refuses a stream that asks for more than 128 MiB."""
    return zstd.ZstdDecompressor()


def zstd_packed(content: bytes) -> bytes:
    """With a checksum."""
    return zstd.compress(content, options={zstd.CompressionParameter.checksum_flag: True})


CHUNK_METHODS: dict[str, Callable[[], Decompressor]] = {"zlib": ZlibDecompressor, "zstd": zstd_decompressor}


class Allowance:
    """Holds what a file unpacks to against the bytes read so far, so that a large file is refused just as soon."""

    def __init__(self, shown: Path, at_any_ratio: int = Limit.ARCHIVE_BYTES_AT_ANY_RATIO) -> None:
        self._shown, self._at_any_ratio = shown, at_any_ratio
        self.packed = self._plain = 0

    @property
    def left(self) -> int:
        return max(Limit.UNPACKED_RATIO * self.packed, self._at_any_ratio) - self._plain

    def spend(self, size: int) -> None:
        if size > self.left:
            ratio = f"{Limit.UNPACKED_RATIO:,} times its size"
            raise LimitError(f"{self._shown} unpacks to more than {ratio}, which is lttui's limit")
        self._plain += size


def inflate(method: str, data: bytes, most: int, allowance: Allowance | None = None) -> bytes | None:
    """A chunk that was compressed on its own. None if it is damaged, or longer than `most`."""
    decompressor = CHUNK_METHODS[method]()
    if allowance:
        allowance.packed += len(data)
    try:
        plain = decompressor.decompress(data, min(most, allowance.left if allowance else most) + 1)
    except BAD_STREAM:
        return None
    if allowance:
        allowance.spend(len(plain))
    return plain if decompressor.eof and len(plain) <= most else None


class Rationed:
    """A file for a library that reads as much as a header tells it to. It may read `ration` more bytes."""

    def __init__(self, file: IO[bytes], ration: int, refusal: str) -> None:
        self._file = file
        self._refusal = refusal
        self.ration: int | None = ration
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        if self.ration is None:
            return self._file.read(size)
        data = self._file.read(size if 0 <= size <= self.ration else self.ration + 1)
        self.ration -= len(data)
        if self.ration < 0:
            raise LimitError(self._refusal)
        return data


def lzma_decompressor() -> lzma.LZMADecompressor:
    """`lzma.open` would take as much memory as the stream asks for, which can be 4 GiB."""
    return lzma.LZMADecompressor(memlimit=Limit.DECOMPRESSOR_BYTES)


class Decompressed(io.RawIOBase):
    """The content of one or more compressed streams that follow `start`. It can seek only forwards."""

    def __init__(self, file: IO[bytes], new_decompressor: Callable[[], Decompressor], start: bytes = b"") -> None:
        self._file = file
        self._new_decompressor = new_decompressor
        self._decompressor = new_decompressor()
        self._waiting = start
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence != io.SEEK_SET or offset < self._position:
            raise EOFError("a header points backwards")
        while self._position < offset and self.read(min(offset - self._position, _INPUT_BYTES)):
            pass
        return self._position

    def readinto(self, buffer: Any) -> int:
        while len(buffer) and (not self._decompressor.eof or self._begin_next_stream()):
            if self._decompressor.needs_input and not self._waiting:
                self._waiting = self._file.read(_INPUT_BYTES)
                if not self._waiting:
                    raise EOFError("the compressed data is cut short")
            data, self._waiting = self._decompressor.decompress(self._waiting, len(buffer)), b""
            if data:
                buffer[: len(data)] = data
                self._position += len(data)
                return len(data)
        return 0

    def _begin_next_stream(self) -> bool:
        """Parallel compressors write several streams, and xz may pad them with zeros."""
        self._waiting = self._decompressor.unused_data.lstrip(b"\0")
        while not self._waiting and (more := self._file.read(_INPUT_BYTES)):
            self._waiting = more.lstrip(b"\0")
        if self._waiting:
            self._decompressor = self._new_decompressor()
        return bool(self._waiting)

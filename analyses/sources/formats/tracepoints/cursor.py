"""Reads a binary header field by field. Every size is checked against the file before it is used."""

import io
from pathlib import Path
from typing import IO, Literal

from analyses.base.errors import LimitError, MetadataError
from analyses.base.limits import Limit
from analyses.base.names import decode

_LONGEST_STRING = 4096


class Cursor:
    def __init__(self, file: IO[bytes], shown: Path, is_big_endian: bool = False) -> None:
        self._file, self.shown, self.is_big_endian = file, shown, is_big_endian
        self.size = file.seek(0, io.SEEK_END)
        file.seek(0)

    @property
    def position(self) -> int:
        return self._file.tell()

    @property
    def left(self) -> int:
        return self.size - self.position

    @property
    def order(self) -> Literal["big", "little"]:
        return "big" if self.is_big_endian else "little"

    def broken(self, problem: str) -> MetadataError:
        return MetadataError(f"{self.shown} is cut short or damaged: {problem}; copy it again, or record again")

    def seek(self, position: int) -> None:
        if position > self.size:
            raise self.broken(f"its header needs {position - self.size:,} more bytes than there are")
        self._file.seek(position)

    def skip(self, size: int) -> None:
        self.seek(self.position + size)

    def take(self, size: int) -> bytes:
        if size > self.left:
            self.skip(size)  # which says what is wrong
        self.check_limit(size)
        return self._file.read(size)

    def check_limit(self, size: int) -> None:
        if size > Limit.METADATA_BYTES:
            limit = Limit.METADATA_BYTES >> 20
            raise LimitError(f"{self.shown} has a header section larger than lttui's limit of {limit} MiB")

    def over(self, content: bytes) -> "Cursor":
        return Cursor(io.BytesIO(content), self.shown, self.is_big_endian)

    def part(self, size: int) -> "Cursor":
        return self.over(self.take(size))

    def number(self, size: int, is_signed: bool = False) -> int:
        return int.from_bytes(self.take(size), self.order, signed=is_signed)

    def numbers(self, *sizes: int) -> list[int]:
        return [self.number(size) for size in sizes]

    def count(self, item_bytes: int) -> int:
        """A 32-bit number of items that follow, each at least this long."""
        count = self.number(4)
        if count * item_bytes > self.left or count > Limit.EVENT_NAMES:
            raise self.broken(f"its header lists {count:,} items, more than can be there")
        return count

    def string(self) -> str:
        start = self.position
        text, end, _ = self.take(min(self.left, _LONGEST_STRING)).partition(b"\0")
        if not end:
            raise self.broken("a name in its header does not end")
        self.seek(start + len(text) + 1)
        return decode(text)

    def expect(self, text: str) -> None:
        if self.string() != text:
            raise self.broken(f"its header lacks `{text}`")

"""Finds a function's entry in `.eh_frame`, which stripping leaves, without parsing the others.

Source: "Exception Frames" in the Linux Standard Base Core Specification.
"""

import io
import struct
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from elftools.dwarf.callframe import FDE, CallFrameInfo
from elftools.dwarf.structs import DWARFStructs

from analyses.native.arrays import Ints
from analyses.symbols.files.elf import Elf

# Version 1, a pointer of 4 bytes, a count of 4 bytes, and pairs of 4 bytes from the header's start. Every linker's.
_USUAL_HEADER = bytes([1, 0x1B, 0x03, 0x3B])
_HEADER_BYTES = 12
_LARGEST_ENTRY = 1 << 18
_MOST_UNLISTED = 1 << 20


class Entry(NamedTuple):
    """A function's FDE, behind its CIE, as a section of their own."""

    content: bytes
    address: int  # of that section, so that the FDE lies where it did
    order: str
    word_bytes: int


class Function(NamedTuple):
    begin: int
    end: int
    entry: Entry
    parsed: Any  # pyelftools's FDE


def parse(entry: Entry) -> Function | None:
    try:
        structs = DWARFStructs(little_endian=entry.order == "<", dwarf_format=32, address_size=entry.word_bytes)
        section = CallFrameInfo(io.BytesIO(entry.content), len(entry.content), entry.address, structs, True)
        _, found = section.get_entries()
        if isinstance(found, FDE):
            return Function(found["initial_location"], found["initial_location"] + found["address_range"], entry, found)
    except Exception:  # pyelftools raises a dozen kinds on a damaged entry
        pass
    return None


class EhFrame:
    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._function = cache(self._read_function)

    def function_at(self, address: int) -> Function | None:
        starts, places = self._table
        number = int(starts.searchsorted(min(address, (1 << 63) - 1), "right")) - 1
        found = self._function(places.item(number)) if number >= 0 else None
        return found if found and found.begin <= address < found.end else None

    @cached_property
    def _table(self) -> tuple[Ints, Ints]:
        """Where the functions start, in order, and where their entries are."""
        elf, header = self._elf, self._elf.eh_frame_header
        content = elf.read_at(header.address, header.size) if header and header.address < 1 << 62 else b""
        if header and content.startswith(_USUAL_HEADER) and len(content) >= _HEADER_BYTES:
            count = min(self._number(content, 8), (len(content) - _HEADER_BYTES) // 8)
            pairs = np.frombuffer(content, f"{elf.order}i4", 2 * count, _HEADER_BYTES).astype(np.int64) + header.address
        else:
            pairs = np.array(sorted(self._unlisted()), np.int64).reshape(-1)
        return np.ascontiguousarray(pairs[::2]), pairs[1::2]

    def _unlisted(self) -> list[tuple[int, int]]:
        """GCC links a static program without that table. An entry in an unusual encoding is not found."""
        found: list[tuple[int, int]] = []
        section, content, at = self._elf.sections.get(".eh_frame"), self._elf.read(".eh_frame"), 0
        while section and section.address < 1 << 62 and at + 12 <= len(content) and len(found) < _MOST_UNLISTED:
            length, cie, distance = struct.unpack_from(f"{self._elf.order}IIi", content, at)
            if not length:
                break
            if cie:
                found.append((section.address + at + 8 + distance, section.address + at))
            at += 4 + length
        return found

    def _read_function(self, address: int) -> Function | None:
        own = self._record(address)
        common = self._record(address + 4 - self._number(own, 4)) if own else b""
        if not common or self._number(common, 4) or not self._number(own, 4):
            return None
        content = common + own[:4] + struct.pack(f"{self._elf.order}I", len(common) + 4) + own[8:]
        return parse(Entry(content, address - len(common), self._elf.order, self._elf.word_bytes))

    def _record(self, address: int) -> bytes:
        """With its length."""
        start = self._elf.read_at(address, 4)
        size = 4 + self._number(start, 0) if len(start) == 4 else 0
        content = self._elf.read_at(address, size) if 8 <= size <= _LARGEST_ENTRY else b""
        return content if len(content) == size else b""

    def _number(self, content: bytes, at: int) -> int:
        return int(struct.unpack_from(f"{self._elf.order}I", content, at)[0])

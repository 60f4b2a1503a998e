"""An ELF file's headers and build id, in bounded time and memory. Source: elf(5).

pyelftools gives the layouts. Its own sections, segments and notes read as much as a file tells them to.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from elftools.elf.elffile import ELFFile

from analyses.base.limits import Limit
from analyses.symbols.places import Handle

_MOST_HEADERS = 1 << 12  # of each kind; a linked file has about 40
_MOST_NOTES, _MOST_NOTE_BYTES = 16, 1 << 14
_NOTE_HEADER_BYTES, _BUILD_ID, _LONGEST_ID = 12, 3, 64
_SECTION_NAME_BYTES = 64


class Headers:
    """Raises OSError if the file is no ELF file, or is damaged. The file must stay open."""

    def __init__(self, file: BinaryIO) -> None:
        try:
            self.elf = elf = ELFFile(file)
        except Exception as error:  # pyelftools raises a dozen kinds on a damaged file
            raise _unsound() from error
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        self.order = "<" if elf.little_endian else ">"
        self.segments = self._table(elf.structs.Elf_Phdr, elf["e_phoff"], elf["e_phnum"], elf["e_phentsize"])

    def sections(self) -> dict[str, Any]:
        """By name, those that have content. A program runs without them, so they may be missing or damaged."""
        elf = self.elf
        try:
            table = self._table(elf.structs.Elf_Shdr, elf["e_shoff"], elf["e_shnum"], elf["e_shentsize"])
            strings = table[elf["e_shstrndx"]]
        except (OSError, IndexError):
            return {}
        names = self._read(strings.sh_offset, min(strings.sh_size, _MOST_HEADERS * Limit.NAME_BYTES))
        return {
            os.fsdecode(names[one.sh_name : one.sh_name + _SECTION_NAME_BYTES].partition(b"\0")[0]): one
            for one in table
            if one.sh_type != "SHT_NOBITS"
        }

    def build_id(self, sections: dict[str, Any]) -> str:
        """In hexadecimal, or empty. A debug file's segments are not where they say, but its sections are."""
        places = [(one.sh_offset, one.sh_size) for one in sections.values() if one.sh_type == "SHT_NOTE"]
        places += [(one.p_offset, one.p_filesz) for one in self.segments if one.p_type == "PT_NOTE"]
        notes = (self._read(offset, min(size, _MOST_NOTE_BYTES)) for offset, size in places[:_MOST_NOTES])
        return next((found.hex() for some in notes for found in self._ids_in(some)), "")

    def _ids_in(self, notes: bytes) -> Iterator[bytes]:
        at = 0
        while at + _NOTE_HEADER_BYTES <= len(notes):
            name_bytes, size, kind = struct.unpack_from(f"{self.order}III", notes, at)
            name = at + _NOTE_HEADER_BYTES
            start = name + name_bytes + -name_bytes % 4
            if (kind, notes[name:start]) == (_BUILD_ID, b"GNU\0") and size <= min(_LONGEST_ID, len(notes) - start):
                yield notes[start : start + size]
            at = start + size + -size % 4

    def _table(self, layout: Any, offset: int, count: int, size: int) -> list[Any]:
        if count and (count > _MOST_HEADERS or size != layout.sizeof() or offset + count * size > self._size):
            raise _unsound()
        content = self._read(offset, count * size)
        if len(content) < count * size:
            raise _unsound()
        return [layout.parse(content[n * size : (n + 1) * size]) for n in range(count)]

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(min(offset, self._size))
        return self._file.read(size)


def read_build_id(path: Path) -> str:
    """Of a file that a process runs. Raises OSError only for an error of the system's."""
    try:
        with Handle(path).open() as file:
            return Headers(file).build_id({})
    except OSError as error:
        if error.errno:
            raise
        return ""


def _unsound() -> OSError:
    return OSError(0, "not a sound ELF file")

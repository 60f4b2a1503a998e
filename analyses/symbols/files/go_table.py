"""The table of functions that Go's runtime needs, and that stripping therefore leaves.

Sources: `pcHeader`, `moduledata` and `_func` in Go's runtime/symtab.go and runtime2.go, and debug/gosym/pclntab.go.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.symbols.files.elf import Elf


class _Layout(NamedTuple):
    """Which words of the header have the offsets of the names and of the functions. Before Go 1.16, none does."""

    names: int = 0
    functions: int = 0
    is_relative: bool = False  # its addresses have 32 bits, and count from the start of Go's code


_LAYOUTS = {
    0xFFFFFFFB: _Layout(),  # Go 1.2
    0xFFFFFFFA: _Layout(2, 6),  # Go 1.16
    0xFFFFFFF0: _Layout(3, 7, True),  # Go 1.18
    0xFFFFFFF1: _Layout(3, 7, True),  # Go 1.20
}
_OWN_SECTIONS = (".gopclntab", ".data.rel.ro.gopclntab")
_SHARED_SECTION = ".data.rel.ro"  # where a C linker puts it, in a position-independent file
_SIGNS_OF_GO = (".go.buildinfo", ".note.go.buildid")
_PREFIX_BYTES = 8
_TEXT_IN_HEADER, _TEXT_IN_MODULE = 2, 22  # in words
_MOST_TRIES = 16


class GoTable:
    """Raises ValueError or struct.error if there is none at that address."""

    def __init__(self, elf: Elf, address: int) -> None:
        self._elf, word = elf, _word_code(elf)
        magic, *header = struct.unpack(
            f"{elf.order}I4x8{word}", elf.read_at(address, _PREFIX_BYTES + 8 * elf.word_bytes)
        )
        if (layout := _LAYOUTS.get(magic)) is None:
            raise ValueError("an unknown layout")
        self._names = address + (header[layout.names] if layout.names else 0)
        self._functions = address + (header[layout.functions] if layout.functions else 0)
        field = np.dtype(elf.order + ("I" if layout.is_relative else word))
        self._name_at = field.itemsize  # in a function's record, it follows the address
        # A function's address and the offset of its record, for each; and then where the last one ends.
        first = self._functions if layout.functions else address + _PREFIX_BYTES + elf.word_bytes
        count = 2 * header[0] + 1
        fields = np.frombuffer(elf.read_at(first, count * field.itemsize), field).astype(np.uint64)
        self._starts, self._records = np.ascontiguousarray(fields[::2]), fields[1::2]
        if len(fields) != count or (self._starts[1:] < self._starts[:-1]).any():
            raise ValueError("the functions are not in order")
        self._text = _start_of_text(elf, address, header[_TEXT_IN_HEADER]) if layout.is_relative else 0
        begin, end = self._text + self._starts.item(0), self._text + self._starts.item(-1)
        if not any(code.address <= begin < end <= code.address + code.size for code in elf.code):
            raise ValueError("the functions lie outside the code")

    def function_at(self, address: int) -> str:
        if not self._starts.item(0) <= address - self._text < self._starts.item(-1):
            return ""
        number = int(self._starts.searchsorted(np.uint64(address - self._text), "right")) - 1
        field = self._elf.read_at(self._functions + self._records.item(number) + self._name_at, 4)
        if len(field) < 4:
            return ""
        return decode(
            self._elf.read_at(self._names + struct.unpack(f"{self._elf.order}I", field)[0], Limit.SYMBOL_BYTES)
        )


def find_go_table(elf: Elf) -> GoTable | None:
    for address in islice(_candidates(elf), _MOST_TRIES):
        with suppress(ValueError, struct.error):
            return GoTable(elf, address)
    return None


def _candidates(elf: Elf) -> Iterator[int]:
    """After its magic number come two zeros, the size of the shortest instruction, and that of a word."""
    yield from (elf.sections[name].address for name in _OWN_SECTIONS if name in elf.sections)
    if any(name in elf.sections for name in _SIGNS_OF_GO):
        magics = b"|".join(re.escape(struct.pack(f"{elf.order}I", magic)) for magic in _LAYOUTS)
        found = re.finditer(b"(?:%b)\0\0[\1\2\4]%c" % (magics, elf.word_bytes), elf.read(_SHARED_SECTION))
        yield from (elf.sections[_SHARED_SECTION].address + match.start() for match in found)


def _word_code(elf: Elf) -> str:
    return "Q" if elf.word_bytes == 8 else "I"


def _start_of_text(elf: Elf, table: int, in_header: int) -> int:
    """C's start-up code may come before it. Go 1.26 leaves it out of the header, and has a section for the module."""
    if found := in_header or _relocated(elf, table + _PREFIX_BYTES + _TEXT_IN_HEADER * elf.word_bytes):
        return found
    if ".go.module" not in elf.sections:
        raise ValueError("the start of the code is not known")
    at = elf.sections[".go.module"].address + _TEXT_IN_MODULE * elf.word_bytes
    return int(struct.unpack(elf.order + _word_code(elf), elf.read_at(at, elf.word_bytes))[0]) or _relocated(elf, at)


def _relocated(elf: Elf, address: int) -> int:
    """Some linkers leave a pointer 0 in the file, for the loader to fill in."""
    relocations = elf.relocations(".rela.dyn" if ".rela.dyn" in elf.sections else ".rela")
    return int(relocations["addend"][relocations["slot"] == address].max(initial=0))

"""The functions of one ELF file. Only its headers and its table of symbols are read, and names one at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.native.arrays import Table
from analyses.symbols.build_ids import build_id_of
from analyses.symbols.search_path import open_regular

# Elf32_Sym and Elf64_Sym. pyelftools takes 30 microseconds for each, and a large program has a million.
_SYMBOL = {
    32: [("name", "u4"), ("start", "u4"), ("size", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2")],
    64: [("name", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2"), ("start", "u8"), ("size", "u8")],
}
_FUNCTION_TYPES = (2, 10)  # STT_FUNC and STT_GNU_IFUNC
_GLOBAL, _WEAK = 1, 2
_EXECUTABLE = 1  # PF_X
_MOST_SECTIONS = 1 << 16
_MOST_ALIASES = 64
# In each procedure linkage table: the bytes before the first stub, and those of a stub.
_STUBS = {("EM_X86_64", ".plt"): (16, 16), ("EM_X86_64", ".plt.sec"): (0, 16), ("EM_AARCH64", ".plt"): (32, 16)}


class Segment(NamedTuple):
    offset: int
    address: int
    size: int


class Elf:
    """Raises OSError if the file is no ELF file, or is damaged. It is not held open: a trace may name thousands."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.status = path.stat()
        with self._opened() as elf:
            if elf.num_sections() > _MOST_SECTIONS:
                raise OSError(0, "too many sections")
            self._sections: dict[str, Any] = {section.name: section.header for section in elf.iter_sections()}
            self._machine, self.has_thumb = elf["e_machine"], elf["e_machine"] == "EM_ARM"
            self._layout = np.dtype(_SYMBOL[elf.elfclass]).newbyteorder("<" if elf.little_endian else ">")
            self.build_id = build_id_of(elf)
            self.code = [
                Segment(segment["p_offset"], segment["p_vaddr"], segment["p_memsz"])
                for segment in elf.iter_segments("PT_LOAD")
                if segment["p_flags"] & _EXECUTABLE
            ]
        self.has_all_symbols = self._has(".symtab")

    def _has(self, section: str) -> bool:
        return section in self._sections and self._sections[section].sh_type != "SHT_NOBITS"

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with open_regular(self._path) as file:
            try:
                yield ELFFile(file)
            except Exception as error:  # pyelftools raises a dozen kinds on a damaged file
                raise OSError(0, "not a sound ELF file") from error

    def _read(self, section: str, offset: int = 0, size: int = Limit.SYMBOL_FILE_BYTES) -> bytes:
        """Nothing, if the file has been replaced since its build id was read."""
        header = self._sections[section] if self._has(section) else None
        if header is None or header.sh_offset + header.sh_size > self.status.st_size or offset >= header.sh_size:
            return b""
        with open_regular(self._path) as file:
            now = os.fstat(file.fileno())
            if (now.st_ino, now.st_mtime_ns) != (self.status.st_ino, self.status.st_mtime_ns):
                return b""
            return os.pread(file.fileno(), min(size, header.sh_size - offset), header.sh_offset + offset)

    def _table(self, section: str) -> Table:
        content = self._read(section)
        return np.frombuffer(content, self._layout, len(content) // self._layout.itemsize)

    @cached_property
    def _functions(self) -> tuple[Table, Table]:
        """By address, and those addresses. On 32-bit ARM, their lowest bit is a flag."""
        symbols = self._table(".symtab" if self.has_all_symbols else ".dynsym")
        symbols = symbols[np.isin(symbols["info"] & 0xF, _FUNCTION_TYPES) & (symbols["section"] > 0)]
        symbols = symbols[symbols["size"] > 0]
        starts = symbols["start"].astype(np.uint64) >> self.has_thumb << self.has_thumb
        order = starts.argsort(kind="stable")
        return symbols[order], starts[order]

    def _name(self, strings: str, offset: int) -> str:
        return decode(self._read(strings, offset, Limit.SYMBOL_BYTES))

    def function_at(self, address: int) -> str:
        """Or nothing. Among several names for one function, it chooses as perf does."""
        symbols, starts = self._functions
        end = int(starts.searchsorted(np.uint64(address), "right"))
        if not end:
            return ""
        start = starts.item(end - 1)
        aliases = symbols[int(starts.searchsorted(np.uint64(start))) : end][:_MOST_ALIASES]
        strings = ".strtab" if self.has_all_symbols else ".dynstr"
        named = [
            (self._name(strings, name), info >> 4)
            for name, info, size in aliases[["name", "info", "size"]].tolist()
            if address < start + size
        ]
        return max(named, key=_merit, default=("", 0))[0]

    def stub_at(self, address: int) -> str:
        """The stubs through which it calls other files have no symbols. They lie in the order of their slots."""
        section = ".plt.sec" if self._has(".plt.sec") else ".plt"
        if (self._machine, section) not in _STUBS or not self._has(section) or self._layout.itemsize != 24:
            return ""
        header, (first, size) = self._sections[section], _STUBS[self._machine, section]
        content, word = self._read(".rela.plt"), self._layout["start"]
        slots = np.frombuffer(content, [("slot", word), ("info", word), ("addend", word)], len(content) // 24)
        number = (address - header.sh_addr - first) // size
        if header.sh_size != first + size * len(slots) or not 0 <= number < len(slots):
            return ""
        symbols, symbol = self._table(".dynsym"), int(np.sort(slots, order="slot")["info"][number]) >> 32
        name = self._name(".dynstr", int(symbols["name"][symbol])) if 0 < symbol < len(symbols) else ""
        return name and f"{name}@plt"


def _merit(alias: tuple[str, int]) -> tuple[bool, bool, int, int]:
    name, binding = alias
    return binding != _WEAK, binding == _GLOBAL, len(name.lstrip("_")) - len(name), len(name)

"""The functions of one ELF file. Only its headers and its tables of symbols are read, and names one at a time."""

import os
from bisect import bisect_left, bisect_right
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from typing import BinaryIO, NamedTuple

import numpy as np

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.native.arrays import Table
from analyses.symbols.files.headers import Headers
from analyses.symbols.places import InMemory, Source

# Elf32_Sym and Elf64_Sym. pyelftools takes 30 microseconds for each, and a large program has a million.
_SYMBOL = {
    32: [("name", "u4"), ("start", "u4"), ("size", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2")],
    64: [("name", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2"), ("start", "u8"), ("size", "u8")],
}
_FUNCTION_TYPES = (2, 10)  # STT_FUNC and STT_GNU_IFUNC
_GLOBAL, _WEAK = 1, 2
_EXECUTABLE = 1  # PF_X
_MOST_ALIASES = 64
_BLOCK_BYTES, _BLOCKS_KEPT = 1 << 14, 32  # of a table of names
# In each procedure linkage table: the bytes before the first stub, and those of a stub.
_STUBS = {("EM_X86_64", ".plt"): (16, 16), ("EM_X86_64", ".plt.sec"): (0, 16), ("EM_AARCH64", ".plt"): (32, 16)}


class Segment(NamedTuple):
    """Or a section."""

    offset: int
    address: int
    size: int


class Elf:
    """Raises OSError if the file is no ELF file, or is damaged. It is not held open: a trace may name thousands."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with source.open() as file:
            self.status = self._status_of(file)
            self.size = file.seek(0, os.SEEK_END)
            self._read_headers(Headers(file))
        self.has_all_symbols = ".symtab" in self.sections
        self._name, self._aliases = cache(self._read_name), cache(self._list_aliases)
        self._block = lru_cache(_BLOCKS_KEPT)(self._read_block)

    def _read_headers(self, read: Headers) -> None:
        elf, sections, headers = read.elf, read.sections(), read.segments
        self.sections = {name: Segment(one.sh_offset, one.sh_addr, one.sh_size) for name, one in sections.items()}
        self.machine, self.has_thumb = str(elf["e_machine"]), elf["e_machine"] == "EM_ARM"
        self.order, self.word_bytes = read.order, int(elf.elfclass) // 8
        self._layout = np.dtype(_SYMBOL[elf.elfclass]).newbyteorder("<" if elf.little_endian else ">")
        self.build_id = read.build_id(sections)
        loads = [one for one in headers if one.p_type == "PT_LOAD"]
        self.code = [Segment(one.p_offset, one.p_vaddr, one.p_memsz) for one in loads if one.p_flags & _EXECUTABLE]
        self._loaded = [Segment(one.p_offset, one.p_vaddr, one.p_filesz) for one in loads]
        self.end = max((one.p_vaddr + one.p_memsz for one in loads), default=0)
        self.eh_frame_header = next(
            (Segment(one.p_offset, one.p_vaddr, one.p_filesz) for one in headers if one.p_type == "PT_GNU_EH_FRAME"),
            None,
        )

    def _status_of(self, file: BinaryIO) -> os.stat_result | None:
        return None if isinstance(self.source, InMemory) else os.fstat(file.fileno())

    def read(self, section: str, offset: int = 0, size: int = Limit.SYMBOL_FILE_BYTES) -> bytes:
        return self._read(self.sections.get(section), offset, size)

    def read_at(self, address: int, size: int) -> bytes:
        """What is loaded there, up to the end of its segment."""
        holder = next((one for one in self._loaded if 0 <= address - one.address < one.size), None)
        return self._read(holder, address - holder.address, size) if holder else b""

    def _read(self, part: Segment | None, offset: int, size: int) -> bytes:
        """Nothing, if the file has gone or been replaced since its build id was read."""
        if part is None or part.offset + part.size > self.size or not 0 <= offset < part.size:
            return b""
        with suppress(OSError), self.source.open() as file:
            then, now = self.status, self._status_of(file)
            if not then or not now or (now.st_ino, now.st_mtime_ns) == (then.st_ino, then.st_mtime_ns):
                file.seek(part.offset + offset)
                return file.read(min(size, part.size - offset, Limit.SYMBOL_FILE_BYTES))
        return b""

    def _table(self, section: str) -> Table:
        content = self.read(section)
        return np.frombuffer(content, self._layout, len(content) // self._layout.itemsize)

    def relocations(self, section: str) -> Table:
        """Of a section whose entries have addends."""
        content, word = self.read(section), self._layout["start"]
        layout = np.dtype([("slot", word), ("info", word), ("addend", word)])
        return np.frombuffer(content, layout, len(content) // layout.itemsize)

    @cached_property
    def _functions(self) -> tuple[Table, Table]:
        """By address, and those addresses. On 32-bit ARM, their lowest bit is a flag."""
        symbols = self._table(".symtab" if self.has_all_symbols else ".dynsym")
        symbols = symbols[np.isin(symbols["info"] & 0xF, _FUNCTION_TYPES) & (symbols["section"] > 0)]
        symbols = symbols[symbols["size"] > 0]
        starts = symbols["start"].astype(np.uint64) >> self.has_thumb << self.has_thumb
        order = starts.argsort(kind="stable")
        return symbols[order], starts[order]

    def _read_name(self, strings: str, offset: int) -> str:
        block, place = divmod(offset, _BLOCK_BYTES)
        return decode(self._block(strings, block)[place : place + Limit.SYMBOL_BYTES])

    def _read_block(self, strings: str, block: int) -> bytes:
        """With all of the last name that starts in it. Opening the file for each name would cost most of the time."""
        return self.read(strings, block * _BLOCK_BYTES, _BLOCK_BYTES + Limit.SYMBOL_BYTES)

    def function_at(self, address: int) -> str:
        """Or nothing. Among several names for one function, it chooses as perf does."""
        end = bisect_right(self._functions[1].data, address)
        for name, past in self._aliases(end) if end else ():
            if address < past:
                return name
        return ""

    def _list_aliases(self, end: int) -> list[tuple[str, int]]:
        """The names of the function before that place in the list, best first, each with the address past its end."""
        symbols, starts = self._functions
        start = starts.item(end - 1)
        aliases = symbols[bisect_left(starts.data, start) : end][:_MOST_ALIASES]
        strings = ".strtab" if self.has_all_symbols else ".dynstr"
        columns = (aliases[column].tolist() for column in ("name", "info", "size"))
        named = [
            (self._name(strings, name), info >> 4, start + size) for name, info, size in zip(*columns, strict=True)
        ]
        return [(name, past) for name, _, past in sorted(named, key=_merit, reverse=True)]

    def stub_at(self, address: int) -> str:
        """The stubs through which it calls other files have no symbols. They lie in the order of their slots."""
        section = ".plt.sec" if ".plt.sec" in self.sections else ".plt"
        if (self.machine, section) not in _STUBS or section not in self.sections or self.word_bytes != 8:
            return ""
        table, (first, size) = self.sections[section], _STUBS[self.machine, section]
        if not first <= address - table.address < table.size:
            return ""
        slots, number = self.relocations(".rela.plt"), (address - table.address - first) // size
        if table.size != first + size * len(slots):
            return ""
        symbols, symbol = self._table(".dynsym"), int(np.sort(slots, order="slot")["info"][number]) >> 32
        name = self._name(".dynstr", int(symbols["name"][symbol])) if 0 < symbol < len(symbols) else ""
        return name and f"{name}@plt"


def _merit(alias: tuple[str, int, int]) -> tuple[bool, bool, int, int]:
    name, binding, _ = alias
    return binding != _WEAK, binding == _GLOBAL, len(name.lstrip("_")) - len(name), len(name)

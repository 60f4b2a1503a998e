"""The files that give names."""

import io
import lzma
from contextlib import suppress

from analyses.base.names import decode
from analyses.symbols.binary import ElfBinary
from analyses.symbols.debug_files import by_link
from analyses.symbols.demangle import demangle
from analyses.symbols.elf import Elf
from analyses.symbols.jit_code import read_dump, read_map
from analyses.symbols.kallsyms import Kallsyms
from analyses.symbols.places import InMemory
from tests.stacks.common import MODULE, TEXT, kallsyms
from tests.support import elf_writer
from tests.support.elf_writer import elf, go_table, jitdump
from tests.support.needs import BUNDLED

ADDRESSES = 0, 0x1035, 0x16BD, elf_writer.TEXT + 4, TEXT + 0x109, MODULE, 2**64 - 1


class SymbolFiles:
    """The bytes are a binary, each section that is parsed, a kallsyms, a JIT's map or dump, and a mangled name."""

    def __init__(self, folder):
        self._folder, start = folder, elf_writer.TEXT
        self.seeds = [
            (BUNDLED / "mutex-stacks/symfs/usr/local/bin/service").read_bytes(),
            *(go_table(version, [("a", start), ("b", start + 8)], start + 16, start) for version in (2, 16, 20)),
            lzma.compress(elf({}, [("f", start, 8)])),
            b"file\0\0\0\0\1\2\3\4",
            jitdump([(1, 1, 0x1030, 8, "f"), (2, 1, 0x16B8, 8, 0x1030)]),
            *(kallsyms().encode(), b"1000 20 a b\n", b"_ZN4shop4Cart3addIiEEvT_", b"_RNvCs1_7mycrate1f"),
        ]

    def __call__(self, data):
        symbols, lists = Kallsyms(data), [read_map(data)]
        symbols.address_of("_text")
        demangle(decode(data))
        with suppress(OSError):
            lists.append(read_dump(io.BytesIO(data), True))
        for address in ADDRESSES:
            symbols.function_at(address), symbols.has_module_from("my_disk", address)
            for code in lists:
                code.function_at(address, 2), code.share_in([(address, address)])
        for content in (data, elf(dict.fromkeys([".gopclntab", ".gnu_debugdata", ".gnu_debuglink"], data))):
            with suppress(OSError):
                self._look_into(Elf(InMemory(content)))

    def _look_into(self, own):
        binary = ElfBinary(own, by_link(own, "/app", [self._folder]))
        for address in ADDRESSES:
            binary.function_at(address), binary.entry_at(address)

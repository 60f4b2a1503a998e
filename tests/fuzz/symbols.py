"""The files that give names."""

import io
import lzma
import struct
from contextlib import suppress

from analyses.base.names import decode
from analyses.model.code import Code, CodeFile
from analyses.model.stacks import StackCopy
from analyses.sources.formats.bounded import inflate, zstd_packed
from analyses.sources.formats.perfdata.copies import read_copy
from analyses.symbols.demangle import demangle
from analyses.symbols.files.binary import ElfBinary
from analyses.symbols.files.debug_files import by_link
from analyses.symbols.files.elf import Elf
from analyses.symbols.jit_code import Held, read_dump, read_map
from analyses.symbols.kallsyms import Kallsyms
from analyses.symbols.places import InMemory
from analyses.symbols.saved import SavedFile, SavedNames, identity, pack
from analyses.symbols.spaces import Spaces
from analyses.symbols.unwinding.walk import Unwinder
from analyses.symbols.user_code import UserCode
from tests.stacks import test_unwinding as unwinding
from tests.stacks.common import MODULE, TEXT, kallsyms
from tests.support import elf_writer
from tests.support.elf_writer import eh_frame, elf, go_table, jitdump
from tests.support.needs import BUNDLED

ADDRESSES = 0, 0x1035, 0x16BD, elf_writer.TEXT + 4, TEXT + 0x109, MODULE, 2**64 - 1
APP, NO_BINARY = CodeFile("/app"), ElfBinary(None, None)
MEMORY = unwinding.called_by_serve(unwinding.RESTORE, 0, unwinding.STACK + 32, unwinding.LEAF)
COPIES = [
    StackCopy(machine, True, False, dict.fromkeys(range(33), unwinding.STACK) | {pc: unwinding.ODD + 4}, MEMORY, True)
    for machine, pc in (("x86_64", 8), ("aarch64", 32))
]


class SymbolFiles:
    """The bytes are a binary, each section that is parsed, a kallsyms, a JIT's map or dump, and a mangled name.

    They are also a function's rules for unwinding, a copy of a stack, and the names that the recorder saves.
    """

    def __init__(self, folder):
        self._folder, start = folder, elf_writer.TEXT
        self._app = ElfBinary(Elf(InMemory(unwinding.app())), None)
        code = Code()
        code.add_mapping(1, 0, elf_writer.BASE, 1 << 20, 0, APP)
        code.add_mapping(1, 0, unwinding.JIT, 4096, 0, CodeFile("//anon"))
        self._spaces = Spaces(code.arrays().__getitem__)
        entries = {at: self._app.entry_at(at).entry for at in (unwinding.SERVE, unwinding.ODD)}
        saved = SavedFile("ab", self._app.own.code, False, "", {unwinding.ODD + 4: "odd"}, entries, True)
        self.seeds = [
            inflate("zstd", pack({identity(APP): saved}, {1: {(unwinding.JIT, Held("f", 1, 9))}}), 1 << 20),
            eh_frame([(unwinding.ODD, 64, unwinding.PUSHES_RBP)])[".eh_frame"],
            *(rules + bytes(80) for rules, *_ in unwinding.FUNCTIONS.values()),
            struct.pack("<5Q", 2, 0, unwinding.STACK, unwinding.ODD, len(MEMORY)) + MEMORY + b"\xff" * 8,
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
        sections = dict.fromkeys([".gopclntab", ".gnu_debugdata", ".gnu_debuglink", ".eh_frame"], data)
        for content in (data, elf(sections), unwinding.app(data)):
            with suppress(OSError):
                self._look_into(Elf(InMemory(content)))
        saved = SavedNames(zstd_packed(data))
        self._unwind(saved.binary(APP, lambda _: NO_BINARY) or NO_BINARY, COPIES, saved.jit(1, str) or "")
        self._unwind(self._app, filter(None, [read_copy(data, 0b111 << 6, "x86_64", False)]))

    def _unwind(self, binary, copies, jit=""):
        code = UserCode(self._spaces, lambda _: binary, lambda _: jit)
        code.frame(1, 2, unwinding.JIT, False)
        for copy in copies:
            Unwinder(code).stack(1, 0, copy)

    def _look_into(self, own):
        binary = ElfBinary(own, by_link(own, "/app", [self._folder]))
        for address in ADDRESSES:
            binary.function_at(address), binary.entry_at(address)
        self._unwind(binary, COPIES)

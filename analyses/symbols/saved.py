"""The names that the recorder saves in its file: those of the addresses in its stacks, and no others.

They are JSON, packed by zstd. `files` has an object for each binary, and `jits` a list for each process.
"""

import json
from bisect import bisect_right
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from analyses.base.limits import Limit
from analyses.base.names import printable
from analyses.model.code import CodeFile
from analyses.native.arrays import Ints
from analyses.sources.formats.bounded import inflate, zstd_packed
from analyses.symbols.files.binary import ElfBinary, address_in
from analyses.symbols.files.elf import Segment
from analyses.symbols.jit_code import FOREVER, Held, JitCode, Written
from analyses.symbols.spaces import Mapped
from analyses.symbols.unwinding.eh_frame import Entry, Function, parse


class SavedFile(NamedTuple):
    build_id: str
    code: list[Segment]
    has_thumb: bool
    lack: str
    names: dict[int, str]  # by address
    entries: dict[int, Entry]  # by the address of their function
    is_whole: bool  # the recorder got to every stack


def identity(file: CodeFile) -> str:
    """As its mappings tell it, since one path may be another file in each container."""
    return f"{file.device}:{file.inode}:{file.path}" if file.inode else f"{file.build_id}:{file.path}"


def pack(files: dict[str, SavedFile], jits: dict[int, set[tuple[int, Held]]]) -> bytes:
    """Files by their `identity`; and for each process, what was at each address."""
    plain = {
        key: file._asdict() | {"entries": {at: [one.content.hex(), *one[1:]] for at, one in file.entries.items()}}
        for key, file in files.items()
    }
    held = {process: [[address, *one] for address, one in sorted(some)] for process, some in jits.items()}
    return zstd_packed(json.dumps({"files": plain, "jits": held}).encode())


class SavedNames:
    def __init__(self, packed: bytes) -> None:
        """If they are damaged, there are none."""
        try:
            content = json.loads(inflate("zstd", packed, Limit.SYMBOL_FILE_BYTES) or b"")
            self._files = {key: _file(**file) for key, file in content["files"].items()}
            self._jits = {int(process): _jit(held) for process, held in content["jits"].items()}
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            self._files, self._jits = {}, {}

    def binary(self, file: CodeFile, search: Callable[[CodeFile], ElfBinary]) -> "SavedBinary | None":
        if (saved := self._files.get(identity(file))) is None:
            return None
        return SavedBinary(saved, lambda: search(file._replace(build_id=saved.build_id, is_ambiguous=False)))

    def jit(self, process: int, search: Callable[[int], JitCode | str]) -> "SavedJit | None":
        return SavedJit(self._jits[process], lambda: search(process)) if process in self._jits else None


def _file(build_id: Any, code: Any, has_thumb: Any, lack: Any, names: Any, entries: Any, is_whole: Any) -> SavedFile:
    return SavedFile(
        bytes.fromhex(build_id).hex(),
        [Segment(*map(int, segment)) for segment in code],
        bool(has_thumb),
        _text(lack),
        {int(address): _text(name) for address, name in names.items()},
        {int(at): Entry(bytes.fromhex(content), *rest) for at, (content, *rest) in entries.items()},
        bool(is_whole),
    )


def _text(value: str) -> str:
    return printable(value[: Limit.SYMBOL_BYTES].strip())


def _jit(held: list[tuple[int, str, int, int]]) -> JitCode:
    written = [Written(int(since), int(address), 1, _text(name).encode()) for address, name, since, _ in held]
    ends = [Written(int(until), int(address), 1, b"") for address, _, _, until in held if until != FOREVER]
    return JitCode(ends + written, True)


class SavedBinary:
    """The file itself is looked for only where a name is missing, since its debug file may have turned up."""

    def __init__(self, saved: SavedFile, search: Callable[[], ElfBinary]) -> None:
        self._saved, self._search, self.has_thumb = saved, cache(search), saved.has_thumb
        self._starts, self._parse = sorted(saved.entries), cache(lambda start: parse(saved.entries[start]))

    @property
    def lack(self) -> str:
        return self._search().lack if self._search().own else self._saved.lack

    @property
    def has_entries(self) -> bool:
        return self._saved.is_whole or self._search().has_entries

    def address_of(self, mapped: Mapped, offset: int) -> int | None:
        return address_in(self._saved.code, offset)

    def function_at(self, address: int) -> str:
        return self._saved.names.get(address) or self._search().function_at(address)

    def entry_at(self, address: int) -> Function | None:
        number = bisect_right(self._starts, address) - 1
        found = self._parse(self._starts[number]) if number >= 0 else None
        return found if found and found.begin <= address < found.end else self._search().entry_at(address)


class SavedJit:
    """Likewise, as a JIT may write its list late."""

    def __init__(self, saved: JitCode, search: Callable[[], JitCode | str]) -> None:
        self._saved, self._search = saved, search

    @cached_property
    def _others(self) -> list[JitCode]:
        return [] if isinstance(found := self._search(), str) else [found]

    @property
    def changes(self) -> Ints:
        return np.concatenate([code.changes for code in (self._saved, *self._others)])

    def function_at(self, address: int, time: int) -> Held | None:
        own = self._saved.function_at(address, time)
        return own or next((code.function_at(address, time) for code in self._others), None)

"""Finds the very file that was mapped, and its debug file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from analyses.model.code import CodeFile
from analyses.symbols.elf import Elf
from analyses.symbols.search_path import Host, SearchPath, under
from analyses.symbols.spaces import Mapped

_PAGE = 4096
_COPY = "copy it from the traced machine, and give its root with --symfs"


@dataclass(frozen=True)
class Binary:
    own: Elf | None
    debug: Elf | None
    lack: str  # why an address in it may have no name

    def address_of(self, mapped: Mapped, offset: int) -> int | None:
        """From an offset in the file. A debug file keeps the addresses of the segments, but not their offsets."""
        if self.own:
            segments = (one for one in self.own.code if one.offset <= offset < one.offset + one.size)
            return next((one.address + offset - one.offset for one in segments), None)
        if self.debug and len(self.debug.code) == 1:
            first, end = (code := self.debug.code[0]).address // _PAGE * _PAGE, code.address + code.size
            if 0 <= first + mapped.size - end < _PAGE:
                return first + offset - mapped.offset
        return None

    @property
    def has_thumb(self) -> bool:
        """Whether the lowest bit of a return address is a flag."""
        return any(elf and elf.has_thumb for elf in (self.own, self.debug))

    def function_at(self, address: int) -> str:
        with suppress(OSError):
            elf = self.debug or self.own
            return (elf.function_at(address) if elf else "") or (self.own.stub_at(address) if self.own else "")
        return ""


def find_binary(file: CodeFile, search_path: SearchPath, host: Host) -> Binary:
    own, reason = None, f"it was not found; {_COPY}"
    for path, is_given in _copies(file, search_path):
        with suppress(OSError, ValueError):
            candidate = Elf(path)
            doubt = _doubt(candidate, file, is_given, search_path, host)
            if not doubt:
                own = candidate
                break
            reason = doubt
    build_id = file.build_id or (own.build_id if own else "")
    debug = None if own and own.has_all_symbols else _debug_file(build_id, search_path)
    if debug or (own and own.has_all_symbols):
        reason = "no symbol covers them"
    elif own:
        reason = "it is stripped; install its debug symbols, here or under --symfs"
    return Binary(own, debug, f"some addresses in {file.path} have no names, as {reason}")


def _copies(file: CodeFile, search_path: SearchPath) -> Iterator[tuple[Path, bool]]:
    """Each with whether the user put it there. perf keeps copies of what it has sampled, in ~/.debug."""
    path = file.path.removesuffix(" (deleted)")
    if path.startswith("/"):
        yield from ((under(root, path), path == file.path) for root in search_path.roots)
        yield Path(path), False
    if build_id := file.build_id:
        kept = Path(os.path.expanduser("~/.debug/.build-id"), build_id[:2], build_id[2:])  # noqa: PTH111 (never raises)
        yield from ((kept / name, False) for name in ("elf", "vdso"))


def _doubt(elf: Elf, file: CodeFile, is_given: bool, search_path: SearchPath, host: Host) -> str:
    """With no build id, a file of this machine counts only if it has not changed since the recording."""
    if file.build_id:
        return "" if elf.build_id == file.build_id else f"the file there is another build; {_COPY}"
    is_unchanged = elf.status.st_ctime_ns < (host.recorded_ns or search_path.written_ns)
    if (is_given and not file.is_ambiguous) or (host.is_this_one and elf.status.st_ino == file.inode and is_unchanged):
        return ""
    return "the trace has no build id to check it by; record with `perf record --buildid-mmap`, or give --symfs"


def _debug_file(build_id: str, search_path: SearchPath) -> Elf | None:
    for root in (*search_path.roots, Path("/")) if build_id else ():
        for folder in ("usr/lib/debug/.build-id", ".build-id"):
            with suppress(OSError):
                found = Elf(root / folder / build_id[:2] / f"{build_id[2:]}.debug")
                if found.build_id == build_id and found.has_all_symbols:
                    return found
    return None

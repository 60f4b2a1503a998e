"""The files that hold a stripped binary's symbols. Source: GDB's manual, on separate debug files."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from analyses.base.limits import Limit
from analyses.sources.formats.bounded import BAD_STREAM, lzma_decompressor
from analyses.symbols.files.elf import Elf
from analyses.symbols.places import InMemory, Place, Source

_DEBUG_FOLDER = "/usr/lib/debug"


def sound(sources: Iterable[Source]) -> Iterator[Elf]:
    """Those that are there, and are ELF files."""
    for source in sources:
        with suppress(OSError):
            yield Elf(source)


def with_symbols(sources: Iterable[Source], build_id: str) -> Elf | None:
    return next((elf for elf in sound(sources) if elf.build_id == build_id and elf.has_all_symbols), None)


def by_build_id(build_id: str, roots: list[Path]) -> Elf | None:
    name = f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
    return with_symbols((Place(root, f"{folder}/{name}") for root in roots for folder in (_DEBUG_FOLDER, "")), build_id)


def by_link(own: Elf, path: str, roots: list[Path]) -> Elf | None:
    """`.gnu_debuglink` has a name, and then the checksum of the whole file, at a multiple of four bytes."""
    link = own.read(".gnu_debuglink", size=Limit.SYMBOL_BYTES)
    name, folder = link.partition(b"\0")[0], path.rpartition("/")[0]
    checksum = link[len(name) // 4 * 4 + 4 :][:4]
    if len(checksum) < 4 or b"/" in name:
        return None
    folders = folder, f"{folder}/.debug", _DEBUG_FOLDER + folder
    for elf in sound(Place(root, f"{one}/{os.fsdecode(name)}") for root in roots for one in folders):
        if own.build_id and elf.build_id:  # they prove more than the checksum, with no need to read it all
            is_its = own.build_id == elf.build_id
        else:
            is_its = _crc(elf) == struct.unpack(f"{own.order}I", checksum)[0]
        if is_its and elf.has_all_symbols:
            return elf
    return None


def _crc(elf: Elf) -> int | None:
    """None if it is too large, or cannot be read. A file with holes can have any size."""
    if elf.size > Limit.SYMBOL_FILE_BYTES:
        return None
    with suppress(OSError), elf.source.open() as file:
        return zlib.crc32(file.read(elf.size))
    return None


def embedded(own: Elf) -> Elf | None:
    """`.gnu_debugdata` is an ELF file, packed by xz, with the functions that the dynamic symbols lack."""
    if packed := own.read(".gnu_debugdata"):
        decompressor = lzma_decompressor()
        with suppress(OSError, *BAD_STREAM):
            content = decompressor.decompress(packed, Limit.SYMBOL_FILE_BYTES)
            return Elf(InMemory(content)) if decompressor.eof else None
    return None

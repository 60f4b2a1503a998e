"""An ELF file's build id."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

_MOST_NOTE_BYTES = 1 << 16


def build_id_of(elf: Any) -> str:
    """In hexadecimal; empty if it has none. A debug file's segments are not where they say, but its sections are."""
    return next(_ids_in(elf.iter_sections("SHT_NOTE")), "") or next(_ids_in(elf.iter_segments("PT_NOTE")), "")


def read_build_id(path: Path) -> str:
    """Of a file that a process runs. Raises OSError if it cannot be opened."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        try:
            return next(_ids_in(ELFFile(file).iter_segments("PT_NOTE")), "")
        except Exception:  # pyelftools raises a dozen kinds on a file that is no ELF file
            return ""


def _ids_in(holders: Iterator[Any]) -> Iterator[str]:
    for holder in holders:
        if holder.header.get("sh_size", holder.header.get("p_filesz")) <= _MOST_NOTE_BYTES:
            yield from (note["n_desc"] for note in holder.iter_notes() if note["n_type"] == "NT_GNU_BUILD_ID")

"""What the bundle's binaries ask of the server."""

import io
import posixpath
import re
import subprocess
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

_OLDEST_GLIBC = (2, 28)
_OF_GLIBC = re.compile(r"lib(c|m|dl|rt|util|pthread)\.so\.\d|ld-linux.*")


def check(name: str, content: bytes) -> set[str]:
    """Refuses a binary that needs a newer glibc, or looks for code outside the bundle. Gives its other libraries."""
    if not content.startswith(b"\x7fELF"):
        return set()
    elf = ELFFile(io.BytesIO(content))
    for section in elf.iter_sections("SHT_GNU_verneed"):
        for version in (version.name for _, versions in section.iter_versions() for version in versions):
            number = tuple(map(int, re.findall(r"\d+", version)))
            if version.startswith("GLIBC_") and not (number and number <= _OLDEST_GLIBC):
                raise SystemExit(f"{name} needs {version}; build on an older distribution, such as Debian 12")
    tags: dict[str, list[str]] = {"needed": [], "rpath": [], "runpath": []}
    for tag in next(elf.iter_segments("PT_DYNAMIC")).iter_tags():
        if (kind := tag.entry.d_tag.removeprefix("DT_").lower()) in tags:
            tags[kind] += getattr(tag, kind).split(":")
    for folder in tags["rpath"] + tags["runpath"]:
        resolved = posixpath.normpath(folder.replace("$ORIGIN", posixpath.dirname(name)))
        if not folder.startswith("$ORIGIN") or resolved.startswith(".."):
            raise SystemExit(f"{name} looks for libraries in {folder!r}, which is outside the bundle")
    return {library for library in tags["needed"] if not _OF_GLIBC.fullmatch(library)}


def edited(path: Path, *command: str) -> bytes:
    """The content of a copy that a command has changed."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, path.name)
        copy.write_bytes(path.read_bytes())
        subprocess.run([*command, copy], check=True)
        return copy.read_bytes()

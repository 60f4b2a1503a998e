"""The formats that lttui reads, and the files that it can only name."""

import shlex
from pathlib import Path

from analyses.formats.ctf.format import Ctf
from analyses.formats.format import Format

FORMATS: list[Format] = [Ctf()]

_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".txz", ".tar.gz", ".tar.xz", ".tar.bz2")


def is_named_as_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVE_SUFFIXES)


def describe_unreadable(path: Path, start: bytes) -> str | None:
    """What this file is and what to do about it, if it is a recording that no format reads."""
    if start.startswith((b"PERFILE2", b"2ELIFREP")):
        command = f"perf data convert -i {shlex.quote(str(path))} --to-ctf perf-ctf"
        return f"{path} is a perf recording; convert it with `{command}`, then open perf-ctf"
    if start.startswith(b"\x17\x08Dtracing"):
        return (
            f"{path} is an ftrace recording from trace-cmd, which lttui cannot read and no tool converts to CTF; "
            "record with the commands that `lttui recipe` prints"
        )
    return None

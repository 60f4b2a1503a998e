"""The formats that lttui reads, and the files that it can only name."""

import shlex
from pathlib import Path

from analyses.formats.ctf.files import MAGICS, METADATA
from analyses.formats.ctf.format import Ctf
from analyses.formats.format import Format

FORMATS: list[Format] = [Ctf()]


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
    if start.startswith(MAGICS) and not (path.resolve().parent / METADATA).exists():
        return f"{path} is a CTF stream with no `metadata` file beside it; copy the whole trace folder"
    return None

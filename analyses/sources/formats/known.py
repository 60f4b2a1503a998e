"""The formats that lttui reads, and the files that it can only name."""

from pathlib import Path

from analyses.sources.formats.compressed import is_compressed
from analyses.sources.formats.ctf.files import MAGICS, METADATA
from analyses.sources.formats.ctf.format import Ctf
from analyses.sources.formats.format import Format
from analyses.sources.formats.perfdata.format import PerfData
from analyses.sources.formats.perfetto.format import PerfettoTrace
from analyses.sources.formats.text.damage.others import describe_other_text
from analyses.sources.formats.text.format import TraceText
from analyses.sources.formats.tracedat.format import TraceDat

FORMATS: list[Format] = [Ctf(), PerfData(), TraceDat(), PerfettoTrace(), TraceText()]
READABLE = "lttui reads CTF, perf.data, trace.dat, Perfetto, and the text of ftrace or `perf script`"
HOW_TO_RECORD = "`sudo lttui record` records one, and `lttui recipe` prints how other tracers do"

_OTHER_FILES: dict[bytes | tuple[bytes, ...], str] = {
    b"\x7fELF": "a program or a core dump",
    (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x0a\x0d\x0d\x0a"): "a packet capture",
    (b"{", b"[{", b"[\n"): "JSON",
    (b"<!DOCTYPE", b"<!doctype", b"<html"): "a web page",
    b"SQLite format": "an SQLite database",
    b"PERFFILE": "a perf recording from before Linux 3.4",
    b"SIMPLEPERF": "a simpleperf report",
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text (iconv converts it to UTF-8)",
}


def describe_unreadable(path: Path, start: bytes) -> str | None:
    """What this file is and what to do about it, if it is a part of a trace and no format reads it alone."""
    if start.startswith(MAGICS) and not (path.resolve().parent / METADATA).exists():
        return f"{path} is a CTF stream with no `metadata` file beside it; copy the whole trace folder"
    return None


def describe_other(path: Path, start: bytes) -> str:
    """The same for a file that the user named, and that has nothing to do with a trace."""
    if b"\0" not in start and (kind := describe_other_text(start)):
        return f"{path} is {kind}"
    what = next((what for magics, what in _OTHER_FILES.items() if start.startswith(magics)), None)
    if not start:
        what = "empty"
    elif is_compressed(start):
        what = "compressed and cannot be unpacked"
    elif what is None:
        what = "binary data" if b"\0" in start else "text with no events"
    return f"{path} is {what}, not a kernel trace; {READABLE}, and {HOW_TO_RECORD}"

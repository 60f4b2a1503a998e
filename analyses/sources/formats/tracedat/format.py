"""Recognises a trace.dat."""

from typing import TYPE_CHECKING

from analyses.sources.formats.format import Reading
from analyses.sources.formats.tracepoints.format import TracepointFormat

if TYPE_CHECKING:
    from analyses.sources.formats.tracepoints.container import Container, DataFile


class TraceDat(TracepointFormat):
    name = "trace.dat"

    def takes_file(self, start: bytes) -> bool:
        return start.startswith(b"\x17\x08Dtracing")

    def container(self, files: list["DataFile"], reading: Reading) -> "Container":
        from analyses.sources.formats.tracedat.container import DatContainer

        return DatContainer(files)

"""Recognises a trace in text."""

from typing import TYPE_CHECKING

from analyses.formats.format import Reading
from analyses.formats.text.signs import is_trace_text
from analyses.formats.tracepoints.format import TracepointFormat

if TYPE_CHECKING:
    from analyses.formats.tracepoints.container import Container, DataFile


class TraceText(TracepointFormat):
    name = "text"

    def takes_file(self, start: bytes) -> bool:
        return is_trace_text(start)

    def container(self, files: list["DataFile"], reading: Reading) -> "Container":
        from analyses.formats.text.container import TextContainer

        return TextContainer(files)

"""Recognises a trace in text."""

from pathlib import Path
from typing import TYPE_CHECKING

from analyses.sources.formats.format import Reading
from analyses.sources.formats.text.signs import is_trace_text, opening_of
from analyses.sources.formats.tracepoints.format import TracepointFormat

if TYPE_CHECKING:
    from analyses.sources.formats.source import Source
    from analyses.sources.formats.tracepoints.container import Container, DataFile


class TraceText(TracepointFormat):
    name = "text"

    def takes_file(self, start: bytes) -> bool:
        return is_trace_text(start)

    def takes_on_closer_look(self, file: Path) -> bool:
        return opening_of(file) is not None

    def container(self, files: list["DataFile"], reading: Reading) -> "Container":
        from analyses.sources.formats.text.container import TextContainer

        return TextContainer(files, reading.derived)

    def source_of(self, container: "Container", reading: Reading) -> "Source":
        """Faults show only once all of the text has been scanned, so that clean text pays nothing for them."""
        from analyses.sources.formats.text.container import NeedsMending

        try:
            return super().source_of(container, reading)
        except NeedsMending as mending:
            return super().source_of(mending.container.after(mending), reading)

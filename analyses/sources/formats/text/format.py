"""Recognises a trace in text."""

from typing import TYPE_CHECKING

from analyses.sources.formats.format import Reading
from analyses.sources.formats.text.signs import is_trace_text
from analyses.sources.formats.tracepoints.format import TracepointFormat

if TYPE_CHECKING:
    from analyses.sources.formats.tracepoints.container import Container, DataFile
    from analyses.sources.formats.tracepoints.source import TracepointSource


class TraceText(TracepointFormat):
    name = "text"

    def takes_file(self, start: bytes) -> bool:
        return is_trace_text(start)

    def container(self, files: list["DataFile"], reading: Reading) -> "Container":
        from analyses.sources.formats.text.container import TextContainer

        return TextContainer(files, reading.derived)

    def source(self, reading: Reading) -> "TracepointSource":
        """Faults show only once all of the text has been scanned, so that clean text pays nothing for them."""
        from analyses.sources.formats.text.container import NeedsMending
        from analyses.sources.formats.tracepoints.source import TracepointSource

        try:
            return super().source(reading)
        except NeedsMending as mending:
            return TracepointSource(mending.container.after(mending), reading.on_progress)

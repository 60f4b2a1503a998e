"""The `Format` that the four kinds of file extend. Any of them may come compressed as a whole."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from analyses.base.errors import TraceError
from analyses.sources.formats.format import Format, Part, Reading

if TYPE_CHECKING:
    from analyses.sources.formats.source import Source
    from analyses.sources.formats.tracepoints.container import Container, DataFile
    from analyses.sources.formats.tracepoints.listing import TracepointEvents


class TracepointFormat(Format):
    @abstractmethod
    def container(self, files: list["DataFile"], reading: Reading) -> "Container": ...

    def files_of(self, part: Part) -> list[Path]:
        """The one with the header comes first."""
        return part.files

    def source(self, reading: Reading) -> "Source":
        if reading.reader != "native":
            raise TraceError(f"{reading.given} is not CTF, so bt2 cannot read it; leave out --reader bt2")
        return self.source_of(self._open(reading), reading)

    def source_of(self, container: "Container", reading: Reading) -> "Source":
        from analyses.sources.formats.tracepoints.source import TracepointSource

        return TracepointSource(container, reading.on_progress)

    def events(self, reading: Reading) -> "TracepointEvents":
        from analyses.sources.formats.tracepoints.listing import TracepointEvents

        return TracepointEvents(self._open(reading))

    def _open(self, reading: Reading) -> "Container":
        from analyses.sources.formats.compressed import plain_file
        from analyses.sources.formats.tracepoints.container import DataFile

        files = self.files_of(*reading.parts)
        plain = [plain_file(file, reading.derived) for file in files]
        container = self.container(
            [DataFile(path, file) for (path, _), file in zip(plain, files, strict=True)], reading
        )
        container.findings.warnings += (problem for _, problem in plain if problem)
        return container

"""Recognises a perf.data."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from analyses.sources.formats.format import Part, Reading, start_of
from analyses.sources.formats.perfdata.abi import MAGIC
from analyses.sources.formats.tracepoints.format import TracepointFormat

if TYPE_CHECKING:
    from analyses.sources.formats.tracepoints.container import Container, DataFile

_FOLDER_FILE = re.compile(r"data(\.\d+)?")


class PerfData(TracepointFormat):
    name = "perf.data"
    unread_folders = ("kcore_dir",)

    def takes_file(self, start: bytes) -> bool:
        return start.startswith((MAGIC, MAGIC[::-1]))

    def takes_folder(self, folder: Part) -> bool:
        """`data` has the header, and each of the recorder's threads writes a `data.N`."""
        header = folder.path / "data"
        return header in folder.files and len(self.files_of(folder)) > 1 and self.takes_file(start_of(header))

    def is_part_of_folder(self, file: Path) -> bool:
        return file.name == "data" and file.with_name("data.0").is_file()

    def may_belong(self, path: Path, parts: list[Part]) -> bool:
        folders = [part.path for part in parts if part.files != [part.path]]
        is_data = path.parent in folders and bool(_FOLDER_FILE.fullmatch(path.name))
        return is_data or any(folder.is_relative_to(path) for folder in folders)

    def files_of(self, part: Part) -> list[Path]:
        if part.files == [part.path]:
            return part.files
        return sorted(file for file in part.files if _FOLDER_FILE.fullmatch(file.name))

    def container(self, files: list["DataFile"], reading: Reading) -> "Container":
        from analyses.sources.formats.perfdata.container import PerfContainer

        return PerfContainer(files, reading.derived)

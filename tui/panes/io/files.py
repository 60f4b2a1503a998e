"""I/O by file and by thread."""

from dataclasses import replace

from textual.strip import Strip

from analyses.queries.io import files
from analyses.queries.io.files import FileRow, ThreadIoRow
from tui import columns
from tui.drawing.lines import wrapped
from tui.drawing.look import FAINT
from tui.panes.base.calls_pane import CallsPane, show_slowest
from tui.panes.base.listing import Listing
from tui.panes.base.table_pane import Section

_OF_ONE_FILE = [column for column in columns.CALLS if column.key != "path"]


class FilesPane(CallsPane):
    NAME = "files"

    def main(self) -> Listing:
        return self.table(columns.FILES, files.file_stats, lambda row: row.id)

    def preface(self, width: int) -> list[Strip]:
        return [strip for lack in files.describe_lack(self.session.trace) for strip in wrapped(lack, width, FAINT)]

    def sections(self, row: FileRow) -> list[Section]:
        chosen = files.io_calls(replace(self.terms.criteria, file=row.id))
        return [replace(self.calls("Slowest calls", chosen), columns=_OF_ONE_FILE), self.by_name(chosen)]


class ThreadIoPane(CallsPane):
    NAME = "thread-io"
    SEARCHED = ("name", "tid")

    def main(self) -> Listing:
        return self.table(columns.THREAD_IO, files.thread_io_stats, lambda row: row.id)

    def sections(self, row: ThreadIoRow) -> list[Section]:
        chosen = files.io_calls(replace(self.terms.criteria, threads=(row.id,)))

        def enter(file: FileRow) -> None:
            show_slowest(self.session, replace(chosen, file=file.id))

        return [self.calls("Slowest calls", chosen), self.part("Files", columns.FILES, enter, files.file_stats, chosen)]

"""Syscalls by name, and the slowest calls of the chosen one."""

from dataclasses import replace

from analyses.model.tables import ThreadId
from analyses.queries.io.syscalls import SyscallRow, syscall_stats
from tui import columns
from tui.panes.base.calls_pane import CallsPane, show_slowest
from tui.panes.base.listing import Listing
from tui.panes.base.table_pane import Section

_BY_THREAD = [columns.COMM, columns.TID, *columns.SYSCALLS[1:]]


class SyscallsPane(CallsPane):
    NAME = "syscalls"

    def main(self) -> Listing:
        return self.table(columns.SYSCALLS, syscall_stats, lambda row: row.name)

    def sections(self, row: SyscallRow) -> list[Section]:
        chosen = replace(self.terms.criteria, names=(row.name,))

        def enter(own: SyscallRow) -> None:
            show_slowest(self.session, replace(chosen, threads=(own.id or ThreadId.UNKNOWN,)))

        return [
            self.calls("Slowest calls", chosen),
            self.part("By thread", _BY_THREAD, enter, syscall_stats, chosen, True),
            *([self.calls("Failed", replace(chosen, only_failed=True))] if row.errors else []),
            *([self.calls("Longest, with idle", chosen, with_idle=True)] if row.idle_count else []),
        ]

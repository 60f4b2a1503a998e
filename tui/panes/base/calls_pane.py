"""What the views of syscalls share: each leads to the slowest calls of the chosen row."""

from dataclasses import replace
from typing import Any, ClassVar

from textual.strip import Strip

from analyses.base.times import Range, format_length
from analyses.model.recording import Family
from analyses.model.tables import ThreadId
from analyses.queries.criteria import Criteria
from analyses.queries.io.syscalls import CallRow, SyscallRow, describe_calls, slowest_calls, syscall_stats
from analyses.trace import Trace
from tui import columns
from tui.drawing.lines import rule
from tui.panes.base.listing import Listing
from tui.panes.base.totals_pane import INSTANCES, TotalsPane
from tui.state.position import Subject
from tui.state.session import Session
from tui.timeline.tracks import Track, TrackKind


def _slowest(trace: Trace, within: Range, chosen: Criteria, with_idle: bool = False) -> list[CallRow]:
    return list(describe_calls(trace, [slowest_calls(trace, within, chosen, INSTANCES, with_idle)]))


def _title(call: CallRow) -> str:
    return f"{call.comm}: {call.name}{f' on {call.path}' if call.path else ''}"


def show_call(session: Session, call: CallRow) -> None:
    span = Range(call.begin_ns, call.begin_ns + call.duration_ns)
    subject = Subject(_title(call), (call.id,), span) if call.id >= ThreadId.FIRST else None
    title = f"{_title(call)}, {format_length(span.length)}"
    session.show_stretch(span, title, Track(TrackKind.THREAD, call.id), subject=subject)


def show_slowest(session: Session, chosen: Criteria, with_idle: bool = False) -> None:
    trace, within = session.trace, session.position.within

    def show(calls: list[CallRow]) -> None:
        show_call(session, calls[0]) if calls else session.say("none of those calls is whole in the trace")

    session.queries.run_errand(lambda: _slowest(trace, within, chosen, with_idle), show)


class CallsPane(TotalsPane):
    HINTS = "enter go deeper  v next view  x explain a call  tab section  o sort  / filter  y copy"
    FILTER_KEYS = ("thread", "process", "group", ">")
    FILTER_HINT = "part of a name, thread:NAME, process:NAME, group:NAME, >2ms"
    NEEDS: ClassVar[list[Family]] = [Family.SYSCALLS]

    def calls(self, title: str, chosen: Criteria, with_idle: bool = False) -> Listing:
        return self.part(title, columns.CALLS, lambda call: show_call(self.session, call), _slowest, chosen, with_idle)

    def by_name(self, chosen: Criteria) -> Listing:
        def enter(row: SyscallRow) -> None:
            show_slowest(self.session, replace(chosen, names=(row.name,)))

        return self.part("By syscall", columns.SYSCALLS, enter, syscall_stats, chosen)

    def summary(self, row: Any, width: int, height: int) -> list[Strip]:
        """A name may be too long for its column."""
        return [rule(row.name, width, note="busy leaves out waits for input")]

    def action_explain(self) -> None:
        call = self.patiently_focused().chosen
        if isinstance(call, CallRow) and call.id >= ThreadId.FIRST:
            span = Range(call.begin_ns, call.begin_ns + call.duration_ns)
            self.session.show_breakdown(Subject(_title(call), (call.id,), span))
        else:
            super().action_explain()

"""Threads: how each spent its time, and the chosen one in depth."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from textual.strip import Strip

from analyses.base.errors import TraceError
from analyses.base.sizes import percent
from analyses.base.times import Range, format_length
from analyses.model.records import Missing
from analyses.native.arrays import Ints, Table
from analyses.queries.criteria import Criteria
from analyses.queries.io.syscalls import SyscallRow
from analyses.queries.sched.thread_details import Milestone, Relation, longest_delay
from analyses.queries.sched.threads import ThreadStats, stats_in, stats_of, thread_table
from analyses.trace import Trace
from tui import columns
from tui.drawing.lines import flowed, line, rule
from tui.drawing.look import FAINT, Ink
from tui.drawing.scale import Scale
from tui.panes.base.calls_pane import show_slowest
from tui.panes.base.listing import Chart, Listing
from tui.panes.base.long_rows import UNRECORDED, LongRows, Rows
from tui.panes.base.table_pane import Section, TablePane
from tui.panes.threads.breakdown import time_listing
from tui.panes.threads.sections import ChosenThread, WaitRow
from tui.state.position import Subject
from tui.state.terms import Terms
from tui.timeline import ruler
from tui.timeline.painting import painter
from tui.timeline.tracks import Track, TrackKind
from tui.words import describe_owner, plural

_MOST_AS_OBJECTS = 20_000  # a row takes half a kilobyte
_WAITS = [
    columns.moment("begin_ns", "at"),
    columns.length("duration_ns", "length"),
    columns.text("what", "how"),
    columns.Column("cpu", "CPU", rank=1),
    columns.text("waker", "woken by", 2),
]
_COUNTED = [columns.count("amount", "times"), columns.text("name", "who")]
_TIMED = [columns.length("amount", "time"), columns.text("name", "who")]
_HISTORY = [columns.moment("time", "at"), columns.text("text", "what")]
_STATUSES = {
    "running": Ink.USER,
    "interrupted": Ink.INTERRUPT,
    "waiting": Ink.WAITING,
    "blocked": Ink.SLEEPING,
    "stopped": Ink.STOPPED,
    "unknown": Ink.UNKNOWN,
}


def _sort_values(key: str, table: Table) -> Ints:
    values = table[key]
    if values.dtype != object:
        return np.where(values == Missing.VALUE, UNRECORDED, values)
    ranks: dict[str | None, int] = {text: rank for rank, text in enumerate(sorted(set(values) - {None}))}
    return np.array([ranks.get(text, UNRECORDED) for text in values], np.int64)


_ORDERS = {field.name: partial(_sort_values, field.name) for field in fields(ThreadStats)}


def _threads(trace: Trace, within: Range) -> Rows:
    table = thread_table(trace, within)
    return LongRows(table, stats_in, _ORDERS, identity="id") if len(table) > _MOST_AS_OBJECTS else list(stats_of(table))


def _matching(rows: Rows, terms: Terms, within: Range) -> Rows:
    wanted = terms.criteria.threads_in(within)
    is_kept = [
        (not terms.criteria.threads or row.id in wanted)
        and terms.matches(f"{row.comm} {row.tid} {row.pid or ''} {row.group or ''}")
        for row in (stats_of(rows.table) if isinstance(rows, LongRows) else rows)
    ]
    if isinstance(rows, LongRows) and sum(is_kept) > _MOST_AS_OBJECTS:
        return replace(rows, table=rows.table[is_kept])
    return [rows[place] for place in compress(range(len(rows)), is_kept)]


class ThreadsPane(TablePane):
    NAME = "threads"
    HINTS = "enter show on the timeline  tab section  v next view  o sort  / filter  x explain  y copy  f whole trace"
    FILTER_KEYS = ("thread", "process", "group")
    FILTER_HINT = "part of a name, a tid or pid, process:NAME, group:NAME"

    def _rows(self) -> Rows | None:
        rows = self.ask(_threads, self.session.trace, within := self.session.position.within)
        return rows and self.ask(_matching, rows, self.terms, within) if self.terms.text else rows

    def main(self) -> Listing:
        return Listing(
            self.NAME,
            "Threads",
            columns.with_groups(columns.THREADS, self.session.trace),
            self._rows,
            lambda row: self.session.show_time(Track(TrackKind.THREAD, row.id), self.session.position.cursor),
            sort="running_ns",
            identify=lambda row: row.id,
            note=self.session.range_name,
        )

    def summary(self, row: ThreadStats, width: int, height: int) -> list[Strip]:
        session = self.session
        counts = {"migration": row.migrations, "page fault": row.page_faults}
        whose = describe_owner(row.pid, row.inner_pid, row.group)
        facts = [row.priority, whose, *(plural(n, noun) for noun, n in counts.items() if n)]
        scale = Scale(session.position.within, max(width - 2, 1))
        shares = [
            line((ink.glyph, ink.style), f" {name} {format_length(ns)}", (f" {percent(ns, row.alive_ns)}", FAINT))
            for name, ink in _STATUSES.items()
            if (ns := getattr(row, f"{name}_ns"))
        ]
        return [
            rule(f"{row.comm} ({row.tid})", width, note=", ".join(map(str, filter(None, facts)))),
            line(" ", ruler.ticks(scale)),
            line(" ", painter(session.trace, scale, session.ask_outliers()).row(Track(TrackKind.THREAD, row.id))),
            *flowed(shares, width),
        ]

    def sections(self, row: ThreadStats) -> list[Section]:
        session, track = self.session, Track(TrackKind.THREAD, row.id)
        subject = ChosenThread(session.trace, row.id, session.position.within)

        def show_wait(wait: WaitRow) -> None:
            cpus = [Track(TrackKind.CPU, cpu) for cpu in session.trace.cpus if cpu == wait.cpu]
            heading = f"{row.comm}: {wait.what}, {format_length(wait.duration_ns)}"
            session.show_stretch(Range(wait.begin_ns, wait.begin_ns + wait.duration_ns), heading, track, *cpus)

        def show_call(call: SyscallRow) -> None:
            show_slowest(session, Criteria(threads=(row.id,), names=(call.name,)), with_idle=True)

        def show_other(other: Relation) -> None:
            session.show_line(other.line) if other.line else session.show_thread(other.thread)

        def show_milestone(milestone: Milestone) -> None:
            session.show_time(track, milestone.time)

        def listing(
            title: str,
            shown: list[columns.Column],
            query: Callable[[ChosenThread], list[Any]],
            enter: Callable[[Any], None],
        ) -> Listing:
            return Listing(title, title, shown, lambda: self.ask(query, subject), enter)

        return [
            time_listing(session, Subject(f"{row.comm} ({row.tid})", (row.id,)), self.NAME),
            listing("Longest waits", _WAITS, ChosenThread.waits, show_wait),
            Chart("Wake-up latency", lambda w, h: self.ask(ChosenThread.latencies, subject, w, h)),
            listing("Ran while it waited", _TIMED, ChosenThread.rivals, show_other),
            listing("Longest sleeps", _WAITS, ChosenThread.sleeps, show_wait),
            listing("Woken by", _COUNTED, ChosenThread.wakers, show_other),
            listing("It woke", _COUNTED, ChosenThread.woken, show_other),
            listing("Syscalls", columns.SYSCALLS, ChosenThread.syscalls, show_call),
            replace(
                listing("History", _HISTORY, ChosenThread.history, show_milestone), note="names, priorities, queues"
            ),
        ]

    def chosen_threads(self) -> tuple[int, ...]:
        self.patiently_focused()
        row = self.shown(self.main()).chosen
        return () if row is None else (row.id,)

    def action_explain(self) -> None:
        """The chosen wait, or else the thread's longest delay in the range."""
        chosen, row = self.patiently_focused().chosen, self.shown(self.main()).chosen
        trace, within = self.session.trace, self.session.position.within
        if row is None:
            raise TraceError("choose a thread first")

        def suspects() -> tuple[list[int], int]:
            if isinstance(chosen, WaitRow):
                return [row.id], chosen.begin_ns + chosen.duration_ns // 2
            longest = longest_delay(trace, row.id, within)
            return [row.id], longest.end - 1 if longest else within.begin

        self.explain(suspects)

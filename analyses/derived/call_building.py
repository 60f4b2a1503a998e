"""Builds the table of syscalls: reads the events, and turns them into steps for the tracker."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from analyses.base.times import merged_windows
from analyses.derived.call_tracker import CallTracker
from analyses.derived.descriptors import O_CLOEXEC, Descriptors, table_owners
from analyses.derived.excerpts import Excerpt
from analyses.derived.projected import projected_events
from analyses.index.facts import Facts
from analyses.index.store import IndexWriter
from analyses.model.calls import DESCRIPTOR_DUMP, CallStep, Ending, File, Move
from analyses.model.descriptors import Descriptor
from analyses.model.lists import Abi
from analyses.model.recording import Family
from analyses.model.records import Kind, Missing
from analyses.model.syscalls import Use, meaning
from analyses.model.tables import Flag, Mode, Status, ThreadId
from analyses.native.arrays import Ints, Mask, Table, as_rows
from analyses.sources.formats.listing import Listed, OpenPiece, Projection
from analyses.sources.tracers.layout import rules_for
from analyses.sources.tracers.syscall_tables import syscall_names
from analyses.sources.tracers.tracer import Rule
from analyses.trace import Trace

_BY_NUMBER = -1  # in place of a syscall, where the event gives its number
_ARGUMENTS = {
    "first": "fd oldfd fildes dfd olddfd epfd fd_in fdin out_fd error_code args.0",
    "second": "newfd cmd op in_fd fdout max_fd type args.1",
    "third": "fd_out val arg flags args.2",
}
_WRITE_BYTES = 1 << 20
_TIME, _THREAD = map(CallStep.columns.index, ("time", "thread"))


class _Step(NamedTuple):
    """Of one kind of event."""

    move: int
    call: int = 0
    is_read_whole: bool = False  # what matters is in an array


class _Building:
    def __init__(self, trace: Trace, notes: list[Descriptor], excerpt: Excerpt | None = None) -> None:
        self._trace, self._excerpt = trace, excerpt
        self._rules: dict[str, Rule] = {}
        self.projection = Projection(self._rules.get)  # the event reader keeps it, so it must not lead to the trace
        has_dumps = bool(notes) or DESCRIPTOR_DUMP in trace.facts.event_counts
        self.descriptors = Descriptors(self.projection.names, trace.has(Family.SYSCALLS), has_dumps)
        self.tracker = CallTracker(trace, self.descriptors)
        self._calls: dict[str, int] = {}
        self._steps = [_Step(0)]
        self._plan()
        self._moves, self._named_calls, self._is_whole = map(np.array, zip(*self._steps, strict=True))
        self._numbered = [syscall_names(trace.recording.machine, abi) for abi in Abi]
        self._sleeps = [
            state for state, status in trace.tracer.statuses(trace.recording).items() if status == Status.SLEEPING
        ]
        self._loss_edges = {cpu: self._edges(cpu) for cpu in {None, *(loss.cpu for loss in trace.facts.losses)}}
        self.notes = self._note_steps(notes)

    def run(self, on_progress: Callable[[float], None]) -> Iterator[None]:
        """Yields after each batch of events."""
        trace, excerpt = self._trace, self._excerpt
        pieces = excerpt.pieces(trace) if excerpt else trace.kernel_pieces
        pieces = pieces if trace.mode_count > Mode.FIRST_SYSCALL else []
        threads = self.notes[:, _THREAD]
        notes = self.notes[excerpt.threads[threads] if excerpt else threads >= ThreadId.FIRST]
        notes = notes[notes[:, _TIME].argsort(kind="stable")]
        for events in projected_events(trace, pieces, self.projection, on_progress, self.complete):
            steps = self.steps(events[excerpt.touches(events["time"], events["time"])] if excerpt else events)
            if len(steps) and (due := notes[:, _TIME].searchsorted(steps[-1, _TIME])):
                places = steps[:, _TIME].searchsorted(notes[:due, _TIME], "right")
                steps, notes = np.insert(steps, places, notes[:due], axis=0), notes[due:]
            self.tracker.feed(steps)
            yield
        self.tracker.feed(notes)

    def _note_steps(self, notes: list[Descriptor]) -> Ints:
        """A note does not say whether its descriptor outlasts an exec."""
        words = np.zeros((len(notes), CallStep.width), np.int64)
        steps = words.view(CallStep.dtype)[:, 0]
        steps["move"], steps["third"] = Move.NOTE, O_CLOEXEC
        steps["time"], steps["second"] = [note.time for note in notes], [note.fd for note in notes]
        steps["name"] = [self.projection.names.number(note.name) for note in notes]
        mains = self._trace.holders(np.array([note.pid for note in notes], np.int64), steps["time"])
        members = dict(zip(self._trace.threads["process"].tolist(), table_owners(self._trace).tolist(), strict=True))
        steps["thread"] = np.where(mains, mains, [members.get(note.pid, ThreadId.UNKNOWN) for note in notes])
        steps["losses"] = self._loss_edges[None].searchsorted(steps["time"], "right")
        return words

    def _call(self, name: str) -> int:
        if name not in self._calls:
            self._calls[name] = self.tracker.add_syscall(name)
        return self._calls[name]

    def _add(self, event: str, step: _Step, **columns: str) -> None:
        self._rules[event] = Rule(event, len(self._steps), Listed, columns)
        self._steps.append(step)

    def _plan(self) -> None:
        for event, rule in rules_for(self._trace.tracer, self._trace.facts.event_counts).items():
            if rule.kind == Kind.SYSCALL_ENTRY:
                match = re.fullmatch(rule.names, event)
                if match and match.lastindex:
                    entry = _Step(Move.ENTRY, self._call(match[1]), meaning(match[1]).use == Use.CONNECTS)
                    self._add(event, entry, **_ARGUMENTS, text_or_number="filename pathname path oldname")
                else:
                    self._add(event, _Step(Move.ENTRY, _BY_NUMBER), **_ARGUMENTS, text_or_number="id")
            elif rule.kind == Kind.SYSCALL_EXIT and "entry" not in event:
                is_whole = meaning(event.rpartition("exit_")[2]).use in (Use.PAIRS, Use.ACCEPTS)
                self._add(event, _Step(Move.EXIT, 0, is_whole), first="ret")
            elif rule.kind == Kind.SWITCH:
                self._add(event, _Step(Move.SWITCH), first="prev_state")
            elif rule.kind in (Kind.WAKING, Kind.WAKEUP):
                self._add(event, _Step(Move.WAKE))
            elif rule.kind == Kind.FORK:
                self._add(event, _Step(Move.FORK))
            elif rule.kind == Kind.SIGNAL:
                self._add(event, _Step(Move.SIGNAL), first="sig")
            elif rule.kind == Kind.DUMP_THREAD:
                self._add(event, _Step(Move.DUMP_TABLE), first="file_table_address")
        # Up to LTTng 2.11 it names the process, and from 2.12 the table.
        dumped = {"first": "pid file_table_address", "second": "fd", "third": "flags", "text_or_number": "filename"}
        self._add(DESCRIPTOR_DUMP, _Step(Move.DUMP_DESCRIPTOR), **dumped)

    def _edges(self, cpu: int | None) -> Ints:
        losses = [(loss.begin_ns, loss.end_ns + 1) for loss in self._trace.facts.losses if cpu in (None, loss.cpu)]
        return np.array([edge for window in merged_windows(losses) for edge in (window.begin, window.end)], np.int64)

    def complete(self, opened: OpenPiece, events: Table) -> None:
        for index in np.flatnonzero(self._is_whole[events["kind"]]).tolist():
            event, (_, fields) = events[index], opened.fields(int(events["row"][index]))
            match fields.get("fildes", fields.get("usockvec")):
                case [int(first), int(second)]:
                    event["second"], event["third"] = first, second
            if peer := self._trace.tracer.socket_peer(fields):
                event["text_or_number"] = self.projection.names.number(peer)

    def steps(self, events: Table) -> Ints:
        moves, calls = self._moves[events["kind"]], self._named_calls[events["kind"]]
        by_number = calls == _BY_NUMBER
        abis = self._trace.abis(events["thread"], events["time"])
        for abi in Abi:
            is_its = by_number & (abis == abi)
            numbers, places = np.unique(events["text_or_number"][is_its], return_inverse=True)
            names = (self._numbered[abi].get(number, f"syscall {number}") for number in numbers.tolist())
            calls[is_its] = np.array([*map(self._call, names)], np.int64)[places]
        # A register holds an int in its low half, and the rest may be anything.
        is_int = by_number & (events["first"] != Missing.VALUE)
        first = np.where(is_int, events["first"].astype(np.int32), events["first"])
        columns = {
            "time": events["time"],
            "move": moves,
            "thread": self._threads(events, moves),
            "call": calls,
            "first": np.where(moves == Move.SWITCH, np.isin(first, self._sleeps) & ~self._takes_lock(events), first),
            "second": events["second"],
            "third": events["third"],
            "name": np.where(by_number, 0, events["text_or_number"]),
            "piece": events["piece"],
            "row": events["row"],
            "losses": self._loss_edges[None].searchsorted(events["time"], "right"),
            "own_losses": self._own_losses(events),
        }
        steps = np.column_stack([columns[name] for name in CallStep.columns])
        kept: Ints = steps.compress((columns["thread"] >= ThreadId.FIRST) | (moves == Move.DUMP_DESCRIPTOR), axis=0)
        return kept

    def _takes_lock(self, events: Table) -> Mask:
        """Which events begin a sleep on a mutex, which is no idle time."""
        if not len(events):
            return np.zeros(0, np.bool_)
        spans = self._trace.thread_spans.scan(None, int(events["time"][0]), int(events["time"][-1]) + 1)
        return np.isin(
            events["time"], np.concatenate([[-1], *(one["begin"][one["flags"] & Flag.LOCK > 0] for one in spans)])
        )

    def _threads(self, events: Table, moves: Ints) -> Ints:
        threads: Ints = events["thread"].copy()
        is_other = ~np.isin(moves, (Move.ENTRY, Move.EXIT, Move.SWITCH))
        others = events[is_other]
        tids = np.where(moves[is_other] == Move.DUMP_DESCRIPTOR, others["first"], others["first_tid"])
        threads[is_other] = self._trace.holders(tids, others["time"])
        return threads

    def _own_losses(self, events: Table) -> Ints:
        found = np.zeros(len(events), np.int64)
        for cpu, edges in self._loss_edges.items():
            if cpu is not None:
                is_here = events["cpu"] == cpu
                found[is_here] = edges.searchsorted(events["time"][is_here], "right")
        return found


def _followable(notes: list[Descriptor]) -> list[Descriptor]:
    """io_uring closes and opens descriptors with no syscall. In a process that uses it, two notes must agree."""
    unseen = {note.pid for note in notes if note.path == "anon_inode:[io_uring]"}
    counts = Counter(note._replace(time=0) for note in notes if note.pid in unseen)
    return [note for note in notes if note.pid not in unseen or counts[note._replace(time=0)] > 1]


def held_throughout(trace: Trace, notes: list[Descriptor]) -> list[bool]:
    """For each, whether no syscall changed its descriptor from the trace's beginning until its time."""
    building = _Building(trace, notes)
    descriptors, processes = building.descriptors, building.notes[:, _THREAD].tolist()
    files = [descriptors.file_of(process, note.fd) for process, note in zip(processes, notes, strict=True)]
    for _ in building.run(lambda _: None):
        building.tracker.spans.take(False)
    born = trace.threads["born"].tolist()
    return [
        not born[process] and descriptors.files[file].name > 0 if process else not trace.facts.losses  # it never ran
        for process, file in zip(processes, files, strict=True)
    ]


def build_calls(
    trace: Trace, excerpt: Excerpt | None, writer: IndexWriter, on_progress: Callable[[float], None]
) -> tuple[Facts, dict[str, Ints]]:
    building = _Building(trace, _followable(trace.descriptors), excerpt)
    tracker = building.tracker
    for _ in building.run(on_progress):
        if tracker.spans.is_due(_WRITE_BYTES):
            writer.add({"call": tracker.spans.take(False)})
    tracker.finish(trace.whole.end)
    writer.add({"call": tracker.spans.take(True)})
    names = building.projection.names
    arrays = {
        "syscalls": np.array([[names.number(name)] for name in tracker.syscalls], np.int64),
        "files": as_rows(building.descriptors.files, File),
        "endings": as_rows(tracker.endings.values(), Ending),
    }
    return trace.facts.for_derived(names.texts), arrays

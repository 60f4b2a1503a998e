"""Builds the table of syscalls: reads the events, and turns them into steps for the tracker."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import numpy as np

from analyses.base.ahead import worked_ahead
from analyses.base.pool import Pool
from analyses.base.times import merged_windows
from analyses.derived.calls.descriptors import O_CLOEXEC, Descriptors, table_owners
from analyses.derived.calls.excerpts import Excerpt
from analyses.derived.calls.stepper import Stepper
from analyses.derived.calls.tracker import CallTracker
from analyses.derived.merging import merged
from analyses.index.facts import Facts
from analyses.index.store import IndexWriter
from analyses.model.io.calls import DESCRIPTOR_DUMP, CallKind, CallStep, Ending, File, Move, Unnamed
from analyses.model.io.descriptors import Descriptor
from analyses.model.io.syscalls import Use, meaning
from analyses.model.lists import Abi
from analyses.model.recording import Family
from analyses.model.records import Kind, Listed
from analyses.model.tables import Flag, Mode, Status, ThreadId
from analyses.native.arrays import Ints, Mask, Table, as_rows
from analyses.sources.formats.listing import OpenPiece, Projection
from analyses.sources.tracers.layout import rules_for
from analyses.sources.tracers.syscall_tables import syscall_names
from analyses.sources.tracers.tracer import Rule
from analyses.trace import Trace

_ARGUMENTS = {
    "first": "fd oldfd fildes dfd olddfd epfd fd_in fdin out_fd error_code args.0",
    "second": "newfd cmd op in_fd fdout max_fd type args.1",
    "third": "fd_out val arg flags args.2",
}
_WRITE_BYTES = 1 << 20
_TIME, _THREAD = map(CallStep.columns.index, ("time", "thread"))
_SHARES_PER_JOB = 4


class _Building:
    def __init__(self, trace: Trace, notes: list[Descriptor], excerpt: Excerpt | None = None) -> None:
        self._trace, self._excerpt = trace, excerpt
        self._rules: dict[str, Rule] = {}
        self.projection = Projection(self._rules.get)  # the event reader keeps it, so it must not lead to the trace
        has_dumps = bool(notes) or DESCRIPTOR_DUMP in trace.facts.event_counts
        self.descriptors = Descriptors(self.projection.names, trace.has(Family.SYSCALLS), has_dumps)
        self.tracker = CallTracker(trace, self.descriptors)
        self._calls: dict[str, int] = {}
        self._kinds = [CallKind(Move.NONE)]
        self._plan()
        self._numbered = [syscall_names(trace.recording.machine, abi) for abi in Abi]
        statuses = trace.tracer.statuses(trace.recording)
        sleeps = [state for state, status in statuses.items() if status == Status.SLEEPING]
        self._stepper = Stepper(trace, as_rows(self._kinds, CallKind), sleeps)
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
        locks = _lock_sleeps(trace) if pieces and not excerpt else np.empty(0, np.int64)  # an excerpt is for a file
        for steps, order in merged(trace, pieces, partial(self._read, locks), on_progress, trace.jobs, notes):
            self.tracker.feed(steps, order, partial(self._call_numbered, steps))
            yield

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

    def _add(self, event: str, kind: CallKind, **columns: str) -> None:
        self._rules[event] = Rule(event, len(self._kinds), Listed, columns)
        self._kinds.append(kind)

    def _plan(self) -> None:
        for event, rule in rules_for(self._trace.tracer, self._trace.facts.event_counts).items():
            if rule.kind == Kind.SYSCALL_ENTRY:
                match = re.fullmatch(rule.names, event)
                if match and match.lastindex:
                    entry = CallKind(Move.ENTRY, self._call(match[1]), meaning(match[1]).use == Use.CONNECTS)
                    self._add(event, entry, **_ARGUMENTS, text_or_number="filename pathname path oldname")
                else:
                    self._add(event, CallKind(Move.ENTRY, Unnamed.CALL), **_ARGUMENTS, text_or_number="id")
            elif rule.kind == Kind.SYSCALL_EXIT and "entry" not in event:
                is_whole = meaning(event.rpartition("exit_")[2]).use in (Use.PAIRS, Use.ACCEPTS)
                self._add(event, CallKind(Move.EXIT, 0, is_whole), first="ret")
            elif rule.kind == Kind.SWITCH:
                self._add(event, CallKind(Move.SWITCH), first="prev_state")
            elif rule.kind in (Kind.WAKING, Kind.WAKEUP):
                self._add(event, CallKind(Move.WAKE))
            elif rule.kind == Kind.FORK:
                self._add(event, CallKind(Move.FORK))
            elif rule.kind == Kind.SIGNAL:
                self._add(event, CallKind(Move.SIGNAL), first="sig")
            elif rule.kind == Kind.DUMP_THREAD:
                self._add(event, CallKind(Move.DUMP_TABLE), first="file_table_address")
        # Up to LTTng 2.11 it names the process, and from 2.12 the table.
        dumped = {"first": "pid file_table_address", "second": "fd", "third": "flags", "text_or_number": "filename"}
        self._add(DESCRIPTOR_DUMP, CallKind(Move.DUMP_DESCRIPTOR), **dumped)

    def _edges(self, cpu: int | None) -> Ints:
        losses = [(loss.begin_ns, loss.end_ns + 1) for loss in self._trace.facts.losses if cpu in (None, loss.cpu)]
        return np.array([edge for window in merged_windows(losses) for edge in (window.begin, window.end)], np.int64)

    def _read(self, locks: Ints, piece: int) -> Ints:
        """Its steps. Several threads run this at once."""
        trace = self._trace
        opened = trace.open_piece(piece, self.projection)
        cpus, whole_rows = self._stepper.survey(opened.events)
        self._complete(opened, whole_rows)
        words = self._stepper.steps(piece, opened.events, self._cpu_spans(cpus, opened.events))
        steps = words.view(CallStep.dtype)[:, 0]
        if not len(steps):
            return words
        if len(locks := locks[locks.searchsorted(steps["time"][0]) : locks.searchsorted(steps["time"][-1], "right")]):
            is_lock = locks[locks.searchsorted(steps["time"]).clip(0, len(locks) - 1)] == steps["time"]
            steps["first"][is_lock & (steps["move"] == Move.SWITCH)] = False
        if len(trace.abi_changes):
            steps["call"] -= (steps["call"] == Unnamed.CALL) * trace.abis(steps["thread"], steps["time"])
        if trace.facts.losses:
            self._count_losses(steps, opened.events["cpu"][steps["row"]])
        if self._excerpt:
            steps["move"][~self._excerpt.touches(steps["time"], steps["time"])] = Move.NONE
        return words

    def _complete(self, opened: OpenPiece, rows: list[int]) -> None:
        for row in rows:
            event, (_, fields) = opened.events[row], opened.fields(row)
            match fields.get("fildes", fields.get("usockvec")):
                case [int(first), int(second)]:
                    event["second"], event["third"] = first, second
            if peer := self._trace.tracer.socket_peer(fields):
                event["text_or_number"] = self.projection.names.number(peer)

    def _cpu_spans(self, cpus: Mask, events: Table) -> Table:
        """Asking for one CPU's is quicker, and most pieces have just one."""
        trace, numbers = self._trace, cpus.nonzero()[0].tolist()
        first, last = (max(events["time"].item(row) - trace.facts.start_clock_ns - 1, 0) for row in (0, -1))
        return trace.cpu_spans.rows(numbers[0] if len(numbers) == 1 else cpus, first, last + 1)

    def _count_losses(self, steps: Table, cpus: Ints) -> None:
        steps["losses"] = self._loss_edges[None].searchsorted(steps["time"], "right")
        for cpu in self._loss_edges.keys() & np.flatnonzero(np.bincount(cpus.clip(0))).tolist():
            is_here = cpus == cpu
            steps["own_losses"][is_here] = self._loss_edges[cpu].searchsorted(steps["time"][is_here], "right")

    def _call_numbered(self, batch: Ints, unnamed: int, number: int) -> int:
        """A batch's new syscalls are added together, by number. Calls that begin at one time are listed so."""
        if self._name_of(unnamed, number) not in self._calls:
            steps = batch.view(CallStep.dtype)[:, 0]
            for kind in (Unnamed.CALL - abi for abi in Abi):
                for other in np.unique(steps["name"][steps["call"] == kind]).tolist():
                    self._call(self._name_of(kind, other))
        return self._calls[self._name_of(unnamed, number)]

    def _name_of(self, unnamed: int, number: int) -> str:
        return self._numbered[Unnamed.CALL - unnamed].get(number, f"syscall {number}")


def _lock_sleeps(trace: Trace) -> Ints:
    """When each sleep on a mutex begins, in rising order. It is no idle time."""

    def find(share: int) -> list[Ints]:
        threads = np.arange(len(trace.threads)) % shares == share
        parts = trace.thread_spans.scan(threads, 0, trace.whole.end + 1)
        return [spans["begin"][spans["flags"] & Flag.LOCK > 0] for spans in parts]

    shares = _SHARES_PER_JOB * trace.jobs
    with closing(Pool(trace.jobs)) as pool:
        found = [times for share in worked_ahead(pool, find, range(shares), trace.jobs) for times in share]
    return np.sort(np.concatenate([np.empty(0, np.int64), *found]))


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

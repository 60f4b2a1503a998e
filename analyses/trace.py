"""An open trace: its tables, and what the numbers in them stand for."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, cached_property, partial, wraps
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.invocation import Invocation
from analyses.base.times import GIGA, Range, format_date, format_length, parse_time
from analyses.index.derived import DerivedTables
from analyses.index.store import Index
from analyses.index.table import SpanTable
from analyses.model import tables
from analyses.model.delays.flight import Baselines, Flight
from analyses.model.io.descriptors import Descriptor
from analyses.model.io.syscalls import Waits, meaning
from analyses.model.lists import HARDWARE_NOISE, NMI, Abi, AbiChange, ChannelEnd, Label, Line, Rename, ThreadFacts
from analyses.model.losses import Loss
from analyses.model.recording import Family
from analyses.model.records import Missing
from analyses.model.tables import LineKind, Mode, ThreadId
from analyses.model.threads.owners import Owners
from analyses.native.arrays import Ints, Mask, Table, distinct
from analyses.native.struct import Struct
from analyses.sources.formats.listing import NOTHING, EventReader, OpenPiece, Piece, Projection
from analyses.sources.tracers.known import tracer_of
from analyses.symbols.search_path import SearchPath

if TYPE_CHECKING:
    from analyses.symbols.naming import Symbols

SOFTIRQ_NAMES = ("HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU")


Found = TypeVar("Found")
Keys = TypeVarTuple("Keys")


def per_trace(work: Callable[["Trace", *Keys], Found]) -> Callable[["Trace", *Keys], Found]:
    """Keeps a function's results with their trace. They must not refer to it, or it would stay open until collected."""

    @wraps(work)
    def once(trace: "Trace", *keys: *Keys) -> Found:
        if (work, keys) not in trace.worked_out:
            trace.worked_out[work, keys] = work(trace, *keys)
        found: Found = trace.worked_out[work, keys]
        return found

    return once


def _some_stacks(off_cpu: SpanTable[tables.OffCpuSpan]) -> list[int]:
    stacks = {stack for spans in islice(off_cpu.scan(None, 0, 1 << 62), 2) for stack in spans["stack"].tolist()}
    return list(islice(stacks - {0}, 64))


class Trace:
    """Immutable, and safe to query from several threads."""

    def __init__(
        self,
        name: str,
        index: Index,
        open_events: Callable[[], EventReader],
        notes: list[str],
        search_path: SearchPath | None = None,
        derived: DerivedTables | None = None,
        files: tuple[Path, ...] = (),
        invocation: Invocation | None = None,
        jobs: int = 1,
    ) -> None:
        self.name = name
        self.invocation = invocation or Invocation(Path(name))
        self.facts = index.facts
        self.notes = notes
        self.jobs = jobs  # how many cores a query may use
        self.files = files  # as the user has them; none for a pipe
        self.recording = index.facts.recording
        self.tracer = tracer_of(self.recording)
        self.cpus = index.facts.cpus
        self.whole = Range(0, index.facts.duration_ns)
        self.cpu_spans = SpanTable(index, "cpu", tables.CpuSpan)
        self.thread_spans = SpanTable(index, "thread", tables.ThreadSpan)
        self.frames = SpanTable(index, "frame", tables.FrameSpan)
        self.delays = SpanTable(index, "delay", tables.DelaySpan)
        self.block_requests = SpanTable(index, "request", tables.BlockSpan)
        self.messages = SpanTable(index, "message", tables.MessageSpan)
        self.reclaims = SpanTable(index, "reclaim", tables.ReclaimSpan)
        self.queues = SpanTable(index, "queue", tables.QueueSpan)
        self.changes = SpanTable(index, "change", tables.ChangeSpan)
        self.marks = SpanTable(index, "mark", tables.MarkSpan)
        self.anomalies = SpanTable(index, "anomaly", tables.AnomalySpan)
        self.off_cpu = SpanTable(index, "off_cpu", tables.OffCpuSpan)
        self.samples = SpanTable(index, "sample", tables.SampleSpan)
        self.frequencies = SpanTable(index, "frequency", tables.PowerSpan)
        self.idle_states = SpanTable(index, "idle", tables.PowerSpan)
        self.derived = derived or DerivedTables()
        self.worked_out: dict[object, Any] = {}  # by `per_trace`
        self._index = index
        self._search_path = search_path or SearchPath()
        self._open_events = cache(open_events)

    def closer(self) -> Callable[[], object]:
        """Closes its files when called, or else when the trace goes. The event reader keeps no file open.

        They would not close by themselves: caches of bound methods, in cycles, lead to them.
        """
        files = ExitStack()
        files.callback(self.derived.close)
        files.callback(self._index.close)
        return weakref.finalize(self, files.close)

    def check_open(self) -> None:
        self._index.check_open()

    def command(self, name: str, *arguments: str) -> str:
        """For a shell: one of lttui's commands, on this trace."""
        return self.invocation.command(name, *arguments)

    def _list(self, name: str, row: type[Struct]) -> Table:
        return self._index.array(name).view(row.dtype)[:, 0]

    @cached_property
    def threads(self) -> Table:
        return self._list("threads", ThreadFacts)

    @cached_property
    def renames(self) -> Table:
        return self._list("renames", Rename)

    @cached_property
    def channel_ends(self) -> Table:
        return self._list("channel_ends", ChannelEnd)

    @cached_property
    def pieces(self) -> Table:
        return self._list("pieces", Piece)

    @property
    def kernel_pieces(self) -> range:
        return range(len(self.pieces) - self.facts.user_pieces)

    @cached_property
    def lines(self) -> list[Line]:
        return [Line.of(row) for row in self._list("lines", Line)]

    @property
    def event_reader(self) -> EventReader:
        return self._open_events()

    @cached_property
    def descriptors(self) -> list[Descriptor]:
        """What `lttui record` noted, in the order of time."""
        notes = self.event_reader.descriptors() if self.tracer.notes_descriptors else []
        return sorted(note._replace(time=note.time - self.facts.start_clock_ns) for note in notes)

    @cached_property
    def flight(self) -> Flight:
        """What `lttui record --when` saved it for."""
        with suppress(TraceError):  # its files may be gone
            return self.event_reader.flight() if self.tracer.notes_descriptors else Flight()
        return Flight()

    @cached_property
    def baselines(self) -> Baselines:
        with suppress(TraceError):
            return self.event_reader.baselines() if self.tracer.notes_descriptors else Baselines()
        return Baselines()

    @cached_property
    def symbols(self) -> "Symbols":
        from analyses.symbols.naming import Symbols

        timers = [line for line in self.lines[1:] if line.kind == LineKind.HRTIMER and not line.name]
        callbacks = [line.number % (1 << 64) for line in timers if line.number != Missing.VALUE]
        events = self._open_events  # and not the trace, which must not be in a cycle
        return Symbols(
            self._index,
            self._search_path,
            callbacks,
            partial(_some_stacks, self.off_cpu),
            lambda place: events().stack_copy(place),
        )

    def function_name(self, address: int) -> str:
        """Of the kernel's; its address, if no symbol is known."""
        frame = self.symbols.kernel_frame(address % (1 << 64))
        return f"{address % (1 << 64):#x}" if frame.lack else frame.name

    @cached_property
    def _seek_points(self) -> Ints:
        return self._index.array("seek_points")

    def open_piece(self, number: int, projection: Projection = NOTHING) -> OpenPiece:
        """The raw events of one of `pieces`, read from the trace's own files."""
        self.check_open()
        return self.event_reader.open(Piece.of(self.pieces[number]), self._seek_points[number].tolist(), projection)

    @cached_property
    def _syscalls(self) -> list[Label]:
        return [Label.of(row) for row in self._list("syscalls", Label)]

    @cached_property
    def _rename_starts(self) -> Ints:
        return np.searchsorted(self.renames["thread"], np.arange(len(self.threads) + 1))

    @property
    def event_count(self) -> int:
        """Without the application's events that were recorded apart."""
        return int(self.pieces["count"][: len(self.kernel_pieces)].sum())

    @property
    def user_event_count(self) -> int:
        return sum(self.facts.event_counts[name] for name in self.facts.user_names)

    @property
    def start_time(self) -> str | None:
        return self.wall_time(0)

    def wall_time(self, time: int) -> str | None:
        """In ISO 8601, if the trace's clock is tied to the calendar."""
        offset = self.facts.epoch_offset_ns
        return format_date(self.facts.start_clock_ns + offset + time) if offset else None

    def has(self, family: Family) -> bool:
        return self.recording.has(family)

    def parse_time(self, text: str) -> int:
        return parse_time(text, self.facts.start_clock_ns, self.facts.epoch_offset_ns, self.whole.end)

    def range(self, begin: int | None = None, end: int | None = None) -> Range:
        """The part of the trace between two times. It is an error if there is none."""
        if begin is not None and end is not None and begin >= end:
            raise TraceError("the range is empty: its end must come after its beginning")
        found = Range(begin or 0, self.whole.end if end is None else end).clip(self.whole)
        if not found.length and (begin, end) != (None, None):
            raise TraceError(f"the range is outside the trace, {self.describe_extent()}")
        return found

    def describe_extent(self) -> str:
        return f"which starts at {self.describe_start()} and lasts {format_length(self.whole.end)}"

    def describe_start(self) -> str:
        seconds, fraction = divmod(self.facts.start_clock_ns, GIGA)
        return self.start_time or f"{seconds}.{fraction:09d} s on its own clock"

    def instance_end(self, within: Range) -> int:
        """Instances belong to the range in which they begin, and the last range holds the last event."""
        return within.end + (within.end == self.whole.end)

    def begins_in(self, spans: Table, within: Range) -> Mask:
        return (spans["begin"] >= within.begin) & (spans["begin"] < self.instance_end(within))

    def losses_in(self, begin: int, end: int, cpu: int | None = None) -> list[Loss]:
        if not self.facts.losses:
            return []
        begins, ends = self._loss_bounds
        found = (self.facts.losses[index] for index in np.flatnonzero((begins < end) & (ends > begin)))
        return [loss for loss in found if cpu in (None, loss.cpu)]

    def overlaps_loss(self, spans: Table, same_cpu: bool = False) -> Mask:
        """For each span, whether it overlaps a loss on any CPU, or on its own."""
        found = np.zeros(len(spans), np.bool_)
        losses = self.losses_in(int(spans["begin"].min()), int(spans["end"].max()) + 1) if len(spans) else []
        for cpu in {loss.cpu if same_cpu else None for loss in losses}:
            begins, ends = np.array([(x.begin_ns, x.end_ns) for x in losses if cpu in (None, x.cpu)]).T
            last = begins.searchsorted(spans["end"]) - 1  # losses are sorted by their beginning
            overlaps = (last >= 0) & (np.maximum.accumulate(ends)[last] > spans["begin"])
            found |= overlaps if cpu is None else overlaps & (spans["cpu"] == cpu)
        return found

    @cached_property
    def _loss_bounds(self) -> tuple[Ints, Ints]:
        losses = self.facts.losses
        return np.array([loss.begin_ns for loss in losses]), np.array([loss.end_ns for loss in losses])

    def tid(self, thread: int) -> int | None:
        return None if thread == ThreadId.UNKNOWN else int(self.threads["tid"][thread])

    def pid(self, thread: int) -> int | None:
        process = int(self.threads["process"][thread])
        return None if process == Missing.VALUE else process

    @cached_property
    def owners(self) -> Owners:
        proxy = weakref.proxy(self)  # a cycle would keep the files open
        lookups = partial(Trace.thread_name, proxy), partial(Trace.holders, proxy), partial(Trace._of_groups, proxy)
        return Owners(self.threads, self.facts.names, self.tracer.own_threads, *lookups)

    def _of_groups(self, name: str) -> Ints:
        return self._index.array(name) if self.facts.has_groups else np.empty((0, 1), np.int64)

    @cached_property
    def _resting_leaders(self) -> dict[int, int]:
        return dict(self._list("resting_leaders", Label).tolist())

    def process_names(self, threads: Ints) -> list[str]:
        """A process has the last name of its first thread, even if that slept through the trace."""
        resting = self._resting_leaders
        names = self.thread_names(self.owners.main_threads[threads], self.whole.end)
        pids = self.threads["process"][threads].tolist()
        return [
            self.facts.names[resting[pid]] if pid in resting else name for pid, name in zip(pids, names, strict=True)
        ]

    def holders(self, tids: Ints, times: Ints) -> Ints:
        """The thread that had each tid at its time, or ThreadId.UNKNOWN."""
        by_tid, sorted_tids = self._by_tid
        first, end = sorted_tids.searchsorted(tids), sorted_tids.searchsorted(tids, "right")
        found: Ints = np.where((tids > 0) & (first < end), by_tid[first.clip(0, len(by_tid) - 1)], ThreadId.UNKNOWN)
        reused, born = np.flatnonzero(end - first > 1), self.threads["born"]
        later = first[reused] + 1
        while len(reused):
            is_born = born[by_tid[later]] <= times[reused]
            found[reused[is_born]] = by_tid[later[is_born]]
            has_more = is_born & (later + 1 < end[reused])
            reused, later = reused[has_more], later[has_more] + 1
        return found

    @cached_property
    def _by_tid(self) -> tuple[Ints, Ints]:
        by_tid = np.argsort(self.threads["tid"], kind="stable")
        return by_tid, self.threads["tid"][by_tid]

    def renames_of(self, thread: int) -> Table:
        return self.renames[self._rename_starts[thread] : self._rename_starts[thread + 1]]

    def thread_name(self, thread: int, time: int | None = None) -> str:
        """Its name at that time, or its last one."""
        if thread < ThreadId.FIRST:
            return "idle" if thread == ThreadId.IDLE else "unknown"
        renames = self.renames_of(thread)
        if time is None or len(renames) < 2:
            return self.facts.names[int(self.threads["name"][thread])]
        return self.facts.names[int(renames["name"][max(int(renames["time"].searchsorted(time, "right")) - 1, 0)])]

    def thread_names(self, threads: Ints, time: int) -> list[str]:
        """The same, for many at once."""
        names = [self.facts.names[name] for name in self.threads["name"][threads].tolist()]
        is_renamed = self._rename_starts[threads + 1] - self._rename_starts[threads] > 1
        for place in np.flatnonzero(is_renamed | (threads < ThreadId.FIRST)):
            names[place] = self.thread_name(int(threads[place]), time)
        return names

    def name_numbers(self, threads: Ints, times: Ints) -> Ints:
        """For each thread, the number of the name that it had at its time."""
        numbers: Ints = self.threads["name"][threads]
        first, end = self._rename_starts[threads], self._rename_starts[threads + 1]
        if (renamed := end - first > 1).any():
            current = self._rename_keys.searchsorted(self._rename_key(threads[renamed], times[renamed]), "right") - 1
            numbers[renamed] = self.renames["name"][np.maximum(current, first[renamed])]
        return numbers

    def _rename_key(self, threads: Ints, times: Ints) -> Ints:
        """Renames are sorted by thread and time. With times as ranks, both fit in one key."""
        return threads * (len(self._rename_times) + 1) + self._rename_times.searchsorted(times, "right")

    @cached_property
    def _rename_times(self) -> Ints:
        return distinct(self.renames["time"])

    @cached_property
    def _rename_keys(self) -> Ints:
        return self._rename_key(self.renames["thread"], self.renames["time"])

    def thread_label(self, thread: int, time: int | None = None) -> str:
        name = self.thread_name(thread, time)
        return name if thread < ThreadId.FIRST else f"{name} ({self.tid(thread)})"

    @property
    def mode_count(self) -> int:
        """One more than the largest value in a syscall column."""
        return len(self._syscalls)

    @property
    def syscall_numbers(self) -> Ints:
        """By mode, from Mode.FIRST_SYSCALL on."""
        numbers: Ints = self._list("syscalls", Label)["number"][Mode.FIRST_SYSCALL :]
        return numbers

    def syscall_name(self, mode: int) -> str | None:
        if mode < Mode.FIRST_SYSCALL:
            return None
        syscall = self._syscalls[mode]
        return self.facts.names[syscall.name] if syscall.name > 0 else f"syscall {syscall.number}"

    @cached_property
    def abi_changes(self) -> Table:
        return self._list("abi_changes", AbiChange)

    def abis(self, threads: Ints, times: Ints) -> Ints:
        """For each thread, whose numbers its syscalls had at its time."""
        found, changes = np.full(len(threads), Abi.NATIVE, np.int64), self.abi_changes
        for thread, since, abi in changes[np.isin(changes["thread"], threads)].tolist():
            found[(threads == thread) & (times >= since)] = abi
        return found

    def waits_in(self, mode: int) -> Waits:
        return self._waits[mode]

    def modes_waiting_for(self, *waits: Waits) -> list[int]:
        return [mode for mode, own in enumerate(self._waits) if own in waits]

    @cached_property
    def _waits(self) -> list[Waits]:
        return [Waits(meaning(self.syscall_name(mode)).waits) for mode in range(self.mode_count)]

    def line_name(self, number: int) -> str:
        """The handler's name, the vector's, or the timer callback's name or else its address."""
        line = self.lines[number]
        if line.kind == LineKind.HRTIMER and not line.name:
            return self.function_name(line.number)
        if line.kind == LineKind.SOFTIRQ:
            return SOFTIRQ_NAMES[line.number] if 0 <= line.number < len(SOFTIRQ_NAMES) else str(line.number)
        return self.facts.names[line.name]

    def line_label(self, number: int) -> str:
        line = self.lines[number]
        if line.kind == LineKind.VECTOR and self.line_name(number) in (NMI, HARDWARE_NOISE):
            return self.line_name(number)
        prefix = f"IRQ {line.number}" if line.kind == LineKind.HARD else LineKind(line.kind).name.lower()
        return f"{prefix} {self.line_name(number)}".strip()

    @property
    def disk_numbers(self) -> Ints:
        """Each one's major and minor number, as the kernel packs them."""
        numbers: Ints = self._list("disks", Label)["number"]
        return numbers

    def disk_name(self, disk: int, by_number: bool = False) -> str:
        """Its name in the state dump, or else its major and minor number."""
        if not disk:
            return "a disk"
        label = Label.of(self._list("disks", Label)[disk])
        is_named = label.name > 0 and not by_number
        return self.facts.names[label.name] if is_named else f"{label.number >> 20}:{label.number & 0xFFFFF}"

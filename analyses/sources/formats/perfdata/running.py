"""The running kernel as a source of records: the recorder's rounds, one after another and without end."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.names import Names
from analyses.model.losses import Loss, LossReason
from analyses.model.records import Kind, LossMark, Missing, Record, Switch
from analyses.native.arrays import Bytes, Ints, stable_order
from analyses.sources.formats.listing import Piece
from analyses.sources.formats.perfdata.container import PerfContainer
from analyses.sources.formats.perfdata.samples import SampleLocator
from analyses.sources.formats.source import ReadyStream, Stream, StreamLog, column
from analyses.sources.formats.tracepoints.container import DataFile, Decoded, Extent, column_of
from analyses.sources.formats.tracepoints.passes import cpu_extents
from analyses.sources.formats.tracepoints.plans import filler_maker, tracked_fillings
from analyses.sources.formats.tracepoints.rows import Notice
from analyses.sources.formats.tracepoints.survey.coverage import Marks
from analyses.sources.formats.tracepoints.survey.group_events import noting_groups
from analyses.sources.tracers.layout import Layout


def keep_nothing(*_: object) -> NoReturn:
    raise TraceError("a fresh recording is never compressed")


class _Rounds(PerfContainer):
    """A file that has only a header. Each step of its scan reads what has been put in `next`."""

    next: tuple[Bytes, int]
    has_global_pids = True

    def content(self, extent: Extent) -> tuple[Bytes, int]:
        return self.next

    def _walk_all(self, locator: SampleLocator) -> Iterator[Decoded]:
        locator.notes_processes = False  # stacks are read only from a saved file, so no mapping need be kept
        while True:
            decoded = self.decode(Extent(0, 0, self.next[1]), locator)
            self.has_global_pids = not locator.is_in_namespace
            yield decoded


class RunningKernel:
    identity = ""
    reader = "native"
    size = 0

    def __init__(
        self, header: Path, cpus: list[int], since: int, shed: Collection[str], notes: Bytes, size: int
    ) -> None:
        """`notes` tell what was there at the time `since`. Events that are `shed` are passed over."""
        self._container = container = _Rounds([DataFile(header, header)], keep_nothing)
        container.next, self._scan = (notes, size), noting_groups(container)
        next(self._scan)
        findings, self.names = container.findings, Names()
        self.stacks, self.code, self.groups = findings.stacks, findings.code, findings.groups
        self.epoch_offset_ns, self.warnings = findings.epoch_offset_ns, findings.warnings
        classes = [number for number in container.classes if container.format_of(number)]
        names = set(map(container.event_name, classes)).difference(shed)
        layout = Layout(findings.environment, findings.clock_name, names)
        self.recording = replace(layout.recording, state_encoding=findings.state_encoding)
        fillings = tracked_fillings(container, layout, classes, self.names)
        self._filler = filler_maker(container, fillings, self.names, for_trackers=True)()
        self._cpus, self.since = cpus, since
        self._piece = Piece(since, since, 0)
        self._log = StreamLog(pieces=[(self._piece, ())], coverage=[(cpu, since, since) for cpu in cpus])
        self.streams: list[Stream] = [ReadyStream(cpus, self._log)]
        self._last_times: dict[int, int] = {}  # of each CPU's events
        self._held = list[Ints]()  # batches of records

    def user_log(self, first_time: int, last_time: int) -> StreamLog:
        return StreamLog()

    def complete_groups(self, logs: Sequence[StreamLog]) -> None:
        """They are noted as they come."""

    @property
    def described(self) -> int:
        """How many threads' names it holds."""
        return len(self._container.findings.threads)

    def process_name(self, pid: int) -> str:
        described = self._container.findings.threads.get(pid)
        return described.name if described and self._container.has_global_pids else ""

    def read(self, window: Bytes, size: int) -> None:
        self._container.next = window, size
        decoded = next(self._scan)
        self._piece.count += len(decoded.events)
        self._held += map(_in_order, [self._filler.fill(decoded.events, decoded.payloads), *self._marks(decoded)])

    def take(self, until: int) -> list[Ints]:
        """Batches of records up to a time, each in order. Later ones are held back, as earlier ones may still come.

        That also holds for a loss: the kernel tells of it only when the buffer has room again.
        """
        batches = self._held
        cuts = [int(column(batch, "time").searchsorted(until, "right")) for batch in batches]
        self._held = [batch[cut:] for batch, cut in zip(batches, cuts, strict=True) if cut < len(batch)]
        due = [batch[:cut] for batch, cut in zip(batches, cuts, strict=True) if cut]
        self._piece.last_time = max([self._piece.last_time, *(int(column(batch, "time")[-1]) for batch in due)])
        return due

    def account(self, forgotten: int) -> None:
        """Brings its log up to date, without what ended before that time."""
        self._log.coverage[:] = [(cpu, self.since, self._piece.last_time) for cpu in self._cpus]
        self._log.losses[:] = [loss for loss in self._log.losses if loss.end_ns >= forgotten]
        self.groups.forget_before(forgotten)

    def _marks(self, decoded: Decoded) -> Iterator[Ints]:
        marks, extents = Marks([]), cpu_extents(decoded.events)
        if not self._last_times:
            self._last_times = dict.fromkeys(self._cpus, self.since)
            for cpu in self._cpus:
                running = extents[cpu][2] if cpu in extents else Missing.VALUE
                marks.add(Switch, Kind.COVERAGE_BEGIN, self.since, cpu, prev_tid=running)
        for noticed in decoded.notices:
            if noticed.notice == Notice.LOSS and noticed.cpu != Missing.VALUE:
                self._lose(marks, decoded.events, noticed.row, noticed.cpu, noticed.size)
        self._last_times |= {cpu: last for cpu, (_, last, _) in extents.items()}
        if marks.rows:
            yield np.array(marks.rows, np.int64)

    def _lose(self, marks: Marks, events: Ints, row: int, cpu: int, count: int) -> None:
        """From the CPU's last event before that row, to its next."""
        own, times = np.flatnonzero(column_of(events, "cpu") == cpu), column_of(events, "time")
        before, after = own[own < row], own[own >= row]
        begin = int(times[before[-1]]) if len(before) else self._last_times.get(cpu, self.since)
        end = max(int(times[after[0]] if len(after) else times.max(initial=0)), begin + 1)
        running = int(column_of(events, "tid")[after[0]]) if len(after) else Missing.VALUE
        marks.add(Record, Kind.COVERAGE_END, begin, cpu)
        marks.add(LossMark, Kind.LOSS, begin, cpu, end=end)
        marks.add(Switch, Kind.COVERAGE_BEGIN, end - 1, cpu, prev_tid=running)
        self._log.losses.append(Loss(cpu, begin, end, LossReason.DISCARDED, count))


def _in_order(records: Ints) -> Ints:
    times = column(records, "time")
    return records.take(stable_order(times - times.min()), axis=0) if len(records) else records

"""What the shared reader must know of one kind of file."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analyses.base.errors import LimitError
from analyses.base.limits import Limit
from analyses.base.names import Names
from analyses.model.cgroups.log import GroupLog
from analyses.model.code import Code
from analyses.model.delays.flight import Baselines, Flight
from analyses.model.io.descriptors import Descriptor
from analyses.model.records import Missing
from analyses.model.stacks import CopyPlace, StackCopy, Stacks
from analyses.native.arrays import Bytes, Ints
from analyses.sources.formats.bounded import Allowance, inflate
from analyses.sources.formats.listing import OpenPiece, Projection
from analyses.sources.formats.shapes import Search
from analyses.sources.formats.source import Stream, StreamLog
from analyses.sources.formats.speller import Speller
from analyses.sources.formats.stack_interner import StackInterner
from analyses.sources.formats.tracepoints.filler import Filler
from analyses.sources.formats.tracepoints.locator import Locator
from analyses.sources.formats.tracepoints.passes import is_in_time_order, time_range
from analyses.sources.formats.tracepoints.rows import FieldStep, Located, Notice, Noticed
from analyses.sources.formats.values import Value
from analyses.sources.formats.windows import read_window

_EXCURSION_NS = 3600 * 10**9
_LATEST_NS = 1 << 62


class DataFile(NamedTuple):
    path: Path
    shown: Path  # for messages: the file itself, or the one that it was unpacked from


class Extent(NamedTuple):
    """The seek point: bytes that start and end between two events."""

    file: int
    offset: int
    size: int
    channel: int = 0  # the ftrace instance
    cpu: int = Missing.VALUE
    packing: int = 0  # how the bytes are compressed, in the container's own terms
    first_stray: int = 0  # these of its events are left out, as the survey found their times to be wrong
    end_stray: int = 0


class Decoded(NamedTuple):
    """Its payloads are valid until its locator is used again."""

    extent: Extent
    events: Ints  # rows of Located, in the file's order
    notices: list[Noticed]
    window: Bytes  # what the notices point into
    payloads: Bytes


class Described(NamedTuple):
    tid: int
    name: str = ""
    process: int = Missing.VALUE
    is_kernel: bool = False


@dataclass
class Findings:
    """What a file says beside its events. Some of it turns up only as the file is scanned."""

    environment: dict[str, str | int] = field(default_factory=dict)
    clock_name: str = ""
    epoch_offset_ns: int = 0
    threads: dict[int, Described] = field(default_factory=dict)
    disks: dict[int, str] = field(default_factory=dict)  # names, by device number
    warnings: list[str] = field(default_factory=list)
    counts_losses: bool = True
    lost_totals: dict[int, int] = field(default_factory=dict)  # by CPU, for losses that come with no count
    dropped: dict[int, int] = field(default_factory=dict)  # by CPU: events lost at times that are not known
    missing: int = 0  # events that the file's header counts, and that were not found
    is_missing_anywhere: bool = False  # False if what could not be read has room for them
    read_before: dict[int, int] = field(default_factory=dict)  # by CPU: the time of an event before the file's first
    overwrites: bool = False  # a full buffer loses its oldest events, and does not say so
    starts_together: bool = False  # all CPUs were traced from the first event to the last
    has_global_tids: bool = True  # False if Located.tid may be from a PID namespace
    is_in_namespace: bool = False  # perf's records other than samples give tids that its tracepoints do not
    sees_all_switches: bool = True  # False if a CPU may change its thread with no event
    measured: tuple[int, str] = 0, ""  # by a latency tracer: a length, and a sentence
    blind_spot: str = ""
    state_encoding: str | None = None
    has_raw_states: bool = True  # False if `prev_state` may not be the kernel's own number
    has_stacks: bool = False
    stacks: Stacks = field(default_factory=Stacks)
    code: Code = field(default_factory=Code)
    groups: GroupLog = field(default_factory=GroupLog)
    flight: Flight = field(default_factory=Flight)


class Container(ABC):
    kind: str  # as in "this is a ..."
    advice: str  # how to record a file of this kind that has scheduler events
    is_big_endian = False
    bytes_at_any_ratio: int = Limit.ARCHIVE_BYTES_AT_ANY_RATIO  # that its compressed chunks may unpack to

    def __init__(self, files: list[DataFile]) -> None:
        self.files = files
        self.findings = Findings()
        self.allowance: Allowance | None = None  # while it is surveyed; pieces that are read again have passed

    def inflate(self, method: str, chunk: bytes, most: int) -> bytes | None:
        """None if it is damaged, or longer than `most`."""
        return inflate(method, chunk, most, self.allowance)

    @abstractmethod
    def scan(self) -> Iterator[Decoded]:
        """All of the file, in such an order that each CPU's events come in the order of their times."""

    @abstractmethod
    def new_locator(self, channel: int) -> Locator: ...

    def new_filler(self, plans: Ints, steps: Ints, names: Names) -> Filler:
        return Filler(plans, steps, names, self.is_big_endian)

    def new_record_filler(self, plans: Ints, steps: Ints, names: Names) -> Filler:
        """The one for the trackers. The event list shows values as the file has them."""
        return self.new_filler(plans, steps, names)

    def sequences(self, decoded: Decoded) -> dict[int, Ints]:
        """Rows that must be in the order of their times, also from one piece to the next, each under a number."""
        return {}

    def block_bytes(self, extent: Extent) -> int:
        """Events that lie in one block of this size count their times from one base."""
        return 1

    def new_stack_interner(self) -> StackInterner:
        return StackInterner(self.findings.stacks)

    def other_streams(self, first_time: int, last_time: int) -> list[Stream]:
        """Records in this time that come from no event. They are known after the scan."""
        return []

    def user_log(self) -> StreamLog:
        """The application's events that are no tracepoints. They are known after the scan."""
        return StreamLog()

    def stack_copy(self, place: CopyPlace) -> StackCopy | None:
        return None

    def descriptors(self) -> list[Descriptor]:
        return []

    def flight(self) -> Flight:
        return Flight()

    def baselines(self) -> Baselines:
        return Baselines()

    def user_piece(self, extent: Extent, projection: Projection) -> OpenPiece | None:
        """None unless it is one of those."""
        return None

    @abstractmethod
    def event_name(self, class_id: int) -> str: ...

    @abstractmethod
    def field_names(self, class_id: int) -> tuple[Collection[str], Collection[str]]:
        """Its integers and its texts."""

    @abstractmethod
    def steps(self, class_id: int, columns: Mapping[str, int], names: Names) -> list[FieldStep]:
        """For the filler, to read these fields into these columns."""

    @abstractmethod
    def fields(self, class_id: int, payload: bytes) -> dict[str, Value]: ...

    @abstractmethod
    def new_speller(self, search: Search) -> Speller:
        """It must write each event's `fields` as they are shown."""

    def enabled(self, occurring: set[str]) -> set[str] | None:
        """The events that were enabled, if the file tells."""
        return None

    def content(self, extent: Extent) -> tuple[Bytes, int]:
        """A window for the locator, and the number of bytes in it."""
        return read_window(self.files[extent.file].path, extent.offset, extent.size)

    def convert_times(self, extent: Extent, times: Ints) -> None:  # noqa: B027 (most files need none)
        """Into nanoseconds, in place."""

    def decode(self, extent: Extent, locator: Locator) -> Decoded:
        locator.locate(*self.content(extent), True, extent.cpu)
        return self._decoded(extent, locator)

    def walk(self, whole: Extent, piece_bytes: int, locator: Locator) -> Iterator[Decoded]:
        """Cut a stretch of a file into pieces. Only the locator can tell where one may end."""
        offset, end, wanted = whole.offset, whole.offset + whole.size, piece_bytes
        while offset < end:
            extent = whole._replace(offset=offset, size=min(wanted, end - offset))
            window, got = self.content(extent)
            is_last = got < wanted or offset + got == end
            used = locator.locate(window, got, is_last, whole.cpu)
            if used or is_last:
                yield self._decoded(extent._replace(size=got if is_last else min(used, got)), locator)
                offset, wanted = end if is_last else offset + used, piece_bytes
            elif wanted < Limit.EVENT_BYTES:
                wanted *= 2
            else:
                shown, limit = self.files[whole.file].shown, Limit.EVENT_BYTES >> 20
                raise LimitError(f"{shown}: what starts at byte {offset} is larger than lttui's limit of {limit} MiB")

    def _decoded(self, extent: Extent, locator: Locator) -> Decoded:
        events = locator.events.view()
        notices = [Noticed(*row) for row in locator.notices.view().tolist()]
        self.convert_times(extent, column_of(events, "time"))
        decoded = Decoded(extent, events, notices, locator.window, locator.payloads())
        garbled = _garbled_times(events)
        return without_strays(_without(decoded, garbled, [(row, extent.cpu) for row in garbled.tolist()]))


def without_strays(decoded: Decoded) -> Decoded:
    first, end = decoded.extent.first_stray, min(decoded.extent.end_stray, len(decoded.events))
    if first >= end:
        return decoded
    cpus = np.unique(column_of(decoded.events, "cpu")[first:end]).tolist()
    return _without(decoded, np.arange(first, end), [(first, cpu) for cpu in cpus])


def _without(decoded: Decoded, rows: Ints, damage: list[tuple[int, int]]) -> Decoded:
    """`damage` gives a row and a CPU for each notice to add."""
    if not len(rows):
        return decoded
    notices = decoded.notices + [Noticed(Notice.DAMAGE, row, cpu, 0, 0) for row, cpu in damage]
    notices.sort(key=lambda noticed: noticed.row)
    for noticed in notices:
        noticed.row -= int(rows.searchsorted(noticed.row))
    return decoded._replace(events=np.delete(decoded.events, rows, axis=0), notices=notices)


def column_of(events: Ints, name: str) -> Ints:
    return events[:, Located.columns.index(name)]


def in_time_order(events: Ints) -> Ints:
    """Events of one time keep their order."""
    if is_in_time_order(events):
        return events
    return events.take(column_of(events, "time").argsort(kind="stable"), axis=0)


def _garbled_times(events: Ints) -> Ints:
    """Rows whose time is impossible, or leaps away from most others and comes back. A suspend does not come back."""
    earliest, latest = time_range(events)
    if earliest >= 0 and latest < min(earliest + _EXCURSION_NS, _LATEST_NS):
        return np.empty(0, np.int64)
    times = column_of(events, "time")
    is_possible = (times >= 0) & (times < _LATEST_NS)
    is_usual = abs(times - np.sort(times)[len(times) // 2]) < _EXCURSION_NS
    is_enclosed = np.logical_or.accumulate(is_usual) & np.logical_or.accumulate(is_usual[::-1])[::-1]
    return np.flatnonzero(~is_possible | (is_enclosed & ~is_usual))


def piece_bytes(cpus: int, budget: int, largest: int) -> int:
    """Each CPU has a piece or two in memory at once."""
    return min(max(budget // max(cpus, 1), largest // 16), largest)

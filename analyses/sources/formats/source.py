"""What the index needs from a trace format: streams of records, and an account of what was read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from analyses.base.names import Names
from analyses.model.cgroups.log import GroupLog
from analyses.model.code import Code
from analyses.model.losses import Loss
from analyses.model.recording import Recording
from analyses.model.records import RECORD_WIDTH, Kind, LossMark, Missing, Record
from analyses.model.stacks import Stacks
from analyses.native.arrays import Ints
from analyses.sources.formats.listing import Piece, SeekPoint

FOR_EVER = 1 << 62
_BATCH = 4096
_MARKS = frozenset({Kind.COVERAGE_BEGIN, Kind.COVERAGE_END, Kind.CHANNEL_GAP, Kind.LOSS, Kind.DESCRIPTION})


@dataclass
class StreamLog:
    """Filled in while a stream is read. Times are on the trace's clock."""

    counts: Counter[str] = field(default_factory=Counter)
    pieces: list[tuple[Piece, SeekPoint]] = field(default_factory=list)  # in time order
    losses: list[Loss] = field(default_factory=list)
    coverage: list[tuple[int, int, int]] = field(default_factory=list)  # CPU, begin, end
    warnings: list[str] = field(default_factory=list)
    counts_losses: bool = True  # False if events may be lost with nothing in the stream to say so
    bytes_read: int = 0  # of the source's `size`


class Stream(Protocol):
    cpus: list[int]
    needs_scout: bool  # its marks for a start of coverage do not say which thread is running

    def batches(self, log: StreamLog) -> Iterator[Ints]:
        """Its records in time order, from the start each time. Marks come in batches of their own."""


@dataclass
class ReadyStream:
    """One whose account, and whose records if it has any, are known before it is read."""

    cpus: list[int]
    account: StreamLog = field(default_factory=StreamLog)
    rows: Ints | list[list[int]] = field(default_factory=list)  # the first columns of each record, in any order
    needs_scout = False

    def batches(self, log: StreamLog) -> Iterator[Ints]:
        vars(log).update(vars(self.account))
        rows = np.asarray(self.rows, np.int64)
        if len(rows):
            rows = rows[column(rows, "time").argsort(kind="stable")]
        for first in range(0, len(rows), _BATCH):
            yield np.pad(rows[first : first + _BATCH], ((0, 0), (0, RECORD_WIDTH - rows.shape[1])))


class Source(Protocol):
    """One trace, ready to be indexed."""

    recording: Recording
    names: Names
    stacks: Stacks
    code: Code
    groups: GroupLog
    identity: str  # the same for every copy of the trace, or empty
    reader: str
    epoch_offset_ns: int  # from the trace's clock to the Unix epoch
    size: int  # bytes
    warnings: list[str]

    @property
    def streams(self) -> Sequence[Stream]: ...

    def user_log(self, first_time: int, last_time: int) -> StreamLog:
        """The application's events that are in none of the streams, given the times that those cover."""

    def complete_groups(self, logs: Sequence[StreamLog]) -> None:
        """Adds to `groups` what only the events tell, once the streams are read."""


def column(batch: Ints, name: str, record: type[Record] = Record) -> Ints:
    """A view of one column of a batch."""
    return batch[:, record.columns.index(name)]


def first_kind(batch: Ints) -> int:
    return int(column(batch, "kind")[0])


def is_mark(batch: Ints) -> bool:
    return first_kind(batch) in _MARKS


def marks(kind: Kind, time: int, cpus: Sequence[int], end: int = Missing.VALUE) -> Ints:
    """One record for each CPU, of a kind that is not an event. Only a loss has an `end`."""
    batch = np.full((len(cpus), RECORD_WIDTH), Missing.VALUE, np.int64)
    column(batch, "time")[:] = time
    column(batch, "kind")[:] = kind
    column(batch, "cpu")[:] = cpus
    column(batch, "end", LossMark)[:] = end
    return batch

"""A CTF trace together with the user-space traces beside it, which are put on its clock.

LTTng-UST writes a trace for each user or each process. Their events are listed and paired, and never tracked.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from analyses.base.cancel import checkpoint
from analyses.base.errors import TraceError
from analyses.model.cgroups.log import GroupLog
from analyses.sources.formats.ctf.discover import CtfTrace
from analyses.sources.formats.ctf.listing import CtfEvents
from analyses.sources.formats.ctf.namespaces import Namespaces
from analyses.sources.formats.ctf.source import CtfSource
from analyses.sources.formats.ctf.streams import PacketPlace
from analyses.sources.formats.listing import Piece
from analyses.sources.formats.source import ReadyStream, Stream, StreamLog

_SLACK_NS = 10_000_000  # a session's domains start and stop one after the other


class CtfSession:
    """A Source."""

    def __init__(self, trace: CtfTrace, reader: str) -> None:
        self._trace, self.reader = trace, reader
        self._own = own = CtfSource(trace)
        self.recording, self.names, self.stacks, self.code = own.recording, own.names, own.stacks, own.code
        self.identity, self.epoch_offset_ns, self.size = own.identity, own.epoch_offset_ns, own.size
        self.warnings, self.groups = own.warnings, GroupLog()
        self.streams: list[Stream] = [*own.streams] if trace.is_of_kernel else self._without_kernel()

    def _without_kernel(self) -> list[Stream]:
        """Nothing is known of any CPU."""
        log = _drained(self._own)
        for number, other in enumerate(self._trace.beside, 1):
            _add(log, self._beside(number, other, None))
        log.pieces.sort(key=lambda pair: pair[0].last_time)
        return [ReadyStream(sorted({cpu for stream in self._own.streams for cpu in stream.cpus}), log)]

    def user_log(self, first_time: int, last_time: int) -> StreamLog:
        log = StreamLog()
        for number, other in enumerate(self._trace.beside if self._trace.is_of_kernel else (), 1):
            _add(log, self._beside(number, other, (first_time, last_time)))
        return log

    def complete_groups(self, logs: Sequence[StreamLog]) -> None:
        if self._trace.is_of_kernel and self.recording.dialect == "lttng":
            pieces, counts = [pair for log in logs for pair in log.pieces], sum((log.counts for log in logs), Counter())
            Namespaces(self.groups, CtfEvents(self._trace), self.recording.hostname).read(pieces, counts)

    def _beside(self, number: int, other: CtfTrace, extent: tuple[int, int] | None) -> StreamLog:
        folder = other.metadata.parent
        try:
            shift, source = _shift(self._trace, other), CtfSource(other)
            log = _drained(source)
        except TraceError as error:
            return StreamLog(warnings=[f"skipped: the user-space trace {folder}: {error}"])
        log.warnings += source.warnings
        log.pieces = [
            (
                Piece(piece.first_time + shift, piece.last_time + shift, piece.count),
                PacketPlace(*place)._replace(trace=number, shift=shift),
            )
            for piece, place in log.pieces
        ]
        log.losses = [replace(one, begin_ns=one.begin_ns + shift, end_ns=one.end_ns + shift) for one in log.losses]
        if extent and log.pieces:
            first, last = min(one.first_time for one, _ in log.pieces), max(one.last_time for one, _ in log.pieces)
            if last < extent[0] or first > extent[1]:
                return StreamLog(warnings=[f"skipped: {folder} is from another time than the kernel's trace"])
            if first < extent[0] - _SLACK_NS or last > extent[1] + _SLACK_NS:
                log.warnings.append(f"{folder} has events outside the kernel trace's time; open it alone to see them")
        return log


def _shift(trace: CtfTrace, other: CtfTrace) -> int:
    """Traces of one boot share its monotonic clock.

    Each has measured that clock's offset from the calendar for itself, so the offsets differ by their errors, and by
    any step of the wall clock between the two. They are used only where the clocks differ.
    """
    ours, theirs = trace.schema.clock, other.schema.clock
    if ours.identity and (ours.identity, ours.name) == (theirs.identity, theirs.name):
        return 0
    if trace.schema.environment.get("hostname") != other.schema.environment.get("hostname"):
        raise TraceError("it is from another host")
    shift = theirs.epoch_offset_ns - ours.epoch_offset_ns
    if abs(shift) >= 1 << 62:
        raise TraceError("its clock's offset is past any calendar")
    return shift


def _drained(source: CtfSource) -> StreamLog:
    whole = StreamLog()
    for stream in source.streams:
        log = StreamLog()
        for _ in stream.batches(log):
            checkpoint()
        _add(whole, log)
    return whole


def _add(whole: StreamLog, part: StreamLog) -> None:
    whole.counts += part.counts
    whole.pieces += part.pieces
    whole.losses += part.losses
    whole.warnings += part.warnings

"""Decodes one stream's packets in small windows, and marks where its events are missing."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analyses.base.errors import LimitError
from analyses.base.limits import Limit
from analyses.base.names import printable
from analyses.model.losses import Loss, LossReason
from analyses.model.records import Kind
from analyses.native.arrays import Ints
from analyses.sources.formats.ctf.decoding.decoder import Decoder
from analyses.sources.formats.ctf.decoding.programs import Program
from analyses.sources.formats.ctf.decoding.steps import Register, Stop
from analyses.sources.formats.ctf.packets import Packet
from analyses.sources.formats.listing import Piece
from analyses.sources.formats.repeats import without_repeats
from analyses.sources.formats.source import FOR_EVER, StreamLog, marks
from analyses.sources.formats.windows import read_window

# Before 2.9.13 and 2.10.10, LTTng could stamp an event later than the end of its packet.
_LATE_EVENT_NS = 10_000_000
_FEWEST_RECORDS = 384  # in a batch, but before a mark
_BYTES_PER_RECORD = 24  # seldom fewer
_PROBLEMS = {
    Stop.OVERRUN: "an event runs past the end of its packet",
    Stop.NEW_CLASS: "an event has an id that the metadata does not declare",
    Stop.NO_OPTION: "an event has a variant with no such option",
    Stop.TOO_LONG: f"a sequence is longer than its packet, or than lttui's limit of {Limit.SEQUENCE_LENGTH:,}",
    Stop.TOO_LATE: "an event is later than the end of its packet",
    Stop.TOO_EARLY: "time runs backwards",
    Stop.ZEROED: "the bytes are all zero",
    Stop.LEAP: "time leaps, in a packet that turns out to be damaged",
    Stop.BAD_CPU: f"an event's CPU is past lttui's limit of {Limit.CPUS - 1}",
}


class PacketPlace(NamedTuple):
    """CTF's seek point: where in one packet a piece lies, and the decoder's state at its start."""

    channel: int
    file: int
    packet_offset: int  # bytes into the file
    first_bit: int  # from the packet's start
    end_bit: int
    clock: int  # cycles, before its first event
    cpu: int
    trace: int = 0  # 1 is the first of those beside it
    shift: int = 0  # nanoseconds, from that one's clock to the first's


def run_decoder(decoder: Decoder, program: Program, counts: Ints) -> Stop:
    """Decode to the end of the open window, planning event classes as they turn up."""
    while True:
        decoder.use(*program.current, counts)
        stop = decoder.read_events()
        if stop != Stop.NEW_CLASS or not program.add(decoder.register(Register.CLASS)):
            return Stop(stop)


def _skips_a_part(before: Path, after: Path) -> bool:
    """The files of a split stream are numbered, and a ring of them starts again from 0."""
    first, second = (path.name.rpartition("_")[2] for path in (before, after))
    return first.isdecimal() and second.isdecimal() and int(second) > int(first) + 1


@dataclass
class CtfStream:
    packets: list[Packet]
    files: list[Path]
    program: Program
    new_decoder: Callable[[], Decoder]
    cpus: list[int]
    is_primary: bool  # its coverage is its CPUs' coverage
    window_bytes: int
    pauses: list[int]  # times at which tracing was off
    horizon: int  # when the other streams have all ended; a last packet that claims to go on longer is cut there
    is_from_perf: bool  # which writes some samples twice, and whose converter leaves every count of losses at 0
    needs_scout = True

    def batches(self, log: StreamLog) -> Iterator[Ints]:
        log.counts_losses = self.packets[0].discarded is not None and not self.is_from_perf
        batches = _Reading(self, log).batches()
        return without_repeats(batches) if self.is_from_perf else batches


class _Reading:
    def __init__(self, stream: CtfStream, log: StreamLog) -> None:
        self._stream = stream
        self._log = log
        self._decoder = stream.new_decoder()
        self._counts = stream.program.new_counts()
        self._covered_since: int | None = None
        self._known_until = 0
        self._discarded = 0

    def batches(self) -> Iterator[Ints]:
        """The records of small packets are joined: each batch costs as much as tracking hundreds of records."""
        records = self._decoder.records
        for mark in self._read():
            if records.count >= (_FEWEST_RECORDS if mark is None else 1):
                yield records.take()
            if mark is not None:
                yield mark

    def _read(self) -> Iterator[Ints | None]:
        """Yields marks, and None whenever the decoder has more records."""
        packets, previous = self._stream.packets, None
        for index, packet in enumerate(packets):
            following = packets[index + 1].begin if index + 1 < len(packets) else None
            begin = max(packet.begin or 0, self._known_until)
            if previous is not None and self._covered_since is not None:
                yield from self._check_continuity(previous, packet, begin)
            if self._covered_since is None:
                self._covered_since = begin
                if self._stream.is_primary:
                    yield marks(Kind.COVERAGE_BEGIN, begin, self._stream.cpus)
            lost = self._newly_discarded(packet)
            starts_late = previous is None and bool(packet.sequence)  # so its total is from before the trace
            if lost and not starts_late:
                since = max(self._known_until, self._covered_since)
                until = max(packet.end or following or FOR_EVER, since)
                yield self._loss(since, until, LossReason.DISCARDED, events=lost)
            is_whole = yield from self._events(packet, max(packet.end or FOR_EVER, following or 0))
            end = min(packet.end or 0, following or self._stream.horizon) if is_whole else 0
            self._known_until = max(begin, self._decoder.last_time, end)
            if not is_whole or (packet.before_damage and not self._is_followed(index)):
                yield from self._gap(FOR_EVER if following is None else following, LossReason.DAMAGED)
            previous = packet
        yield from self._end_coverage()
        events = self._stream.program.stream.events
        for number in np.flatnonzero(self._counts):
            self._log.counts[printable(events[int(number)].name)] += int(self._counts[number, 0])
        if self._decoder.reordered:
            path = self._stream.files[packets[0].file]
            self._log.warnings.append(f"{path}: {self._decoder.reordered:,} events were out of order by under 1 ms")

    def _newly_discarded(self, packet: Packet) -> int:
        """The counter wraps round. It can also step back a little, which looks like nearly a whole round."""
        if packet.discarded is None:
            return 0
        period = 1 << packet.discarded_bits
        step = (packet.discarded - self._discarded) % period
        if step >= period // 2:
            return 0
        self._discarded = packet.discarded
        return step

    def _is_followed(self, index: int) -> bool:
        """Whether the very next packet was found, so that any damage between the two cost nothing."""
        pair = self._stream.packets[index : index + 2]
        return len(pair) == 2 and pair[0].sequence is not None and pair[1].sequence == pair[0].sequence + 1

    def _check_continuity(self, previous: Packet, packet: Packet, begin: int) -> Iterator[Ints]:
        if begin == self._known_until:
            return
        if packet.sequence is not None and previous.sequence is not None:
            if packet.sequence != previous.sequence + 1:
                yield from self._gap(begin, LossReason.MISSING, max(packet.sequence - previous.sequence - 1, 0))
        elif packet.file != previous.file:  # before 2.8, packets were not numbered
            files = self._stream.files
            if begin > self._known_until + _LATE_EVENT_NS or _skips_a_part(files[previous.file], files[packet.file]):
                yield from self._gap(begin, LossReason.MISSING)
        if self._covered_since is not None and any(self._known_until <= t < begin for t in self._stream.pauses):
            yield from self._gap(begin, LossReason.STOPPED)

    def _loss(self, begin: int, end: int, reason: LossReason, events: int = 0, packets: int = 0) -> Ints:
        for cpu in self._stream.cpus:
            self._log.losses.append(Loss(cpu, begin, end, reason, events, packets))
            events = packets = 0  # a stream for several CPUs counts them once
        return marks(Kind.LOSS, begin, self._stream.cpus, end)

    def _gap(self, until: int, reason: LossReason, packets: int = 0) -> Iterator[Ints]:
        yield from self._end_coverage()
        yield self._loss(self._known_until, max(until, self._known_until), reason, packets=packets)

    def _end_coverage(self) -> Iterator[Ints]:
        if self._covered_since is not None:
            if self._stream.is_primary:
                self._log.coverage += ((cpu, self._covered_since, self._known_until) for cpu in self._stream.cpus)
            self._covered_since = None
            kind = Kind.COVERAGE_END if self._stream.is_primary else Kind.CHANNEL_GAP
            yield marks(kind, self._known_until, self._stream.cpus)

    def _events(self, packet: Packet, latest: int) -> Generator[None, None, bool]:
        """Decode the packet, pausing after each window. Returns whether all of it could be read."""
        decoder = self._decoder
        if packet.begin is not None:
            decoder.clock = packet.clock
        decoder.cpu, decoder.latest, decoder.wary = packet.cpu or 0, latest + _LATE_EVENT_NS, True
        return (yield from self._windows(packet, packet.first_bit))

    def _windows(self, packet: Packet, bit: int) -> Generator[None, None, bool]:
        decoder, stream, path = self._decoder, self._stream, self._stream.files[packet.file]
        size = stream.window_bytes
        while bit < packet.end_bit:
            origin = bit & ~7
            wanted = min(size, (packet.end_bit - origin + 7) // 8)
            window, got = read_window(path, packet.offset + origin // 8, wanted)
            decoder.open(window, min(8 * got, packet.end_bit - origin), origin)
            decoder.position, decoder.first_time, decoder.events = bit - origin, -1, 0
            clock = decoder.clock % (1 << 63)  # the index holds signed integers
            if not decoder.records.count:
                decoder.records.renew(_FEWEST_RECORDS + got // _BYTES_PER_RECORD)
            stop = run_decoder(decoder, stream.program, self._counts)
            if stop == Stop.LEAP and self._is_sound(packet, origin + decoder.position):
                decoder.wary = False
                stop = run_decoder(decoder, stream.program, self._counts)
            has_more = origin + 8 * got < packet.end_bit
            is_broken = stop != Stop.DONE and not (stop == Stop.OVERRUN and has_more)
            if is_broken:
                at = packet.offset + (origin + decoder.position) // 8
                self._log.warnings.append(f"{path}: at byte {at}, {_PROBLEMS[stop]}; skipping the rest of the packet")
            # A window's last event is read again in the next, where it can still be taken back.
            if is_broken or (has_more and got == wanted):
                decoder.drop_last_event()
            end = origin + decoder.position
            if decoder.events:
                place = PacketPlace(packet.stream_class, packet.file, packet.offset, bit, end, clock, decoder.cpu)
                self._log.pieces.append((Piece(decoder.first_time, decoder.last_time, decoder.events), place))
            self._log.bytes_read += (end - bit) // 8
            yield
            if is_broken or got < wanted:
                return False
            bit, size = end, stream.window_bytes if end > bit else 2 * size
            if size > 2 * Limit.EVENT_BYTES:
                raise LimitError(f"{path}: an event is larger than lttui's limit of {Limit.EVENT_BYTES >> 20} MiB")
        return True

    def _is_sound(self, packet: Packet, bit: int) -> bool:
        """Whether as much of the packet as the file holds can be read from here on."""
        scout = _Reading(self._stream, StreamLog())
        ours, theirs = self._decoder, scout._decoder
        theirs.clock, theirs.cpu, theirs.latest, theirs.last_time = ours.clock, ours.cpu, ours.latest, ours.last_time
        for _ in scout._windows(packet, bit):
            theirs.records.take()
        return not scout._log.warnings

"""Finds the packets of a stream file from their own headers. Index files are never trusted, or needed."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from analyses.base.errors import LimitError, UnsupportedError
from analyses.base.limits import Limit
from analyses.base.names import Names
from analyses.base.times import GIGA
from analyses.model.losses import Unread
from analyses.native.arrays import as_rows
from analyses.sources.formats.ctf.decoding.decoder import Decoder
from analyses.sources.formats.ctf.decoding.plan import Capture, Planner
from analyses.sources.formats.ctf.decoding.programs import Roots
from analyses.sources.formats.ctf.decoding.steps import Op, Register, Step, Stop
from analyses.sources.formats.ctf.files import MAGIC, STREAM_NAME, looks_like_stream
from analyses.sources.formats.ctf.metadata.fields import HeaderRole, Integer, Scope
from analyses.sources.formats.ctf.metadata.reading import blaming
from analyses.sources.formats.ctf.metadata.schema import Schema
from analyses.sources.formats.packed import is_named_as_packed
from analyses.sources.formats.source import FOR_EVER
from analyses.sources.formats.windows import window_of

_HEADER_BYTES = 4096
_SEARCH_BYTES = 1 << 16
_CPU = "cpu_id"
_KEYS = [*(role for role in HeaderRole if role is not HeaderRole.EVENT_CLASS), _CPU]
# Reading a header ends by setting Register.KIND, as reading an event does, so that one cannot hold a field.
_USABLE = [number for number in range(Register.SCRATCH) if number != Register.KIND]
_REGISTERS = {key: _USABLE[place] for place, key in enumerate(_KEYS)}


class Packet(NamedTuple):
    file: int
    offset: int  # bytes
    size: int  # bytes
    first_bit: int
    end_bit: int
    stream_class: int
    instance: int | None
    cpu: int | None
    clock: int  # cycles
    begin: int | None  # ns
    end: int | None
    sequence: int | None
    discarded: int | None  # a running total
    discarded_bits: int
    before_damage: bool = False  # what follows it in its file could not be read


@dataclass
class FileScan:
    packets: list[Packet] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _key_of(name: str, member: Integer) -> str | None:
    """Its role. The CPU has none, and goes by its name."""
    return next((key for key in _KEYS if key in member.roles), name if name in _KEYS else None)


class _HeaderReader:
    """Reads the fields that have a role from a packet's header, or from its header and context."""

    def __init__(self, schema: Schema, roots: Roots) -> None:
        captures: dict[tuple[Scope, str], Capture] = {}
        self.bits: dict[str, int] = {}
        for scope, root in roots.items():
            for name, member in root.members:
                if isinstance(member, Integer) and (key := _key_of(name, member)):
                    captures[scope, name] = Capture(_REGISTERS[key])
                    self.bits[key] = member.bits
        self._registers = [_REGISTERS[key] for key in self.bits]
        self.decoder = Decoder(Names(), GIGA)
        steps = Planner(schema.big_endian, roots).plan(captures, Step(Op.END))
        nothing = np.zeros((1, 1), np.int64)
        self.decoder.use(as_rows(steps, Step), nothing, nothing)

    def read(self, data: bytes) -> dict[str, int] | None:
        self.decoder.open(window_of(data), 8 * len(data), 0)
        self.decoder.position = 0
        if self.decoder.read_one(0) != Stop.DONE:
            return None
        return dict(zip(self.bits, self.decoder.unsigned_registers(self._registers), strict=True))


def _signature(schema: Schema) -> bytes:
    """How every packet starts, as far as the metadata tells: this is how one is found after damage."""
    members = schema.packet_header.members
    magic = members[0][1] if members else None
    if not isinstance(magic, Integer) or HeaderRole.MAGIC not in magic.roles:
        return b""
    is_big_endian = schema.big_endian if magic.big_endian is None else magic.big_endian
    has_uuid = len(members) > 1 and members[1][0] == "uuid"
    uuid = schema.uuid if has_uuid and schema.uuid and re.fullmatch("[0-9a-f]{32}", schema.uuid) else ""
    return MAGIC.to_bytes(4, "big" if is_big_endian else "little") + bytes.fromhex(uuid)


class PacketScanner:
    def __init__(self, metadata: Path, schema: Schema) -> None:
        self._schema = schema
        self._metadata = metadata
        self._contexts: dict[int, _HeaderReader] = {}
        self._signature = _signature(schema)
        self._last_header = b"", 0
        with blaming(metadata):
            self._header = _HeaderReader(schema, {Scope.PACKET_HEADER: schema.packet_header})
            if schema.clock.frequency > 10 * GIGA:
                raise UnsupportedError("a clock faster than 10 GHz")

    def _context(self, stream_class: int) -> _HeaderReader | None:
        schema = self._schema
        if stream_class not in self._contexts and stream_class in schema.streams:
            context = schema.streams[stream_class].packet_context
            with blaming(self._metadata):
                roots = {Scope.PACKET_HEADER: schema.packet_header, Scope.PACKET_CONTEXT: context}
                self._contexts[stream_class] = _HeaderReader(schema, roots)
        return self._contexts.get(stream_class)

    def scan(self, path: Path, number: int) -> FileScan:
        found = FileScan()
        with path.open("rb", buffering=0) as file:
            size, offset = os.fstat(file.fileno()).st_size, 0
            if not looks_like_stream(path) and self._read(file, number, 0, size) is None:
                if is_named_as_packed(path):
                    warning, plain = f"skipped: {path} is compressed or an archive; unpack it", path.with_suffix("")
                    is_loss = STREAM_NAME.fullmatch(plain.name) and not plain.exists()
                    found.warnings.append(Unread(warning) if is_loss else warning)
                return found  # somebody's notes, kept beside the streams
            start = os.pread(file.fileno(), len(self._signature), 0)
            has_other_uuid = start[:4] == self._signature[:4] and not self._signature.startswith(start)
            if has_other_uuid and self._search(file, 0, size) == size:
                found.warnings.append(
                    Unread(f"{path}: its UUID is not the metadata's, so it is from another trace, or damaged")
                )
                return found
            while offset < size:
                packet = self._read(file, number, offset, size)
                if packet is not None:
                    found.packets.append(packet)
                    if offset + packet.size <= size:
                        offset += packet.size
                        continue
                offset = self._recover(file, path, found, offset, size)
        if not size:
            found.warnings.append(Unread(f"{path}: the file is empty"))
        _drop_strays(path, found)
        return found

    def _stream_class(self, data: bytes) -> int | None:
        """A file's packets all have the same header, so the last is remembered."""
        start, stream_class = self._last_header
        if start and data.startswith(start):
            return stream_class
        if (header := self._header.read(data)) is None:
            return None
        stream_class = header.get(HeaderRole.STREAM_CLASS, next(iter(self._schema.streams), 0))
        self._last_header = data[: (self._header.decoder.position + 7) // 8], stream_class
        return stream_class

    def _read(self, file: BinaryIO, number: int, offset: int, file_size: int) -> Packet | None:
        data = os.pread(file.fileno(), _HEADER_BYTES, offset)
        stream_class = self._stream_class(data) if data.startswith(self._signature) else None
        if stream_class is None:
            return None
        reader = self._context(stream_class)
        if reader is None or (values := reader.read(data)) is None:
            return None
        packet_bits = values.get(HeaderRole.PACKET_BITS, values.get(HeaderRole.CONTENT_BITS, 8 * (file_size - offset)))
        content_bits = values.get(HeaderRole.CONTENT_BITS, packet_bits)
        clock, to_ns = values.get(HeaderRole.CLOCK, 0), self._schema.clock.to_ns
        begin = to_ns(clock) if HeaderRole.CLOCK in values else None
        end = to_ns(values.get(HeaderRole.END_CLOCK, 0)) or None  # lttng-crash leaves it 0
        has_sound_sizes = reader.decoder.position <= content_bits <= packet_bits and packet_bits >= 8
        has_sound_times = (begin or 0) <= (end or begin or 0) < FOR_EVER
        if not (has_sound_sizes and has_sound_times):
            return None
        return Packet(
            file=number,
            offset=offset,
            size=(packet_bits + 7) // 8,
            first_bit=reader.decoder.position,
            end_bit=content_bits,
            stream_class=stream_class,
            instance=values.get(HeaderRole.STREAM),
            cpu=values.get(_CPU),
            clock=clock,
            begin=begin,
            end=end,
            sequence=values.get(HeaderRole.SEQUENCE),
            discarded=values.get(HeaderRole.DISCARDED),
            discarded_bits=reader.bits.get(HeaderRole.DISCARDED, 64),
        )

    def _recover(self, file: BinaryIO, path: Path, found: FileScan, offset: int, size: int) -> int:
        """There is no whole packet at `offset`. Say so, and give the offset of the next one."""
        last = found.packets[-1] if found.packets else None
        is_cut = last is not None and last.offset == offset
        # The size of the packet before may be what is wrong, so look from there.
        resume = self._search(file, last.offset + 1 if last and not last.before_damage else offset + 1, size)
        if is_cut and resume == size:
            found.warnings.append(f"{path}: the packet at byte {offset} is cut short at byte {size}")
        else:
            rest = "no packet follows" if resume == size else f"resuming at byte {resume}"
            warning = f"{path}: the packet at byte {offset} is damaged; {rest}"
            found.warnings.append(warning if last else Unread(warning))
        if last is not None:
            end_bit = min(last.end_bit, 8 * (resume - last.offset)) if resume < size else last.end_bit
            held = min(last.size, resume - last.offset)
            found.packets[-1] = last._replace(size=held, end_bit=end_bit, before_damage=True)
        return resume

    def _search(self, file: BinaryIO, offset: int, size: int) -> int:
        while self._signature and offset < size:
            hit = os.pread(file.fileno(), _SEARCH_BYTES + len(self._signature), offset).find(self._signature)
            if hit < 0:
                offset += _SEARCH_BYTES
            elif self._read(file, 0, offset + hit, size) is not None:
                return offset + hit
            else:
                offset += hit + 1
        return size


def _drop_strays(path: Path, found: FileScan) -> None:
    """A file holds one stream, in time order. A packet that disagrees has a damaged header."""
    streams = Counter(map(_stream_of, found.packets))
    usual = max(streams, key=streams.__getitem__, default=None)
    kept: list[Packet] = []
    for index, packet in enumerate(found.packets):
        previous = kept[-1] if kept else None
        if (packet.cpu or 0) >= Limit.CPUS:
            problem = f"is for CPU {packet.cpu}, past lttui's limit of {Limit.CPUS - 1}"
            if packet.cpu == packet.instance:  # LTTng writes the CPU in both fields, and damage would hit only one
                raise LimitError(f"{path} {problem}")
        elif _stream_of(packet) != usual:
            problem = "belongs to another stream"
        elif previous and _begin(packet) < _begin(previous):
            problem = "runs backwards in time"
        elif _is_ahead_of_its_place(packet, previous, found.packets[index + 1 : index + 3]):
            problem = "is later than those after it"
        else:
            kept.append(packet)
            continue
        warning = f"{path}: the packet at byte {packet.offset} {problem}; it is left out"
        found.warnings.append(warning if previous else Unread(warning))
        if previous:
            kept[-1] = previous._replace(before_damage=True)
    found.packets = kept


def _stream_of(packet: Packet) -> tuple[int, int | None, int | None]:
    return packet.stream_class, packet.instance, packet.cpu


def _begin(packet: Packet) -> int:
    return packet.begin or 0


def _is_ahead_of_its_place(packet: Packet, previous: Packet | None, following: list[Packet]) -> bool:
    """Whether the packets around this one agree with each other, and it alone begins too late.

    It takes two to outvote it: of just two packets that are out of order, either could be the damaged one.
    """
    voters = [previous, *following] if previous else following
    earliest = _begin(previous) if previous else 0
    return len(voters) >= 2 and all(earliest <= _begin(later) < _begin(packet) for later in following)

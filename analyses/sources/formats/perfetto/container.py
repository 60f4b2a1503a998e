"""A Perfetto trace as a container: bundles of one CPU's events, among other packets, which may come compressed."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from enum import IntEnum
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from analyses.base.errors import check_limit
from analyses.base.limits import Limit
from analyses.base.names import Names, decode
from analyses.model.records import Missing
from analyses.native.arrays import Bytes, Ints
from analyses.sources.formats.format import Derived
from analyses.sources.formats.listing import OpenPiece, Projection
from analyses.sources.formats.perfetto.bundles import BundleLocator
from analyses.sources.formats.perfetto.descriptors import described, described_values
from analyses.sources.formats.perfetto.messages import MessageFiller, text_of
from analyses.sources.formats.perfetto.numbers import InEvent, PerfettoClass, ShownMember, WireType
from analyses.sources.formats.perfetto.pointers import KernelSymbols, RecordFiller
from analyses.sources.formats.perfetto.profile import PerfSamples
from analyses.sources.formats.perfetto.speller import MessageSpeller
from analyses.sources.formats.perfetto.spellings import message_spelling
from analyses.sources.formats.perfetto.track_file import TrackPiece, track_event_log, write_track_events
from analyses.sources.formats.shapes import DOUBT, Search, Spelling
from analyses.sources.formats.source import Stream, StreamLog
from analyses.sources.formats.tracepoints.container import Container, DataFile, Decoded, Described, Extent, column_of
from analyses.sources.formats.tracepoints.filler import Filler
from analyses.sources.formats.tracepoints.passes import rows_by
from analyses.sources.formats.tracepoints.rows import FieldOp, FieldStep, Located, Notice, Noticed
from analyses.sources.formats.tracepoints.speller import CONTEXT
from analyses.sources.formats.values import Value, in_hex
from analyses.sources.formats.windows import window_of

_PIECE_BYTES = 128 << 10
_EVENTS = {field.number: field for field in protos.FtraceEvent.DESCRIPTOR.fields if field.message_type}
_NUMBERED_ELEMENTS = 6  # a syscall's arguments are the fields args.0 to args.5
_KTHREADD = 2
_TIMER_START = protos.FtraceEvent.HRTIMER_START_FIELD_NUMBER


class Packing(IntEnum):
    NONE = 0
    PACKETS = 1  # the extent is one packet, which holds others compressed
    TRACK_EVENTS = 2  # the extent is in the file that `track_events` writes


class PerfettoContainer(Container):
    kind = "a Perfetto trace"
    advice = "add the ftrace events sched/sched_switch and sched/sched_waking to its configuration"
    bytes_at_any_ratio = Limit.PERFETTO_BYTES_AT_ANY_RATIO

    def __init__(self, files: list[DataFile], derived: Derived) -> None:
        super().__init__(files)
        self._derived = derived
        self._has_track_events = self._has_other_clock = self._has_timers = self._has_one_writer = False
        self._symbols, self._bare_packets = KernelSymbols(), 0
        self._drops: dict[int, list[int]] = {}
        self._generic_names = Names()
        self._generic_fields: dict[int, dict[str, bool]] = {}  # for each class, which of its fields are text
        self._overruns: dict[int, list[int]] = {}
        self._profile = PerfSamples(self.findings.stacks)

    def new_locator(self, channel: int) -> BundleLocator:
        return BundleLocator(self._generic_names)

    def new_filler(self, plans: Ints, steps: Ints, names: Names) -> Filler:
        return MessageFiller(plans, steps, names)

    def new_record_filler(self, plans: Ints, steps: Ints, names: Names) -> Filler:
        return RecordFiller(plans, steps, names, self._symbols)

    def sequences(self, decoded: Decoded) -> dict[int, Ints]:
        """A bundle keeps its switches and its wake-ups apart from the rest. Several writers may share a CPU."""
        classes = column_of(decoded.events, "class_id")
        parts = (classes == InEvent.SCHED_SWITCH) + 2 * (classes == InEvent.SCHED_WAKING)
        return rows_by(3 * column_of(decoded.events, "cpu") + parts) if self._has_one_writer else {}

    @cached_property
    def _descriptors(self) -> dict[int, Any]:
        """The scan gathers them. The event list has no scan, and a descriptor may lie anywhere in the file."""

        def fill(folder: Path) -> None:
            bundle = protos.FtraceEventBundle()
            for _, packets in self._walk(self.new_locator(0)):
                for packet in packets:
                    bundle.generic_event_descriptors.extend(packet.ftrace_events.generic_event_descriptors)
            (folder / "bundle").write_bytes(bundle.SerializeToString())

        content = (self._derived("descriptors", fill) / "bundle").read_bytes()
        return described(protos.FtraceEventBundle.FromString(content).generic_event_descriptors)

    def _descriptor(self, class_id: int) -> Any:
        is_described = PerfettoClass.FIRST_DESCRIBED <= class_id < PerfettoClass.FIRST_GENERIC
        return self._descriptors.get(class_id) if is_described else None

    def event_name(self, class_id: int) -> str:
        if class_id >= PerfettoClass.FIRST_GENERIC:
            return self._generic_names.texts[class_id - PerfettoClass.FIRST_GENERIC]
        if descriptor := self._descriptor(class_id):
            return text_of(descriptor.name)
        return str(_EVENTS[class_id].name) if class_id in _EVENTS else f"event_{class_id}"

    def _steps(self, class_id: int) -> dict[str, FieldStep]:
        """For each field of an event that has a message of its own."""
        steps, descriptor = {}, self._descriptor(class_id)
        own = _EVENTS[class_id].message_type.fields if class_id in _EVENTS else ()
        for field in descriptor.field if descriptor else own:
            op = FieldOp.STRING if field.type == field.TYPE_STRING else FieldOp.VARINT
            steps[text_of(field.name)] = FieldStep(op, 0, field.number)
            if field.name == "args":
                steps |= {f"args.{n}": FieldStep(op, 0, field.number, n) for n in range(_NUMBERED_ELEMENTS)}
        return steps

    def field_names(self, class_id: int) -> tuple[Collection[str], Collection[str]]:
        is_text = {name: step.op == FieldOp.STRING for name, step in self._steps(class_id).items()}
        is_text |= self._generic_fields.get(class_id, {})
        return [name for name in is_text if not is_text[name]], [name for name in is_text if is_text[name]]

    def steps(self, class_id: int, columns: Mapping[str, int], names: Names) -> list[FieldStep]:
        if is_text := self._generic_fields.get(class_id):
            types = {name: WireType.BYTES if is_text[name] else WireType.VARINT for name in columns}
            return [
                FieldStep(FieldOp.NAMED, column, names.number(name), types[name]) for name, column in columns.items()
            ]
        steps = self._steps(class_id)
        return [
            FieldStep(steps[name].op, column, steps[name].offset, steps[name].size) for name, column in columns.items()
        ]

    def fields(self, class_id: int, payload: bytes) -> dict[str, Value]:
        try:
            if class_id >= PerfettoClass.FIRST_GENERIC:
                pairs = protos.GenericFtraceEvent.FromString(payload).field
                return {
                    text_of(pair.name): _value(getattr(pair, pair.WhichOneof("value") or "str_value")) for pair in pairs
                }
            if descriptor := self._descriptor(class_id):
                return {text_of(name): _value(value) for name, value in described_values(descriptor, payload)}
            if class_id in _EVENTS:
                return _members(getattr(protos, _EVENTS[class_id].message_type.name).FromString(payload))
        except DecodeError:
            pass
        return {"bytes": payload.hex()}

    def new_speller(self, search: Search) -> MessageSpeller:
        return MessageSpeller(search, partial(self._spelling, search), ShownMember.width)

    def _spelling(self, search: Search, class_id: int) -> Spelling:
        name = self.event_name(class_id)
        if descriptor := self._descriptor(class_id):
            return message_spelling(search, name, descriptor.field, is_described=True)
        if class_id in _EVENTS and class_id < PerfettoClass.FIRST_GENERIC:
            return message_spelling(search, name, _EVENTS[class_id].message_type.fields, is_described=False)
        return Spelling(name, CONTEXT, DOUBT)

    def content(self, extent: Extent) -> tuple[Bytes, int]:
        """What cannot be unpacked becomes a zero, which the locator takes for damage."""
        window, size = super().content(extent)
        if extent.packing == Packing.NONE:
            return window, size
        packet = _parse_packet(window[:size].tobytes())
        method = "zlib" if packet.compressed_packets else "zstd"
        plain = self.inflate(method, _compressed(packet), Limit.EVENT_BYTES) or b"\0"
        return window_of(plain), len(plain)

    def scan(self) -> Iterator[Decoded]:
        self.findings.environment["tracer_name"] = "Perfetto"
        locator = self.new_locator(0)
        self._descriptors = {}
        for decoded, packets in self._walk(locator):
            self._take_notes(decoded, packets)
            self._has_one_writer = locator.writer_count == 1
            yield decoded
        self.findings.lost_totals = {cpu: counts[-1] - counts[0] for cpu, counts in self._overruns.items()}
        self.findings.read_before = dict(locator.first_bundles.view().tolist())
        self.findings.dropped = +Counter({cpu: counts[-1] - counts[0] for cpu, counts in self._drops.items()})
        if self._has_timers:
            self.findings.warnings.append("Perfetto hides which timer is which, so lttui cannot tell if one was late")
        if locator.has_other_clock:  # no snapshot ties it to the calendar or to the samples
            self.findings.epoch_offset_ns, self._has_other_clock = 0, True
            self._profile = PerfSamples(self.findings.stacks)
        if locator.has_other_machine:
            self.findings.warnings.append(f"skipped: {self.files[0].shown} also has packets from other machines")

    def _walk(self, locator: BundleLocator) -> Iterator[tuple[Decoded, list[Any]]]:
        """Each piece, with its packets that are no bundles. What was compressed comes after the piece that held it.

        Perfetto does not compress twice, so that is taken for damage.
        """
        self._bare_packets = 0
        for decoded in self.walk(Extent(0, 0, self.files[0].path.stat().st_size), _PIECE_BYTES, locator):
            packets = self._packets_in(decoded, locator)
            yield decoded, [packet for _, packet in packets]
            for extent, packet in packets:
                if _compressed(packet):
                    inner = self.decode(extent._replace(packing=Packing.PACKETS), locator)
                    own = [packet for _, packet in self._packets_in(inner, locator)]
                    if any(map(_compressed, own)):
                        inner.notices.append(Noticed(Notice.DAMAGE, len(inner.events), Missing.VALUE, 0, 0))
                    yield inner, own

    def _packets_in(self, decoded: Decoded, locator: BundleLocator) -> list[tuple[Extent, Any]]:
        self._bare_packets += locator.bare_packets
        check_limit(self.files[0].shown, self._bare_packets, Limit.BARE_PACKETS, "packets with nothing in them")
        return [
            (
                Extent(0, decoded.extent.offset + noticed.at, noticed.size),
                _parse_packet(decoded.window[noticed.at : noticed.at + noticed.size].tobytes()),
            )
            for noticed in decoded.notices
            if noticed.notice == Notice.NOTE
        ]

    @cached_property
    def _track_events(self) -> Path:
        def fill(folder: Path) -> None:
            locator = self.new_locator(0)
            write_track_events(folder, (packet for _, packets in self._walk(locator) for packet in packets))

        return self._derived("track events", fill)

    def user_log(self) -> StreamLog:
        if not self._has_track_events:
            return StreamLog()
        if self._has_other_clock:
            return StreamLog(warnings=["skipped: the track events, as nothing ties ftrace's clock to theirs"])
        return track_event_log(self._track_events, Packing.TRACK_EVENTS)

    def user_piece(self, extent: Extent, projection: Projection) -> OpenPiece | None:
        return TrackPiece(self._track_events, extent, projection) if extent.packing == Packing.TRACK_EVENTS else None

    def other_streams(self, first_time: int, last_time: int) -> list[Stream]:
        return [self._profile.stream(first_time, last_time)]

    def _take_notes(self, decoded: Decoded, packets: list[Any]) -> None:
        check_limit(self.files[0].shown, len(self._generic_names.texts), Limit.EVENT_NAMES, "names of events")
        self._note_generic_fields(decoded)
        self._has_timers |= _TIMER_START in column_of(decoded.events, "class_id")
        rows = (noticed.row for noticed in decoded.notices if noticed.notice == Notice.NOTE)
        self._symbols.read(decoded, list(zip(rows, packets, strict=True)))
        for packet in packets:
            if packet.HasField("track_event"):
                self._has_track_events = True
            elif not packet.HasField("perf_sample"):
                self._note_packet(packet)
            self._profile.read(packet)

    def _note_generic_fields(self, decoded: Decoded) -> None:
        generic = decoded.events[column_of(decoded.events, "class_id") >= PerfettoClass.FIRST_GENERIC]
        for row in np.unique(column_of(generic, "class_id"), return_index=True)[1]:
            event = Located(*generic[row].tolist())
            if event.class_id not in self._generic_fields:
                fields = self.fields(event.class_id, decoded.payloads[event.at : event.at + event.size].tobytes())
                self._generic_fields[event.class_id] = {name: isinstance(value, str) for name, value in fields.items()}

    def _note_packet(self, packet: Any) -> None:
        findings, threads = self.findings, self.findings.threads
        for process in packet.process_tree.processes:
            name = text_of(process.cmdline[0]).rpartition("/")[2] if process.cmdline else ""
            is_kernel = process.is_kthread or process.ppid == _KTHREADD
            threads[process.pid] = Described(process.pid, name, process.pid, is_kernel)
        for thread in packet.process_tree.threads:
            if thread.tid != thread.tgid or thread.tid not in threads:
                threads[thread.tid] = Described(thread.tid, text_of(thread.name), thread.tgid)
        if packet.system_info.HasField("utsname"):
            uname = packet.system_info.utsname
            findings.environment |= {"release": text_of(uname.release), "machine": text_of(uname.machine)}
            findings.environment["kernel_version"] = text_of(uname.version)
            version = text_of(packet.system_info.tracing_service_version)
            findings.environment["version"] = version.removeprefix("Perfetto v")
        clocks = {clock.clock_id: clock.timestamp for clock in packet.clock_snapshot.clocks}
        wall, boot = clocks.get(protos.BUILTIN_CLOCK_REALTIME), clocks.get(protos.BUILTIN_CLOCK_BOOTTIME)
        if not findings.epoch_offset_ns and wall is not None and boot is not None:
            findings.epoch_offset_ns = wall - boot
        self._descriptors |= described(packet.ftrace_events.generic_event_descriptors)
        for statistics in packet.ftrace_stats.cpu_stats:
            self._drops.setdefault(statistics.cpu, []).append(statistics.dropped_events + statistics.commit_overrun)
            self._overruns.setdefault(statistics.cpu, []).append(statistics.overrun)


def _parse_packet(content: bytes) -> Any:
    try:
        return protos.TracePacket.FromString(content)
    except DecodeError:
        return protos.TracePacket()


def _compressed(packet: Any) -> bytes:
    return bytes(packet.compressed_packets or packet.zstd_compressed_packets)


def _members(message: Any) -> dict[str, Value]:
    return {field.name: _value(value) for field, value in message.ListFields()}


def _value(value: Any) -> Value:
    if isinstance(value, str | bytes):
        return decode((value.encode() if isinstance(value, str) else value).removesuffix(b"\n"))
    if isinstance(value, int | float):
        return in_hex(value) if isinstance(value, int) and value >> 63 == 1 else value
    return _members(value) if hasattr(value, "ListFields") else [_value(element) for element in value]

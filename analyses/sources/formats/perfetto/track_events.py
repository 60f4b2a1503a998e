"""Reads Perfetto's track events. Source: protos/perfetto/trace/track_event/ and clock_snapshot.proto in Perfetto.

A packet leans on earlier ones of its sequence for its time, its track and its names, so they are read in one pass.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from analyses.model.application import TrackEventName
from analyses.sources.formats.perfetto.messages import text_of
from analyses.sources.formats.values import Value

_NAMES = {
    protos.TrackEvent.TYPE_SLICE_BEGIN: TrackEventName.BEGIN,
    protos.TrackEvent.TYPE_SLICE_END: TrackEventName.END,
    protos.TrackEvent.TYPE_INSTANT: TrackEventName.INSTANT,
    protos.TrackEvent.TYPE_COUNTER: TrackEventName.COUNTER,
}
_BOOT = protos.BUILTIN_CLOCK_BOOTTIME
_OWN_CLOCKS = range(64, 128)  # each sequence defines these for itself
_LATEST = 1 << 62


class TrackEvent(NamedTuple):
    time: int  # on the clock of ftrace
    name: str
    tid: int | None
    fields: dict[str, Value]
    thread_name: str = ""


@dataclass
class _OwnClock:
    offset: int  # to the clock of ftrace
    unit: int
    value: int
    is_incremental: bool


@dataclass
class _TrackSequence:
    clock: int = _BOOT
    track: int = 0
    names: dict[int, str] = field(default_factory=dict)
    argument_names: dict[int, str] = field(default_factory=dict)
    is_broken: bool = False  # packets were dropped, and its state has not been sent afresh


class TrackReader:
    def __init__(self) -> None:
        self.skipped = 0
        self._sequences: dict[int, _TrackSequence] = defaultdict(_TrackSequence)
        self._offsets: dict[int, int] = {_BOOT: 0}
        self._own_clocks: dict[tuple[int, int], _OwnClock] = {}
        self._tids: dict[int, int] = {}  # by track
        self._thread_names: dict[int | None, str] = {}  # by tid
        self._track_names: dict[int, str] = {}

    def read(self, packet: Any) -> TrackEvent | None:
        number = packet.trusted_packet_sequence_id
        if packet.previous_packet_dropped and number in self._sequences:
            self._sequences[number].is_broken = True
        if packet.incremental_state_cleared or packet.sequence_flags & protos.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
            self._sequences.pop(number, None)
        sequence = self._sequences[number]
        self._learn(packet, sequence)
        time = self._time(packet, sequence) if packet.HasField("timestamp") else None
        if not packet.HasField("track_event"):
            return None
        event = packet.track_event
        needs_state = packet.sequence_flags & protos.TracePacket.SEQ_NEEDS_INCREMENTAL_STATE
        if time is None or not 0 <= time < _LATEST or event.type not in _NAMES or (sequence.is_broken and needs_state):
            self.skipped += 1
            return None
        track = event.track_uuid if event.HasField("track_uuid") else sequence.track
        tid = self._tids.get(track, self._tids.get(sequence.track))
        return TrackEvent(
            time, _NAMES[event.type], tid, self._fields(event, track, sequence), self._thread_names.get(tid, "")
        )

    def _learn(self, packet: Any, sequence: _TrackSequence) -> None:
        if packet.HasField("trace_packet_defaults"):
            defaults = packet.trace_packet_defaults
            sequence.clock = defaults.timestamp_clock_id or _BOOT
            sequence.track = defaults.track_event_defaults.track_uuid
        if packet.HasField("interned_data"):
            data = packet.interned_data
            sequence.names |= {one.iid: text_of(one.name) for one in data.event_names}
            sequence.argument_names |= {one.iid: text_of(one.name) for one in data.debug_annotation_names}
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            self._track_names[track.uuid] = text_of(track.name or track.static_name)
            if 0 < track.thread.tid < 1 << 31:
                self._tids[track.uuid] = track.thread.tid
                self._thread_names[track.thread.tid] = text_of(track.thread.thread_name)
        if packet.HasField("clock_snapshot"):
            self._learn_clocks(packet.trusted_packet_sequence_id, packet.clock_snapshot.clocks)

    def _learn_clocks(self, sequence: int, clocks: Any) -> None:
        times = {clock.clock_id: clock.timestamp * (clock.unit_multiplier_ns or 1) for clock in clocks}
        known = _BOOT if _BOOT in times else next((clock for clock in times if clock in self._offsets), None)
        if known is None:
            return
        for clock in clocks:
            offset = times[known] + self._offsets[known] - times[clock.clock_id]
            if clock.clock_id in _OWN_CLOCKS:
                own = _OwnClock(offset, clock.unit_multiplier_ns or 1, clock.timestamp, clock.is_incremental)
                self._own_clocks[sequence, clock.clock_id] = own
            else:
                self._offsets[clock.clock_id] = offset

    def _time(self, packet: Any, sequence: _TrackSequence) -> int | None:
        """Every packet with a time moves an incremental clock on, whatever it holds."""
        clock = packet.timestamp_clock_id or sequence.clock
        stamp: int = packet.timestamp
        if own := self._own_clocks.get((packet.trusted_packet_sequence_id, clock)):
            own.value = stamp + (own.value if own.is_incremental else 0)
            return own.value * own.unit + own.offset
        return stamp + self._offsets[clock] if clock in self._offsets else None

    def _fields(self, event: Any, track: int, sequence: _TrackSequence) -> dict[str, Value]:
        fields: dict[str, Value] = {}
        if name := text_of(event.name) or sequence.names.get(event.name_iid):
            fields["name"] = name
        elif event.type == event.TYPE_COUNTER:
            fields["name"] = self._track_names.get(track, "")
        if counted := event.WhichOneof("counter_value_field"):
            fields["value"] = getattr(event, counted)
        for argument in event.debug_annotations:
            value = getattr(argument, argument.WhichOneof("value") or "string_value")
            if isinstance(value, int | float | str | bytes):
                key = text_of(argument.name) or sequence.argument_names.get(argument.name_iid, "")
                fields.setdefault(key, text_of(value) if isinstance(value, str | bytes) else value)
        return fields | {"track": track}

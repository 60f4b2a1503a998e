"""`python bt2_child.py TARGET FOLDER...` reads one trace with bt2, and writes it again as simple CTF 2.

This runs under whichever Python has bt2, so it imports nothing of ours and keeps to Python 3.8.
Everything is written little-endian and in whole bytes, and times in nanoseconds. What the user should know
goes to standard output; the reason for a failure is the last line of standard error.
"""

from __future__ import annotations

import json
import os
import struct
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bt2

if TYPE_CHECKING:
    from collections.abc import Callable

    Json = dict[str, Any]
    Encoder = Callable[[Any], bytes]

WRAPPER = "lttui:selector"  # as in `fields`
_EVENT_HEADER = struct.Struct("<IQ")


def _integer(size: int, role: str = "", signed: bool = False) -> Json:
    kind = f"fixed-length-{'signed' if signed else 'unsigned'}-integer"
    roles = {"roles": [role]} if role else {}
    return {"type": kind, "length": 8 * size, "alignment": 8, "byte-order": "little-endian", **roles}


def _structure(members: dict[str, Json]) -> Json:
    classes = [{"name": name, "field-class": member} for name, member in members.items()]
    return {"type": "structure", "member-classes": classes}


def _wrapped(kind: str, location_key: str, **more: object) -> Json:
    """A field with its own length or selector before it, wherever the trace kept that."""
    return _structure({WRAPPER: _integer(4), "value": {"type": kind, location_key: {"path": [WRAPPER]}, **more}})


def _selector(value: int) -> bytes:
    return value.to_bytes(4, "little")


def _string(field: Any) -> bytes:
    """For an empty string, bt2 2.0.4 gives the text that the field last held. Its length is right."""
    return str(field).encode(errors="surrogateescape") + b"\0" if len(field) else b"\0"


def _choice(options: list[Json]) -> Json:
    listed = [{"selector-field-ranges": [[n, n]], "field-class": option} for n, option in enumerate(options)]
    return _wrapped("variant", "selector-field-location", options=listed)


def _sequence(element: Json) -> Json:
    return _wrapped("dynamic-length-array", "length-field-location", **{"element-field-class": element})


def _is(field_class: Any, kind: str) -> bool:
    """bt2 2.0 lacks some of the kinds."""
    return isinstance(field_class, getattr(bt2, f"_{kind}FieldClassConst", ()))


def _convert_integer(field_class: Any) -> tuple[Json, Encoder]:
    size, signed = (field_class.field_value_range + 7) // 8, _is(field_class, "SignedInteger")
    base = field_class.preferred_display_base
    declared = {**_integer(size, signed=signed), "preferred-display-base": getattr(base, "value", base)}
    if _is(field_class, "Enumeration"):
        declared["mappings"] = {label: [[r.lower, r.upper] for r in field_class[label].ranges] for label in field_class}
    return declared, lambda field: int(field).to_bytes(size, "little", signed=signed)


def _convert_structure(field_class: Any) -> tuple[Json, Encoder]:
    members = {name: convert(field_class[name].field_class) for name in field_class}
    encoders = list(enumerate(encode for _, encode in members.values()))
    declared = _structure({name: member for name, (member, _) in members.items()})
    return declared, lambda field: b"".join([encode(field.member_at_index(n)) for n, encode in encoders])


def convert(field_class: Any) -> tuple[Json, Encoder]:
    """How a bt2 field class is declared, and how its fields are written."""
    if field_class is None:
        return _structure({}), lambda _: b""
    if _is(field_class, "Integer"):
        return _convert_integer(field_class)
    if _is(field_class, "String"):
        return {"type": "null-terminated-string"}, _string
    if _is(field_class, "Structure"):
        return _convert_structure(field_class)
    if _is(field_class, "Array"):
        element, encode = convert(field_class.element_field_class)
        return _sequence(element), lambda field: _selector(len(field)) + b"".join(map(encode, field))
    if _is(field_class, "Variant"):
        options = [convert(field_class.option_at_index(n).field_class) for n in range(len(field_class))]
        return (
            _choice([option for option, _ in options]),
            lambda field: (
                _selector(field.selected_option_index) + options[field.selected_option_index][1](field.selected_option)
            ),
        )
    if _is(field_class, "Option"):
        content, encode = convert(field_class.field_class)
        return _choice(
            [_structure({}), content]
        ), lambda field: _selector(1) + encode(field.field) if field.has_field else _selector(0)
    if _is(field_class, "Real"):
        declared = {**_integer(8), "type": "fixed-length-floating-point-number"}
        return declared, lambda field: struct.pack("<d", float(field))
    if _is(field_class, "Bool"):
        return _integer(1), lambda field: bytes([bool(field)])
    if _is(field_class, "BitArray"):
        return _integer(8), lambda field: field.value_as_integer.to_bytes(8, "little")
    if _is(field_class, "Blob"):
        byte = {**_integer(1), "preferred-display-base": 16}
        return _sequence(byte), lambda field: _selector(field.length) + bytes(field.data)
    sys.exit(f"lttui does not know bt2's {type(field_class).__name__}")


def _packet_fields(stream_class: Any) -> list[str]:
    """The roles of a packet's 64-bit fields. bt2 keeps the originals to itself, and tells what they meant."""
    context = stream_class.packet_context_field_class
    is_present = {
        "packet-content-length": True,
        "packet-total-length": True,
        "default-clock-timestamp": stream_class.packets_have_beginning_default_clock_snapshot,
        "packet-end-default-clock-timestamp": stream_class.packets_have_end_default_clock_snapshot,
        "discarded-event-record-counter-snapshot": stream_class.supports_discarded_events,
        "packet-sequence-number": stream_class.supports_discarded_packets,
        "cpu_id": context is not None and "cpu_id" in list(context),
    }
    return [role for role, present in is_present.items() if present]


class Metadata:
    def __init__(self, trace: Any) -> None:
        stream_classes = [trace.cls[number] for number in trace.cls]
        clocks = [each.default_clock_class for each in stream_classes]
        if any(clock is None for clock in clocks):
            sys.exit("its events have no timestamps")
        self.offset_ns = min(clock.cycles_to_ns_from_origin(0) for clock in clocks)
        self.encoders: dict[tuple[int, int], tuple[Encoder, Encoder, Encoder]] = {}
        environment = {
            key: str(value) if isinstance(value, bt2._StringValueConst) else int(value)
            for key, value in trace.environment.items()
        }
        header = {"magic": _integer(4, "packet-magic-number"), "class": _integer(8, "data-stream-class-id")}
        offset = dict(zip(("seconds", "cycles"), divmod(self.offset_ns, 10**9)))  # noqa: B905
        clock = {"id": "ns", "name": clocks[0].name or "", "frequency": 10**9, "offset-from-origin": offset}
        self.fragments: list[Json] = [
            {"type": "preamble", "version": 2},
            {"type": "trace-class", "environment": environment, "packet-header-field-class": _structure(header)},
            {"type": "clock-class", **clock},
        ]
        for stream_class in stream_classes:
            self._add(stream_class)

    def _add(self, stream_class: Any) -> None:
        common, encode_common = convert(stream_class.event_common_context_field_class)
        context = {role: _integer(8, "" if role == "cpu_id" else role) for role in _packet_fields(stream_class)}
        header = {"id": _integer(4, "event-record-class-id"), "time": _integer(8, "default-clock-timestamp")}
        self.fragments.append(
            {
                "type": "data-stream-class",
                "id": stream_class.id,
                "default-clock-class-id": "ns",
                "packet-context-field-class": _structure(context),
                "event-record-header-field-class": _structure(header),
                "event-record-common-context-field-class": common,
            }
        )
        for number in stream_class:
            event_class = stream_class[number]
            specific, encode_specific = convert(event_class.specific_context_field_class)
            payload, encode_payload = convert(event_class.payload_field_class)
            self.encoders[stream_class.id, number] = encode_common, encode_specific, encode_payload
            self.fragments.append(
                {
                    "type": "event-record-class",
                    "id": number,
                    "data-stream-class-id": stream_class.id,
                    "name": event_class.name or "",
                    "specific-context-field-class": specific,
                    "payload-field-class": payload,
                }
            )


class StreamWriter:
    def __init__(self, path: Path, stream: Any, metadata: Metadata) -> None:
        self.file = path.open("wb")
        self._metadata = metadata
        self._class_id = stream.cls.id
        self._roles = _packet_fields(stream.cls)
        self._header = struct.Struct(f"<IQ{len(self._roles)}Q")
        self._values = {"packet-sequence-number": 0, "discarded-event-record-counter-snapshot": 0}
        self._start = 0

    def _time(self, message: Any) -> int:
        return int(message.default_clock_snapshot.ns_from_origin - self._metadata.offset_ns)

    def add_event(self, message: Any, event: Any) -> None:
        number = event.id
        common, specific, payload = self._metadata.encoders[self._class_id, number]
        self.file.write(
            _EVENT_HEADER.pack(number, self._time(message))
            + common(event.common_context_field)
            + specific(event.specific_context_field)
            + payload(event.payload_field)
        )

    def add_loss(self, message: Any) -> None:
        is_events = isinstance(message, bt2._DiscardedEventsMessageConst)
        role = "discarded-event-record-counter-snapshot" if is_events else "packet-sequence-number"
        if message.count is None:
            print("bt2 does not say how much a stream lost before its first packet ended, so that counts as 1")
        self._values[role] = (self._values[role] + (message.count or 1)) % (1 << 64)

    def begin_packet(self, message: Any) -> None:
        if "default-clock-timestamp" in self._roles:
            self._values["default-clock-timestamp"] = self._time(message)
        if "cpu_id" in self._roles:
            self._values["cpu_id"] = int(message.packet.context_field["cpu_id"]) % (1 << 64)
        self.file.seek(self._start + self._header.size)

    def end_packet(self, message: Any) -> None:
        values, end = self._values, self.file.tell()
        if "packet-end-default-clock-timestamp" in self._roles:
            values["packet-end-default-clock-timestamp"] = self._time(message)
        values["packet-content-length"] = values["packet-total-length"] = 8 * (end - self._start)
        self.file.seek(self._start)
        self.file.write(self._header.pack(0xC1FC1FC1, self._class_id, *(values[role] for role in self._roles)))
        values["packet-sequence-number"] = (values["packet-sequence-number"] + 1) % (1 << 64)
        self._start = end


def rewrite(target: Path, folders: list[str]) -> None:
    source = bt2.ComponentSpec.from_named_plugin_and_component_class("ctf", "fs", {"inputs": folders})
    metadata = None
    writers: dict[int, StreamWriter] = {}
    for message in bt2.TraceCollectionMessageIterator(source):
        if isinstance(message, bt2._EventMessageConst):
            event = message.event
            writers[event.stream.addr].add_event(message, event)
        elif isinstance(message, bt2._PacketBeginningMessageConst):
            writers[message.packet.stream.addr].begin_packet(message)
        elif isinstance(message, bt2._PacketEndMessageConst):
            writers[message.packet.stream.addr].end_packet(message)
        elif isinstance(message, (bt2._DiscardedEventsMessageConst, bt2._DiscardedPacketsMessageConst)):
            writers[message.stream.addr].add_loss(message)
        elif isinstance(message, bt2._StreamBeginningMessageConst):
            metadata = metadata or Metadata(message.stream.trace)
            writers[message.stream.addr] = StreamWriter(target / f"stream_{len(writers)}", message.stream, metadata)
    if metadata is None:
        sys.exit("it has no streams")
    for writer in writers.values():
        writer.file.close()
    (target / "metadata").write_text("".join(f"\x1e{json.dumps(fragment)}\n" for fragment in metadata.fragments))


def exit_with_parent() -> None:
    """lttui never writes to our input, and holds it open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=exit_with_parent, daemon=True).start()
    try:
        rewrite(Path(sys.argv[1]), sys.argv[2:])
    except bt2._Error as error:
        sys.exit(" ".join(error[0].message.split()).partition(": muxer-")[0])  # the first cause is the deepest

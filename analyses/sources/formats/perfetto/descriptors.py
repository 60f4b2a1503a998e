"""Events that Perfetto has no message for. From v53 the trace describes each, as a message of numbers and strings.

Source: `CreateGenericEventInternal` in src/traced/probes/ftrace/proto_translation_table.cc.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from analyses.sources.formats.perfetto.numbers import PerfettoClass, WireType

_TYPES = protos.FieldDescriptorProto
_SIGNED = (_TYPES.TYPE_INT32, _TYPES.TYPE_INT64)


def described(descriptors: Iterable[Any]) -> dict[int, Any]:
    """A `DescriptorProto` for each class."""
    found = {}
    for descriptor in descriptors:
        class_id = descriptor.field_id - PerfettoClass.FIRST_DESCRIBED_FIELD + PerfettoClass.FIRST_DESCRIBED
        if PerfettoClass.FIRST_DESCRIBED <= class_id < PerfettoClass.FIRST_GENERIC:
            with suppress(DecodeError):
                found[class_id] = protos.DescriptorProto.FromString(descriptor.event_descriptor)
    return found


def described_values(message: Any, payload: bytes) -> list[tuple[str, int | bytes]]:
    fields, values = {field.number: field for field in message.field}, []
    for item in UnknownFieldSet(Empty.FromString(payload)):
        if (field := fields.get(item.field_number)) and item.wire_type in (WireType.VARINT, WireType.BYTES):
            is_negative = field.type in _SIGNED and item.wire_type == WireType.VARINT and item.data >> 63
            values.append((field.name, item.data - (1 << 64) if is_negative else item.data))
    return values

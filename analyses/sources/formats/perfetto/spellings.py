"""Tells the speller how the fields of an event's message are shown."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from analyses.sources.formats.perfetto.messages import text_of
from analyses.sources.formats.perfetto.numbers import ShownMember, WireType
from analyses.sources.formats.shapes import DOUBT, Search, Shape, Spelling, Way, listed, literal, unsigned
from analyses.sources.formats.tracepoints.speller import CONTEXT
from analyses.sources.formats.values import in_hex

_TEXTS = FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES
_SIGNED = FieldDescriptor.TYPE_INT32, FieldDescriptor.TYPE_INT64
_UNSIGNED = FieldDescriptor.TYPE_UINT32, FieldDescriptor.TYPE_UINT64
_SHORT = FieldDescriptor.TYPE_INT32, FieldDescriptor.TYPE_UINT32


def message_spelling(search: Search, name: str, fields: Iterable[Any], is_described: bool) -> Spelling:
    """A message that only the trace describes has no lists, and its numbers are shown with all their bits."""
    members, options = [], []
    fields = sorted((one for one in fields if one.type in _TEXTS + _SIGNED + _UNSIGNED), key=lambda one: one.number)
    if len({one.number for one in fields}) < len(fields) or len({text_of(one.name) for one in fields}) < len(fields):
        return Spelling(name, CONTEXT, DOUBT)
    for field in fields:
        is_list, is_signed = not is_described and field.default_value == [], field.type in _SIGNED
        wire_type = WireType.BYTES if field.type in _TEXTS else WireType.VARINT
        bits = 32 if field.type in _SHORT and not is_described else 64
        members.append(ShownMember(field.number, wire_type, bits, is_signed, is_list))
        number = Shape(Way.SIGNED, show=int) if is_signed else Shape(Way.HEX_IF_HIGH, show=_hex_if_high)
        shape = Shape(Way.TEXT) if field.type in _TEXTS else number
        options.append(search.fields(name, [(text_of(field.name), listed(shape) if is_list else shape)]))
    return Spelling(name, CONTEXT, Shape(Way.LIST, (Shape(Way.CHOICE, tuple(options)), literal(" "))), members)


def _hex_if_high(value: int) -> int:
    return in_hex(unsigned(value)) if value < 0 else value

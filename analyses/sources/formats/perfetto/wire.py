"""Protobuf's wire format, for code that runs without the GIL. Source: protobuf.dev/programming-guides/encoding."""

import cython
from cython.cimports.analyses.sources.formats.perfetto.numbers import WireField, WireType


def enter(field: WireField, start: int, size: int) -> None:
    """Get ready to read the message, or the packed numbers, in these bytes."""
    field.at, field.end = start, start + size


def read_varint(data: cython.p_uchar, field: WireField) -> int:
    """If it is cut short or too long, `at` passes `end`."""
    value, shift = 0, 0
    while field.at < field.end and shift < 64:
        byte = data[field.at]
        field.at += 1
        value |= cython.cast(cython.longlong, byte & 0x7F) << shift
        if byte < 0x80:
            return value
        shift += 7
    field.at = field.end + 1
    return 0


def next_field(data: cython.p_uchar, field: WireField) -> bool:
    """False at the message's end. If that is broken, `at` is then past `end`."""
    if field.at >= field.end:
        return False
    tag = read_varint(data, field)
    field.number, field.type, field.value = tag >> 3, tag & 7, 0
    if field.type == WireType.VARINT:
        field.value = read_varint(data, field)
    elif field.type == WireType.BYTES:
        field.value = read_varint(data, field)
        field.start = field.at
        field.at = field.at + field.value if 0 <= field.value <= field.end - field.at else field.end + 1
    elif field.type in (WireType.FIXED64, WireType.FIXED32):
        field.at += 8 if field.type == WireType.FIXED64 else 4
    else:
        field.at = field.end + 1
    if field.number <= 0:
        field.at = field.end + 1
    return field.at <= field.end

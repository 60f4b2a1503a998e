"""Turns the flat list of values that the decoder keeps into an event's fields, or into the shape of their text."""

import struct
from collections.abc import Iterator
from functools import partial

from analyses.base.names import decode, printable
from analyses.sources.formats.ctf.metadata.fields import (
    WRAPPER,
    Array,
    FieldClass,
    Float,
    Integer,
    Structure,
    Text,
    Variant,
)
from analyses.sources.formats.shapes import Shape, Way, listed, literal, members
from analyses.sources.formats.values import Shown, Value


def read_value(field: FieldClass, kept: Iterator[int], window: bytes) -> Value:
    """Takes the field's values from `kept`, in the order in which `plan` lists them."""
    match field:
        case Integer():
            return _integer(field, next(kept))
        case Text():
            return decode(window[next(kept) // 8 : next(kept) // 8])
        case Float():
            return _float(field, next(kept))
        case Array():
            return [read_value(field.element, kept, window) for _ in range(next(kept))]
        case Variant():
            return read_value(field.options[next(kept)].field_class, kept, window)
        case Structure(members=((name, _), (_, wrapped))) if name == WRAPPER:
            next(kept)
            return read_value(wrapped, kept, window)
        case Structure():
            return read_members(field, kept, window)


def read_members(field: Structure, kept: Iterator[int], window: bytes) -> dict[str, Value]:
    return {printable(name): read_value(member, kept, window) for name, member in field.members}


def shape_of(field: FieldClass) -> Shape:
    """Of what `read_value` gives."""
    match field:
        case Integer():
            way = Way.ASKED if field.labels else Way.HEX if field.base == 16 else None
            return Shape(
                way or (Way.SIGNED if field.signed else Way.UNSIGNED), (), partial(_integer, field), field.bits
            )
        case Text():
            return Shape(Way.TEXT)
        case Float():
            return Shape(Way.ASKED, show=partial(_float, field))
        case Array():
            return listed(shape_of(field.element))
        case Variant():
            return Shape(Way.CHOICE, tuple(shape_of(option.field_class) for option in field.options))
        case Structure(members=((name, _), (_, wrapped))) if name == WRAPPER:
            return Shape(Way.PARTS, (Shape(Way.SKIP), shape_of(wrapped)))
        case Structure():
            return Shape(Way.PARTS, (members(member_shapes(field)), literal("}")), before="{")


def member_shapes(field: Structure) -> list[tuple[str, Shape]]:
    return [(printable(name), shape_of(member)) for name, member in field.members]


def _float(field: Float, value: int) -> float:
    raw = (value % (1 << field.storage.bits)).to_bytes(field.storage.bits // 8)
    return float(struct.unpack(">f" if len(raw) == 4 else ">d", raw)[0])


def _integer(field: Integer, value: int) -> int:
    value = value if field.signed else value % (1 << 64)
    if field.base != 16 and not field.labels:
        return value
    shown = Shown(value)
    labels = [label for label, ranges in field.labels.items() if any(low <= value <= high for low, high in ranges)]
    number = f"{value % (1 << field.bits):#x}" if field.base == 16 else str(value)
    shown.text = f"{number}({decode('|'.join(labels).encode(errors='replace'))})" if labels else number
    return shown

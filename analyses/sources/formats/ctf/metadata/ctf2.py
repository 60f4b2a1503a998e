"""Parses CTF 2 metadata: a sequence of JSON fragments, each after a record separator."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from analyses.base.errors import LimitError, MetadataError, UnsupportedError
from analyses.base.limits import Limit
from analyses.sources.formats.ctf.metadata.fields import (
    Array,
    FieldClass,
    Float,
    Integer,
    Option,
    Ranges,
    Reference,
    Scope,
    Structure,
    Text,
    Variant,
    is_alignment,
    structure,
)
from analyses.sources.formats.ctf.metadata.schema import Clock, EventClass, Schema, StreamClass

SEPARATOR = "\x1e"
T = TypeVar("T")
Json = dict[str, Any]


def parse_ctf2(text: str) -> Schema:
    parser = _Parser()
    for number, fragment in enumerate(text.split(SEPARATOR)[1:], 1):
        if fragment.strip():
            with _reporting(number):
                parser.add(json.loads(fragment), number)
    return parser.schema


@contextmanager
def _reporting(number: int) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise MetadataError(f"fragment {number}: {error} is missing or not declared") from None
    except (ValueError, TypeError) as error:
        raise MetadataError(f"fragment {number}: {error}") from None
    except RecursionError:
        raise LimitError(f"fragment {number}: types nest more than {Limit.TYPE_NESTING} deep") from None


def _get(item: object, key: str, kind: type[T], default: T | None = None) -> T:
    if not isinstance(item, dict):
        raise TypeError(f"expected an object with {key!r}")
    value = item[key] if default is None else item.get(key, default)
    if not isinstance(value, kind):
        raise TypeError(f"{key!r} must be of type {kind.__name__}")
    return value


def _count(item: Json, key: str, least: int = 0) -> int:
    value = _get(item, key, int)
    if value < least:
        raise ValueError(f"{key!r} must be at least {least}")
    return value


def _alignment(item: Json, key: str) -> int:
    value = _get(item, key, int, 1)
    if not is_alignment(value):
        raise ValueError(f"{key!r} must be a power of two")
    return value


def _ranges(pairs: Any) -> Ranges:
    ranges = tuple((low, high) for low, high in pairs)
    if not all(isinstance(end, int) for pair in ranges for end in pair):
        raise TypeError("a range must be two integers")
    return ranges


def _reference(item: Json, key: str) -> Reference:
    location = _get(item, key, dict)
    path = _get(location, "path", list)
    names: list[str] = []
    up = 0
    for name in path:  # null goes to the parent structure
        if name is not None:
            names.append(str(name))
        elif names:
            names.pop()
        else:
            up += 1
    return Reference(tuple(names), Scope(location["origin"]) if "origin" in location else None, up)


def _length(item: Json, kind: str) -> int | Reference:
    return _count(item, "length") if kind.startswith("static") else _reference(item, "length-field-location")


def _integer(item: Json, kind: str) -> Integer:
    big_endian = {"big-endian": True, "little-endian": False}[_get(item, "byte-order", str)]
    natural_order = "last-to-first" if big_endian else "first-to-last"
    if item.get("bit-order", natural_order) != natural_order:
        raise UnsupportedError("an integer with its bits in reverse order")
    return Integer(
        _count(item, "length", 1),
        _alignment(item, "alignment"),
        signed=kind == "fixed-length-signed-integer",
        big_endian=big_endian,
        base=_get(item, "preferred-display-base", int, 10),
        labels={label: _ranges(pairs) for label, pairs in _get(item, "mappings", dict, {}).items()},
        roles=frozenset(map(str, _get(item, "roles", list, []))),
    )


class _Parser:
    def __init__(self) -> None:
        self.schema = Schema()
        self._aliases: dict[str, FieldClass] = {}
        self._clocks: dict[str, Clock] = {}

    def add(self, fragment: Json, number: int) -> None:
        schema = self.schema
        match _get(fragment, "type", str):
            case "preamble":
                if fragment.get("version") != 2 or fragment.get("extensions"):
                    raise UnsupportedError("an extension or a later version of CTF 2")
                schema.uuid = bytes(_get(fragment, "uuid", list, [])).hex() or None
            case "field-class-alias":
                self._aliases[_get(fragment, "name", str)] = self._field(fragment["field-class"], 0)
            case "trace-class":
                environment = _get(fragment, "environment", dict, {})
                schema.environment = {k: v for k, v in environment.items() if isinstance(v, str | int)}
                schema.packet_header = self._root(fragment, "packet-header-field-class")
            case "clock-class":
                offset = _get(fragment, "offset-from-origin", dict, {})
                self._clocks[_get(fragment, "id", str)] = Clock(
                    _get(fragment, "name", str, "") or fragment["id"],
                    _count(fragment, "frequency", 1),
                    _get(offset, "seconds", int, 0),
                    _get(offset, "cycles", int, 0),
                    _get(fragment, "uid", str, ""),
                )
            case "data-stream-class":
                self._add_stream(fragment)
            case "event-record-class":
                stream = schema.streams[_get(fragment, "data-stream-class-id", int, 0)]
                body = partial(self._event_body, fragment, number)
                stream.events[_get(fragment, "id", int, 0)] = EventClass(_get(fragment, "name", str, ""), body)
            case other:
                raise ValueError(f"unknown fragment type {other[:40]!r}")

    def _add_stream(self, fragment: Json) -> None:
        if "default-clock-class-id" in fragment:
            clock = self._clocks[fragment["default-clock-class-id"]]
            if self.schema.clock.name and self.schema.clock != clock:
                raise UnsupportedError("more than one clock")
            self.schema.clock = clock
        self.schema.streams[_get(fragment, "id", int, 0)] = StreamClass(
            self._root(fragment, "packet-context-field-class"),
            self._root(fragment, "event-record-header-field-class"),
            self._root(fragment, "event-record-common-context-field-class"),
        )

    def _event_body(self, fragment: Json, number: int) -> tuple[Structure, Structure]:
        with _reporting(number):
            return self._root(fragment, "specific-context-field-class"), self._root(fragment, "payload-field-class")

    def _root(self, fragment: Json, key: str) -> Structure:
        found = self._field(fragment[key], 0) if key in fragment else Structure()
        if not isinstance(found, Structure):
            raise TypeError(f"{key!r} must be a structure")
        return found

    def _field(self, item: Any, depth: int) -> FieldClass:
        if isinstance(item, str):
            return self._aliases[item]
        if depth > Limit.TYPE_NESTING:
            raise RecursionError
        match kind := _get(item, "type", str):
            case "fixed-length-floating-point-number":
                return Float(_integer(item, kind))
            case _ if kind.startswith("fixed-length-"):  # integers, booleans, bit arrays and bit maps
                return _integer(item, kind)
            case "null-terminated-string" | "static-length-string" | "dynamic-length-string":
                if item.get("encoding", "utf-8") != "utf-8":
                    raise UnsupportedError("a UTF-16 or UTF-32 string")
                return Text(None if kind.startswith("null") else _length(item, kind))
            case "static-length-blob" | "dynamic-length-blob":
                return Array(Integer(8, 8, base=16), _length(item, kind), 8)
            case "static-length-array" | "dynamic-length-array":
                element = self._field(item["element-field-class"], depth + 1)
                return Array(element, _length(item, kind), max(element.align, _alignment(item, "minimum-alignment")))
            case "structure":
                members = [
                    (_get(member, "name", str), self._field(member["field-class"], depth + 1))
                    for member in _get(item, "member-classes", list, [])
                ]
                return structure(members, _alignment(item, "minimum-alignment"))
            case "variant":
                options = tuple(
                    Option(
                        _get(option, "name", str, ""),
                        self._field(option["field-class"], depth + 1),
                        _ranges(option["selector-field-ranges"]),
                    )
                    for option in _get(item, "options", list)
                )
                return Variant(_reference(item, "selector-field-location"), options)
            case "optional" | "variable-length-unsigned-integer" | "variable-length-signed-integer":
                raise UnsupportedError(f"a field of type {kind}")
        raise ValueError(f"unknown field class type {kind[:40]!r}")

"""The kernel's descriptions of its binary events: the `format` files of tracefs, which perf and trace-cmd both copy.

Sources: kernel/trace/trace_events.c in Linux; trace-cmd.dat.v6(5).
"""

import re
from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property, partial

from analyses.base.frozen import frozen
from analyses.base.limits import Limit
from analyses.base.names import Names, decode
from analyses.sources.formats.shapes import DOUBT, Search, Shape, Spelling, Way, listed, unsigned
from analyses.sources.formats.tracepoints.container import Container
from analyses.sources.formats.tracepoints.cursor import Cursor
from analyses.sources.formats.tracepoints.rows import FieldOp, FieldStep, ShownField
from analyses.sources.formats.tracepoints.speller import CONTEXT, TracepointSpeller
from analyses.sources.formats.values import Value, in_hex

_HEAD = re.compile(rb"name: *(.*)\nID: *(\d{1,5})\n")
_FIELD = re.compile(
    r"field:(?P<type>[^;\n]{0,200}?) ?\b(?P<name>\w+)(?P<length>\[[^;\n]{0,100}\])?;"
    r"\s+offset:(?P<offset>\d{1,6});\s+size:(?P<size>\d{1,6});(?:\s+signed:(?P<signed>\d))?",
    re.ASCII,
)
_INTEGER_SIZES = (1, 2, 4, 8)
_INTEGER_OPS = (FieldOp.SIGNED, FieldOp.UNSIGNED)
_NUMBERED_ELEMENTS = 6  # a syscall's arguments are the fields args.0 to args.5


@frozen
class Field:
    type: str
    offset: int
    size: int  # 0 for an array that runs to the payload's end
    is_signed: bool
    element_size: int  # or 0 if it is no array

    @cached_property
    def is_text(self) -> bool:
        return bool(self.element_size and re.fullmatch(r"(__\w+_loc )?(const )?char(\[\])?", self.type))

    @cached_property
    def op(self) -> FieldOp | None:
        """None if a filler cannot read it."""
        if not self.element_size:
            integer = FieldOp.SIGNED if self.is_signed else FieldOp.UNSIGNED
            return integer if self.size in _INTEGER_SIZES else None
        if not self.is_text:
            return None
        if not self.type.startswith("__"):
            return FieldOp.CHARS
        return None if self.size != 4 else FieldOp.REL_LOC if "__rel" in self.type else FieldOp.DATA_LOC

    @cached_property
    def is_address(self) -> bool:
        return "*" in self.type or bool(self.element_size and "long" in self.type)

    def shown(self, value: int) -> int:
        value = value if self.is_signed else unsigned(value)
        return in_hex(value) if self.is_address or value >> 63 == 1 else value

    @property
    def shape(self) -> Shape:
        if self.is_text:
            return Shape(Way.TEXT)
        if self.is_signed:
            number = Shape(Way.SIGNED_HEX if self.is_address else Way.SIGNED, show=self.shown)
        else:
            number = Shape(Way.HEX if self.is_address else Way.HEX_IF_HIGH, show=self.shown)
        return listed(number) if self.element_size else number

    @property
    def row(self) -> ShownField:
        place = 0 if "_loc " not in self.type else FieldOp.REL_LOC if "__rel" in self.type else FieldOp.DATA_LOC
        return ShownField(self.offset, self.size, self.is_signed, self.element_size, self.is_text, place)


def parse_fields(text: str, long_size: int) -> dict[str, Field]:
    fields = {}
    for match in _FIELD.finditer(text):
        type, size, length = match["type"].strip(), int(match["size"]), (match["length"] or "").strip("[]")
        if length.isdecimal() and int(length) and size // int(length) in _INTEGER_SIZES:
            element_size = size // int(length)
        elif match["length"] or not size or "_loc " in type:
            bits = re.search(r"[us](16|32|64)\b", type)
            element_size = int(bits[1]) // 8 if bits else long_size if "long" in type else 1
        else:
            element_size = 0
        if match["name"] == "caller" and element_size:  # a stack is declared 8 deep, whatever its depth
            size = 0
        is_signed = match["signed"] == "1" if match["signed"] else not re.search(r"unsigned|\*|u\d", type)
        fields[match["name"]] = Field(type, int(match["offset"]), size, is_signed, element_size)
    return fields


@frozen
class EventFormat:
    system: str
    name: str
    text: str
    long_size: int

    @cached_property
    def fields(self) -> dict[str, Field]:
        found = parse_fields(self.text.partition("print fmt")[0], self.long_size)
        return {name: field for name, field in found.items() if not name.startswith("common_")}

    @cached_property
    def readable(self) -> dict[str, Field]:
        found = {name: field for name, field in self.fields.items() if field.op is not None}
        if (args := self.fields.get("args")) and (size := args.element_size):
            for number in range(min(args.size // size, _NUMBERED_ELEMENTS)):
                found[f"args.{number}"] = replace(args, offset=args.offset + number * size, size=size, element_size=0)
        return found


class Tracefs:
    """The copied files. Each `read_` method takes one section, as both tools lay it out."""

    def __init__(self) -> None:
        self.page: dict[str, Field] = {}
        self.formats: dict[int, EventFormat] = {}
        self._bytes = 0

    @property
    def long_size(self) -> int:
        """The kernel's, which need not be the recorder's."""
        return 4 if "commit" in self.page and self.page["commit"].size == 4 else 8

    def read_headers(self, cursor: Cursor) -> None:
        cursor.expect("header_page")
        self.page = parse_fields(cursor.take(cursor.number(8)).decode(errors="replace"), 8)
        cursor.expect("header_event")
        cursor.skip(cursor.number(8))

    def read_system(self, cursor: Cursor, system: str = "ftrace") -> None:
        for _ in range(cursor.count(8)):
            self.add(system, cursor.take(size := cursor.number(8)))
            self._bytes += size + 8
            cursor.check_limit(self._bytes)

    def read_systems(self, cursor: Cursor) -> None:
        for _ in range(cursor.count(5)):
            self.read_system(cursor, cursor.string())

    def add(self, system: str, text: bytes) -> None:
        if head := _HEAD.match(text):
            name = decode(head[1][: Limit.NAME_BYTES])
            self.formats[int(head[2])] = EventFormat(system, name, text.decode(errors="replace"), self.long_size)

    def state_encoding(self) -> str | None:
        """Only kernels before 4.14 print a dead thread as `x`."""
        switches = (format for format in self.formats.values() if format.name == "sched_switch")
        return "old" if any('"x"' in format.text for format in switches) else None


def read_start(cursor: Cursor) -> tuple[str, int]:
    """The version and the page size. Sets the cursor's byte order."""
    if cursor.take(10) != b"\x17\x08Dtracing":
        raise cursor.broken("its event formats have no magic number")
    version = cursor.string()
    cursor.is_big_endian = bool(cursor.number(1))
    cursor.skip(1)
    return version, cursor.number(4)


class BinaryContainer(Container):
    """A file whose payloads are the kernel's own."""

    @abstractmethod
    def format_of(self, class_id: int) -> EventFormat | None: ...

    def _readable(self, class_id: int) -> dict[str, Field]:
        format = self.format_of(class_id)
        return format.readable if format else {}

    def field_names(self, class_id: int) -> tuple[Collection[str], Collection[str]]:
        fields = self._readable(class_id)
        integers = [name for name, field in fields.items() if field.op in _INTEGER_OPS]
        return integers, fields.keys() - integers

    def steps(self, class_id: int, columns: Mapping[str, int], names: Names) -> list[FieldStep]:
        wanted = ((self._readable(class_id)[name], column) for name, column in columns.items())
        return [FieldStep(field.op or FieldOp.UNSIGNED, column, field.offset, field.size) for field, column in wanted]

    def shown_fields(self, class_id: int) -> dict[str, Field] | None:
        format = self.format_of(class_id)
        return format.fields if format else None

    def fields(self, class_id: int, payload: bytes) -> dict[str, Value]:
        shown = self.shown_fields(class_id)
        if shown is None:
            return {"bytes": payload.hex()}
        fields, size = shown.items(), len(payload)
        return {name: self._value(field, payload) for name, field in fields if field.offset + field.size <= size}

    def new_speller(self, search: Search) -> TracepointSpeller:
        return TracepointSpeller(search, partial(self._spelling, search), ShownField.width, self.is_big_endian)

    def _spelling(self, search: Search, class_id: int) -> Spelling:
        name, fields = self.event_name(class_id), self.shown_fields(class_id)
        if fields is None or any((one.element_size or one.size) not in _INTEGER_SIZES for one in fields.values()):
            return Spelling(name, CONTEXT, DOUBT)
        payload = search.fields(name, ((key, field.shape) for key, field in fields.items()))
        return Spelling(name, CONTEXT, payload, [field.row for field in fields.values()])

    def _value(self, field: Field, payload: bytes) -> Value:
        raw = payload[field.offset : field.offset + field.size] if field.size else payload[field.offset :]
        if not field.element_size:
            return self._integer(field, raw) if field.size in _INTEGER_SIZES else raw.hex()
        if "_loc " in field.type:
            length, start = divmod(int.from_bytes(raw[:4], "big" if self.is_big_endian else "little"), 1 << 16)
            start += field.offset + field.size if "__rel" in field.type else 0
            raw = payload[start : start + length]
        if field.is_text:
            return decode(raw.partition(b"\0")[0].removesuffix(b"\n"))
        size = field.element_size
        return [self._integer(field, raw[at : at + size]) for at in range(0, len(raw) - size + 1, size)]

    def _integer(self, field: Field, raw: bytes) -> int:
        return field.shown(int.from_bytes(raw, "big" if self.is_big_endian else "little", signed=field.is_signed))

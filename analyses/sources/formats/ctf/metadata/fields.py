"""Field classes: what TSDL and CTF 2 metadata both describe. Sizes and alignments are in bits."""

from dataclasses import field
from enum import StrEnum
from typing import TypeAlias

from analyses.base.frozen import frozen

Ranges: TypeAlias = tuple[tuple[int, int], ...]  # both ends included

# A structure of a member with this name and one other stands for the other: see `bt2_child`.
WRAPPER = "lttui:selector"


class HeaderRole(StrEnum):
    """What an integer in a header means to the reader. The values are CTF 2's names."""

    MAGIC = "packet-magic-number"
    STREAM_CLASS = "data-stream-class-id"
    STREAM = "data-stream-id"
    CLOCK = "default-clock-timestamp"
    END_CLOCK = "packet-end-default-clock-timestamp"
    CONTENT_BITS = "packet-content-length"
    PACKET_BITS = "packet-total-length"
    SEQUENCE = "packet-sequence-number"
    DISCARDED = "discarded-event-record-counter-snapshot"
    EVENT_CLASS = "event-record-class-id"


class Scope(StrEnum):
    """The top-level structures, in the order in which they are stored."""

    PACKET_HEADER = "packet-header"
    PACKET_CONTEXT = "packet-context"
    HEADER = "event-record-header"
    COMMON_CONTEXT = "event-record-common-context"
    SPECIFIC_CONTEXT = "event-record-specific-context"
    PAYLOAD = "event-record-payload"


@frozen
class Reference:
    """Where the integer is that gives a length or selects an option.

    Without a scope, the path starts in the nearest enclosing structure that has its first name.
    """

    path: tuple[str, ...]
    scope: Scope | None = None
    up: int = 0  # enclosing structures to pass over first


@frozen
class Integer:
    bits: int
    align: int
    signed: bool = False
    big_endian: bool | None = None  # None: the trace's own byte order
    base: int = 10
    is_character: bool = False
    labels: dict[str, Ranges] = field(default_factory=dict)
    roles: frozenset[str] = frozenset()


@frozen
class Float:
    storage: Integer

    @property
    def align(self) -> int:
        return self.storage.align


@frozen
class Text:
    length: int | Reference | None  # in bytes; None: up to and with a NUL
    align: int = 8


@frozen
class Array:
    element: "FieldClass"
    length: int | Reference
    align: int


@frozen
class Structure:
    members: tuple[tuple[str, "FieldClass"], ...] = ()
    align: int = 1


@frozen
class Option:
    name: str
    field_class: "FieldClass"
    ranges: Ranges | None = None  # None: those of the selector's label with this name


@frozen
class Variant:
    selector: Reference
    options: tuple[Option, ...]
    align: int = 1  # only the chosen option aligns


FieldClass: TypeAlias = Integer | Float | Text | Array | Structure | Variant


def structure(members: list[tuple[str, FieldClass]], minimum_align: int = 1) -> Structure:
    """A structure, aligned as strictly as its strictest member."""
    return Structure(tuple(members), max([minimum_align, *(member.align for _, member in members)]))


def is_alignment(value: object) -> bool:
    return isinstance(value, int) and 0 < value <= 1 << 20 and value.bit_count() == 1

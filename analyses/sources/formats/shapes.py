"""Tells compiled code how `format_members` would write a class of events, so that it can search them."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from analyses.native.struct import Struct
from analyses.sources.formats.values import Shown, Value, shown_as

T = TypeVar("T")


class Way(IntEnum):
    """How to write what comes next in an event's flat list of values."""

    PARTS = 0  # takes none itself
    SIGNED = 1
    UNSIGNED = 2
    HEX = 3  # its low `bits`
    SIGNED_HEX = 4
    HEX_IF_HIGH = 5  # if its top bit is set
    ASKED = 6  # as Python's `show` does, which is remembered
    TEXT = 7  # takes two: the bits of the window at which it begins and ends
    LIST = 8  # a count, then the first part that often, with the second between
    CHOICE = 9  # the number of one of its parts, then that
    SKIP = 10
    DOUBT = 11  # only Python can write this event
    ASKED_IF_NEGATIVE = 12
    GIVEN = 13  # the place of a shape, then that


class Noted(IntEnum):
    """What a value is to the syscall that its event gives by number."""

    NO = 0
    NUMBER = 1
    ARGUMENT = 2  # or its result


class CallLimit(IntEnum):
    NUMBER = 1 << 31
    ARGUMENTS = 6


class Line(IntEnum):
    BYTES = 1 << 16  # a longer event is left to Python
    SHORT_BYTES = 32


class Shape(NamedTuple):
    way: Way
    parts: tuple["Shape", ...] = ()
    show: Callable[[int], Value] | None = None  # of a number, even one that is written as text: what its value is
    bits: int = 64
    before: str = ""  # is written first
    noted: Noted = Noted.NO


class ShapeRow(Struct):
    way: int
    first_part: int
    parts: int
    bits: int
    noted: int
    before: int  # its place among the texts
    before_size: int


class ClassRow(Struct):
    """Places of shapes."""

    name: int
    context: int
    payload: int
    first_step: int  # of those with which its format reads the values
    end_step: int


class Spelling(NamedTuple):
    """Of a class of events. The values of its context come first."""

    name: str
    context: Shape
    payload: Shape
    steps: Sequence[Struct] = ()


DOUBT = Shape(Way.DOUBT)


def literal(text: str) -> Shape:
    return Shape(Way.PARTS, before=text)


def listed(element: Shape) -> Shape:
    return Shape(Way.PARTS, (Shape(Way.LIST, (element, literal(","))), literal("]")), before="[")


def members(named: Iterable[tuple[str, Shape]]) -> Shape:
    named = list(named)
    if len(dict(named)) < len(named) or any(name != name.strip() for name, _ in named):
        return DOUBT
    parts = (one._replace(before=f"{' ' * bool(n)}{name}={one.before}") for n, (name, one) in enumerate(named))
    return Shape(Way.PARTS, tuple(parts))


def unsigned(value: int) -> int:
    return value % (1 << 64)


def written(way: Way, bits: int, value: int) -> str:
    """As the speller writes the low bits of a number."""
    low = value % (1 << bits)
    if way == Way.HEX:
        return f"{low:#x}"
    return str(low - (1 << bits) if way == Way.SIGNED and low >> (bits - 1) else low)


class Style(NamedTuple):
    """How to write a field's numbers, whatever their format says."""

    way: Way
    bits: int = 64
    spell: Callable[[int], str] | None = None  # for the ways that ask
    noted: Noted = Noted.NO

    def text(self, value: int) -> str:
        return self.spell(value) if self.spell else written(self.way, self.bits, value)

    def shown(self, value: Value) -> Value:
        """The labels that a trace itself gives stay."""
        if not isinstance(value, int) or (isinstance(value, Shown) and value.text.endswith(")")):
            return value
        return shown_as(value, self.text(value))

    def applied_to(self, shape: Shape, may_be_list: bool = True) -> Shape:
        """To a number, or to each in a list."""
        if shape.show is None:
            if shape.before == "{" or (shape.way == Way.LIST and not may_be_list):
                return shape
            may_be_list &= shape.way != Way.LIST
            return shape._replace(parts=tuple(self.applied_to(part, may_be_list) for part in shape.parts))
        if shape.way == Way.TEXT or (shape.way == Way.ASKED and self.noted):
            return DOUBT
        way = Way.ASKED if shape.way == Way.ASKED else self.way
        return Shape(way, (), partial(_through, self.shown, shape.show), self.bits, shape.before, self.noted)


ADDRESS = Style(Way.HEX)


class CallForm(NamedTuple):
    """How to write a syscall that an event gives by number."""

    start: str
    values: tuple[tuple[str, Style], ...]  # each after a text
    end: str

    def text(self, values: Sequence[int]) -> str:
        parts = (before + style.text(value) for (before, style), value in zip(self.values, values, strict=False))
        return f"{self.start}{''.join(parts)}{self.end}"

    @property
    def shape(self) -> Shape:
        parts = (style.applied_to(Shape(Way.SIGNED, show=int, before=before)) for before, style in self.values)
        return Shape(Way.PARTS, (*parts, literal(self.end)), before=self.start)


class Styles(Protocol):
    def style(self, event: str, field: str) -> Style | None:
        """None leaves it as its format writes it. For a field of the context, the event has no name."""

    def call_form(self, event: str, number: int, abi: int, count: int) -> CallForm | None:
        """For an event that has `count` arguments, or a result. None if the call cannot be named."""


class Search:
    """Words that an event's name and fields must all hold, in any case."""

    def __init__(self, words: Iterable[str], styles: Styles) -> None:
        self.words = [word.lower() for word in words]
        self.styles = styles
        self._local = threading.local()

    def speller(self, key: Hashable, make: Callable[[], T]) -> T:
        """The calling thread's own. One that has remembered too much makes way for a new one."""
        spellers: dict[Any, Any] = vars(self._local)
        if key not in spellers or spellers[key].is_full:
            spellers[key] = make()
        found: T = spellers[key]
        return found

    def fields(self, event: str, named: Iterable[tuple[str, Shape]]) -> Shape:
        """As `members`, for an event's own."""
        styled = ((name, shape, self.styles.style(event, name)) for name, shape in named)
        return members((name, style.applied_to(shape) if style else shape) for name, shape, style in styled)


def _through(function: Callable[[Value], Value], show: Callable[[int], Value], value: int) -> Value:
    return function(show(value))

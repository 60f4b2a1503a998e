"""Tells compiled code how `format_members` would write a class of events, so that it can search them."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple, TypeVar

from analyses.native.struct import Struct
from analyses.sources.formats.values import CODE_FIELDS, Value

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


class Line(IntEnum):
    BYTES = 1 << 16  # a longer event is left to Python
    SHORT_BYTES = 32


class Shape(NamedTuple):
    way: Way
    parts: tuple["Shape", ...] = ()
    show: Callable[[int], Value] | None = None  # of a number: what `OpenPiece.fields` makes of it
    bits: int = 64
    before: str = ""  # is written first


class ShapeRow(Struct):
    way: int
    first_part: int
    parts: int
    bits: int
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


class Search:
    """Words that an event's name and fields must all hold, in any case."""

    def __init__(self, words: Iterable[str], function: Callable[[Value], Value]) -> None:
        """`function` gives what is shown for a value in one of CODE_FIELDS."""
        self.words = [word.lower() for word in words]
        self._function = function
        self._local = threading.local()

    def speller(self, key: Hashable, make: Callable[[], T]) -> T:
        """The calling thread's own. One that has remembered too much makes way for a new one."""
        spellers: dict[Any, Any] = vars(self._local)
        if key not in spellers or spellers[key].is_full:
            spellers[key] = make()
        found: T = spellers[key]
        return found

    def fields(self, named: Iterable[tuple[str, Shape]]) -> Shape:
        """As `members`, for an event's own."""
        return members((name, self.as_code(one) if name in CODE_FIELDS else one) for name, one in named)

    def as_code(self, shape: Shape, may_be_list: bool = True) -> Shape:
        if shape.show:
            return shape._replace(way=Way.ASKED, show=partial(_through, self._function, shape.show))
        if shape.before == "{" or (shape.way == Way.LIST and not may_be_list):
            return shape
        may_be_list &= shape.way != Way.LIST
        return shape._replace(parts=tuple(self.as_code(part, may_be_list) for part in shape.parts))


def _through(function: Callable[[Value], Value], show: Callable[[int], Value], value: int) -> Value:
    return function(show(value))

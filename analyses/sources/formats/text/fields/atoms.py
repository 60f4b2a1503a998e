"""The patterns of `forms.read_fields`, as rows that the speller can match."""

from enum import IntEnum

from analyses.native.struct import Struct


class Longest(IntEnum):
    """Of the payloads that are split into fields."""

    PAIRS = 1024
    FORM = 256


class Reading(IntEnum):
    """How a field's text becomes its value."""

    ANY = 0
    HEX = 1
    TEXT = 2


class Written(IntEnum):
    """The options of a value's shape."""

    TEXT = 0
    DECIMAL = 1
    HEX = 2
    LONG_DECIMAL = 3  # it may not fit, so it is shown as it is written


class Atom(Struct):
    """Some characters of one kind. A form's last atom takes the rest of the payload."""

    low: int  # a bit for each character that it takes
    high: int
    least: int = 1
    most: int = 1
    is_lazy: int = 0  # then it takes any character
    is_last: int = 0
    key: int = 0  # of the field that begins with it
    field_atoms: int = 0
    reading: int = 0
    start: int = 0  # where it last matched

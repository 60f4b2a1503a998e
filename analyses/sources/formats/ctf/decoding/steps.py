"""The instruction set of the decoder. `plan` writes these steps and `decoder` runs them."""

from enum import IntEnum

from analyses.model.records import RECORD_WIDTH, Record
from analyses.native.struct import Struct


class Op(IntEnum):
    """Every step first passes over `skip` bits, then does one of these. A `target` counts from the next step."""

    END = 0  # the event is over; if `value` is not 0, output a record of that kind
    INTEGER = 1  # register = the next `size` bits, plus `value`
    CLOCK = 2  # the next `size` bits replace the low bits of the clock
    CONSTANT = 3  # register = value
    COPY = 4  # register = source
    ALIGN = 5  # move on to a multiple of `size`
    STRING = 6  # pass a NUL-terminated string; register = its name number, unless it is SCRATCH
    TEXT = 7  # the same for text of `source` bytes
    REPEAT = 8  # pass `source` elements of `size` bits
    LOOP = 9  # if register is 0 go to `target`, else count it down
    JUMP = 10  # go to `target`
    CASE = 11  # go to `target` if `source` is within [value, value + size]
    NO_CASE = 12  # no option of a variant matched
    DISPATCH = 13  # go to the steps of the event class in Register.CLASS
    POSITION = 14  # register = bits from the start of the window
    KEEP = 15  # add `source` to the list of field values
    # Shortcuts for what nearly every event does.
    SHORT_HEADER = 16  # align; if the INTEGER that follows is at most `value`, do it, the CLOCK after it and DISPATCH
    BEGIN = 17  # align; the rows up to `target` are no steps, but the record's constants from FIRST_FIELD on
    NAME = 18  # TEXT of `size` bytes
    STACK = 19  # REPEAT; register = the number of the stack in it, with these addresses added in the StackForm `value`
    # An event of `size` bits, whose `source` INTEGERs and `register` NAMEs follow, each with its place as its `skip`.
    # If it has a `form`, that register gets the POSITION of its start.
    PLAIN = 20  # `read_plain` takes this way; any other goes to `target`. `value` is the kind of its record


class Form(IntEnum):
    SIGNED = 1
    HIGH_FIRST = 2  # big-endian; C has a macro named BIG_ENDIAN


class Step(Struct):
    op: int
    skip: int = 0
    size: int = 0
    form: int = 0
    register: int = 0
    source: int = 0
    value: int = 0
    target: int = 0


class Register(IntEnum):
    """The registers below CLASS are the record being built. They lie at the end of the output, to save a copy."""

    TIME = Record.columns.index("time")
    KIND = Record.columns.index("kind")
    CPU = Record.columns.index("cpu")
    FIRST_FIELD = Record.width
    CLASS = RECORD_WIDTH
    SCRATCH = RECORD_WIDTH + 1
    FIRST_FREE = RECORD_WIDTH + 2
    COUNT = 256


class Stop(IntEnum):
    """Why the decoder returned."""

    DONE = 0  # at the end of the window, between two events
    OVERRUN = 1  # the next event does not fit in the window
    NEW_CLASS = 2  # the next event's class has no steps yet
    NO_OPTION = 3
    TOO_LONG = 4
    TOO_LATE = 5
    TOO_EARLY = 6
    ZEROED = 7
    BAD_CPU = 8
    LEAP = 9  # the clock moved as a garbled timestamp would move it; only while the decoder is `wary`
    FULL = 10  # the output needs more room


class Window(IntEnum):
    JITTER_NS = 1_000_000  # an event this little before the previous one is kept, at that one's time

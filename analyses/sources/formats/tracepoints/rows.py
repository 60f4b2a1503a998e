"""The rows that the compiled readers exchange with Python."""

from enum import IntEnum

from analyses.native.struct import Struct


class Located(Struct):
    """An event whose payload has not been read yet. What the file does not tell is Missing.VALUE."""

    time: int
    cpu: int
    class_id: int  # stands for its name
    tid: int  # of the thread that was running
    process: int
    flags: int  # the kernel's `common_flags`
    at: int  # where its payload starts
    size: int
    stack: int  # only of the classes that its locator was asked for
    period: int


class PerfSwitch(IntEnum):
    """perf's own records of switches, which count as events. A thread that it follows leaves none at its last."""

    SWITCH_IN = 0
    SWITCH_OUT = 1
    SWITCH_OUT_PREEMPT = 2
    SWITCH_CPU_WIDE_IN = 3
    SWITCH_CPU_WIDE_OUT = 4
    SWITCH_CPU_WIDE_OUT_PREEMPT = 5
    EXIT = 6


class Notice(IntEnum):
    LOSS = 0
    DAMAGE = 1
    CUT = 2
    NOTE = 3  # no event, but bytes that its container will want to read
    UNREAD = 4  # what may be an event, and is not understood
    STOP = 5  # one recording ends, and another follows


class Noticed(Struct):
    """Something other than an event."""

    notice: int
    row: int  # of the next event
    cpu: int  # or Missing.VALUE if it may concern any
    at: int
    size: int  # of a note; for a loss, its number of events, or 0


class FieldOp(IntEnum):
    # In a binary payload, the `size` bytes at `offset`.
    UNSIGNED = 0
    SIGNED = 1
    CHARS = 2  # with size 0, up to the end
    DATA_LOC = 3  # they give the place of a string
    REL_LOC = 4
    # In a Perfetto message, the field numbered `offset`, after `size` earlier ones of that number.
    VARINT = 5
    STRING = 6
    NAMED = 7  # of a generic event: `offset` is the number of the field's name, and `size` its wire type
    # In text, what comes next.
    FORM = 8  # starts one way to print the event, which is `size` steps long
    LITERAL = 9  # the first `size` bytes of `offset`
    TEXT = 10  # as little as lets the rest match
    DECIMAL = 11  # or hexadecimal after 0x
    HEX = 12
    PRIORITY = 13
    STATE = 14
    DEVICE = 15
    HANDLED = 16
    LOCK_FLAGS = 17
    MATCH = 18


class FieldStep(Struct):
    """Reads one field into a column of the record, or into none if that is 0."""

    op: int
    column: int = 0
    offset: int = 0
    size: int = 0


class ShownField(Struct):
    """Of a binary payload, for the speller."""

    offset: int
    size: int  # 0 for an array that runs to the payload's end
    is_signed: int
    element_size: int  # or 0 if it is no array
    is_text: int
    place: int  # DATA_LOC or REL_LOC if its bytes tell where the array is, or else 0


class ClassPlan(Struct):
    """How one class of events fills a record. It is followed by the record's constants; kind 0 makes none."""

    first_step: int
    end_step: int
    tid_column: int  # where these columns of Located go, or 0
    process_column: int
    flags_column: int
    stack_column: int
    period_column: int


class Common(IntEnum):
    """What every binary payload starts with: `struct trace_entry`."""

    FLAGS_AT = 2
    PID_AT = 4
    BYTES = 8

"""The field numbers that compiled code needs. A test compares them with Perfetto's classes."""

from enum import IntEnum

from analyses.native.struct import Struct


class WireType(IntEnum):
    VARINT = 0
    FIXED64 = 1
    BYTES = 2
    FIXED32 = 5


class WireField(Struct):
    """The field that was last read from a message, and where the next one is."""

    at: int
    end: int
    number: int
    type: int
    value: int  # for bytes, their number
    start: int  # of the bytes


class InPacket(IntEnum):
    FTRACE_EVENTS = 1
    PROCESS_TREE = 2
    CLOCK_SNAPSHOT = 6
    TRUSTED_PACKET_SEQUENCE_ID = 10
    TRACK_EVENT = 11
    INTERNED_DATA = 12
    FTRACE_STATS = 34
    PREVIOUS_PACKET_DROPPED = 42
    SYSTEM_INFO = 45
    COMPRESSED_PACKETS = 50
    TRACE_PACKET_DEFAULTS = 59
    TRACK_DESCRIPTOR = 60
    PERF_SAMPLE = 66
    MACHINE_ID = 98
    ZSTD_COMPRESSED_PACKETS = 133


class InBundle(IntEnum):
    CPU = 1
    EVENT = 2
    LOST_EVENTS = 3
    COMPACT_SCHED = 4
    FTRACE_CLOCK = 5
    ERROR = 8
    PREVIOUS_BUNDLE_END_TIMESTAMP = 10
    GENERIC_EVENT_DESCRIPTORS = 11


class InDescriptor(IntEnum):
    FIELD_ID = 1


class Stamp(IntEnum):
    BYTES = 4  # the service adds its writer's uid and sequence to each packet


class InEvent(IntEnum):
    TIMESTAMP = 1
    PID = 2
    SCHED_SWITCH = 4
    COMMON_FLAGS = 5
    SCHED_WAKING = 20
    GENERIC = 327


class InCompact(IntEnum):
    SWITCH_TIMESTAMP = 1
    SWITCH_PREV_STATE = 2
    SWITCH_NEXT_PID = 3
    SWITCH_NEXT_PRIO = 4
    INTERN_TABLE = 5
    SWITCH_NEXT_COMM_INDEX = 6
    WAKING_TIMESTAMP = 7
    WAKING_PID = 8
    WAKING_TARGET_CPU = 9
    WAKING_PRIO = 10
    WAKING_COMM_INDEX = 11
    WAKING_COMMON_FLAGS = 12


class InSwitch(IntEnum):
    PREV_COMM = 1
    PREV_PID = 2
    PREV_PRIO = 3
    PREV_STATE = 4
    NEXT_COMM = 5
    NEXT_PID = 6
    NEXT_PRIO = 7


class InWaking(IntEnum):
    COMM = 1
    PID = 2
    PRIO = 3
    TARGET_CPU = 5


class InGeneric(IntEnum):
    EVENT_NAME = 1
    FIELD = 2


class InGenericField(IntEnum):
    NAME = 1


class PerfettoClass(IntEnum):
    """An event's class is its field's number, or else one of these."""

    UNKNOWN = 4095
    FIRST_DESCRIBED = 4096  # for the field numbers from FIRST_DESCRIBED_FIELD on; a kernel has about 3,000 events
    FIRST_DESCRIBED_FIELD = 65536  # kGenericEvtProtoMinPbFieldId
    FIRST_GENERIC = 12288  # plus the number of its name


class ShownMember(Struct):
    """A field of an event's message, for the speller."""

    number: int
    wire_type: int
    bits: int
    is_signed: int
    is_list: int

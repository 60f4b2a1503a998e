"""The application's own events, and the spans that pairs of them make."""

from enum import IntFlag, StrEnum
from typing import NamedTuple

from analyses.native.struct import Struct

# What a write to trace_marker is called: by ftrace's files, by perf, in its text, and in an old Android's.
MARKERS = ("print", "ftrace:print", "tracing_mark_write", "0")
USER_TRACER = "lttng-ust"


class TrackEventName(StrEnum):
    """Perfetto's track events, as they are listed."""

    BEGIN = "track_event:begin"
    END = "track_event:end"
    INSTANT = "track_event:instant"
    COUNTER = "track_event:counter"


class Pair(NamedTuple):
    """Two events that the user says begin and end a span."""

    begin: str
    end: str
    field: str = ""  # has the same value in both; with none, they are of one thread


class Actor(Struct):
    """A thread that has events of its own. Without a kernel trace, only its tid and name can be known."""

    thread: int
    tid: int
    name: int


class Doubt(IntFlag):
    UNFINISHED = 1
    UNCERTAIN = 2  # it overlaps a loss, or its events name no thread


class AppSpan(Struct):
    actor: int
    begin: int
    end: int
    name: int
    depth: int  # of spans around it in its thread
    end_actor: int
    doubts: int
    is_async: int  # the thread that began it went on to other things


class AppEvent(Struct):
    actor: int
    time: int
    name: int


class Sighting(Struct):
    """An event, as it is given to its handler."""

    kind: int  # the number of that handler
    actor: int
    time: int
    number: int  # the picked fields
    text: int


class Callee(Struct):
    """A function that a span is named for. It is looked up when shown, as symbols may turn up later."""

    name: int
    path: int
    build_id: int
    address: int  # in that file

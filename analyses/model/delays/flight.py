"""What the flight recorder knows beside the events that it saves. Times are on the trace's clock."""

from dataclasses import field
from typing import NamedTuple

import numpy as np

from analyses.base.frozen import frozen
from analyses.model.delays.waits import Evidence
from analyses.model.tables import ThreadSpan
from analyses.native.arrays import Table


class Stall(NamedTuple):
    """A delay that fired the recorder, as it was judged then."""

    tid: int
    begin: int
    end: int
    evidence: Evidence
    usual_ns: int


@frozen
class Flight:
    stalls: tuple[Stall, ...] = ()
    shed: tuple[str, ...] = ()  # events that were off for some of the time, and so tell nothing
    shed_words: str = ""  # the same, for a sentence
    narrowed_to: tuple[str, ...] = ()  # the only cgroups whose syscalls were recorded
    omitted: tuple[int, int] | None = None  # the middle of a long stall
    asleep: tuple[int, ...] = ()  # the tids that slept through all of that


class UsualRequest(NamedTuple):
    """Of a service, whose first fields these are."""

    program: str
    is_local: bool
    port: int
    unit: str
    median_ns: int


class EarlierSpan(ThreadSpan):
    """A span that outlasts its trace. `thread` is a tid, and `syscall` is Mode.FIRST_SYSCALL plus the call's number."""

    name: int  # a checksum of its thread's


@frozen
class Baselines:
    """What is usual, from before the trace began."""

    services: tuple[UsualRequest, ...] = ()
    spans: Table = field(default_factory=lambda: np.empty(0, EarlierSpan.dtype))  # in order of tid and time

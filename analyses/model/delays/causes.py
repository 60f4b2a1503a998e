"""The form of a cause. `analyses.explain.causes` has an entry for each."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from analyses.model.recording import Family


class About(Enum):
    """What a cause's subject is."""

    NOTHING = auto()
    THREAD = auto()
    LINE = auto()
    CPU = auto()
    DISK = auto()
    DEVICE = auto()  # the number of its name
    GROUP = auto()  # its number
    PEER = auto()  # the end of a channel to it


class Activity(StrEnum):
    """What a cause amounts to for the thread that it holds up."""

    WORKING = "working"
    CPU = "waiting for a CPU"
    INTERRUPTS = "in interrupts"
    DISK = "waiting for a disk"
    NETWORK = "waiting for the network"
    FILES = "waiting for a filesystem"
    DEVICE = "waiting for a device"
    MEMORY = "short of memory"
    ASLEEP = "asleep"
    STOPPED = "stopped"
    UNKNOWN = "unknown"


class Link(Enum):
    """How one thread came to wait for another, where that has a remedy of its own."""

    LOCK = auto()
    KERNEL_LOCK = auto()
    FULL_CHANNEL = auto()  # its write waited for the other to read
    OPEN_SESSION = auto()  # the other is a client of the same server, which waited for its next request


@dataclass(frozen=True, eq=False, kw_only=True)
class CauseType:
    """The texts are templates, whose fields are the properties of `analyses.describe.words.Words`."""

    kind: str  # as in JSON
    activity: Activity
    about: About
    name: str = "{subject}"
    role: str | None = None
    label: str  # in a list of causes
    clause: str = ""  # after the colon in a delay's sentence
    awaited: str = ""  # in place of a clause, for what a thread waits "for"
    advice: str
    wants: tuple[Family, ...] = ()  # events that would tell more
    is_listening: bool = False  # nothing on this machine was at work for the victim
    goes_on: bool = False  # the wait was for a thread, whose own time is then explained inside this cause

    @property
    def is_in_transit(self) -> bool:
        """A packet was held up on its way, and not by a peer or a device."""
        return self.kind == "network" and self.about is About.NOTHING


class Culprit(NamedTuple):
    """What time is charged to."""

    type: CauseType
    subject: int = 0
    detail: int = 0  # a syscall, a kind of reclaim, a runtime or a span, where the texts name one

"""The form of a cause."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Generic, NamedTuple, TypeVar

from analyses.model.recording import Family

Case = TypeVar("Case")


class About(Enum):
    """What a cause's subject is."""

    NOTHING = auto()
    THREAD = auto()
    LINE = auto()
    CPU = auto()
    DISK = auto()
    DEVICE = auto()  # the number of its name


@dataclass(frozen=True, eq=False, kw_only=True)
class CauseType:
    """The texts are templates, whose fields are the properties of `analyses.triage.wording.Words`."""

    kind: str  # as in JSON
    about: About
    name: str = "{subject}"
    role: str | None = None
    label: str  # in a list of causes
    clause: str = ""  # after the colon in a delay's sentence
    awaited: str = ""  # in place of a clause, for what a thread waits "for"
    advice: str
    wants: tuple[Family, ...] = field(default=())  # events that would tell more
    is_listening: bool = False  # nothing on this machine was at work for the victim


class Culprit(NamedTuple):
    """What time is charged to."""

    type: CauseType
    subject: int = 0
    detail: int = 0  # a syscall or a kind of reclaim, where the texts name one


Match = int | tuple[int, int] | None  # a subject, or a subject and a detail; None if the cause does not apply


class Causes(Generic[Case]):
    """The causes for one kind of case. The first whose evidence holds applies."""

    def __init__(self) -> None:
        self._entries: list[tuple[CauseType, Callable[[Case], Match]]] = []

    def add(self, cause: CauseType) -> Callable[[Callable[[Case], Match]], CauseType]:
        """Decorates the function that tests a case for the cause, and gives the cause its name."""

        def register(evidence: Callable[[Case], Match]) -> CauseType:
            self._entries.append((cause, evidence))
            return cause

        return register

    def find(self, case: Case) -> Culprit | None:
        for cause, evidence in self._entries:
            match = evidence(case)
            if match is not None:
                return Culprit(cause, *match) if isinstance(match, tuple) else Culprit(cause, match)
        return None


# What each kind of cause, or role of a thread, amounts to.
_GROUPS = {
    "working": ("worked", "syscall"),
    "waiting for a CPU": ("held-cpu", "idle", "throttled", "irqs-off", "machine"),
    "in interrupts": ("hard", "vector", "softirq", "hrtimer"),
    "waiting for a disk": ("disk",),
    "waiting for the network": ("network",),
    "waiting for a device": ("device",),
    "short of memory": ("reclaim",),
    "asleep": ("sleep", "backed-off", "napped", "rcu"),
    "stopped": ("stopped",),
}
_GROUP_OF = {key: group for group, keys in _GROUPS.items() for key in keys}


def group_of(kind: str, role: str | None) -> str:
    return _GROUP_OF.get(role or kind, "unknown")

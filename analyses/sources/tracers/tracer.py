"""What lttui must know of a tracer: its names for events and fields, its encodings, and how to ask it for more."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field
from enum import StrEnum
from functools import cached_property
from typing import Any

from analyses.base.frozen import frozen
from analyses.base.names import printable
from analyses.model.io.syscalls import Use, names_of_calls
from analyses.model.recording import Family, Recording
from analyses.model.records import SCHEDULING, Call, Kind, Record, StackForm
from analyses.model.tables import LineKind, Status

Environment = Mapping[str, str | int]  # what a trace's header says of its origin
FUTEX_FIELDS = {"first": "uaddr", "second": "op", "third": "val", "fourth": "utime"}
PROCESS_FIELD = {"process": "perf_pid common_tgid context.pid"}
RAW_CALL_FIELDS = {"number": "id", **PROCESS_FIELD} | {
    key: f"args.{n}" for n, key in enumerate([*FUTEX_FIELDS, "fifth", "sixth"])
}
DESCRIPTOR_FIELDS = {"first": "fd out_fd", **PROCESS_FIELD}
_TEXT_COLUMNS = ("name", "prev_name", "next_name", "filename")


class Operation(StrEnum):
    READ = "read"
    WRITE = "write"
    DISCARD = "discard"
    FLUSH = "flush"  # of the cache, with no data
    OTHER = "other"


@frozen
class Rule:
    """`names` is a pattern for the event's name; what it captures becomes the record's name."""

    names: str
    kind: int  # a Kind, for the trackers
    record: type[Record]
    fields: Mapping[str, str] = field(default_factory=dict)  # column: its field's names, best first
    line_kind: LineKind | None = None
    number: int | None = None  # for a record whose event has no field to give one
    unless: str = ""  # a pattern for events that tell the same, and are used instead if the trace has them

    def sources(self, integers: Collection[str], texts: Collection[str]) -> dict[str, int]:
        """For each of an event's fields that is read, its column."""
        found = {}
        for column, keys in self.fields.items():
            present = texts if column in _TEXT_COLUMNS else integers
            if column == "text_or_number":
                present = [*texts, *(key for key in integers if key not in found)]
            for key in [key for key in keys.split() if key in present][:1]:
                found[key] = self.record.columns.index(column)
        return found

    def tid_fields(self, present: Collection[str]) -> list[str]:
        """Which of an event's fields name a thread. The kernel's own tracepoints call them `pid`."""
        choices = (keys.split() for column, keys in self.fields.items() if column.endswith("tid"))
        return [key for keys in choices for key in [name for name in keys if name in present][:1]]


def descriptor_rules(entry: str, unless: str = "") -> list[Rule]:
    """For named syscalls whose descriptor or command matters. `entry` is what the name of the event starts with."""
    uses = Use.READS, Use.WRITES, Use.SENDS_FILE, Use.ACCEPTS, Use.CONNECTS, Use.CLOSES
    return [
        Rule(f"{entry}({names})", Kind.SYSCALL_ENTRY, Call, {**DESCRIPTOR_FIELDS, **flags}, unless=unless)
        for names, flags in (
            ("recvmsg", {"third": "flags"}),
            ("recv.*", {"fourth": "flags"}),
            (names_of_calls(Use.COMMANDS, Use.CONTROLS), {"second": "cmd"}),
            (names_of_calls(*uses), {}),
        )
    ]


class Tracer(ABC):
    dialect: str  # its key in `Recording.dialect`
    names: tuple[str, ...]  # what a trace's header calls it
    rules: list[Rule]  # the first that matches an event's name applies
    events: dict[Family, str]  # the events to enable, for each family that it can record
    larger_buffers: str  # a command with the option that makes losses rarer
    own_threads: re.Pattern[str]
    stack_fields: Mapping[str, StackForm]  # in CTF, the arrays that hold an event's stack
    cpu_field: str | None = None  # a payload field that gives the CPU, where the stream does not
    every_syscall: tuple[str, ...] = ()  # the names of the one event, if there is one, that all syscalls enter through
    lists_cpus = False  # whether each CPU has a stream from the start to the end, also while it is silent
    visits_cpus = False  # whether its own thread moves to each CPU in turn, to turn the events there on and off
    notes_descriptors = False  # whether its files say, beside the events, what each open descriptor is
    can_pause = False  # whether one trace can hold several starts and stops
    sigreturn_number: int | None = None  # a syscall number that stands for the return from a signal handler

    def wrote(self, environment: Environment, event_names: Collection[str]) -> bool:
        return environment.get("tracer_name") in self.names

    @abstractmethod
    def version(self, environment: Environment) -> tuple[int, ...]: ...

    @abstractmethod
    def priority_bias(self, recording: Recording, kind: int) -> int:
        """What to add to a priority in such a record to get the kernel's own."""

    @abstractmethod
    def statuses(self, recording: Recording) -> dict[int, Status]:
        """What each value of `sched_switch.prev_state` means."""

    def other_statuses(self, recording: Recording) -> dict[int, Status]:
        """The encoding to change to, if the events contradict the first."""
        return self.statuses(recording)

    @abstractmethod
    def operation(self, rwbs: int, names: Sequence[str]) -> Operation:
        """What a block request does."""

    def peer(self, fields: Mapping[str, Any]) -> str | None:
        """The other end's address, from the fields of an event for a received or retransmitted packet."""
        return None

    def socket_peer(self, fields: Mapping[str, Any]) -> str | None:
        """The other end's address, from the fields of connect's entry or of accept's return."""
        return None

    @abstractmethod
    def enable_command(self, recording: Recording, families: list[Family]) -> str: ...

    def find_rule(self, event_name: str) -> Rule | None:
        match = self._any_rule.fullmatch(event_name)
        return self.rules[int(match.lastgroup[1:])] if match and match.lastgroup else None

    def is_scheduling(self, event_name: str) -> bool:
        rule = self.find_rule(event_name)
        return rule is not None and rule.kind in SCHEDULING

    @cached_property
    def _any_rule(self) -> re.Pattern[str]:
        return re.compile("|".join(f"(?P<r{index}>{rule.names})" for index, rule in enumerate(self.rules)))

    def event_names(self, families: list[Family]) -> list[str]:
        return [name for family in families for name in self.events.get(family, "").split(",") if name]

    def event_list(self, families: list[Family]) -> str:
        """As one shell word."""
        events = ",".join(self.event_names(families))
        return f"'{events}'" if "*" in events else events


def setting(environment: Environment, *keys: str) -> str | None:
    """The first of these that the trace gives."""
    return next((printable(str(environment[key])) for key in keys if key in environment), None)

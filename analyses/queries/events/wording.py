"""How a trace's events are written for a reader: syscalls by name, their arguments, and addresses.

The event list and the compiled search both ask this, so they agree. JSON and CSV keep the values as they were recorded.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from analyses.model.io.signatures import signature
from analyses.model.lists import Abi
from analyses.queries.events.arguments import Arguments
from analyses.sources.formats.shapes import ADDRESS, CallForm, Noted, Style, Way
from analyses.sources.formats.values import CODE_FIELDS, Function, Value
from analyses.sources.tracers.syscall_tables import is_32_bit, syscall_names

AFTER_EXEC = len(Abi)  # in place of an Abi: the call that a new program returns from may have either one's number
_ADDRESS_FIELDS = frozenset(
    {"addr", "address", "hrtimer", "napi", "ptr", "sa_handler", "skaddr", "skbaddr", "start_addr", "timer", "work"}
    | {"IP", "lockdep_addr", "workqueue"}
)
# perf and ftrace, LTTng, and LTTng up to 2.5
_CALL_EVENT = re.compile(
    r"(?:(?:raw_)?syscalls:)?(?P<compat>compat_)?(?:sys(?:call)?_(?P<edge>enter|entry|exit)(?!_group$)|sys(?=_))"
    r"(?:_(?P<call>\w+))?"
)
_KERNEL_NAMES = {"newstat": "stat", "newlstat": "lstat", "newfstat": "fstat", "newuname": "uname"}
_OLD_EXIT = "exit_syscall"  # LTTng up to 2.5 does not say of which
_EXECS = ("execve", "execveat")
_KEPT = 1 << 14


class CallEvent(NamedTuple):
    call: str | None  # None if the event gives its number
    is_exit: bool
    is_compat: bool


@lru_cache(_KEPT)
def call_event(event: str) -> CallEvent | None:
    """None unless it is the entry of a syscall, or its exit."""
    match = _CALL_EVENT.fullmatch(event)
    if match is None:
        return None
    call = None if match["call"] == "unknown" else match["call"]
    return CallEvent(call, match["edge"] == "exit", bool(match["compat"]))


def is_numbered(event: str) -> bool:
    found = call_event(event)
    return found is not None and found.call is None


def names_of(call: str) -> set[str]:
    """A few calls have another name in the kernel's own events."""
    return {call, _KERNEL_NAMES.get(call, call)}


class Wording:
    def __init__(self, machine: str | None, function_at: Callable[[int], Value]) -> None:
        self._machine, self._arguments = machine, Arguments(machine)
        self._code = Style(Way.ASKED, spell=partial(_code, function_at))
        self._names = lru_cache(len(Abi))(partial(syscall_names, machine))
        self._styles: dict[tuple[str, str], Style | None] = {}
        self._forms: dict[tuple[str, int, int, int], CallForm | None] = {}

    def style(self, event: str, field: str) -> Style | None:
        if (event, field) not in self._styles:
            self._styles[event, field] = self._style(event, field)
        return self._styles[event, field]

    def call_form(self, event: str, number: int, abi: int, count: int) -> CallForm | None:
        if (key := (event, number, abi, count)) not in self._forms:
            self._forms[key] = self._call_form(*key)
        return self._forms[key]

    def _style(self, event: str, field: str) -> Style | None:
        if field in CODE_FIELDS:
            return self._code
        found = call_event(event)
        if (event, field) == (_OLD_EXIT, "ret"):
            return self._arguments.style("", field)
        if found is None:
            return ADDRESS if field in _ADDRESS_FIELDS else None
        if found.call:
            return self._arguments.style(found.call, field)
        if field == "id":
            return Style(Way.SIGNED, noted=Noted.NUMBER)
        if field == "ret":
            return Style(Way.SIGNED, noted=Noted.ARGUMENT) if found.is_exit else None
        is_argument = field.partition(".")[0] == "args"
        return Style(Way.HEX, noted=Noted.NO if found.is_exit else Noted.ARGUMENT) if is_argument else None

    def call_name(self, event: str, number: int, abi: int) -> str | None:
        """Of an event that gives a syscall's number. None if it cannot be told."""
        found = call_event(event)
        if found is None:
            return None
        if abi == AFTER_EXEC and found.is_exit:
            names = (self._names(one).get(number) for one in (Abi.NATIVE, Abi.COMPAT))
            return next((name for name in names if name in _EXECS), None)
        return self._names(Abi.COMPAT if found.is_compat else abi).get(number)

    def possible_calls(self) -> set[str]:
        return {name for abi in Abi for name in self._names(abi).values()}

    def _call_form(self, event: str, number: int, abi: int, count: int) -> CallForm | None:
        found, call = call_event(event), self.call_name(event, number, abi)
        if found is None or call is None:
            return None
        if found.is_exit:
            return CallForm(call, ((" = ", self._arguments.style(call, "ret") or ADDRESS),)[:count], "")
        is_narrow = found.is_compat or abi != Abi.NATIVE or is_32_bit(self._machine)
        names, is_whole = signature(call, is_narrow or (call == "mmap" and self._machine == "s390x"))
        parts = tuple(
            (f"{', ' * bool(place)}{name}=", self._register(call, name, is_narrow))
            for place, name in enumerate(names[:count])
        )
        rest = "" if is_whole and len(names) <= count else ", ..." if parts else "..."
        return CallForm(f"{call}(", parts, f"{rest})")

    def _register(self, call: str, parameter: str, is_narrow: bool) -> Style:
        style = self._arguments.style(call, parameter) or ADDRESS
        return style._replace(bits=32) if is_narrow else style


def _code(function_at: Callable[[int], Value], address: int) -> str:
    found = function_at(address)
    return found.text if isinstance(found, Function) else ADDRESS.text(address)

"""What lies at the addresses of a trace's processes: a function of a binary or of a JIT, or nothing that is known."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from analyses.model.code import CodeFile
from analyses.native.arrays import Ints, distinct
from analyses.symbols.demangle import demangle
from analyses.symbols.frame import ASTRAY, Stack, StackFrame, short_name, unnamed
from analyses.symbols.meaning import is_return_address
from analyses.symbols.spaces import Mapped, Spaces

if TYPE_CHECKING:
    from analyses.symbols.files.binary import Binary
    from analyses.symbols.jit_code import Held

_NO_MAPPINGS = "user code has no names, as the trace does not say where each file lay; perf.data does"
_REMEMBERED = 1 << 18
Unnamed = TypeVar("Unnamed")


def named(frames: Iterable[Unnamed], name: Callable[[Unnamed, bool], StackFrame]) -> Stack:
    """`name` is told whether a frame is a return address."""
    stack: list[StackFrame] = []
    for frame in frames:
        stack.append(named_under(stack[-1] if stack else None, frame, name))
    return tuple(stack)


def named_under(inner: StackFrame | None, frame: Unnamed, name: Callable[[Unnamed, bool], StackFrame]) -> StackFrame:
    found = name(frame, False)
    return name(frame, True) if is_return_address(found, inner) else found


class Jit(Protocol):
    @property
    def changes(self) -> Ints:
        """The times at which it wrote or moved code."""

    def function_at(self, address: int, time: int) -> "Held | None": ...


class UserCode:
    """A process's *age* is the last time at which its code changed. At one age, an address means one thing."""

    def __init__(
        self, spaces: Spaces, find_binary: Callable[[CodeFile], "Binary"], find_jit: Callable[[int], Jit | str]
    ) -> None:
        """`find_jit` takes a process, and may say why there is no list of its code."""
        self.spaces, self.binary, self._jit = spaces, cache(find_binary), cache(find_jit)
        self.frame = lru_cache(_REMEMBERED)(self._name_address)
        self.function_in = cache(lambda file, address: demangle(self.binary(file).function_at(address)))
        self._changes = cache(self._list_changes)

    def stack(self, process: int, age: int, addresses: list[int]) -> Stack:
        return named(addresses, partial(self.frame, process, age))

    def ages(self, process: int, times: Ints) -> Ints:
        changes = self._changes(process)
        found: Ints = changes[(changes.searchsorted(times, "right") - 1).clip(0)]
        return found

    def _list_changes(self, process: int) -> Ints:
        jit = self._jit(process) if self.spaces.jitdumps(process) else ""
        return distinct(np.append(self.spaces.changes(process), 0 if isinstance(jit, str) else jit.changes))

    def address_in_file(self, mapped: Mapped, address: int) -> int | None:
        """As the file's symbols count."""
        found = self.binary(mapped.file).address_of(mapped, mapped.offset_of(address))
        return found if found is not None and 0 <= found < 1 << 64 else None

    def _name_address(self, process: int, age: int, address: int, is_return: bool) -> StackFrame:
        """A return address gets the name of its call, which ends at the byte before it."""
        mapped = self.spaces.in_process(process, age, address - is_return) if process else None
        if mapped is None or mapped.file.is_anonymous:
            name, why = self._jitted(process, age, address - is_return) if process else ("", "")
            lack = f"some of a JIT's code has no names, as {why}" if mapped else ASTRAY if process else _NO_MAPPINGS
            return StackFrame(name, False) if name else unnamed("", address, False, lack)
        binary, file, offset = self.binary(mapped.file), short_name(mapped.file.path), mapped.offset_of(address)
        inside = (address & ~int(binary.has_thumb)) - 1 if is_return else address
        if (in_file := self.address_in_file(mapped, inside)) is None:
            # .NET's libraries hold compiled code, but are no ELF files. It lists that code as its JIT's.
            name = self._jitted(process, age, inside)[0] if file.endswith(".dll") else ""
            return StackFrame(name, False, file) if name else unnamed(file, offset, False, binary.lack)
        if name := self.function_in(mapped.file, in_file):
            return StackFrame(name, False, file)
        if function := binary.entry_at(in_file):  # so that all of its addresses add up as one
            offset = mapped.offset_of(inside - (in_file - function.begin))
        return unnamed(file, offset, False, binary.lack)

    def _jitted(self, process: int, age: int, address: int) -> tuple[str, str]:
        """A name, and why there may be none."""
        jit = self._jit(process)
        if isinstance(jit, str):
            return "", jit
        held = jit.function_at(address, age)
        return demangle(held.name) if held else "", f"the list of process {process} gives it none, or several"

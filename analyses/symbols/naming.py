"""Gives names to a trace's stacks, as they are asked for."""

from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from analyses.base.cancel import checkpoint
from analyses.index.store import Index
from analyses.model.code import CodeFile
from analyses.model.stacks import Addresses, CopyPlace, GivenFrame, StackCopy, StoredStacks
from analyses.native.arrays import Ints, distinct, from_words
from analyses.symbols.demangle import demangle
from analyses.symbols.frame import UNKNOWN, Stack, StackFrame, better, short_name, unnamed
from analyses.symbols.kernel import KernelNames, Witnesses
from analyses.symbols.search_path import Host, SearchPath
from analyses.symbols.spaces import Spaces
from analyses.symbols.user_code import Jit, UserCode, named

if TYPE_CHECKING:
    from analyses.symbols.files.binary import Binary, ElfBinary
    from analyses.symbols.files.debuginfod import Debuginfod
    from analyses.symbols.jit import JitSearch
    from analyses.symbols.saved import SavedNames
    from analyses.symbols.unwinding.walk import Unwinder

_REMEMBERED = 1 << 17  # each copy is a stack of its own
_AFTER_THE_END = "a call that ends its function has no name in text; open the perf.data or trace.dat instead"


class Symbols:
    def __init__(
        self,
        index: Index,
        search_path: SearchPath,
        callbacks: list[int],
        switches: Callable[[], list[int]],
        read_copy: Callable[[CopyPlace], StackCopy | None],
    ) -> None:
        """`callbacks` are the addresses of hrtimers' functions, and `switches` gives the stacks of some switches."""
        self._index, self._search_path, self._callbacks, self._switches = index, search_path, callbacks, switches
        self._read_copy, facts = read_copy, index.facts
        self._origin = facts.start_clock_ns
        recorded_ns = self._origin + facts.epoch_offset_ns if facts.epoch_offset_ns else None
        self._host = Host(facts.recording.hostname, facts.recording.kernel, recorded_ns)
        self._spaces = Spaces(index.array)
        self.kernel = KernelNames(
            lambda: from_words(index.array("kallsyms")), self._spaces, search_path, self._host, self._witnesses
        )
        self.kernel_frame = cache(self.kernel.frame)
        self._stack = lru_cache(_REMEMBERED)(self._name_stack)
        self._user = UserCode(self._spaces, self._find_binary, self._find_jit)
        self.user_frame = self._user.frame

    @cached_property
    def stored(self) -> StoredStacks:
        return StoredStacks(self._index.array)

    def stacks(self, numbers: Ints, ages: Ints) -> list[Stack]:
        return list(map(self._stack, numbers.tolist(), ages.tolist()))

    def ages(self, numbers: Ints, times: Ints) -> Ints:
        """For `stacks`. The same addresses can mean other code at another time, but not at the same age."""
        found = np.zeros(len(numbers), np.int64)
        processes = np.zeros(len(numbers), np.int64)
        processes[numbers > 0] = self.stored.processes(numbers[numbers > 0])
        for process in distinct(processes[processes > 0]).tolist():
            is_own = processes == process
            found[is_own] = self._user.ages(process, times[is_own] + self._origin)
        return found

    def without_copies(self, numbers: Ints) -> Ints:
        """Fewer different stacks, with the same kernel frames."""
        return self.stored.without_copies(numbers)

    def files_of(self, process: int) -> list[str]:
        return [short_name(path) for path in self._spaces.files_of(process)]

    def kernel_part(self, number: int) -> Stack:
        """It needs no binary."""
        stored = self.stored[number]
        if isinstance(stored, Addresses):
            return named(stored.kernel, self.kernel_frame)
        return named((frame for frame in stored if frame.is_kernel), self.given_frame)

    def _name_stack(self, number: int, age: int) -> Stack:
        checkpoint()
        stored = self.stored[number]
        if not isinstance(stored, Addresses):
            return named(stored, self.given_frame)
        copy = self._read_copy(stored.copy) if stored.copy else None
        unwound = self._unwinder.stack(stored.process, age, copy) if copy else ()
        walked = self._user.stack(stored.process, age, stored.user)
        return named(stored.kernel, self.kernel_frame) + better(unwound, walked)

    def given_frame(self, frame: GivenFrame, is_return: bool = False) -> StackFrame:
        """Perfetto's unwinder has already moved its addresses back into their calls."""
        file = short_name(frame.path)
        if is_return and frame.is_at_start:  # the text names the function after the right one
            if frame.is_kernel and frame.address and not (own := self.kernel_frame(frame.address, True)).lack:
                return own
            return StackFrame(UNKNOWN, frame.is_kernel, file, _AFTER_THE_END)
        if frame.name:
            return StackFrame(demangle(frame.name), frame.is_kernel, file)
        if frame.is_kernel:
            return self.kernel_frame(frame.address, is_return and frame.address > 0)
        if not frame.build_id:
            return unnamed(file, frame.address, False, "some functions had no names where the trace was written")
        wanted = CodeFile(frame.path, frame.build_id)
        if name := self._user.function_in(wanted, frame.address):
            return StackFrame(name, False, file)
        return unnamed(file, frame.address, False, self._user.binary(wanted).lack)

    def listed_frame(self, number: int, is_return: bool) -> StackFrame:
        """The same, by its number in the trace's list of them."""
        return self.given_frame(self.stored.given[number], is_return)

    def _find_binary(self, file: CodeFile) -> "Binary":
        return (self._saved and self._saved.binary(file, self._search_binary)) or self._search_binary(file)

    def _find_jit(self, process: int) -> Jit | str:
        search = self._jit_search.find
        return (self._saved and self._saved.jit(process, search)) or search(process)

    @cached_property
    def _saved(self) -> "SavedNames | None":
        if not (packed := from_words(self._index.array("saved_names"))):
            return None
        from analyses.symbols.saved import SavedNames

        return SavedNames(packed)

    @cached_property
    def _unwinder(self) -> "Unwinder":
        from analyses.symbols.unwinding.walk import Unwinder

        return Unwinder(self._user)

    def _search_binary(self, file: CodeFile) -> "ElfBinary":
        from analyses.symbols.files.binaries import BinarySearch

        return BinarySearch(file, self._spaces.uses(file), self._search_path, self._host, self._debuginfod).run()

    @cached_property
    def _debuginfod(self) -> "Debuginfod":
        from analyses.symbols.files.debuginfod import Debuginfod

        return Debuginfod(self._search_path.servers)

    @cached_property
    def _jit_search(self) -> "JitSearch":
        from analyses.symbols.jit import JitSearch

        return JitSearch(self._spaces, self._search_path, self._host, self._index.facts.recording.is_monotonic)

    def _witnesses(self) -> Witnesses:
        stacks = [self.stored[number] for number in self._switches()]
        addresses = [
            stack.kernel if isinstance(stack, Addresses) else [f.address for f in stack if f.is_kernel and not f.name]
            for stack in stacks
            if isinstance(stack, Addresses) or not any(frame.is_kernel and frame.name for frame in stack)
        ]
        return Witnesses(self._callbacks, [stack for stack in addresses if stack])

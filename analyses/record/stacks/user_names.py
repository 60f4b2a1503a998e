"""Names the user frames of a finished recording while their files are in reach, and saves those names in it."""

import os
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from analyses.base.errors import TraceError
from analyses.model.code import CodeFile
from analyses.model.records import StackForm
from analyses.model.stacks import Addresses, StoredStacks
from analyses.native.arrays import Ints
from analyses.record.perf_file import PerfFile
from analyses.record.stacks.code_watch import Reach
from analyses.sources.formats.perfdata.abi import Notes
from analyses.sources.formats.perfdata.container import PerfContainer
from analyses.sources.formats.perfdata.running import keep_nothing
from analyses.sources.formats.tracepoints.container import DataFile, column_of
from analyses.symbols.files.binaries import BinarySearch, lack_in, with_debug_file
from analyses.symbols.files.binary import ElfBinary
from analyses.symbols.files.debug_files import sound
from analyses.symbols.files.debuginfod import Debuginfod
from analyses.symbols.jit import JitSearch
from analyses.symbols.jit_code import Held, JitCode
from analyses.symbols.places import HERE
from analyses.symbols.running import Running, running
from analyses.symbols.saved import SavedFile, identity, pack
from analyses.symbols.search_path import Host, SearchPath
from analyses.symbols.spaces import Mapped, Spaces
from analyses.symbols.unwinding.eh_frame import Entry, Function
from analyses.symbols.unwinding.walk import Unwinder
from analyses.symbols.user_code import UserCode

MOST_SECONDS = 30
MOST_BYTES = 8 << 20  # of names and entries, before they are packed
_PARTIAL = "naming every function would take too long or too much room, so some need their binaries"


def save_names(file: PerfFile, reach: Reach, room: int) -> str | None:
    """Returns what falls short. `room` is in bytes."""
    try:
        naming = _Naming(Path(f"/proc/self/fd/{file.descriptor}"), reach)
        is_whole = naming.run()
        if len(content := naming.packed(is_whole)) > room:
            return "the recording has no room for the names of its functions, so they need their binaries"
        file.add_last(Notes.NAMES, content)
    except (OSError, TraceError) as error:  # the file is whole without them
        return f"the recording has no names of user functions: {getattr(error, 'strerror', error)}"
    return None if is_whole else _PARTIAL


class _Budget:
    def __init__(self) -> None:
        self._deadline, self.bytes = time.monotonic() + MOST_SECONDS, 0

    @property
    def is_spent(self) -> bool:
        return self.bytes > MOST_BYTES or time.monotonic() > self._deadline


class _NotedBinary:
    """Remembers its answers."""

    def __init__(self, binary: ElfBinary, budget: _Budget) -> None:
        self.binary, self._budget = binary, budget
        self.lack, self.has_thumb, self.has_entries = binary.lack, binary.has_thumb, binary.has_entries
        self.names: dict[int, str] = {}
        self.entries: dict[int, Entry] = {}

    def address_of(self, mapped: Mapped, offset: int) -> int | None:
        return self.binary.address_of(mapped, offset)

    def function_at(self, address: int) -> str:
        if name := self.binary.function_at(address):
            self.names[address] = name
            self._budget.bytes += len(name)
        return name

    def entry_at(self, address: int) -> Function | None:
        if (function := self.binary.entry_at(address)) and function.begin not in self.entries:
            self.entries[function.begin] = function.entry
            self._budget.bytes += len(function.entry.content)
        return function


class _NotedJit:
    def __init__(self, code: JitCode, noted: set[tuple[int, Held]], budget: _Budget) -> None:
        self._code, self._noted, self._budget, self.changes = code, noted, budget, code.changes

    def function_at(self, address: int, time: int) -> Held | None:
        if (held := self._code.function_at(address, time)) and (address, held) not in self._noted:
            self._noted.add((address, held))
            self._budget.bytes += len(held.name)
        return held


class _Naming:
    def __init__(self, path: Path, reach: Reach) -> None:
        self._reach, self._budget = reach, _Budget()
        self._container = PerfContainer([DataFile(path, path)], keep_nothing)
        self._pieces = [decoded.extent for decoded in self._container.scan()]
        self._spaces = Spaces(self._container.findings.code.arrays().__getitem__)
        # A file of this machine that has not changed until now is the one that was mapped, if it has its inode.
        self._host = Host(os.uname().nodename, os.uname().release, time.time_ns())
        self._search_path = SearchPath()
        dumps = {key: held.handle for key, held in reach.files.items()}
        self._jit_search = JitSearch(
            self._spaces, self._search_path, self._host, True, self._process, lambda file: dumps.get(identity(file))
        )
        self._binaries: dict[CodeFile, _NotedBinary] = {}
        self._jits: dict[int, set[tuple[int, Held]]] = defaultdict(set)
        self._code = UserCode(self._spaces, self._find_binary, self._find_jit)

    def run(self) -> bool:
        """False if the budget ran out. Stacks repeat, so in a random order the first few have most of the functions."""
        seen = sorted(self._seen())
        random.Random(0).shuffle(seen)
        stored, unwinder = StoredStacks(self._container.findings.stacks.arrays().__getitem__), Unwinder(self._code)
        for number, age in seen:
            if self._budget.is_spent:
                return False
            if isinstance(stack := stored[number], Addresses):
                self._code.stack(stack.process, age, stack.user)
                if stack.copy and (copy := self._container.stack_copy(stack.copy)):
                    unwinder.stack(stack.process, age, copy)
        return not self._budget.is_spent

    def _seen(self) -> set[tuple[int, int]]:
        """Each stack's number, with each age of its process at which it was taken."""
        seen: set[tuple[int, int]] = set()
        for events in self._events():
            processes = column_of(events, "process")
            for process in np.unique(processes[processes > 0]).tolist():
                own = events[processes == process]
                ages = self._code.ages(process, column_of(own, "time"))
                seen.update(zip(column_of(own, "stack").tolist(), ages.tolist(), strict=True))
        return seen

    def _events(self) -> Iterator[Ints]:
        """Those with stacks."""
        container = self._container
        locator = container.new_locator(0)
        locator.keep_stacks(container.new_stack_interner(), dict.fromkeys(container.stacked_classes, StackForm.CHAIN))
        for extent in self._pieces:
            if not self._budget.is_spent:
                events = container.decode(extent, locator).events
                yield events[column_of(events, "stack") > 0]

    def _process(self, pid: int) -> Running | None:
        return self._reach.jits.get(pid) or running(pid)

    def _find_jit(self, process: int) -> _NotedJit | str:
        found = self._jit_search.find(process)
        return found if isinstance(found, str) else _NotedJit(found, self._jits[process], self._budget)

    def _find_binary(self, file: CodeFile) -> _NotedBinary:
        store, held = Debuginfod(), self._reach.files.get(identity(file))
        own = next(sound([held.handle] if held else []), None)
        if not held or not own or not own.status:
            binary = BinarySearch(file, self._spaces.uses(file), self._search_path, self._host, store).run()
        elif own.status.st_mtime_ns != held.written_ns and not (file.build_id and file.build_id == own.build_id):
            binary = ElfBinary(None, None)  # it was written over
        else:
            binary = with_debug_file(file, own, [HERE, *filter(None, [held.root])], store, "")
        self._binaries[file] = noted = _NotedBinary(binary, self._budget)
        return noted

    def packed(self, is_whole: bool) -> bytes:
        files = {}
        for file, noted in self._binaries.items():
            if own := noted.binary.own:
                lack = noted.lack if is_whole else lack_in(file, "the recorder did not get to them; give --symfs")
                files[identity(file)] = SavedFile(
                    own.build_id, own.code, own.has_thumb, lack, noted.names, noted.entries, is_whole
                )
        return pack(files, self._jits)

"""Call stacks, each kept once under a small number. Number 0 is no stack."""

import json
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from analyses.base.limits import Limit
from analyses.model.records import StackForm
from analyses.native.arrays import Ints, Mask, as_words, from_words

_GIVEN = (1 << 64) - 1  # in the place of a process
_COPIED = (1 << 64) - 1  # in the place of a count. Then come the number of the stack without its copy, and a CopyPlace


class GivenFrame(NamedTuple):
    """A frame as text and Perfetto give it: mostly with its name."""

    name: str
    is_kernel: bool
    path: str = ""
    address: int = 0  # if it has no name, or `is_at_start`; in a user's file, as its symbols count
    build_id: str = ""
    is_at_start: bool = False  # of the function that names it


class CopyPlace(NamedTuple):
    """Where a sample has a copy of its thread's stack. The copy is an application's data, and is left in the trace."""

    file: int
    offset: int
    size: int
    class_id: int


class StackCopy(NamedTuple):
    machine: str  # as uname calls it
    is_64_bit: bool
    is_big_endian: bool
    registers: dict[int, int]  # by perf's numbers
    memory: bytes  # from the stack pointer on
    is_cut: bool  # it filled all its room


class Addresses(NamedTuple):
    """A stack that has no names yet, innermost first."""

    process: int  # as the trace's mappings number it, or 0
    kernel: list[int]
    user: list[int]
    copy: CopyPlace | None = None


class Stacks:
    """Collects them while a trace is read. Each is a process, a count of kernel frames, and the frames."""

    def __init__(self) -> None:
        from analyses.native.word_lists import WordLists  # setup.py imports this module, before anything is compiled

        self.lists = WordLists(Limit.STACK_FRAMES)  # compiled readers add stacks of addresses themselves
        self._frames: dict[GivenFrame, int] = {}
        self._lock = threading.Lock()

    @property
    def is_full(self) -> bool:
        return self.lists.is_full

    def frames(self, number: int, side: int) -> list[int]:
        """The kernel's or the user's, as signed words."""
        words, starts = self.lists.arrays()
        addresses = _addresses(words[starts.item(number) : starts.item(number + 1), 0].tolist())
        return addresses.kernel if side == StackForm.KERNEL else addresses.user

    def add_copy(self, number: int, process: int, place: CopyPlace) -> int:
        """`number` has the frames that the kernel found."""
        return self.lists.add([max(process, 0), _COPIED, number, *place]) or number

    def add_given(self, frames: Sequence[GivenFrame]) -> int:
        with self._lock:
            if len(self._frames) > Limit.GIVEN_FRAMES:
                self.lists.is_full = True
                return 0
            numbers = [self._frames.setdefault(frame, len(self._frames)) for frame in frames[: Limit.STACK_DEPTH]]
        return self.lists.add([_GIVEN, 0, *numbers]) if numbers else 0

    def arrays(self) -> dict[str, Ints]:
        words, starts = self.lists.arrays()
        with self._lock:
            given = as_words(json.dumps(list(self._frames)).encode())
        return {"stack_words": words, "stack_starts": starts, "given_frames": given}


class StoredStacks:
    """Reads them back from those arrays."""

    def __init__(self, array: Callable[[str], Ints]) -> None:
        self._array = array
        self.words = array("stack_words")
        self._words = self.words[:, 0].view(np.uint64)
        self._starts = array("stack_starts")[:, 0]

    @cached_property
    def given(self) -> list[GivenFrame]:
        return [GivenFrame(*frame) for frame in json.loads(from_words(self._array("given_frames")))]

    def __getitem__(self, number: int) -> Addresses | list[GivenFrame]:
        words = self._words[self._starts[number] : self._starts[number + 1]].tolist()
        if not words or words[0] == _GIVEN:
            return [self.given[frame] for frame in words[2:]]
        if words[1] != _COPIED:
            return _addresses(words)
        walked = self[words[2]]
        kernel, user = walked[1:3] if isinstance(walked, Addresses) else ([], [])
        return Addresses(words[0], kernel, user, CopyPlace(*words[3:]))

    def runs(self, numbers: Ints) -> tuple[Ints, Ints, Ints, Mask]:
        """Each one's process; where in `words` its kernel frames begin and end, and the others; and if it has a copy.

        A process of -1 means that the others are numbers in `given`. One with a copy has no frames here.
        """
        firsts, ends, heads = self._starts[numbers], self._starts[numbers + 1], np.zeros((len(numbers), 2), np.int64)
        heads[numbers > 0] = self.words[firsts[numbers > 0, None] + (0, 1), 0]
        processes, counts = heads.T
        has_copy = counts < 0
        firsts = np.where(has_copy | (numbers == 0), ends, firsts + 2)
        middles = firsts + counts.clip(0)
        return processes, np.column_stack([firsts, middles]), np.column_stack([middles, ends]), has_copy

    def without_copies(self, numbers: Ints) -> Ints:
        """Each copy has a number of its own, though many share their other frames."""
        found, rows = numbers.copy(), np.flatnonzero(numbers > 0)
        rows = rows[self._words[self._starts[numbers[rows]] + 1] == _COPIED]
        found[rows] = self._words[self._starts[numbers[rows]] + 2]
        return found

    def processes(self, numbers: Ints) -> Ints:
        """Of stacks other than 0. Those that belong to none give 0 or less."""
        found: Ints = self._words[self._starts[numbers]].view(np.int64)
        return found


def _addresses(words: list[int]) -> Addresses:
    process, count, *frames = words
    return Addresses(process, frames[:count], frames[count:])

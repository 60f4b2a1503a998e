"""Call stacks, each kept once under a small number. Number 0 is no stack."""

import json
import threading
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from analyses.base.limits import Limit
from analyses.model.records import StackForm
from analyses.native.arrays import Ints, as_words, from_words

_GIVEN = (1 << 64) - 1  # in the place of a process
_COPIED = (1 << 64) - 1  # in the place of a count. Then come the number of the stack without its copy, and a CopyPlace
# From `enum perf_callchain_context` in include/uapi/linux/perf_event.h. The other markers are for guests.
_FIRST_MARKER, _KERNEL_MARKER, _USER_MARKER = ((1 << 64) - offset for offset in (4095, 128, 512))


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
        self._packed = [b""]
        self._numbers: dict[bytes, int] = {}
        self._frames: dict[GivenFrame, int] = {}
        self._words = 0
        self._lock = threading.Lock()
        self.is_full = False

    def add_addresses(self, form: int, process: int, words: list[int], beside: int = 0) -> int:
        """`beside` is a stack that has the other side's frames."""
        _, kernel, user, _ = _addresses(array("Q", self._packed[beside]).tolist() or [0, 0])
        side = {StackForm.KERNEL: kernel, StackForm.USER: user}.get(StackForm(form))
        for word in words:
            if word >= _FIRST_MARKER:
                side = {_KERNEL_MARKER: kernel, _USER_MARKER: user}.get(word)
            elif word and side is not None:
                side.append(word)
        with self._lock:
            return self._number([max(process, 0), len(kernel), *kernel, *user]) if kernel or user else 0

    def add_copy(self, number: int, process: int, place: CopyPlace) -> int:
        """`number` has the frames that the kernel found."""
        with self._lock:
            return self._number([max(process, 0), _COPIED, number, *place]) or number

    def add_given(self, frames: Sequence[GivenFrame]) -> int:
        with self._lock:
            if len(self._frames) > Limit.GIVEN_FRAMES:
                self.is_full = True
                return 0
            numbers = [self._frames.setdefault(frame, len(self._frames)) for frame in frames[: Limit.STACK_DEPTH]]
            return self._number([_GIVEN, 0, *numbers]) if numbers else 0

    def _number(self, words: Iterable[int]) -> int:
        packed = array("Q", words).tobytes()
        if packed not in self._numbers:
            if self._words > Limit.STACK_FRAMES:
                self.is_full = True
                return 0
            self._words += len(packed) // 8
            self._numbers[packed] = len(self._packed)
            self._packed.append(packed)
        return self._numbers[packed]

    def arrays(self) -> dict[str, Ints]:
        with self._lock:
            starts = accumulate((len(packed) // 8 for packed in self._packed), initial=0)
            return {
                "stack_words": as_words(b"".join(self._packed)),
                "stack_starts": np.fromiter(starts, np.int64).reshape(-1, 1),
                "given_frames": as_words(json.dumps(list(self._frames)).encode()),
            }


class StoredStacks:
    """Reads them back from those arrays."""

    def __init__(self, array: Callable[[str], Ints]) -> None:
        self._array = array
        self._words = array("stack_words")[:, 0].view(np.uint64)
        self._starts = array("stack_starts")[:, 0]

    @cached_property
    def _given(self) -> list[GivenFrame]:
        return [GivenFrame(*frame) for frame in json.loads(from_words(self._array("given_frames")))]

    def __getitem__(self, number: int) -> Addresses | list[GivenFrame]:
        words = self._words[self._starts[number] : self._starts[number + 1]].tolist()
        if not words or words[0] == _GIVEN:
            return [self._given[frame] for frame in words[2:]]
        if words[1] != _COPIED:
            return _addresses(words)
        walked = self[words[2]]
        kernel, user = walked[1:3] if isinstance(walked, Addresses) else ([], [])
        return Addresses(words[0], kernel, user, CopyPlace(*words[3:]))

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

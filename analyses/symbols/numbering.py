"""Names many stacks at once. Each frame gets a number, and a stack is its frames' numbers, as bytes of uint32."""

from array import array
from collections.abc import Callable

import cython
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.native.arrays import Ints
from analyses.symbols.frame import Stack, StackFrame
from analyses.symbols.meaning import interrupts
from analyses.symbols.user_code import named_under

# All that a frame's name can depend on, of the frame before it.
_NO_CALL, _USER_CALL, _KERNEL_CALL = 0, 1, 2


class Namer:
    """Remembers the frame of each word, in code where a word means one thing: the kernel, or a process at one age."""

    def __init__(self, name: Callable[[int, bool], StackFrame]) -> None:
        """`name` is told whether a word is a return address."""
        self.name = name
        self.plain, self.after_user, self.after_kernel = IntMap(), IntMap(), IntMap()  # each number is one too high


class Numbering:
    def __init__(self) -> None:
        self.frames: list[StackFrame] = []
        self.numbers: dict[StackFrame, int] = {}
        self.kinds = Rows(1)

    def number(self, frame: StackFrame) -> int:
        if frame not in self.numbers:
            self.numbers[frame] = len(self.frames)
            self.frames.append(frame)
            self.kinds.add()[0] = _NO_CALL if interrupts(frame) else _KERNEL_CALL if frame.is_kernel else _USER_CALL
        return self.numbers[frame]

    def of_stack(self, stack: Stack) -> bytes:
        return array("I", [self.number(frame) for frame in stack]).tobytes()

    def of_runs(self, words: Ints, bounds: Ints, namers: list[Namer]) -> list[bytes]:
        """Each row of `bounds` has the first and the end of a run of `words`, and has a namer."""
        source, runs, numbers, found = Rows(1), Rows(2), Rows(1), []
        source.load(words)
        runs.load(bounds)
        for run in range(runs.count):
            namer, first, end = namers[run], runs.at(run)[0], runs.at(run)[1]
            if not 0 <= first <= end <= source.count:
                raise IndexError("a stack lies outside the list of them")
            if end - first > numbers.capacity:
                numbers.renew(end - first)
            packed, number, kind = cython.cast(cython.p_uint, numbers.data), -1, 0
            for place in range(first, end):
                word, inner = source.data[place], number
                known = namer.after_user if kind == _USER_CALL else namer.after_kernel if kind else namer.plain
                number = known.get(word) - 1
                if number < 0:
                    before = self.frames[inner] if inner >= 0 else None
                    number = self.number(named_under(before, cython.cast(cython.ulonglong, word), namer.name))
                    known.put(word, number + 1)
                packed[place - first], kind = number, self.kinds.data[number]
            found.append(cython.cast(cython.p_uchar, packed)[: 4 * (end - first)])
        return found

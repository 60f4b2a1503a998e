"""A trace's stacks, named in bulk: an address is looked up once, and no object is made for each frame of each stack."""

from functools import cache, partial
from operator import add

import numpy as np

from analyses.native.arrays import Ints
from analyses.symbols.naming import Symbols
from analyses.symbols.numbering import Namer, Numbering


class NumberedStacks:
    """It serves one query, and so one thread."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols, self.numbering = symbols, Numbering()
        self._kernel = Namer(symbols.kernel_frame)
        self._namer = cache(partial(_namer, symbols))

    def stacks(self, numbers: Ints, ages: Ints) -> list[bytes]:
        """The frames that `Symbols.stacks` gives."""
        stored, numbering = self._symbols.stored, self.numbering
        processes, kernel, user, has_copy = stored.runs(numbers)
        namers = list(map(self._namer, processes.tolist(), ages.tolist()))
        inner = numbering.of_runs(stored.words, kernel, [self._kernel] * len(numbers))
        found = list(map(add, inner, numbering.of_runs(stored.words, user, namers)))
        rows = np.flatnonzero(has_copy)
        for row, stack in zip(rows.tolist(), self._symbols.stacks(numbers[rows], ages[rows]), strict=True):
            found[row] = numbering.of_stack(stack)
        return found


def _namer(symbols: Symbols, process: int, age: int) -> Namer:
    return Namer(symbols.listed_frame if process < 0 else partial(symbols.user_frame, process, age))

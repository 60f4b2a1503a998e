"""Numbers the stacks that compiled readers meet. A hash finds one again without the GIL."""

from collections.abc import Callable

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.model.records import StackForm
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.loads import little_endian, unsigned_at
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.analyses.native.word_lists import mixed

from analyses.model.stacks import CopyPlace, GivenFrame, Stacks

# From `enum perf_callchain_context` in include/uapi/linux/perf_event.h.
_FIRST_MARKER, _KERNEL_MARKER, _USER_MARKER = -4095, -128, -512


class StackInterner:
    def __init__(self, stacks: Stacks, read_text: Callable[[int, bytes], list[GivenFrame]] | None = None) -> None:
        self.stacks, self.lists, self.read_text = stacks, stacks.lists, read_text
        self.numbers = IntMap()
        self.words, self.stack = Rows(1, Limit.STACK_DEPTH), Rows(1)

    def of_addresses(
        self, form: int, process: int, beside: int, at: cython.p_uchar, count: int, word_bytes: int, is_big_endian: bool
    ) -> int:
        """The kernel ends a plain list with 0 or with all ones, if that is shorter than its room."""
        digest = mixed(mixed(mixed(0, form), process), beside)
        is_list = form in (StackForm.KERNEL, StackForm.USER)
        last = -1 if word_bytes == 8 else (1 << 8 * word_bytes) - 1
        self.words.count = 0
        for index in range(min(count, Limit.STACK_DEPTH)):
            value = unsigned_at(at + index * word_bytes, word_bytes, is_big_endian)
            if is_list and value in (0, last):
                break
            self.words.add()[0] = value
            digest = mixed(digest, value)
        found = self.numbers.get(digest)
        return found - 1 if found else self.remember(digest, self.add_addresses(form, process, beside))

    def of_text(self, form: int, text: cython.p_uchar, length: int) -> int:
        length = min(length, Limit.STACK_DEPTH * Limit.SYMBOL_BYTES)
        digest, rest = mixed(mixed(0, form), length), 0
        for start in range(0, length - 7, 8):
            digest = mixed(digest, little_endian(text + start))
        for index in range(length & ~7, length):
            rest = rest << 8 | text[index]
        digest = mixed(digest, rest)
        found = self.numbers.get(digest)
        return found - 1 if found else self.remember(digest, self.add_text(form, text, length))

    def remember(self, digest: int, number: int) -> int:
        if self.numbers.count > 8000:  # every stream has one, so each stays small
            self.numbers.clear()
        self.numbers.put(digest, number + 1)
        return number

    def add_addresses(self, form: int, process: int, beside: int) -> int:
        """`beside` is a stack that has the other side's frames."""
        self.stack.count = 2  # for the process, and the count of the kernel's frames
        self.add_side(form, StackForm.KERNEL, beside)
        self.stack.data[0], self.stack.data[1] = max(process, 0), self.stack.count - 2
        self.add_side(form, StackForm.USER, beside)
        return self.lists.number(self.stack.data, self.stack.count) if self.stack.count > 2 else 0

    def add_side(self, form: int, wanted: int, beside: int) -> None:
        """In a chain, markers say whose frames follow. Those that are not known here are for guests."""
        if beside:
            self.add_known(beside, wanted)
        side = form
        for index in range(self.words.count):
            value = self.words.data[index]
            if _FIRST_MARKER <= value < 0:
                side = StackForm.KERNEL if value == _KERNEL_MARKER else StackForm.USER if value == _USER_MARKER else -1
            elif value and side == wanted:
                self.stack.add()[0] = value

    def add_known(self, stack: int, side: int) -> None:
        for frame in self.stacks.frames(stack, side):
            self.stack.add()[0] = frame

    def add_copy(self, stack: int, process: int, file: int, offset: int, size: int, class_id: int) -> int:
        return self.stacks.add_copy(stack, process, CopyPlace(file, offset, size, class_id))

    def add_text(self, form: int, text: cython.p_uchar, length: int) -> int:
        return self.stacks.add_given(self.read_text(form, text[:length])) if self.read_text else 0

"""Gives the speller the values of located events. This class reads the kernel's binary payloads. Compiled."""

from collections.abc import Callable

import cython
from cython.cimports.analyses.model.records import Missing
from cython.cimports.analyses.native.loads import signed_at, unsigned_at
from cython.cimports.analyses.sources.formats.shapes import ClassRow
from cython.cimports.analyses.sources.formats.speller import Speller
from cython.cimports.analyses.sources.formats.tracepoints.rows import FieldOp, Located, ShownField

from analyses.sources.formats import shapes
from analyses.sources.formats.shapes import Search, Shape, Spelling, literal

_TOLD = (
    Shape(shapes.Way.SIGNED, before="tid="),
    Shape(shapes.Way.SIGNED, before="pid="),
    Shape(shapes.Way.SIGNED_HEX, before="flags="),
)
CONTEXT = Shape(shapes.Way.LIST, (Shape(shapes.Way.CHOICE, _TOLD), literal(" ")))


class TracepointSpeller(Speller):
    def __init__(
        self, search: Search, plan: Callable[[int], Spelling], step_width: int, is_big_endian: bool = False
    ) -> None:
        Speller.__init__(self, search, plan, step_width)
        self.is_big_endian = is_big_endian

    def read(self, event: cython.p_longlong, plan: ClassRow) -> bool:
        located = cython.cast(cython.pointer[Located], event)
        self.add(0)
        self.add_context(0, located.tid)
        self.add_context(1, located.process)
        self.add_context(2, located.flags)
        if located.at < 0 or not 0 <= located.size <= self.size - located.at:
            return False
        return self.read_payload(located.at, located.size, plan)

    def add(self, value: int) -> None:
        if self.values.count < self.values.capacity:  # nearly always, and it saves a call
            self.values.data[self.values.count] = value
            self.values.count += 1
        else:
            self.values.add()[0] = value

    def add_context(self, option: int, value: int) -> None:
        if value != Missing.VALUE:
            self.values.data[0] = self.values.data[0] + 1
            self.add(option)
            self.add(value)

    def read_payload(self, at: int, size: int, plan: ClassRow) -> bool:
        """As `BinaryContainer.fields`."""
        for index in range(plan.first_step, plan.end_step):
            field = cython.cast(cython.pointer[ShownField], self.steps.at(index))
            if field.offset + field.size > size:
                return False
            first, end = field.offset, field.offset + field.size if field.size else size
            if field.place in (FieldOp.DATA_LOC, FieldOp.REL_LOC):
                if field.size < 4:
                    return False
                place = unsigned_at(self.data + at + first, 4, self.is_big_endian)
                first = (place & 0xFFFF) + (end if field.place == FieldOp.REL_LOC else 0)
                first, end = min(first, size), min(first + (place >> 16), size)
            if field.element_size:
                self.add_array(field, at + first, end - first)
            else:
                self.add_integer(field, at + first, field.size)
        return True

    def add_integer(self, field: ShownField, at: int, size: int) -> None:
        if field.is_signed:
            self.add(signed_at(self.data + at, size, self.is_big_endian))
        else:
            self.add(unsigned_at(self.data + at, size, self.is_big_endian))

    def add_array(self, field: ShownField, at: int, size: int) -> None:
        if field.is_text:
            end = at
            while end < at + size and self.data[end]:
                end += 1
            self.add(8 * at)
            self.add(8 * (end - (end > at and self.data[end - 1] == ord("\n"))))
        else:
            self.add(size // field.element_size)
            for index in range(size // field.element_size):
                self.add_integer(field, at + index * field.element_size, field.element_size)

"""Gives the speller the values of an event's protobuf message. Compiled."""

import cython
from cython.cimports.analyses.sources.formats.perfetto.numbers import ShownMember, WireField, WireType
from cython.cimports.analyses.sources.formats.perfetto.wire import enter, next_field
from cython.cimports.analyses.sources.formats.shapes import ClassRow
from cython.cimports.analyses.sources.formats.tracepoints.speller import TracepointSpeller


class MessageSpeller(TracepointSpeller):
    """The values are a count of fields, and for each its place among the members, and its value."""

    def read_payload(self, at: int, size: int, plan: ClassRow) -> bool:
        """Perfetto writes fields in the order of their numbers, which is how they are shown. Any other is in doubt."""
        members = cython.cast(cython.pointer[ShownMember], self.steps.at(plan.first_step))
        current = cython.declare(WireField)
        field = cython.address(current)
        count_place = length_place = self.values.count
        self.add(0)
        index, count, previous, shown = 0, plan.end_step - plan.first_step, 0, 0
        enter(field, at, size)
        while next_field(self.data, field):
            while index < count and members[index].number < field.number:
                index += 1
            if index == count or members[index].number != field.number or members[index].wire_type != field.type:
                return False
            if field.number != previous:
                self.add(index)
                previous, shown, length_place = field.number, shown + 1, self.values.count
                if members[index].is_list:
                    self.add(0)
            elif not members[index].is_list:
                return False
            if members[index].is_list and not self.values.overflowed:
                self.values.data[length_place] = self.values.data[length_place] + 1
            self.add_value(members + index, field)
        if not self.values.overflowed:
            self.values.data[count_place] = shown
        return field.at == field.end

    def add_value(self, member: ShownMember, field: WireField) -> None:
        if field.type == WireType.BYTES:
            end = field.start + field.value
            self.add(8 * field.start)
            self.add(8 * (end - (field.value > 0 and self.data[end - 1] == ord("\n"))))
        else:
            top = field.value << (64 - member.bits)
            unsigned = cython.cast(cython.ulonglong, top) >> (64 - member.bits)
            self.add(top >> (64 - member.bits) if member.is_signed else cython.cast(cython.longlong, unsigned))

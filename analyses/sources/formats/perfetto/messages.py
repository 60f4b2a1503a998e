"""Reads an event's fields from its protobuf message."""

import cython
from cython.cimports.analyses.sources.formats.perfetto.numbers import InGeneric, InGenericField, WireField, WireType
from cython.cimports.analyses.sources.formats.perfetto.wire import enter, next_field
from cython.cimports.analyses.sources.formats.tracepoints.filler import Filler
from cython.cimports.analyses.sources.formats.tracepoints.rows import ClassPlan, FieldOp, FieldStep

from analyses.base.limits import Limit
from analyses.base.names import decode


class MessageFiller(Filler):
    def extract(self, plan: ClassPlan, payload: cython.p_uchar, size: int, record: cython.p_longlong) -> bool:
        steps = cython.cast(cython.pointer[FieldStep], self.steps.data)
        current = cython.declare(WireField)
        field = cython.address(current)
        previous = repeats = 0
        enter(field, 0, size)
        while next_field(payload, field):
            repeats = repeats + 1 if field.number == previous else 0
            previous = field.number
            for index in range(plan.first_step, plan.end_step):
                step = steps + index
                if step.op == FieldOp.NAMED:
                    if field.number == InGeneric.FIELD and field.type == WireType.BYTES:
                        self.read_generic(step, payload + field.start, field.value, record)
                elif step.offset == field.number and step.size == repeats:
                    if step.op == FieldOp.VARINT and field.type == WireType.VARINT:
                        record[step.column] = field.value
                    elif step.op == FieldOp.STRING and field.type == WireType.BYTES:
                        record[step.column] = self.interner.number(payload + field.start, field.value)
        return field.at == field.end

    def read_generic(self, step: FieldStep, pair: cython.p_uchar, size: int, record: cython.p_longlong) -> None:
        """An event that Perfetto has no message for keeps each field as a name and then a value."""
        current = cython.declare(WireField)
        field = cython.address(current)
        is_wanted = False
        enter(field, 0, size)
        while next_field(pair, field):
            if field.type == WireType.BYTES and field.number == InGenericField.NAME:
                is_wanted = self.interner.number(pair + field.start, field.value) == step.offset
            elif is_wanted and field.type == WireType.VARINT and step.size == WireType.VARINT:
                record[step.column] = field.value
            elif is_wanted and field.type == WireType.BYTES and step.size == WireType.BYTES:
                record[step.column] = self.interner.number(pair + field.start, field.value)


def text_of(value: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return decode((value.encode() if isinstance(value, str) else value)[: Limit.NAME_BYTES])

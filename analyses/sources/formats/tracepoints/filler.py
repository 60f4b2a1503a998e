"""Makes records of located events. This class reads the kernel's binary payloads; text and Perfetto have their own."""

import cython
import numpy as np
from cython.cimports.analyses.model.records import Missing, Record, Switch
from cython.cimports.analyses.native.loads import signed_at, unsigned_at
from cython.cimports.analyses.native.rows import Rows, bytes_at
from cython.cimports.analyses.native.slack import Slack
from cython.cimports.analyses.sources.formats.interner import Interner
from cython.cimports.analyses.sources.formats.tracepoints.rows import ClassPlan, FieldOp, FieldStep, Located
from cython.cimports.libc.string import memcpy

from analyses.base.names import Names
from analyses.model.records import RECORD_WIDTH
from analyses.native.arrays import Bytes, Ints
from analyses.sources.formats.tracepoints import rows


class Filler:
    def __init__(self, plans: Ints, steps: Ints, names: Names, is_big_endian: bool = False) -> None:
        self.plans, self.steps = Rows(rows.ClassPlan.width + RECORD_WIDTH, 1), Rows(rows.FieldStep.width, 1)
        self.plans.load(plans)
        self.steps.load(steps)
        self.events, self.records = Rows(rows.Located.width, 1), Rows(RECORD_WIDTH, 1)
        self.interner = Interner(names)
        self.is_big_endian = is_big_endian
        self.keeps_misfits = False
        self.misfits = Rows(1)

    def fill(self, events: Ints, payloads: Bytes) -> Ints:
        """A record for each event that has a plan. `misfits` gets the rows whose payload does not fit it."""
        self.events.load(events)
        self.records.load(np.empty((len(events), RECORD_WIDTH), np.int64))
        self.records.count = self.misfits.count = 0
        self.data = bytes_at(payloads)
        self.size = len(payloads) - Slack.BYTES
        with cython.nogil:
            for row in range(self.events.count):
                self.fill_one(row)
        self.events.renew(1)
        return self.records.take()

    def fill_one(self, row: int) -> None:
        event = cython.cast(cython.pointer[Located], self.events.at(row))
        if not 0 <= event.class_id < self.plans.count:
            return
        plan = cython.cast(cython.pointer[ClassPlan], self.plans.at(event.class_id))
        if not cython.cast(cython.pointer[Record], plan + 1).kind:
            return
        record = self.records.at(self.records.count)
        self.reset(plan, record)
        is_inside = event.at >= 0 and 0 <= event.size <= self.size - event.at
        if not is_inside or not self.extract(plan, self.data + event.at, event.size, record):
            self.misfits.add()[0] = row
            if not self.keeps_misfits:
                return
        record[plan.tid_column] = event.tid
        record[plan.process_column] = event.process
        record[plan.flags_column] = event.flags
        record[plan.stack_column] = event.stack
        record[plan.period_column] = event.period
        head = cython.cast(cython.pointer[Record], record)
        head.time, head.cpu = event.time, event.cpu  # last, as column 0 stands for no column
        self.records.count += 1

    def reset(self, plan: ClassPlan, record: cython.p_longlong) -> None:
        memcpy(record, plan + 1, cython.sizeof(Switch))  # the widest; a constant saves a call

    def extract(self, plan: ClassPlan, payload: cython.p_uchar, size: int, record: cython.p_longlong) -> bool:
        steps = cython.cast(cython.pointer[FieldStep], self.steps.data)
        for index in range(plan.first_step, plan.end_step):
            step = steps + index
            if step.offset + step.size > size:
                return False
            at = payload + step.offset
            if step.op == FieldOp.SIGNED:
                record[step.column] = signed_at(at, step.size, self.is_big_endian)
            elif step.op == FieldOp.UNSIGNED:
                record[step.column] = unsigned_at(at, step.size, self.is_big_endian)
            elif step.op == FieldOp.CHARS:
                record[step.column] = self.interner.number(at, step.size or size - step.offset)
            else:
                place = unsigned_at(at, 4, self.is_big_endian)
                start, length = place & 0xFFFF, place >> 16
                if step.op == FieldOp.REL_LOC:
                    start += step.offset + step.size
                is_inside = start + length <= size
                record[step.column] = self.interner.number(payload + start, length) if is_inside else Missing.VALUE
        return True

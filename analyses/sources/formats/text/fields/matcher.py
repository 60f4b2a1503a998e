"""Reads an event's fields from its text, by the first of its forms that fits."""

import cython
from cython.cimports.analyses.model.records import Contention
from cython.cimports.analyses.native.loads import little_endian
from cython.cimports.analyses.sources.formats.tracepoints.filler import Filler
from cython.cimports.analyses.sources.formats.tracepoints.rows import ClassPlan, FieldOp, FieldStep


def digit_value(byte: int) -> int:
    """Or 16."""
    if ord("0") <= byte <= ord("9"):
        return byte - ord("0")
    return byte - ord("a") + 10 if ord("a") <= byte <= ord("f") else 16


def state_of(letter: int) -> int:
    """The bit that a current kernel prints so, or a value with no meaning. See `tracers.task_states`."""
    if letter == ord("R"):
        return 0
    if letter == ord("S"):
        return 1
    if letter == ord("D"):
        return 2
    if letter == ord("T"):
        return 4
    if letter == ord("t"):
        return 8
    if letter in b"XZx":  # printers differ on which is which; 0x20 is a dead thread in every encoding
        return 0x20
    if letter == ord("I") or letter == ord("W"):  # the second is from the plugins, which still have the old letters
        return 0x80
    return 512 if letter == ord("P") else 3  # 64, the bit for a parked thread, once meant a dead one


class Matcher(Filler):
    def extract(self, plan: ClassPlan, payload: cython.p_uchar, size: int, record: cython.p_longlong) -> bool:
        steps = cython.cast(cython.pointer[FieldStep], self.steps.data)
        self.text, self.end, self.record = payload, size, record
        self.fuel = 16 * size + 256  # several open-ended fields could otherwise try every way to share a long line
        index = plan.first_step
        while index < plan.end_step:
            if self.match(steps + index + 1, 0):
                return True
            self.reset(plan, record)
            index += steps[index].size
        return plan.first_step == plan.end_step

    def match(self, step: FieldStep, at: int) -> bool:
        while step.op != FieldOp.MATCH:
            if step.op == FieldOp.TEXT:
                return self.match_text(step, at)
            if step.op == FieldOp.LITERAL:
                if not self.has_literal(step, at):
                    return False
                at += step.size
            else:
                end = self.read_field(step.op, at)
                if end < 0:
                    return False
                self.record[step.column], at = self.value, end
            step += 1
        return True

    def has_literal(self, step: FieldStep, at: int) -> bool:
        if at + step.size > self.end:
            return False
        difference = little_endian(self.text + at) ^ cython.cast(cython.ulonglong, step.offset)
        return difference << 64 - 8 * step.size == 0

    def match_text(self, step: FieldStep, start: int) -> bool:
        """At a form's end it takes all that is left."""
        following = step + 1
        for end in range(self.end if following.op == FieldOp.MATCH else start, self.end + 1):
            self.fuel -= 1
            if self.fuel < 0:
                return False
            if (following.op != FieldOp.LITERAL or self.has_literal(following, end)) and self.match(following, end):
                if step.column:
                    self.record[step.column] = self.interner.number(self.text + start, end - start)
                return True
        return False

    def byte(self, at: int) -> int:
        return self.text[at] if at < self.end else 0

    def read_field(self, op: int, at: int) -> int:
        """Into `value`. Returns its end, or -1 if there is none."""
        is_word = digit_value(self.byte(at)) > 9
        if op == FieldOp.STATE and is_word:
            return self.read_state(at)
        if op == FieldOp.HANDLED and is_word and at < self.end:
            self.value = 1 if self.byte(at) == ord("h") else 0
            return self.end
        if op == FieldOp.LOCK_FLAGS:
            return self.read_lock_flags(at)
        end = self.read_number(at, 16 if op == FieldOp.HEX else 10)
        if op == FieldOp.PRIORITY:  # the plugins print -1 with no sign
            self.value = self.value << 32 >> 32
        if op == FieldOp.DEVICE and end >= 0:
            major = self.value
            end = self.read_number(end + 1, 10) if self.byte(end) == ord(",") else -1
            self.value |= major << 20
        return end

    def read_number(self, at: int, base: int) -> int:
        is_negative = self.byte(at) == ord("-")
        if is_negative:
            at += 1
        if self.byte(at) == ord("0") and self.byte(at + 1) == ord("x"):
            at, base = at + 2, 16
        start, value = at, 0
        while digit_value(self.byte(at)) < base:
            value = value * base + digit_value(self.byte(at))
            at += 1
        self.value = -value if is_negative else value
        return at if at > start else -1

    def read_state(self, at: int) -> int:
        """R+ is preempted. Before Linux 4.14, an idle kernel thread was D|N."""
        start, self.value = at, state_of(self.byte(at))
        while self.byte(at) > ord(" "):
            if self.byte(at) == ord("+"):
                self.value = 0x100
            elif self.byte(at) == ord("N"):
                self.value = 0x80
            at += 1
        return at if at > start else -1

    def read_lock_flags(self, at: int) -> int:
        """Only SPIN and MUTEX matter, and no other flag's name has an S or an M."""
        self.value = 0
        while self.byte(at) > ord(")"):
            if self.byte(at) == ord("S"):
                self.value |= Contention.SPINS
            elif self.byte(at) == ord("M"):
                self.value |= Contention.MUTEX
            at += 1
        return at

"""Runs planned steps over a window of a packet. Compiled.

The bytes are untrusted: each step checks that it stays within `limit` before it reads.
"""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.native.loads import big_endian, little_endian
from cython.cimports.analyses.native.rows import Rows, bytes_at
from cython.cimports.analyses.native.slack import Slack
from cython.cimports.analyses.sources.formats.ctf.decoding.steps import Form, Op, Register, Step, Stop, Window
from cython.cimports.analyses.sources.formats.interner import Interner
from cython.cimports.analyses.sources.formats.stack_interner import StackInterner
from cython.cimports.libc.string import memcpy

from analyses.base.names import Names
from analyses.model.stacks import Stacks
from analyses.native.arrays import Bytes, Ints
from analyses.sources.formats.ctf.decoding import steps


class Decoder:
    """The caller sets `position` (bits into the window), `clock` (cycles), `cpu` and `latest` (ns)."""

    def __init__(self, names: Names, frequency: int, stacks: Stacks | None = None) -> None:
        self.interner = Interner(names)
        self.stacks = StackInterner(stacks or Stacks())
        self.frequency = frequency
        self.steps = Rows(steps.Step.width)
        self.entries = Rows(1)
        self.counts = Rows(1)
        self.records = Rows(Register.CLASS, 1)
        self.kept = Rows(1)
        self.position = self.limit = self.cpu = self.clock = self.events = self.reordered = self.last_time = 0
        self.first_time = self.position_before = -1
        self.latest = 1 << 62
        self.step = self.period = 0
        self.wary = False

    def use(self, program: Ints, entries: Ints, counts: Ints) -> None:
        """`entries` gives each event class's first step, or 0; `counts` tallies the classes seen."""
        if len(counts) < len(entries):
            raise ValueError("every event class needs a count")
        self.steps.load(program)
        self.entries.load(entries)
        self.counts.load(counts)

    def open(self, window: Bytes, limit: int, origin: int) -> None:
        """Read the first `limit` bits of `window`, which starts `origin` bits into its packet."""
        if not 0 <= limit <= 8 * (len(window) - Slack.BYTES):
            raise ValueError("the window is too small")
        self.data = bytes_at(window)
        self.window = window
        self.limit = limit
        self.origin = origin
        self.position_before = -1

    def register(self, number: int) -> int:
        """Valid until the records change."""
        if not 0 <= number < Register.COUNT:
            raise ValueError("no such register")
        self.make_room()
        return self.records.at(self.records.count)[number]

    def unsigned_registers(self, numbers: list[int]) -> list[int]:
        return [cython.cast(cython.ulonglong, self.register(one)) for one in numbers]

    def make_room(self) -> None:
        self.records.reserve(Register.COUNT // Register.CLASS + 1)

    def read_one(self, entry: int) -> int:
        """Run the steps from `entry` once: for a packet's header, or one event's values."""
        if not 0 <= entry < self.steps.count or self.position < 0:
            raise ValueError("no such step or position")
        self.fuel = self.limit + 4096
        self.make_room()
        return self.execute(entry, self.records.at(self.records.count))

    def read_events(self) -> int:
        """Decode events into `records` until the window ends or something needs the caller."""
        if not self.steps.count or self.position < 0:
            raise ValueError("no steps or no such position")
        self.fuel = self.limit + 4096
        while True:
            self.make_room()
            with cython.nogil:
                stop = self.decode()
            if stop != Stop.FULL:
                return stop

    def drop_last_event(self) -> None:
        """Take back the last event in this window. If the next is broken, the damage may have begun inside it."""
        if self.position_before >= 0:
            self.position, self.position_before = self.position_before, -1
            self.last_time, self.clock, self.step = self.time_before, self.clock_before, self.step_before
            self.reordered = self.reordered_before
            self.records.count = self.records_before
            self.counts.at(self.class_before)[0] -= 1
            self.events -= 1

    def decode(self) -> int:
        records = self.records.data
        has_plain_header = self.has_plain_header()
        while self.position < self.limit:
            if has_plain_header:
                self.read_plain()
                if self.position == self.limit:
                    break
            if (self.records.capacity - self.records.count) * Register.CLASS < Register.COUNT:
                return Stop.FULL
            registers = records + self.records.count * Register.CLASS
            start, clock = self.position, self.clock
            registers[Register.CPU] = self.cpu
            registers[Register.CLASS] = 0
            stop = self.execute(0, registers)
            if stop == Stop.DONE:
                stop = self.accept(registers, start, clock)
            if stop != Stop.DONE:
                self.position, self.clock = start, clock
                return stop
        return Stop.DONE

    def has_plain_header(self) -> bool:
        """Whether the usual header is whole little-endian bytes in one word, with a short time in nanoseconds."""
        header = cython.cast(cython.pointer[Step], self.steps.data)
        if header.op != Op.SHORT_HEADER or header.size > 8 or self.frequency != 1_000_000_000:
            return False
        number, time = header + 1, header + 2
        bits = number.skip + number.size + time.skip + time.size
        return not number.form and not time.form and not number.skip and bits <= 64 and bits % 8 == 0

    def read_plain(self) -> None:
        """Read events as `execute` and `accept` would, until one is not plain or gives cause for doubt.

        Nearly all are plain. With no steps to interpret, and its state in registers, this is twice as quick.
        """
        program, data, counts = cython.cast(cython.pointer[Step], self.steps.data), self.data, self.counts.data
        entries, classes = self.entries.data, min(self.entries.count - 1, program.value) + 1
        number_mask = ~cython.cast(cython.ulonglong, 0) >> (64 - program[1].size)
        time_at, period = program[1].size + program[2].skip, cython.cast(cython.longlong, 1) << program[2].size
        header_bits, limit, cpu, latest = time_at + program[2].size, self.limit, self.cpu, self.latest
        position, time, step = self.position, self.last_time, cython.cast(cython.longlong, self.step)
        if position & 7 or self.clock != cython.cast(cython.ulonglong, time) or not 0 <= cpu < Limit.CPUS:
            return
        count, room = self.records.count, self.records.capacity - Register.COUNT // Register.CLASS - 1
        registers, events = self.records.at(count), self.events
        while position + header_bits <= limit and count < room:
            header = little_endian(data + (position >> 3)) << (64 - header_bits) >> (64 - header_bits)
            number = cython.cast(cython.longlong, header & number_mask)
            if not header or number >= classes or program[entries[number]].op != Op.PLAIN:
                break
            plain, next_step = program + entries[number], cython.cast(cython.longlong, header >> time_at) - time
            next_step &= period - 1
            end = position + header_bits + plain.size
            if end > limit or time + next_step > latest or step + next_step >= period >> 2:
                break
            self.position_before, self.time_before, self.step_before = position, time, step
            self.class_before, self.records_before = number, count
            time, step = time + next_step, next_step
            if self.first_time < 0:
                self.first_time = time
            if plain.value:
                registers[Register.TIME], registers[Register.KIND], registers[Register.CPU] = time, plain.value, cpu
                self.fill(registers, plain, data + ((position + header_bits) >> 3))
                if plain.form:
                    registers[plain.form] = position + header_bits
                registers, count = registers + Register.CLASS, count + 1
            counts[number] += 1
            position, events = end, events + 1
        if events > self.events:
            self.clock_before, self.reordered_before, self.period = self.time_before, self.reordered, period
            self.position, self.events, self.records.count = position, events, count
            self.clock, self.last_time, self.step = time, time, step

    def fill(self, registers: cython.p_longlong, plain: Step, payload: cython.p_uchar) -> None:
        constants = plain + plain.target + 2  # after its BEGIN
        memcpy(registers + Register.FIRST_FIELD, constants, 8 * (Register.CLASS - Register.FIRST_FIELD))
        field, names = plain + 1, plain + 1 + plain.source
        while field != names:
            top = little_endian(payload + (field.skip >> 3)) << (64 - field.size)
            if_signed, if_unsigned = cython.cast(cython.longlong, top) >> (64 - field.size), top >> (64 - field.size)
            registers[field.register] = (if_signed if field.form else if_unsigned) + field.value
            field += 1
        while field != names + plain.register:
            registers[field.register] = self.interner.number(payload + (field.skip >> 3), field.size)
            field += 1

    def accept(self, registers: cython.p_longlong, start: int, clock: int) -> int:
        """Check that the event just read, after one at `clock`, is plausible. Then output it."""
        counts, cycles = self.counts.data, self.clock
        if self.frequency != 1_000_000_000:
            whole, part = cycles // self.frequency, cycles % self.frequency
            cycles = whole * 1_000_000_000 + part * 1_000_000_000 // self.frequency
        time = cython.cast(cython.longlong, cycles)
        if self.position == start or (clock != 0 and self.data[start >> 3] == 0 and self.is_zeroed(start)):
            return Stop.ZEROED
        if time > self.latest or time < 0:
            return Stop.TOO_LATE
        if time < self.last_time - Window.JITTER_NS:
            return Stop.TOO_EARLY
        if not 0 <= registers[Register.CPU] < Limit.CPUS:
            return Stop.BAD_CPU
        step = self.clock - clock if self.period else 0
        if self.wary and self.leaps(step):
            return Stop.LEAP
        self.clock_before, self.reordered_before = clock, self.reordered
        self.step_before, self.step = self.step, step
        if time < self.last_time:
            time = self.last_time
            self.reordered += 1
        self.position_before, self.time_before = start, self.last_time
        self.class_before, self.records_before = registers[Register.CLASS], self.records.count
        counts[self.class_before] += 1
        self.events += 1
        self.last_time = time
        if self.first_time < 0:
            self.first_time = time
        if registers[Register.KIND]:
            registers[Register.TIME] = time
            self.records.count += 1
        return Stop.DONE

    def leaps(self, step: int) -> bool:
        """Whether this step of the clock and the one before look like the work of a garbled short timestamp.

        That lands anywhere in its period, and the next good one takes the clock the rest of the way round.
        All later events then seem a period late. Real events come in bursts, with seldom two long steps in a row.
        """
        both = step + self.step
        if not step or both < self.period // 4:
            return False
        if min(step, self.step) >= self.period // 128:  # both are long
            return True
        return both >= self.period - self.period // 32  # together they make nearly a whole round

    def is_zeroed(self, start: int) -> bool:
        """A hole in a file reads as a run of valid events of class 0, but no tracer writes one."""
        index, end = start >> 3, (self.position + 7) >> 3
        while index < end and self.data[index] == 0:
            index += 1
        return index == end

    def integer(self, step: Step, position: int) -> int:
        at, shift = self.data + (position >> 3), position & 7
        if step.form & Form.HIGH_FIRST:
            top = big_endian(at)
            if shift:
                top = top << shift | at[8] >> (8 - shift)
        else:
            top = little_endian(at)
            if shift:
                top = top >> shift | cython.cast(cython.ulonglong, at[8]) << (64 - shift)
            top <<= 64 - step.size
        if step.form & Form.SIGNED:
            return cython.cast(cython.longlong, top) >> (64 - step.size)
        return top >> (64 - step.size)

    def tick(self, step: Step, position: int) -> None:
        mask = ~cython.cast(cython.ulonglong, 0) >> (64 - step.size)
        clock = self.clock & ~mask | self.integer(step, position)
        self.period = mask + 1  # 0 for a full timestamp
        self.clock = clock + self.period if clock < self.clock else clock

    def stack(self, step: Step, at: cython.p_uchar, count: int, beside: int) -> int:
        is_big_endian = step.form & Form.HIGH_FIRST != 0
        return self.stacks.of_addresses(step.value, 0, max(beside, 0), at, count, step.size >> 3, is_big_endian)

    def entry_of(self, number: int) -> int:
        return self.entries.data[number] if 0 <= number < self.entries.count else 0

    def execute(self, entry: int, registers: cython.p_longlong) -> int:
        program = cython.cast(cython.pointer[Step], self.steps.data)
        data, position, limit = self.data, self.position, self.limit
        step = program + entry
        if step.op == Op.SHORT_HEADER:
            position += -(self.origin + position) & (step.size - 1)
            id_step, time_step = step + 1, step + 2
            time_at = position + id_step.skip + id_step.size + time_step.skip
            entry += 3
            if time_at + time_step.size <= limit:
                number = self.integer(id_step, position + id_step.skip)
                if cython.cast(cython.longlong, number) <= step.value and self.entry_of(number):
                    self.tick(time_step, time_at)
                    position, entry = time_at + time_step.size, self.entry_of(number)
                    registers[Register.CLASS] = number
        while True:
            step = program + entry
            entry += 1
            position += step.skip
            if position > limit:
                return Stop.OVERRUN
            op = step.op
            if op == Op.INTEGER:
                if position + step.size > limit:
                    return Stop.OVERRUN
                registers[step.register] = self.integer(step, position) + step.value
                position += step.size
            elif op == Op.BEGIN:
                position += -(self.origin + position) & (step.size - 1)
                memcpy(registers + Register.FIRST_FIELD, step + 1, 8 * (Register.CLASS - Register.FIRST_FIELD))
                entry += step.target
            elif op == Op.END:
                registers[Register.KIND] = step.value
                self.position = position
                return Stop.DONE
            elif op == Op.NAME:
                position += 8 * step.size
                if position <= limit:
                    registers[step.register] = self.interner.number(data + (position >> 3) - step.size, step.size)
            elif op == Op.CLOCK:
                if position + step.size > limit:
                    return Stop.OVERRUN
                self.tick(step, position)
                position += step.size
            elif op == Op.DISPATCH:
                entry = self.entry_of(registers[Register.CLASS])
                if not entry:
                    return Stop.NEW_CLASS
            elif op == Op.CASE:
                distance = cython.cast(cython.ulonglong, registers[step.source] - step.value)
                if distance <= cython.cast(cython.ulonglong, step.size):
                    entry += step.target
            elif op in (Op.JUMP, Op.PLAIN):
                entry += step.target
            elif op == Op.ALIGN:
                position += -(self.origin + position) & (step.size - 1)
            elif op == Op.CONSTANT:
                registers[step.register] = step.value
            elif op == Op.COPY:
                registers[step.register] = registers[step.source]
            elif op == Op.STRING:
                first = end = position >> 3
                while end < limit >> 3 and data[end] != 0:
                    end += 1
                position = (end + 1) << 3
                if position <= limit and step.register != Register.SCRATCH:
                    registers[step.register] = self.interner.number(data + first, end - first)
            elif op in (Op.TEXT, Op.REPEAT, Op.STACK):
                length = registers[step.source]
                if not 0 <= length <= Limit.SEQUENCE_LENGTH:
                    return Stop.TOO_LONG
                first = position >> 3
                position += length * (8 if op == Op.TEXT else step.size)
                if position <= limit and op == Op.TEXT and step.register != Register.SCRATCH:
                    registers[step.register] = self.interner.number(data + first, length)
                elif position <= limit and op == Op.STACK and position & 7 == 0:
                    registers[step.register] = self.stack(step, data + first, length, registers[step.register])
            elif op == Op.LOOP:
                self.fuel -= 1  # elements may have no size, so the window alone would not end a loop
                if self.fuel < 0 or not 0 <= registers[step.register] <= Limit.SEQUENCE_LENGTH:
                    return Stop.TOO_LONG
                if registers[step.register] == 0:
                    entry += step.target
                registers[step.register] -= 1
            elif op == Op.POSITION:
                registers[step.register] = position
            elif op == Op.KEEP:
                if self.kept.count >= Limit.SHOWN_VALUES:
                    return Stop.TOO_LONG
                self.kept.add()[0] = registers[step.source]
            else:
                return Stop.NO_OPTION

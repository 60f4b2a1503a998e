"""Keeps each CPU's interrupt stack, and outputs a span for every frame and every softirq raise."""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.state import Cpu, Frame, Raise
from cython.cimports.analyses.model.lists import Line, Softirq
from cython.cimports.analyses.model.records import Interrupt, Missing
from cython.cimports.analyses.model.tables import (
    Anomaly,
    CpuState,
    FrameSpan,
    FrameState,
    LineKind,
    ThreadId,
)
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state
from analyses.model import lists, tables
from analyses.native.rows import sparse_rows


class Interrupts:
    def __init__(self, machine: Machine, is_real_time: bool) -> None:
        self.machine = machine
        self.is_real_time = is_real_time
        self.spans = Pages(tables.FrameSpan.width)
        self.lines = Rows(lists.Line.width)
        self.lines.add()  # line 0 means no interrupt
        self.numbered_lines = IntMap()
        self.timer_lines = IntMap()
        self.stacks = sparse_rows(state.Frame.width * Limit.INTERRUPT_DEPTH, Limit.CPUS)
        self.raises = sparse_rows(state.Raise.width * Softirq.VECTORS, Limit.CPUS)
        self.parked = Rows(2 * state.Frame.width)  # per thread: a softirq, and a timer inside it
        self.parking_places = IntMap()

    def frame(self, cpu: Cpu, depth: int) -> Frame:
        return cython.cast(cython.pointer[Frame], self.stacks.at(cpu.cpu)) + depth

    def pending(self, cpu: Cpu, vector: int) -> Raise:
        return cython.cast(cython.pointer[Raise], self.raises.at(cpu.cpu)) + vector

    def line_facts(self, line: int) -> Line:
        return cython.cast(cython.pointer[Line], self.lines.at(line))

    def line(self, record: Interrupt) -> int:
        """A hard IRQ is known by number and handler, as lines can be shared; a timer by its callback."""
        has_address = record.line_kind == LineKind.HRTIMER and record.name <= 0  # text gives the callback's name
        key = record.number << 32 ^ record.name << 2 ^ record.line_kind
        found = self.timer_lines.get(record.number) if has_address else self.numbered_lines.get(key)
        if not found:
            found = self.lines.count
            line = cython.cast(cython.pointer[Line], self.lines.add())
            line.kind, line.number, line.name = record.line_kind, record.number, max(record.name, 0)
            if has_address:
                self.timer_lines.put(record.number, found)
            else:
                self.numbered_lines.put(key, found)
        return found

    def find(self, cpu: Cpu, record: Interrupt, any_softirq: bool) -> int:
        """The depth of the open frame that `record` is about, or -1."""
        key = record.timer if record.line_kind == LineKind.HRTIMER else record.number
        any_key = any_softirq and record.line_kind == LineKind.SOFTIRQ
        for depth in range(cpu.depth - 1, -1, -1):
            frame = self.frame(cpu, depth)
            if frame.kind == record.line_kind and (any_key or frame.key == key):
                return depth
        return -1

    def enter(self, cpu: Cpu, record: Interrupt) -> bool:
        """Push a frame. True if that showed earlier frames to have lost their exits."""
        stale = self.find(cpu, record, True)  # no handler interrupts itself, and softirqs do not nest
        if stale < 0 and cpu.depth == Limit.INTERRUPT_DEPTH:
            stale = 0
        was_stale = stale >= 0 and self.cut(cpu, stale)
        is_timer = record.line_kind == LineKind.HRTIMER
        is_softirq = record.line_kind == LineKind.SOFTIRQ
        in_softirq = cpu.depth > 0 and self.frame(cpu, cpu.depth - 1).kind == LineKind.SOFTIRQ
        self.charge_top(cpu)
        frame = self.frame(cpu, cpu.depth)
        frame.line, frame.kind = self.line(record), record.line_kind
        frame.key = record.timer if is_timer else record.number
        frame.cpu, frame.depth, frame.thread = cpu.cpu, cpu.depth, cpu.current
        frame.begin = frame.innermost_since = self.machine.now
        frame.cpu_state = CpuState.SOFTIRQ if is_softirq or (is_timer and in_softirq) else CpuState.INTERRUPT
        frame.raise_latency = self.serve_raise(cpu, record.number) if is_softirq else -1
        frame.ret = Missing.VALUE
        frame.self_time = frame.timer = frame.timer_owner = 0
        cpu.depth += 1
        return was_stale

    def leave(self, cpu: Cpu, record: Interrupt) -> None:
        depth = self.find(cpu, record, False)
        if depth < 0:
            number = Missing.VALUE if record.line_kind == LineKind.HRTIMER else record.number
            self.machine.report(cpu.cpu, Anomaly.EXIT_WITHOUT_ENTRY, number)
            return
        self.cut(cpu, depth + 1)
        frame = self.frame(cpu, depth)
        frame.ret = record.ret
        cpu.last_line = frame.line
        cpu.wakes_handler = frame.kind == LineKind.HARD and record.ret == 2  # IRQ_WAKE_THREAD
        self.pop(cpu, FrameState.COMPLETE)

    def raise_softirq(self, cpu: Cpu, record: Interrupt) -> bool:
        """A raise sets one pending bit, so only the first before an entry counts. True if this one does."""
        if not 0 <= record.number < Softirq.VECTORS or self.pending(cpu, record.number).line:
            return False
        pending = self.pending(cpu, record.number)
        pending.line, pending.since = self.line(record), self.machine.now
        return True

    def serve_raise(self, cpu: Cpu, vector: int) -> int:
        """End a vector's raised state. Gives how long it lasted, or -1 if it was not raised."""
        if not 0 <= vector < Softirq.VECTORS or not self.pending(cpu, vector).line:
            return -1
        pending = self.pending(cpu, vector)
        span = cython.cast(cython.pointer[FrameSpan], self.spans.add(pending.line))
        span.line, span.begin, span.end = pending.line, pending.since, self.machine.now
        span.state, span.cpu = FrameState.RAISED, cpu.cpu
        span.self_time = span.thread = span.depth = span.timer = 0
        span.ret, span.raise_latency = Missing.VALUE, -1
        pending.line = 0
        return span.end - span.begin

    def charge_top(self, cpu: Cpu) -> None:
        if cpu.depth:
            top = self.frame(cpu, cpu.depth - 1)
            top.self_time += self.machine.now - top.innermost_since
            top.innermost_since = self.machine.now

    def output(self, frame: Frame, state: int) -> None:
        span = cython.cast(cython.pointer[FrameSpan], self.spans.add(frame.line))
        span[0] = cython.cast(cython.pointer[FrameSpan], frame)[0]
        span.end, span.state = self.machine.now, state

    def pop(self, cpu: Cpu, state: int) -> None:
        self.charge_top(cpu)
        cpu.depth -= 1
        self.output(self.frame(cpu, cpu.depth), state)
        if cpu.depth:
            self.frame(cpu, cpu.depth - 1).innermost_since = self.machine.now

    def cut(self, cpu: Cpu, depth: int) -> bool:
        """End the frames from `depth` up, whose exits never came. True if there were any."""
        found = cpu.depth > depth
        while cpu.depth > depth:
            frame = self.frame(cpu, cpu.depth - 1)
            number = Missing.VALUE if frame.kind == LineKind.HRTIMER else frame.key
            self.machine.report(cpu.cpu, Anomaly.ENTRY_WITHOUT_EXIT, number)
            self.pop(cpu, FrameState.CUT)
        return found

    def reset(self, cpu: Cpu) -> None:
        """The CPU's events stop here, so nothing open can be paired with what comes later."""
        while cpu.depth:
            self.pop(cpu, FrameState.CUT)
        for vector in range(Softirq.VECTORS):
            self.serve_raise(cpu, vector)
        cpu.last_line = cpu.wakes_handler = 0
        for slot in range(2 * self.parked.count):
            frame = cython.cast(cython.pointer[Frame], self.parked.data) + slot
            if frame.line and frame.cpu == cpu.cpu:
                self.output(frame, FrameState.CUT)
                frame.line = 0

    def park(self, cpu: Cpu, thread: int) -> bool:
        """Empty the stack at a switch. True if it held frames that must have lost their exits.

        Under PREEMPT_RT a softirq can be switched out, and then leaves and returns with its thread.
        """
        keep = 0
        while keep < min(cpu.depth, 2) and self.frame(cpu, keep).cpu_state == CpuState.SOFTIRQ:
            keep += 1
        may_be_stale = not self.is_real_time and self.machine.doubts(self.frame(cpu, 0).begin)
        if thread < ThreadId.FIRST or may_be_stale:
            keep = 0
        was_stale = self.cut(cpu, keep)
        if keep:
            self.charge_top(cpu)
            if not self.parking_places.get(thread):
                self.parked.add()
                self.parking_places.put(thread, self.parked.count)
            place = cython.cast(cython.pointer[Frame], self.parked.at(self.parking_places.get(thread) - 1))
            place[1].line = 0
            for depth in range(keep):
                place[depth] = self.frame(cpu, depth)[0]
            cpu.depth = 0
        return was_stale

    def restore(self, cpu: Cpu) -> None:
        """Put back the frames that left with the thread that is now current."""
        slot = self.parking_places.get(cpu.current) if self.parked.count else 0
        if not slot:
            return
        place = cython.cast(cython.pointer[Frame], self.parked.at(slot - 1))
        while cpu.depth < 2 and place[cpu.depth].line:
            frame = self.frame(cpu, cpu.depth)
            frame[0] = place[cpu.depth]
            frame.innermost_since = self.machine.now
            place[cpu.depth].line = 0
            cpu.depth += 1

"""Ties stacks to threads: where each left its CPU, and where it was sampled on one."""

import cython
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.state import Cpu, Grace, Thread
from cython.cimports.analyses.model.records import Kind, Sample
from cython.cimports.analyses.model.tables import Counted, OffCpuSpan, SampleSpan, Status, ThreadId

from analyses.model import tables


class StackTracker:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.absences = Pages(tables.OffCpuSpan.width)
        self.samples = Pages(tables.SampleSpan.width)

    def leave(self, thread: Thread, stack: int) -> None:
        """A switch has just taken the thread off its CPU."""
        if thread.state in (Status.RUNNING, Status.DEAD, Status.UNKNOWN):
            return
        thread.left_at, thread.left_as = self.machine.now, thread.state
        is_early = thread.early_stack and self.machine.now - thread.early_at < Grace.STACK_NS
        thread.stack = thread.early_stack if is_early else max(stack, 0)
        thread.early_stack = 0

    def end_absence(self, thread: Thread, time: int) -> None:
        if (thread.stack or thread.user_stack) and time > thread.left_at:
            span = cython.cast(cython.pointer[OffCpuSpan], self.absences.add(thread.thread))
            span.thread, span.begin, span.end, span.state = thread.thread, thread.left_at, time, thread.left_as
            span.stack, span.user_stack = thread.stack, thread.user_stack
        thread.left_at, thread.stack, thread.user_stack = -1, 0, 0

    def attach(self, cpu: Cpu, record: Sample) -> None:
        """ftrace records a switch's stack while the thread that leaves is still the current one.

        Perfetto takes it with a probe of its own, which may run before ftrace's.
        """
        thread = self.machine.holder(record.tid)
        if record.stack <= 0 or thread.thread < ThreadId.FIRST or thread.cpu != cpu.cpu:
            return
        has_just_left = thread.left_at >= 0 and self.machine.now - thread.left_at < Grace.STACK_NS
        if has_just_left and record.kind == Kind.USER_STACK:
            thread.user_stack = thread.user_stack or record.stack
        elif has_just_left:
            thread.stack = thread.stack or record.stack
        elif record.kind == Kind.SWITCH_STACK and thread.state == Status.RUNNING:
            thread.early_stack, thread.early_at = record.stack, self.machine.now

    def sample(self, cpu: Cpu, record: Sample, line: int) -> None:
        """It goes to the CPU's current thread, since the sample's own tid may be from a PID namespace."""
        if record.stack <= 0 or cpu.current == ThreadId.UNKNOWN or (cpu.current == ThreadId.IDLE and not line):
            return
        span = cython.cast(cython.pointer[SampleSpan], self.samples.add(cpu.current))
        span.thread, span.begin, span.end, span.cpu = cpu.current, self.machine.now, self.machine.now, cpu.cpu
        span.stack, span.period, span.line, span.syscall = record.stack, max(record.period, 1), line, cpu.mode
        is_timed = record.kind == Kind.CLOCK_SAMPLE and record.period > 0
        span.state = Counted.NANOSECONDS if is_timed else Counted.CYCLES

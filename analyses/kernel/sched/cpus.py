"""Follows each CPU's current thread and state, and keeps them in step with the threads' statuses."""

import cython
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.sched.interrupts import Interrupts
from cython.cimports.analyses.kernel.sched.scheduler import Scheduler
from cython.cimports.analyses.kernel.state import Cpu, Grace, Thread
from cython.cimports.analyses.model.tables import Anomaly, CpuSpan, CpuState, DelayEnd, Mode, Status, ThreadId

from analyses.model import tables


def steals(state: int, thread: Thread) -> bool:
    """Whether a CPU in this state keeps its thread from running. Softirqs are ksoftirqd's own work."""
    return state == CpuState.INTERRUPT or (state == CpuState.SOFTIRQ and not thread.runs_softirqs)


class Cpus:
    def __init__(self, machine: Machine, interrupts: Interrupts, scheduler: Scheduler) -> None:
        self.machine = machine
        self.interrupts = interrupts
        self.scheduler = scheduler
        self.spans = Pages(tables.CpuSpan.width)

    def refresh(self, cpu: Cpu) -> None:
        """Start a new span if the CPU's state has changed, and with it start or end a delay."""
        detail = cpu.mode
        if cpu.depth:
            top = self.interrupts.frame(cpu, cpu.depth - 1)
            state, detail = top.cpu_state, top.line
        elif cpu.current == ThreadId.IDLE:
            state = CpuState.IDLE
        elif cpu.mode != Mode.UNKNOWN:
            state = CpuState.USER if cpu.mode == Mode.USER else CpuState.SYSCALL
        else:
            state = CpuState.UNKNOWN if cpu.current == ThreadId.UNKNOWN else CpuState.RUNNING
        if state != cpu.state or detail != cpu.detail or cpu.current != cpu.thread:
            self.end_span(cpu)
            cpu.state, cpu.detail, cpu.thread = state, detail, cpu.current
        if cpu.current >= ThreadId.FIRST:
            thread = self.machine.thread(cpu.current)
            if steals(state, thread):
                if thread.delay_begin < 0:
                    thread.delay_begin = self.machine.now
            elif thread.delay_begin >= 0:
                self.scheduler.end_delay(thread, DelayEnd.RAN, self.machine.now)

    def end_span(self, cpu: Cpu) -> None:
        cpu.end = self.machine.now
        if cpu.end > cpu.begin:
            span = cython.cast(cython.pointer[CpuSpan], self.spans.add(cpu.cpu))
            span.cpu, span.begin, span.end = cpu.cpu, cpu.begin, cpu.end
            span.state, span.thread, span.detail = cpu.state, cpu.thread, cpu.detail
            if cpu.state in (CpuState.IDLE, CpuState.UNKNOWN) and cpu.end - cpu.begin >= Grace.WAKE_NS:
                cpu.had_room = cpu.end
            if cpu.state in (CpuState.SOFTIRQ, CpuState.INTERRUPT) and cpu.thread >= ThreadId.FIRST:
                thread = self.machine.thread(cpu.thread)
                if steals(cpu.state, thread):
                    thread.stolen += cpu.end - cpu.begin
        cpu.begin = cpu.end

    def switch_out(self, cpu: Cpu, thread: Thread, status: int, prio: int) -> None:
        if cpu.current != thread.thread and cpu.current != ThreadId.UNKNOWN:
            self.machine.report(cpu.cpu, Anomaly.SWITCH_FROM_WRONG_THREAD, thread.tid)
            self.retract_thread(cpu)
        if cpu.depth and self.interrupts.park(cpu, cpu.current):
            self.retract_interrupt(cpu)
        self.end_span(cpu)
        cpu.last_line = cpu.wakes_handler = cpu.reason = cpu.spins = 0
        if thread.thread < ThreadId.FIRST:
            return
        if thread.state == Status.RUNNING and thread.cpu != cpu.cpu:
            if thread.begin == self.machine.now:  # a coarse clock put its next switch-in first
                return
            self.machine.report(cpu.cpu, Anomaly.ON_TWO_CPUS, thread.tid)
            self.machine.suspect(thread.cpu, thread.begin)
            self.retract_thread(self.machine.cpu(thread.cpu))
        self.scheduler.switch_out(thread, cpu.cpu, status, prio)

    def switch_in(self, cpu: Cpu, thread: Thread, prio: int, is_recorded: bool) -> None:
        cpu.current = ThreadId.UNKNOWN
        if thread.thread >= ThreadId.FIRST:
            if thread.state == Status.RUNNING:
                self.machine.report(cpu.cpu, Anomaly.ON_TWO_CPUS, thread.tid)
                self.machine.suspect(thread.cpu, thread.begin)
                self.retract_thread(self.machine.cpu(thread.cpu))
            self.scheduler.switch_in(thread, cpu.cpu, prio, is_recorded)
        elif thread.thread == ThreadId.IDLE:
            cpu.went_idle = cpu.had_room = self.machine.now
        cpu.current, cpu.mode = thread.thread, thread.mode
        cpu.switched_at = self.machine.now if is_recorded else -1
        if is_recorded:
            self.interrupts.restore(cpu)
        self.refresh(cpu)

    def set_mode(self, cpu: Cpu, mode: int) -> None:
        """A syscall begins or ends, which proves that a thread's own code is running."""
        if cpu.depth and self.interrupts.cut(cpu, 0):
            self.retract_interrupt(cpu)
        if cpu.current == ThreadId.IDLE:
            self.machine.report(cpu.cpu, Anomaly.SYSCALL_WHILE_IDLE, 0)
            self.miss_switch(cpu)
            self.retract_thread(cpu)
        cpu.mode = mode if cpu.is_covered else Mode.UNKNOWN
        cpu.last_line = cpu.wakes_handler = cpu.reason = cpu.spins = 0
        if cpu.current >= ThreadId.FIRST:
            thread = self.machine.thread(cpu.current)
            thread.mode, thread.made_syscall, thread.awaits_kernel_lock = mode, True, False
        self.refresh(cpu)

    def miss_switch(self, cpu: Cpu) -> None:
        """The CPU's own events show that its thread has changed. That is a loss, unless one is known already."""
        if cpu.switched_at > self.machine.lost_until:
            self.machine.miss(cpu.cpu, cpu.switched_at)

    def retract_interrupt(self, cpu: Cpu) -> None:
        """The interrupt of the open span ended at some unknown time, and so did the delay it caused."""
        cpu.state, cpu.detail = CpuState.UNKNOWN, 0
        self.machine.thread(cpu.thread).delay_begin = -1

    def retract_thread(self, cpu: Cpu) -> None:
        """The current thread left at some unknown time after the open span began."""
        if cpu.current >= ThreadId.FIRST:
            thread = self.machine.thread(cpu.current)
            self.scheduler.become(thread, Status.UNKNOWN, max(cpu.begin, thread.begin))
            self.scheduler.retract(thread)
        cpu.current = cpu.thread = ThreadId.UNKNOWN
        cpu.had_room = self.machine.now
        cpu.state, cpu.detail, cpu.mode = CpuState.UNKNOWN, 0, Mode.UNKNOWN
        self.refresh(cpu)

    def cover(self, cpu: Cpu) -> None:
        if not cpu.is_covered:
            cpu.is_covered = True
            if cpu.is_listed:
                self.machine.blind_cpus -= 1
            self.machine.blind_until = self.machine.now

    def uncover(self, cpu: Cpu) -> None:
        """The CPU's events stop: nothing is known from here on of it, or of the threads last seen on it."""
        self.end_span(cpu)
        self.interrupts.reset(cpu)
        if cpu.is_covered:
            cpu.is_covered = False
            if not self.machine.blind_cpus:
                self.machine.blind_since = self.machine.now
            if cpu.is_listed:
                self.machine.blind_cpus += 1
            for identity in range(ThreadId.FIRST, self.machine.threads.count):
                thread = self.machine.thread(identity)
                is_known = thread.state not in (Status.UNKNOWN, Status.DEAD)
                if thread.cpu == cpu.cpu and is_known and thread.sleeps_on != thread.begin + 1:
                    self.scheduler.lose_sight(thread)
        cpu.current, cpu.mode = ThreadId.UNKNOWN, Mode.UNKNOWN
        self.refresh(cpu)

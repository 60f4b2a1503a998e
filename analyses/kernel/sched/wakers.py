"""Tells why a thread was woken, from what its waker's CPU was doing.

An interrupt handler, a softirq or an IRQ thread is often only a messenger. So each frame carries the news that it
brings, as a reason and a subject, and a softirq takes its news from whatever raised it.
"""

import cython
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.sched.interrupts import Interrupts
from cython.cimports.analyses.kernel.state import Cpu, Frame, Grace, Raise, Thread, Trait, Waker
from cython.cimports.analyses.model.lists import Softirq
from cython.cimports.analyses.model.records import Context, Kind, Missing, Wake
from cython.cimports.analyses.model.tables import CpuState, LineKind, Mode, Reason, Status, ThreadId, WakerFlag
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state
from analyses.model.recording import Family, Recording


def is_input(reason: int) -> bool:
    """News of data, which can be held up on its way to the thread that waits for it."""
    return reason in (Reason.DISK, Reason.NETWORK, Reason.PACKET, Reason.RELAYED, Reason.RETRANSMISSION, Reason.SHAPED)


class Wakers:
    def __init__(self, machine: Machine, interrupts: Interrupts, recording: Recording) -> None:
        self.machine = machine
        self.interrupts = interrupts
        self.waker = Rows(state.Waker.width)
        self.unseen_raise = Rows(state.Raise.width)
        self.has_waking = recording.has(Family.WAKERS)
        self.has_timers = recording.has(Family.TIMERS)
        self.has_raises = recording.has(Family.RAISES)
        self.has_interrupts = recording.has(Family.HARD_IRQS) and recording.has(Family.SOFTIRQS)
        self.has_all_interrupts = self.has_interrupts and (recording.has(Family.VECTORS) or recording.has_ipi_irqs)

    def note_origin(self, cpu: Cpu, vector: int) -> None:
        """Note what raises a softirq now."""
        pending = self.interrupts.pending(cpu, vector)
        pending.reason, pending.subject, pending.due = Reason.INTERRUPT, 0, self.machine.now
        current = self.machine.thread(cpu.current)
        if cpu.depth:
            top = self.interrupts.frame(cpu, cpu.depth - 1)
            if top.kind == LineKind.HARD:
                pending.subject = top.line
            elif top.kind == LineKind.HRTIMER and vector == Softirq.NET_TX:  # qdisc_watchdog
                pending.reason = Reason.SHAPED
            elif top.kind == LineKind.SOFTIRQ and top.key == Softirq.TIMER:
                pending.reason = Reason.RETRANSMISSION
            elif top.kind == LineKind.SOFTIRQ:
                pending.reason, pending.subject = top.origin, top.origin_subject
        elif current.runs_softirqs:
            pending.subject, pending.due = current.last_waker_line, self.called_at(current)
        elif cpu.current >= ThreadId.FIRST and self.machine.may_send(cpu.mode):
            # Loopback and veth deliver a packet in a softirq that the sender raises, and mostly runs, itself.
            pending.reason, pending.subject = Reason.RELAYED, cpu.current

    def called_at(self, messenger: Thread) -> int:
        """When the interrupt came that a handler thread is now serving."""
        has_just_started = self.machine.now - messenger.begin < Grace.WAKE_NS
        return messenger.awake_since if has_just_started and messenger.last_waker_line else self.machine.now

    def note_news(self, cpu: Cpu, frame: Frame) -> None:
        """Give the frame that has just begun the reason for the wake-ups in it."""
        frame.reason, frame.subject, frame.due = Reason.INTERRUPT, frame.line, self.machine.now
        if frame.kind == LineKind.HRTIMER or (not self.has_timers and self.trait_of(frame) == Trait.CLOCK):
            frame.reason = Reason.TIMER
        if frame.kind != LineKind.SOFTIRQ:
            return
        origin = self.interrupts.pending(cpu, frame.key) if frame.raise_latency >= 0 else self.guess_origin(cpu)
        frame.origin, frame.origin_subject, frame.due = origin.reason, origin.subject, origin.due
        if frame.key in (Softirq.TIMER, Softirq.HRTIMER):
            frame.reason = Reason.TIMER
        elif frame.key == Softirq.BLOCK:
            frame.reason, frame.subject = Reason.DISK, 0
        elif frame.key in (Softirq.NET_RX, Softirq.NET_TX):
            frame.reason = Reason.NETWORK if origin.reason == Reason.INTERRUPT else origin.reason
            frame.subject = origin.subject

    def guess_origin(self, cpu: Cpu) -> Raise:
        """With no raise to go by: a softirq follows the handler that raised it, or runs in the syscall that did."""
        origin = cython.cast(cython.pointer[Raise], self.unseen_raise.data)
        origin.reason, origin.subject, origin.due = Reason.INTERRUPT, 0, self.machine.now
        if cpu.last_line and self.interrupts.line_facts(cpu.last_line).kind == LineKind.HARD:
            origin.subject = cpu.last_line
        elif self.has_interrupts and not self.has_raises and not cpu.last_line:
            is_sender = cpu.current >= ThreadId.FIRST and not self.machine.thread(cpu.current).runs_softirqs
            if is_sender and self.machine.may_send(cpu.mode):
                origin.reason, origin.subject = Reason.RELAYED, cpu.current
        return origin

    def deliver(self, cpu: Cpu, reason: int, subject: int) -> None:
        """A request completes or a packet comes in, so the wake-ups that follow in this context are for that."""
        if reason == Reason.PACKET and self.machine.name_traits.get(subject) == Trait.LOOPBACK:
            return
        if not cpu.depth:
            cpu.reason, cpu.subject, cpu.delivered_at = reason, subject, self.machine.now
            return
        top = self.interrupts.frame(cpu, cpu.depth - 1)
        if reason == Reason.DISK or top.reason not in (Reason.RELAYED, Reason.SHAPED):
            top.reason, top.subject = reason, subject

    def reporter(self, cpu: Cpu) -> int:
        """The thread that has done the work which this CPU now reports, or 0 if a device has."""
        if not cpu.depth:
            return 0 if cpu.current < ThreadId.FIRST or self.machine.thread(cpu.current).runs_softirqs else cpu.current
        top = self.interrupts.frame(cpu, cpu.depth - 1)
        return top.origin_subject if top.kind == LineKind.SOFTIRQ and top.origin == Reason.RELAYED else 0

    def unknown(self, cpu: Cpu) -> Waker:
        waker = cython.cast(cython.pointer[Waker], self.waker.data)
        waker.thread = waker.line = waker.subject = waker.flags = 0
        waker.reason, waker.cpu, waker.due = Reason.UNKNOWN, cpu.cpu, -1
        return waker

    def identify(self, cpu: Cpu, record: Wake, woken: Thread) -> Waker:
        """The innermost context on the CPU, unless that context only happened to be there."""
        waker = self.unknown(cpu)
        # Since Linux 3.0 a wake-up from another CPU may be finished, and traced, by an IPI on its target.
        may_be_from_afar = record.kind == Kind.WAKEUP and record.target_cpu == cpu.cpu
        if may_be_from_afar and self.has_waking:
            return waker
        if cpu.depth:
            top = self.interrupts.frame(cpu, cpu.depth - 1)
            if not (may_be_from_afar and self.may_be_ipi(top)):
                return self.of_frame(cpu, top, woken)
        elif cpu.wakes_handler or (cpu.last_line and woken.runs_softirqs):
            # Handler threads and ksoftirqd are woken just after the interrupt's exit event.
            waker.line = waker.subject = cpu.last_line
            waker.reason, cpu.wakes_handler = Reason.INTERRUPT, False
        else:
            self.blame_thread(waker, cpu, record, woken, may_be_from_afar)
        return waker

    def trait_of(self, frame: Frame) -> int:
        name = self.interrupts.line_facts(frame.line).name
        return self.machine.name_traits.get(name) if name > 0 else 0

    def may_be_ipi(self, frame: Frame) -> bool:
        trait = self.trait_of(frame)
        return trait == Trait.IPI or (frame.kind == LineKind.VECTOR and trait != Trait.CLOCK)

    def of_frame(self, cpu: Cpu, top: Frame, woken: Thread) -> Waker:
        waker = self.unknown(cpu)
        waker.line, waker.reason, waker.subject = top.line, top.reason, top.subject
        self.interrupts.line_facts(top.line).wakeups += 1
        if top.timer_owner == woken.thread:
            waker.due, waker.cpu = max(top.due, 0), top.timer_cpu
            if top.cpu_state == CpuState.SOFTIRQ:
                waker.flags = WakerFlag.DEFERRED
        elif is_input(top.reason) and self.machine.thread(cpu.current).runs_softirqs:
            waker.due, waker.flags = top.due, WakerFlag.DEFERRED
        return waker

    def blame_thread(self, waker: Waker, cpu: Cpu, record: Wake, woken: Thread, may_be_from_afar: bool) -> None:
        """No frame is open. The kernel's own tracepoints have flags that tell whether one should be."""
        current = self.machine.thread(cpu.current)
        has_flags = record.context != Missing.VALUE
        if has_flags and record.context & Context.INTERRUPT:
            waker.reason = Reason.UNKNOWN if may_be_from_afar else Reason.INTERRUPT
        elif cpu.current >= ThreadId.FIRST:
            is_sure = has_flags or (self.has_all_interrupts if may_be_from_afar else self.has_interrupts)
            # User code wakes nobody. So it is in a page fault or an unrecorded syscall, or else an interrupt has come.
            is_in_kernel = is_sure and (has_flags or self.has_timers or woken.state == Status.UNINTERRUPTIBLE)
            if cpu.mode != Mode.USER or current.is_exiting or is_in_kernel:
                waker.thread = waker.subject = cpu.current
                waker.reason = Reason.THREAD
                if not is_sure:
                    waker.flags |= WakerFlag.GUESSED
                if current.is_exiting:
                    waker.flags |= WakerFlag.EXITING
        if cpu.reason != Reason.UNKNOWN and self.machine.now - cpu.delivered_at < Grace.WAKE_NS:
            waker.reason, waker.subject = cpu.reason, cpu.subject
            if current.runs_softirqs:
                waker.due, waker.flags = self.called_at(current), WakerFlag.DEFERRED
            elif waker.flags & WakerFlag.GUESSED:
                waker.thread = waker.flags = 0

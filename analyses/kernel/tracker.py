"""Takes records in time order, and hands each record to the trackers that it concerns."""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.kernel.cpus import Cpus
from cython.cimports.analyses.kernel.interrupts import Interrupts
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.merge import Merger
from cython.cimports.analyses.kernel.scheduler import Scheduler
from cython.cimports.analyses.kernel.state import Cpu, Thread, Waker
from cython.cimports.analyses.kernel.timers import Timers
from cython.cimports.analyses.model.records import (
    Birth,
    DumpStatus,
    Interrupt,
    Kind,
    LossMark,
    Missing,
    Named,
    Record,
    Switch,
    Task,
)
from cython.cimports.analyses.model.tables import Change, CpuState, LineKind, Mode, Status, ThreadId, WakerFlag
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state
from analyses.model import lists
from analyses.model.recording import Family, Recording
from analyses.tracers.known import tracer_of
from analyses.tracers.task_states import status_table

_RECORDS_AT_ONCE = 32768


class Tracker:
    def __init__(self, recording: Recording, cpus: list[int], origin: int) -> None:
        """`origin` is the time, on the records' clock, that spans count from."""
        tracer = tracer_of(recording)
        self.origin = origin
        self.machine = Machine(cpus)
        self.interrupts = Interrupts(self.machine, recording.is_real_time)
        self.scheduler = Scheduler(self.machine)
        self.timers = Timers(self.machine, origin, recording.is_monotonic)
        self.cpus = Cpus(self.machine, self.interrupts, self.scheduler)
        self.waker = Rows(state.Waker.width)
        self.disks = Rows(lists.Label.width)
        self.syscalls = Rows(lists.Label.width)
        self.syscalls.count = Mode.FIRST_SYSCALL
        self.syscall_indexes = IntMap()
        self.statuses = Rows(1)
        self.statuses.load(status_table(tracer.statuses(recording)))
        self.has_forks = recording.has(Family.PROCESSES)
        self.has_waking = recording.has(Family.WAKERS)
        self.has_interrupts = recording.has(Family.HARD_IRQS) and recording.has(Family.SOFTIRQS)
        self.has_all_interrupts = self.has_interrupts and recording.has(Family.VECTORS)
        self.has_switched = False
        self.sigreturn_number = -1 if tracer.sigreturn_number is None else tracer.sigreturn_number
        # With only some syscalls recorded, the time between two of them may be spent in others.
        self.mode_after_syscall = Mode.USER if recording.has(Family.SYSCALLS) else Mode.UNKNOWN

    def feed(self, merger: Merger) -> None:
        """Take some of its records: at most until one of its streams needs another batch."""
        most = _RECORDS_AT_ONCE
        self.machine.threads.reserve(2 * most)  # a switch can name two new threads
        self.scheduler.stalls.reserve(self.machine.threads.count, 2 * most)
        with cython.nogil:
            while most and merger.exhausted < 0 and merger.has_records:
                self.dispatch(merger.take())
                most -= 1

    def dispatch(self, record: Record) -> None:
        if not 0 <= record.cpu < Limit.CPUS:
            return
        self.machine.now = max(self.machine.now, record.time - self.origin)
        cpu, kind = self.machine.cpu(record.cpu), record.kind
        if kind == Kind.SYSCALL_ENTRY:
            self.cpus.set_mode(cpu, self.syscall(cython.cast(cython.pointer[Named], record)))
        elif kind == Kind.SYSCALL_EXIT:
            self.cpus.set_mode(cpu, self.mode_after_syscall)
        elif kind == Kind.SWITCH:
            self.switch(cpu, cython.cast(cython.pointer[Switch], record))
        elif kind in (Kind.WAKING, Kind.WAKEUP, Kind.WAKEUP_NEW):
            self.wake(cpu, cython.cast(cython.pointer[Task], record))
        elif kind in (Kind.INTERRUPT_ENTRY, Kind.INTERRUPT_EXIT, Kind.SOFTIRQ_RAISE, Kind.TIMER_START):
            self.interrupt(cpu, cython.cast(cython.pointer[Interrupt], record))
        elif kind in (Kind.MIGRATE, Kind.SET_PRIORITY, Kind.EXEC, Kind.EXIT):
            self.task(cython.cast(cython.pointer[Task], record))
        elif kind == Kind.FORK:
            self.fork(cython.cast(cython.pointer[Birth], record))
        elif kind == Kind.DUMP_THREAD:
            self.dump(cython.cast(cython.pointer[Birth], record))
        elif kind == Kind.COVERAGE_BEGIN:
            self.begin_coverage(cpu, cython.cast(cython.pointer[Switch], record))
        elif kind == Kind.COVERAGE_END:
            self.cpus.uncover(cpu)
        elif kind == Kind.CHANNEL_GAP:
            self.interrupts.reset(cpu)
            cpu.mode = self.machine.thread(cpu.current).mode = Mode.UNKNOWN
            self.cpus.refresh(cpu)
        elif kind == Kind.LOSS:
            end = cython.cast(cython.pointer[LossMark], record).end - self.origin
            self.machine.lost_until = max(self.machine.lost_until, end)
        else:
            self.named(cpu, cython.cast(cython.pointer[Named], record))

    def living(self, tid: int, name: int) -> Thread:
        """The thread that an event shows to be alive under this tid."""
        thread = self.machine.holder(tid)
        if thread.thread == ThreadId.UNKNOWN and tid > 0:
            thread = self.machine.create(tid, 0)
        elif thread.state == Status.DEAD:
            if self.has_forks and not self.machine.doubts(thread.begin):
                # A zombie that sleeps on its way out is reported as dead each time that it does.
                thread.state, thread.died = Status.UNKNOWN, -1
            else:
                thread = self.machine.create(tid, self.machine.now)
        self.machine.rename(thread, name)
        return thread

    def switch(self, cpu: Cpu, record: Switch) -> None:
        if not self.has_switched:  # LTTng turns its probes on one by one, and this one may have come last
            self.has_switched = True
            self.machine.blind_until = self.machine.now
        self.cpus.cover(cpu)
        previous = self.living(record.prev_tid, record.prev_name)
        if record.prev_process > 0:
            previous.process = record.prev_process
        is_listed = 0 <= record.prev_state < self.statuses.count
        status = self.statuses.data[record.prev_state] if is_listed else Status.UNKNOWN
        self.cpus.switch_out(cpu, previous, status, record.prev_prio)
        self.cpus.switch_in(cpu, self.living(record.next_tid, record.next_name), record.next_prio, True)

    def begin_coverage(self, cpu: Cpu, record: Switch) -> None:
        if cpu.is_covered:
            return
        self.cpus.cover(cpu)
        if record.prev_tid >= 0 and self.machine.holder(record.prev_tid).state != Status.RUNNING:
            self.cpus.switch_in(cpu, self.living(record.prev_tid, record.prev_name), record.prev_prio, False)

    def interrupt(self, cpu: Cpu, record: Interrupt) -> None:
        if record.kind == Kind.SOFTIRQ_RAISE:
            self.interrupts.raise_softirq(cpu, record)
        elif record.kind == Kind.TIMER_START:
            self.timers.start(cpu, record)
        elif record.kind == Kind.INTERRUPT_EXIT:
            self.interrupts.leave(cpu, record)
        else:
            if self.interrupts.enter(cpu, record):
                self.cpus.retract_interrupt(cpu)
            if record.line_kind == LineKind.HRTIMER:
                self.timers.expire(self.interrupts.frame(cpu, cpu.depth - 1), record)
        self.cpus.refresh(cpu)

    def wake(self, cpu: Cpu, record: Task) -> None:
        if record.tid <= 0 or record.success == 0:
            return
        thread = self.living(record.tid, record.name)
        waker = self.identify_waker(cpu, record, thread)
        if record.target_cpu == Missing.VALUE:
            self.scheduler.waking(thread, waker, thread.cpu if thread.cpu >= 0 else cpu.cpu)
        elif record.kind == Kind.WAKING:
            self.scheduler.waking(thread, waker, record.target_cpu)
        else:
            self.scheduler.wakeup(thread, waker, record.target_cpu)
        self.scheduler.set_priority(thread, record.prio)

    def identify_waker(self, cpu: Cpu, record: Task, woken: Thread) -> Waker:
        """The innermost context on the CPU, unless that context only happened to be there."""
        waker = cython.cast(cython.pointer[Waker], self.waker.data)
        waker.thread = waker.line = waker.disk = waker.flags = 0
        waker.cpu, waker.deadline = cpu.cpu, -1
        # Since Linux 3.0 a wake-up from another CPU may be finished, and traced, by an IPI on its target.
        may_be_relayed = record.kind == Kind.WAKEUP and record.target_cpu == cpu.cpu
        if may_be_relayed and self.has_waking:
            return waker
        if cpu.depth:
            top = self.interrupts.frame(cpu, cpu.depth - 1)
            if not (may_be_relayed and top.kind == LineKind.VECTOR):
                waker.line, waker.disk = top.line, top.disk
            if top.timer_owner == woken.thread:
                waker.deadline = max(top.deadline, 0)
                waker.flags = WakerFlag.SOFT_TIMER if top.cpu_state == CpuState.SOFTIRQ else 0
        elif cpu.wakes_handler or (cpu.last_line and woken.runs_softirqs):
            # Handler threads and ksoftirqd are woken just after the interrupt's exit event.
            waker.line, cpu.wakes_handler = cpu.last_line, False
        elif cpu.current >= ThreadId.FIRST:
            current = self.machine.thread(cpu.current)
            if cpu.mode == Mode.USER and not current.is_exiting:
                return waker  # user code wakes nobody: this was an interrupt or a trap
            waker.thread = cpu.current
            if not (self.has_all_interrupts if may_be_relayed else self.has_interrupts):
                waker.flags |= WakerFlag.GUESSED
            if current.is_exiting:
                waker.flags |= WakerFlag.EXITING
        return waker

    def task(self, record: Task) -> None:
        if record.kind == Kind.EXEC and record.tid != record.old_tid and min(record.tid, record.old_tid) > 0:
            self.take_leaders_tid(self.machine.holder(record.old_tid), self.machine.holder(record.tid), record.tid)
        if record.tid <= 0 or self.machine.holder(record.tid).state == Status.DEAD:
            return
        thread = self.living(record.tid, record.name)
        if record.kind == Kind.MIGRATE:
            self.scheduler.migrate(thread, record.origin_cpu, record.target_cpu)
        elif record.kind == Kind.EXEC:
            thread.is_kernel, thread.process = False, record.tid
            self.scheduler.note(thread, Change.EXEC, 0, record.filename)
        elif record.kind == Kind.EXIT:
            thread.is_exiting = True
        self.scheduler.set_priority(thread, record.prio)

    def take_leaders_tid(self, caller: Thread, leader: Thread, tid: int) -> None:
        """When a thread other than the leader calls exec, it goes on under the leader's tid."""
        if caller.state == Status.RUNNING:
            self.retire(leader)
            self.machine.assign(caller, tid)
        else:  # it was switched after the kernel swapped the tids, and is followed as the leader already
            self.retire(caller)

    def fork(self, record: Birth) -> None:
        if record.tid <= 0:
            return
        self.retire(self.machine.holder(record.tid))
        parent = self.living(record.parent_tid, Missing.VALUE)
        child = self.machine.create(record.tid, self.machine.now)
        child.parent, child.process = parent.thread, record.process
        child.is_kernel = record.parent_tid == 2  # kthreadd
        self.machine.rename(child, record.name)
        if record.parent_process > 0:
            parent.process = record.parent_process

    def dump(self, record: Birth) -> None:
        """The state dump runs while tracing is live, so it only fills in what no event has told yet."""
        if record.tid <= 0 or self.machine.holder(record.tid).state == Status.DEAD:
            return
        thread = self.living(record.tid, record.name)
        thread.process = record.process
        # A zombie has no address space either, and is listed as a kernel thread for that.
        if record.is_kernel == 1 and record.status != DumpStatus.ZOMBIE:
            thread.is_kernel = True
        if thread.state != Status.UNKNOWN or thread.cpu >= 0:
            return
        if record.status == DumpStatus.WAITING:
            self.scheduler.become(thread, Status.SLEEPING, self.machine.now)
            thread.cpu = record.last_cpu if 0 <= record.last_cpu < Limit.CPUS else -1
        elif record.status == DumpStatus.ZOMBIE:
            self.scheduler.kill(thread)

    def retire(self, thread: Thread) -> None:
        if thread.state == Status.RUNNING:
            self.cpus.retract_thread(self.machine.cpu(thread.cpu))
        if thread.thread >= ThreadId.FIRST:
            self.scheduler.kill(thread)

    def named(self, cpu: Cpu, record: Named) -> None:
        if record.kind == Kind.DISK_DONE and cpu.depth:
            self.interrupts.frame(cpu, cpu.depth - 1).disk = record.number + 1
        elif record.kind == Kind.DUMP_DISK:
            self.disks.append(cython.address(record.number))
        elif record.kind == Kind.PAGE_FAULT and cpu.current >= ThreadId.FIRST:
            self.scheduler.note(self.machine.thread(cpu.current), Change.PAGE_FAULT, 0, 0)
        elif record.kind == Kind.CPU_IDLE and cpu.is_covered and cpu.current == ThreadId.UNKNOWN:
            self.cpus.switch_in(cpu, self.machine.thread(ThreadId.IDLE), Missing.VALUE, False)

    def syscall(self, record: Named) -> int:
        """A small index for a syscall, which the tracer gives either a name or a number."""
        if 0 <= record.number == self.sigreturn_number:
            return self.mode_after_syscall
        key = record.number << 32 ^ record.name
        index = self.syscall_indexes.get(key)
        if not index:
            index = self.syscalls.count
            self.syscalls.append(cython.address(record.number))
            self.syscall_indexes.put(key, index)
        return index

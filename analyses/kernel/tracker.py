"""Takes records in time order, and hands each record to the trackers that it concerns."""

from collections.abc import Mapping

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.kernel.io.calls import Calls
from cython.cimports.analyses.kernel.io.disks import Disks
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.merge import Merger
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.sched.cpus import Cpus
from cython.cimports.analyses.kernel.sched.interrupts import Interrupts
from cython.cimports.analyses.kernel.sched.lives import Lives
from cython.cimports.analyses.kernel.sched.power import Levels
from cython.cimports.analyses.kernel.sched.scheduler import Scheduler
from cython.cimports.analyses.kernel.sched.timers import Timers
from cython.cimports.analyses.kernel.sched.wakers import Wakers
from cython.cimports.analyses.kernel.state import Cpu, Frame, Grace, Run, Stops, Thread, Trait
from cython.cimports.analyses.model.io.syscalls import Use
from cython.cimports.analyses.model.records import (
    Bio,
    Birth,
    BlockEvent,
    Call,
    Contention,
    Context,
    Idle,
    Inode,
    Interrupt,
    Kind,
    LossMark,
    Missing,
    Named,
    Power,
    Record,
    Return,
    Sample,
    Sighting,
    Signal,
    SocketEvent,
    Switch,
    Task,
    Wake,
    Work,
)
from cython.cimports.analyses.model.tables import (
    Change,
    LineKind,
    Mark,
    MarkSpan,
    Mode,
    Priority,
    Reason,
    ReclaimSpan,
    Status,
    ThreadId,
)
from cython.cimports.analyses.native.rows import Rows

from analyses.model import tables
from analyses.model.recording import Recording
from analyses.sources.tracers.known import tracer_of

_RECORDS_AT_ONCE = 32768


def status_table(statuses: Mapping[int, int]) -> Rows:
    """The status for each value of `prev_state`. Values with no meaning stay 0, which is unknown."""
    table = Rows(1, max(statuses) + 1)
    table.count = table.capacity
    for value, status in statuses.items():
        table.data[value] = status
    return table


def look_up(statuses: Rows, prev_state: int) -> int:
    return statuses.data[prev_state] if 0 <= prev_state < statuses.count else Status.UNKNOWN


class Tracker:
    def __init__(self, recording: Recording, cpus: list[int], origin: int) -> None:
        """`origin` is the time, on the records' clock, that spans count from."""
        tracer = tracer_of(recording)
        self.origin = origin
        self.machine = Machine(cpus, tracer.lists_cpus)
        self.interrupts = Interrupts(self.machine, recording.is_real_time)
        self.scheduler = Scheduler(self.machine)
        self.timers = Timers(self.machine, origin, recording.is_monotonic)
        self.cpus = Cpus(self.machine, self.interrupts, self.scheduler)
        self.wakers = Wakers(self.machine, self.interrupts, recording)
        self.disks = Disks(self.machine)
        self.calls = Calls(self.machine, self.cpus, recording)
        self.lives = Lives(self.machine, self.scheduler, self.cpus, self.calls.programs, recording)
        self.frequencies, self.idle_states = Levels(), Levels()
        self.reclaims = Pages(tables.ReclaimSpan.width)
        self.statuses = status_table(tracer.statuses(recording))
        self.other_statuses = status_table(tracer.other_statuses(recording))
        self.is_encoding_swapped = self.is_encoding_borne_out = False
        self.is_shifted = recording.state_encoding == "shifted"

    def feed(self, merger: Merger) -> None:
        """Take some of its records: at most until one of its streams needs another batch."""
        most, threads = _RECORDS_AT_ONCE, self.machine.threads
        room = 2 * Run.RECORDS  # a switch can name two new threads
        threads.reserve(room)
        self.scheduler.askers.reserve(threads.count, threads.capacity - threads.count)
        with cython.nogil:
            while most >= Run.RECORDS and threads.count + room <= threads.capacity and (count := merger.take()):
                for index in range(count):
                    self.dispatch(
                        cython.cast(cython.pointer[Record], cython.cast(cython.size_t, merger.run.data[index]))
                    )
                most -= count

    def dispatch(self, record: Record) -> None:
        if not 0 <= record.cpu < Limit.CPUS:
            return
        self.machine.now = max(self.machine.now, record.time - self.origin)
        cpu, kind = self.machine.cpu(record.cpu), record.kind
        if kind == Kind.SYSCALL_ENTRY:
            self.calls.enter(cpu, cython.cast(cython.pointer[Call], record))
        elif kind == Kind.SYSCALL_EXIT:
            self.calls.leave(cpu, cython.cast(cython.pointer[Return], record))
        elif kind == Kind.SWITCH:
            self.switch(cpu, cython.cast(cython.pointer[Switch], record))
        elif kind in (Kind.WAKING, Kind.WAKEUP, Kind.WAKEUP_NEW):
            self.wake(cpu, cython.cast(cython.pointer[Wake], record))
        elif kind in (Kind.INTERRUPT_ENTRY, Kind.INTERRUPT_EXIT, Kind.SOFTIRQ_RAISE, Kind.TIMER_START):
            self.interrupt(cpu, cython.cast(cython.pointer[Interrupt], record))
        elif kind in (Kind.MIGRATE, Kind.SET_PRIORITY, Kind.EXEC, Kind.EXIT):
            self.lives.task(cython.cast(cython.pointer[Task], record))
        elif kind in (Kind.DISK_INSERT, Kind.DISK_ISSUE, Kind.DISK_REQUEUE, Kind.DISK_DONE):
            disk = self.disks.update(cpu, cython.cast(cython.pointer[BlockEvent], record), self.wakers.reporter(cpu))
            if kind == Kind.DISK_DONE:
                self.wakers.deliver(cpu, Reason.DISK, disk)
        elif kind in (Kind.BIO_QUEUE, Kind.BIO_REMAP):
            self.disks.pass_on(cpu, cython.cast(cython.pointer[Bio], record))
        elif kind in (Kind.FILE_DIRTIED, Kind.FILE_WRITEBACK):
            self.inode(cpu, cython.cast(cython.pointer[Inode], record))
        elif kind in (Kind.RECLAIM_BEGIN, Kind.RECLAIM_END):
            self.reclaim(cpu, cython.cast(cython.pointer[Named], record))
        elif kind == Kind.SIGNAL:
            self.signal(cpu, cython.cast(cython.pointer[Signal], record))
        elif kind in (Kind.CLOCK_SAMPLE, Kind.CYCLES_SAMPLE):
            self.scheduler.stacks.sample(cpu, cython.cast(cython.pointer[Sample], record), self.sampled_line(cpu, kind))
        elif kind in (Kind.KERNEL_STACK, Kind.USER_STACK, Kind.SWITCH_STACK):
            self.scheduler.stacks.attach(cpu, cython.cast(cython.pointer[Sample], record))
        elif kind in (Kind.CPU_IDLE, Kind.CPU_FREQUENCY):
            self.power(cpu, cython.cast(cython.pointer[Power], record))
        elif kind in (Kind.WORK_BEGIN, Kind.WORK_END):
            self.work(cpu, cython.cast(cython.pointer[Work], record))
        elif Kind.SOCKET_STATE <= kind <= Kind.TCP_READ:
            self.calls.channels.update(cpu, cython.cast(cython.pointer[SocketEvent], record))
        elif kind == Kind.SWITCH_IN:
            self.arrive(cpu, cython.cast(cython.pointer[Sighting], record))
        elif kind == Kind.SWITCH_OUT:
            self.depart(cpu, cython.cast(cython.pointer[Sighting], record))
        elif kind == Kind.TIMER_DUE:
            self.fall_due(cpu, cython.cast(cython.pointer[Sighting], record))
        elif kind == Kind.FORK:
            self.lives.fork(cython.cast(cython.pointer[Birth], record))
        elif kind == Kind.DUMP_THREAD:
            self.lives.dump(cython.cast(cython.pointer[Birth], record))
        elif kind == Kind.DESCRIPTION:
            self.lives.describe(cython.cast(cython.pointer[Birth], record))
        elif kind == Kind.COVERAGE_BEGIN:
            self.begin_coverage(cpu, cython.cast(cython.pointer[Switch], record))
        elif kind == Kind.COVERAGE_END:
            self.cpus.uncover(cpu)
            self.idle_states.change(cpu.cpu, -1, self.machine.now)
        elif kind == Kind.SLEEPS_ON:
            self.sleep_on(cython.cast(cython.pointer[Task], record))
        elif kind == Kind.CHANNEL_GAP:
            self.interrupts.reset(cpu)
            cpu.mode = self.machine.thread(cpu.current).mode = Mode.UNKNOWN
            self.cpus.refresh(cpu)
        elif kind == Kind.LOSS:
            end = cython.cast(cython.pointer[LossMark], record).end - self.origin
            self.machine.lost_until = max(self.machine.lost_until, end)
        else:
            self.named(cpu, cython.cast(cython.pointer[Named], record))

    def switch(self, cpu: Cpu, record: Switch) -> None:
        if not self.machine.has_switched:  # LTTng turns its probes on one by one, and this one may have come last
            self.machine.has_switched = True
            self.machine.blind_until = self.machine.now
        cpu.has_switched = True
        self.cpus.cover(cpu)
        if record.prev_tid == Missing.VALUE:  # Perfetto's compact form
            previous = self.machine.thread(cpu.current)
        else:
            # A thread that calls exec takes its dead leader's tid, which may be all that the trace shows of it.
            is_exec = self.machine.holder(record.prev_tid).state == Status.DEAD
            previous = self.lives.living(record.prev_tid, record.prev_name)
            if cpu.current not in (previous.thread, ThreadId.UNKNOWN) and not is_exec:
                self.cpus.miss_switch(cpu)
        if record.prev_process > 0:
            previous.process = record.prev_process
        status = self.status_after(record)
        if status == Status.PREEMPTED and record.prev_prio == Priority.DEADLINE and self.is_yielding(previous):
            status = Status.SLEEPING  # it has finished its job, and gives up the rest of its period
        if (
            self.is_shifted
            and status == Status.PREEMPTED
            and self.machine.name_traits.get(previous.name) == Trait.IDLES
        ):
            status = (
                Status.KERNEL_IDLE if record.next_tid == 0 else Status.UNKNOWN
            )  # that encoding has one value for both
        self.cpus.switch_out(cpu, previous, status, record.prev_prio)
        if previous.thread >= ThreadId.FIRST:
            self.scheduler.stacks.leave(previous, record.stack)
        self.cpus.switch_in(cpu, self.lives.living(record.next_tid, record.next_name), record.next_prio, True)

    def arrive(self, cpu: Cpu, record: Sighting) -> None:
        thread = self.lives.living(record.tid, record.name)
        self.machine.has_switched = True
        self.cpus.cover(cpu)
        if record.tid < 0 or thread.thread == cpu.current:
            return
        self.cpus.switch_out(cpu, self.machine.thread(cpu.current), Status.UNKNOWN, Missing.VALUE)
        self.cpus.switch_in(cpu, thread, record.prio, thread.thread != cpu.announced)
        cpu.announced = ThreadId.UNKNOWN

    def depart(self, cpu: Cpu, record: Sighting) -> None:
        """A sched_switch may have named the next thread, but no record need tell when that one leaves.

        So it is believed to stay only while the thread that it preempted waits.
        """
        thread, status = self.machine.holder(record.tid), record.number
        if record.tid < 0:  # perf no longer knows a thread that has exited
            thread, status = self.machine.thread(cpu.current), Status.DEAD
        elif cpu.current == ThreadId.UNKNOWN:
            thread = self.lives.living(record.tid, record.name)
        elif cpu.current != thread.thread:
            if thread.state == Status.PREEMPTED:
                return
            thread, status, cpu.announced = self.machine.thread(cpu.current), Status.UNKNOWN, cpu.current
        self.cpus.cover(cpu)
        self.cpus.switch_out(cpu, thread, status, record.prio)
        self.cpus.switch_in(cpu, self.machine.thread(ThreadId.UNKNOWN), Missing.VALUE, False)

    def fall_due(self, cpu: Cpu, record: Sighting) -> None:
        thread = self.lives.living(record.tid, record.name)
        if thread.thread >= ThreadId.FIRST:
            if thread.state == Status.UNKNOWN:
                self.scheduler.become(thread, Status.SLEEPING, self.machine.now)
                thread.cpu = cpu.cpu
            thread.is_due, thread.due = True, self.machine.now

    def status_after(self, record: Switch) -> int:
        """Distributions backport encodings, so a version can mislead. But the idle thread is always runnable."""
        status, other = look_up(self.statuses, record.prev_state), look_up(self.other_statuses, record.prev_state)
        if self.is_encoding_swapped:
            status, other = other, status
        is_impossible = status == Status.UNKNOWN or (record.prev_tid == 0 and status != Status.PREEMPTED)
        if is_impossible and other == Status.PREEMPTED:
            if not self.is_encoding_borne_out:
                self.is_encoding_swapped = not self.is_encoding_swapped
            return Status.PREEMPTED
        if record.prev_tid == 0 and status == Status.PREEMPTED and other != status:
            self.is_encoding_borne_out = True
        return status

    def is_yielding(self, thread: Thread) -> bool:
        return self.machine.syscall(thread.mode).use == Use.YIELDS

    def begin_coverage(self, cpu: Cpu, record: Switch) -> None:
        if cpu.is_covered:
            return
        self.cpus.cover(cpu)
        if record.prev_tid < 0:
            return
        self.status_after(record)  # settles the encoding as early as can be
        if self.machine.holder(record.prev_tid).state != Status.RUNNING:
            self.cpus.switch_in(cpu, self.lives.living(record.prev_tid, record.prev_name), record.prev_prio, False)

    def sleep_on(self, record: Task) -> None:
        thread = self.machine.holder(record.tid)
        if thread.state in (Status.SLEEPING, Status.UNINTERRUPTIBLE, Status.KERNEL_IDLE, Status.STOPPED):
            thread.sleeps_on = thread.begin + 1

    def interrupt(self, cpu: Cpu, record: Interrupt) -> None:
        if record.kind == Kind.SOFTIRQ_RAISE:
            if self.interrupts.raise_softirq(cpu, record):
                self.wakers.note_origin(cpu, record.number)
        elif record.kind == Kind.TIMER_START:
            self.timers.start(cpu, record)
        elif record.kind == Kind.INTERRUPT_EXIT:
            self.interrupts.leave(cpu, record)
        else:
            if self.interrupts.enter(cpu, record):
                self.cpus.retract_interrupt(cpu)
            frame = self.interrupts.frame(cpu, cpu.depth - 1)
            self.wakers.note_news(cpu, frame)
            if record.line_kind == LineKind.HRTIMER:
                self.timers.expire(frame, self.interrupts.line_facts(frame.line), record)
                self.begin_period(cpu, frame)
        self.cpus.refresh(cpu)

    def sampled_line(self, cpu: Cpu, kind: int) -> int:
        """A clock takes its samples in a timer interrupt of its own, and hard interrupts do not nest."""
        depth = cpu.depth
        while kind == Kind.CLOCK_SAMPLE and depth and self.interrupts.frame(cpu, depth - 1).kind != LineKind.SOFTIRQ:
            depth -= 1
        return self.interrupts.frame(cpu, depth - 1).line if depth else 0

    def begin_period(self, cpu: Cpu, frame: Frame) -> None:
        """The timer of a deadline thread that has yielded makes it runnable, with no wake-up event."""
        owner = self.machine.thread(frame.timer_owner)
        if owner.state == Status.SLEEPING and owner.prio == Priority.DEADLINE and self.is_yielding(owner):
            self.scheduler.wakeup(owner, self.wakers.of_frame(cpu, frame, owner), owner.cpu)

    def wake(self, cpu: Cpu, record: Wake) -> None:
        if record.tid <= 0 or record.success == 0:
            return
        thread = self.lives.living(record.tid, record.name)
        waker = self.wakers.identify(cpu, record, thread)
        if thread.is_due:
            waker.thread, waker.flags, waker.reason, waker.subject = 0, 0, Reason.TIMER, waker.line
            waker.due, thread.is_due = thread.due, False
        if not cpu.depth and not thread.is_waking:
            self.note_context(cpu, record.context, thread)
        if record.target_cpu == Missing.VALUE:
            self.scheduler.waking(thread, waker, thread.cpu if thread.cpu >= 0 else cpu.cpu)
        elif record.kind == Kind.WAKING:
            self.scheduler.waking(thread, waker, record.target_cpu)
        else:
            self.scheduler.wakeup(thread, waker, record.target_cpu)
        self.scheduler.set_priority(thread, record.prio)

    def note_context(self, cpu: Cpu, context: int, woken: Thread) -> None:
        """The flags of a wake-up outside any frame may be all that shows an interrupt; or else, whom it wakes."""
        if context == Missing.VALUE:
            context = Context.INTERRUPT if woken.runs_softirqs else 0
        since, now = cpu.flagged_at, self.machine.now
        cpu.flagged_at = now if context & Context.INTERRUPT else 0
        if cpu.begin < since < cpu.flagged_at < since + Grace.WAKE_NS and self.scheduler.queues.has_waiters(cpu.cpu):
            span = cython.cast(cython.pointer[MarkSpan], self.calls.marks.add(ThreadId.IDLE))
            span.thread, span.begin, span.end = ThreadId.IDLE, since, now
            span.state, span.number, span.device = Mark.FLAGGED, context, cpu.cpu

    def named(self, cpu: Cpu, record: Named) -> None:
        if record.kind == Kind.PACKET:
            self.wakers.deliver(cpu, Reason.PACKET, max(record.name, 0))
        elif record.kind == Kind.DUMP_DISK:
            self.disks.name(record.number, record.name)
        elif record.kind == Kind.PAGE_FAULT and cpu.current >= ThreadId.FIRST:
            self.scheduler.note(self.machine.thread(cpu.current), Change.PAGE_FAULT, 0, 0)
        elif record.kind == Kind.THAW and cpu.current >= ThreadId.FIRST:
            self.scheduler.note(self.machine.thread(cpu.current), Change.THAW, 0, 0)
        elif record.kind == Kind.RETRANSMISSION:
            self.scheduler.note(self.machine.thread(ThreadId.UNKNOWN), Change.RETRANSMISSION, 0, cpu.cpu)
        elif record.kind in (Kind.LOCK_BEGIN, Kind.LOCK_END):
            self.contend(cpu, record)

    def work(self, cpu: Cpu, record: Work) -> None:
        """From Linux 6.9 a softirq can run work items too. Those are not the interrupted thread's."""
        is_in_interrupt = cpu.depth or (record.context != Missing.VALUE and record.context & Context.INTERRUPT)
        if cpu.current >= ThreadId.FIRST and not is_in_interrupt:
            address = 0 if record.number == Missing.VALUE else record.number
            self.scheduler.note(self.machine.thread(cpu.current), Change.WORK, max(record.name, 0), address)

    def inode(self, cpu: Cpu, record: Inode) -> None:
        if not cpu.depth:
            mark = Mark.DIRTIED if record.kind == Kind.FILE_DIRTIED else Mark.WRITEBACK
            self.calls.mark(cpu.current, mark, record.number, record.device)

    def power(self, cpu: Cpu, record: Power) -> None:
        if record.kind == Kind.CPU_FREQUENCY:
            self.frequencies.change(record.target_cpu, record.level, self.machine.now)
            return
        self.idle_states.change(cpu.cpu, -1 if record.level == Idle.LEFT else record.level, self.machine.now)
        if cpu.is_covered and cpu.current == ThreadId.UNKNOWN:
            self.cpus.switch_in(cpu, self.machine.thread(ThreadId.IDLE), Missing.VALUE, False)

    def contend(self, cpu: Cpu, record: Named) -> None:
        """On its way to sleep on a lock, a thread or an interrupt may spin on others. Each has an end event too."""
        thread = self.machine.thread(cpu.current)
        if record.kind == Kind.LOCK_END:
            if cpu.spins:
                cpu.spins -= 1
            else:
                thread.awaits_kernel_lock = False
        elif record.number & Contention.SPINS and not record.number & Contention.MUTEX:
            cpu.spins += 1
        else:
            thread.awaits_kernel_lock = True

    def reclaim(self, cpu: Cpu, record: Named) -> None:
        if cpu.current < ThreadId.FIRST:
            return
        thread = self.machine.thread(cpu.current)
        if record.kind == Kind.RECLAIM_BEGIN:
            thread.reclaim_begin, thread.reclaim_kind, thread.reclaim_cpu = self.machine.now, record.number, cpu.cpu
            return
        if thread.reclaim_begin > self.machine.lost_until:  # else its own end may have been lost
            span = cython.cast(cython.pointer[ReclaimSpan], self.reclaims.add(thread.thread))
            span.thread, span.begin, span.end = thread.thread, thread.reclaim_begin, self.machine.now
            span.state, span.cpu = thread.reclaim_kind, thread.reclaim_cpu
        thread.reclaim_begin = -1

    def signal(self, cpu: Cpu, record: Signal) -> None:
        if Stops.FIRST <= record.number <= Stops.LAST and record.tid > 0:
            is_by_thread = not cpu.depth and cpu.current >= ThreadId.FIRST
            self.lives.living(record.tid, Missing.VALUE).stopper = cpu.current if is_by_thread else ThreadId.UNKNOWN

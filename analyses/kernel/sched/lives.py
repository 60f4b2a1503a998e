"""Which thread a tid stands for: forks, execs and exits, and the threads that were there before the trace began."""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.kernel.io.programs import Programs
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.sched.cpus import Cpus
from cython.cimports.analyses.kernel.sched.scheduler import Scheduler
from cython.cimports.analyses.kernel.state import Thread
from cython.cimports.analyses.model.lists import Label
from cython.cimports.analyses.model.records import Birth, DumpStatus, Kind, Missing, Task
from cython.cimports.analyses.model.tables import Change, Flag, Status, ThreadId
from cython.cimports.analyses.native.rows import Rows

from analyses.model import lists
from analyses.model.recording import Family, Recording


class Lives:
    def __init__(
        self, machine: Machine, scheduler: Scheduler, cpus: Cpus, programs: Programs, recording: Recording
    ) -> None:
        self.machine, self.scheduler, self.cpus, self.programs = machine, scheduler, cpus, programs
        self.has_forks = recording.has(Family.PROCESSES)
        self.resting_leaders = Rows(lists.Label.width)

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
        if name != thread.name or thread.exec_at:
            self.machine.rename(thread, name)
        return thread

    def task(self, record: Task) -> None:
        if record.kind == Kind.EXEC and record.tid != record.old_tid and min(record.tid, record.old_tid) > 0:
            self.take_leaders_tid(self.machine.holder(record.old_tid), self.machine.holder(record.tid), record.tid)
        if record.tid <= 0 or self.machine.holder(record.tid).state == Status.DEAD:
            return
        thread = self.living(record.tid, record.name)
        if record.kind == Kind.MIGRATE:
            self.scheduler.migrate(thread, record.origin_cpu, record.target_cpu)
        elif record.kind == Kind.EXEC:
            thread.is_kernel, thread.process, thread.exec_at = False, record.tid, self.machine.now
            thread.flags |= Flag.EXECED
            thread.has_execed = True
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
        self.programs.fork(parent, child)
        child.is_kernel = record.parent_tid == 2  # kthreadd
        self.machine.rename(child, record.name)
        if record.parent_process > 0:
            parent.process = record.parent_process

    def dump(self, record: Birth) -> None:
        """The state dump runs while tracing is live, so it only fills in what no event has told yet."""
        if record.tid <= 0 or self.machine.holder(record.tid).state == Status.DEAD:
            return
        thread = self.living(record.tid, record.name)
        thread.process, thread.parent_process = record.process, record.parent_process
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

    def describe(self, record: Birth) -> None:
        """Fill in what no event has told. A thread that no event named is left out, but may name its process."""
        thread = self.machine.holder(record.tid)
        if thread.thread < ThreadId.FIRST:
            if 0 < record.tid == record.process and record.name > 0:
                label = cython.cast(cython.pointer[Label], self.resting_leaders.add())
                label.number, label.name = record.tid, record.name
            return
        if not thread.name:
            self.machine.rename(thread, record.name)
        if thread.process <= 0 < record.process:
            thread.process = record.process
        if record.is_kernel == 1:
            thread.is_kernel = True

    def retire(self, thread: Thread) -> None:
        if thread.state == Status.RUNNING:
            self.cpus.retract_thread(self.machine.cpu(thread.cpu))
        if thread.thread >= ThreadId.FIRST:
            self.scheduler.kill(thread)

"""What all trackers share: the time, the CPUs, the threads' identities, and how far to trust them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import cython
import numpy as np
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.state import Cpu, Hole, Holes, Thread, Trait
from cython.cimports.analyses.model.io.syscalls import Sends, Syscall
from cython.cimports.analyses.model.lists import Rename
from cython.cimports.analyses.model.records import Missing
from cython.cimports.analyses.model.tables import AnomalySpan, Mode, ThreadId
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state
from analyses.kernel.traits import trait_of
from analyses.model import lists, tables
from analyses.model.io import syscalls

_MEANINGS = np.array([syscall.values() for syscall in syscalls.SYSCALLS], np.int64)


class Machine:
    def __init__(self, cpus: list[int], lists_cpus: bool) -> None:
        self.now = 0
        self.lists_cpus, self.counts_losses = lists_cpus, True
        self.gaps = Rows(state.Hole.width)
        self.cpus = Rows(state.Cpu.width, Limit.CPUS)
        self.cpus.count = Limit.CPUS
        self.threads = Rows(state.Thread.width)
        self.renames = Rows(lists.Rename.width)
        self.anomalies = Pages(tables.AnomalySpan.width)
        self.by_tid = IntMap()
        self.name_traits = IntMap()
        self.meanings, self.name_meanings, self.mode_meanings = Rows(syscalls.Syscall.width), IntMap(), Rows(1)
        self.meanings.load(_MEANINGS)
        self.mode_meanings.count = Mode.FIRST_SYSCALL
        self.mode_meanings.data[Mode.UNKNOWN] = syscalls.UNNAMED
        self.has_switched = False
        self.blind_cpus = len(cpus)
        self.blind_since = self.contradictions = 0
        self.blind_until = self.lost_until = -1
        for number in range(Limit.CPUS):
            self.cpu(number).cpu = number
        for number in cpus:
            if not 0 <= number < Limit.CPUS:
                raise ValueError(f"no such CPU: {number}")
            self.cpu(number).is_listed = True
        self.create(Missing.VALUE, 0)  # ThreadId.UNKNOWN
        self.create(0, 0)  # ThreadId.IDLE

    def learn_name(self, number: int, name: str) -> None:
        if trait := trait_of(name):
            self.name_traits.put(number, trait)
        if row := syscalls.row_of(name):
            self.name_meanings.put(number, row)

    if TYPE_CHECKING:  # in the .pxd, so that other modules can inline them
        cpu: Callable[[int], Cpu]
        thread: Callable[[int], Thread]
        holder: Callable[[int], Thread]
        syscall: Callable[[int], Syscall]
        doubts: Callable[[int], bool]

    def follows(self, number: int) -> bool:
        """Whether the trace would show that CPU taking a thread. An isolated CPU may have no event for long."""
        if not 0 <= number < Limit.CPUS:
            return False
        cpu = self.cpu(number)
        if self.lists_cpus:
            self.need(number)
        if cpu.is_covered and self.has_switched and not cpu.has_switched:
            return True
        return cpu.current != ThreadId.UNKNOWN

    def need(self, number: int) -> None:
        """That CPU must have events. Where a silent one leaves no stream, it takes a thread that is sent there."""
        if not 0 <= number < Limit.CPUS or self.cpu(number).is_needed:
            return
        cpu = self.cpu(number)
        cpu.is_needed, cpu.needed_since = True, self.now
        if not cpu.is_listed:
            self.blind_cpus += 1
            self.blind_since = 0

    def miss(self, number: int, since: int) -> None:
        """Some of that CPU's events between `since` and now are not in the trace."""
        cpu = self.cpu(number)
        if cpu.gap:
            gap = cython.cast(cython.pointer[Hole], self.gaps.at(cpu.gap - 1))
            if since <= gap.end or self.gaps.count >= Holes.MOST:
                gap.begin, gap.end = min(gap.begin, since), self.now
                return
        gap = cython.cast(cython.pointer[Hole], self.gaps.add())
        gap.cpu, gap.begin, gap.end = number, since, self.now
        cpu.gap = self.gaps.count

    def suspect(self, number: int, since: int) -> None:
        """The events of two CPUs disagree, as they can when clocks differ.

        A tracer's count of losses is believed, until that has happened too often: a filter drops events uncounted.
        """
        if self.doubts(since) or not 0 <= number < Limit.CPUS:
            return
        self.contradictions += 1
        if not self.counts_losses or self.contradictions > Holes.EXCUSED:
            self.miss(number, since)

    def may_send(self, mode: int) -> bool:
        return self.syscall(mode).sends != Sends.NO

    def sure_until(self, since: int) -> int:
        """A time up to which no event after `since` is missing."""
        if self.blind_until > since or self.lost_until >= since:
            return since
        return max(self.blind_since, since) if self.blind_cpus else self.now

    def report(self, cpu: int, anomaly: int, number: int) -> None:
        row = cython.cast(cython.pointer[AnomalySpan], self.anomalies.add(cpu))
        row.cpu, row.begin, row.end, row.state, row.number = cpu, self.now, self.now, anomaly, number

    def create(self, tid: int, born: int) -> Thread:
        """A new identity, since the kernel reuses tids. The caller has reserved its row."""
        identity = self.threads.count
        thread = cython.cast(cython.pointer[Thread], self.threads.add())
        thread.thread = identity
        thread.born = thread.begin = born
        thread.cpu = thread.waker_cpu = thread.queue = thread.died = thread.delay_begin = thread.reclaim_begin = -1
        thread.left_at = thread.descriptor = -1
        thread.prio = thread.process = thread.parent_process = Missing.VALUE
        self.assign(thread, tid)
        return thread

    def assign(self, thread: Thread, tid: int) -> None:
        thread.tid = tid
        if tid >= 0:
            self.by_tid.put(tid, thread.thread)

    def rename(self, thread: Thread, name: int) -> None:
        """An event gives the thread's name. Exec renames it with no event, so a new name dates from there."""
        if name <= 0:
            return
        if name != thread.name and thread.thread >= ThreadId.FIRST:
            thread.name = name
            if self.name_traits.get(name) == Trait.RUNS_SOFTIRQS and not thread.made_syscall:
                thread.runs_softirqs = True
            row = cython.cast(cython.pointer[Rename], self.renames.add())
            row.thread, row.time, row.name = thread.thread, thread.exec_at or self.now, name
        thread.exec_at = 0

"""Follows each hrtimer from its start to its expiry, to learn whose it is and when it was due."""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.state import Batch, ClockOffset, Clocks, Cpu, Frame, Timer
from cython.cimports.analyses.model.lists import Line
from cython.cimports.analyses.model.records import Interrupt, Missing
from cython.cimports.analyses.model.tables import ThreadId
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state


def distance(first: int, second: int) -> int:
    return max(first - second, second - first)


class Timers:
    def __init__(self, machine: Machine, origin: int, is_monotonic: bool) -> None:
        """`origin` is time 0 on the trace's clock, which is CLOCK_MONOTONIC if `is_monotonic`."""
        self.machine = machine
        self.origin = origin
        self.is_monotonic = is_monotonic
        self.timers = Rows(state.Timer.width)
        self.slots = IntMap()
        self.batches = Rows(state.Batch.width, Limit.CPUS)
        self.offsets = Rows(state.ClockOffset.width, Clocks.OFFSETS)
        self.offsets_seen = 0

    def slot(self, address: int) -> int:
        """The timer's number, counting from 1."""
        if not self.slots.get(address):
            self.timers.add()
            self.slots.put(address, self.timers.count)
        return self.slots.get(address)

    def start(self, cpu: Cpu, record: Interrupt) -> None:
        slot = self.slot(record.timer)
        timer = cython.cast(cython.pointer[Timer], self.timers.at(slot - 1))
        if timer.owner and timer.owner != cpu.current and timer.expires == record.timer_time:
            timer.was_moved = True  # a CPU went offline, and its pending timers are queued again on another
            return
        is_own = cpu.depth == 0 and record.timer_time != Missing.VALUE
        timer.owner = cpu.current if is_own else ThreadId.UNKNOWN
        timer.started, timer.expires = self.machine.now, record.timer_time
        timer.cpu, timer.was_moved = cpu.cpu, False

    def expire(self, frame: Frame, line: Line, record: Interrupt) -> None:
        """Give the callback's frame the timer's owner and its deadline in trace time."""
        offset, now = self.clock_offset(record), self.machine.now
        is_foreign = offset != -self.origin and record.timer_time != Missing.VALUE
        offset_since = self.first_seen(offset) if is_foreign else 0
        if record.timer == Missing.VALUE or record.timer_time == Missing.VALUE:
            return
        frame.timer = self.slot(record.timer)
        timer = cython.cast(cython.pointer[Timer], self.timers.at(frame.timer - 1))
        if timer.expired and (not line.shortest_period or now - timer.expired < line.shortest_period):
            line.shortest_period = max(now - timer.expired, 1)
        due = timer.expires + offset
        may_have_jumped = offset_since > timer.started and (due < timer.started or self.replaces_another(offset))
        if timer.started > self.machine.lost_until and not may_have_jumped:  # a loss may hide a later start
            frame.timer_owner, frame.due = timer.owner, due
            frame.timer_cpu = timer.cpu if timer.was_moved else frame.cpu
        timer.owner, timer.expired = ThreadId.UNKNOWN, now

    def clock_offset(self, record: Interrupt) -> int:
        """What to add to a time on this timer's clock to get trace time.

        The kernel reads `now` once for a batch of timers, so it is freshest at the batch's first expiry.
        """
        batch = cython.cast(cython.pointer[Batch], self.batches.at(record.cpu))
        if batch.now != record.timer_time:
            batch.now, batch.first_seen = record.timer_time, self.machine.now
        age = batch.first_seen + self.origin - record.timer_time
        if self.is_monotonic and -1_000_000 < age < 100_000_000:  # the timer is on the trace's own clock
            return -self.origin
        return batch.first_seen - record.timer_time

    def first_seen(self, offset: int) -> int:
        """Since when some clock has had this offset. Setting the time, or a suspend, gives a clock a new one."""
        known = cython.cast(cython.pointer[ClockOffset], self.offsets.data)
        for index in range(min(self.offsets_seen, Clocks.OFFSETS)):
            if distance(known[index].offset, offset) < Clocks.JUMP_NS:
                known[index].offset = offset  # clocks drift
                return known[index].since
        new = known + self.offsets_seen % Clocks.OFFSETS
        new.offset, new.since = offset, self.machine.now
        self.offsets_seen += 1
        return new.since

    def replaces_another(self, offset: int) -> bool:
        """Whether what may be the same clock had another offset before."""
        known = cython.cast(cython.pointer[ClockOffset], self.offsets.data)
        for index in range(min(self.offsets_seen, Clocks.OFFSETS)):
            if Clocks.JUMP_NS <= distance(known[index].offset, offset) < Clocks.SAME_EPOCH_NS:
                return True
        return False

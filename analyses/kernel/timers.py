"""Follows each hrtimer from its start to its expiry, to learn whose it is and when it was due."""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.state import Cpu, Frame, Timer
from cython.cimports.analyses.model.records import Interrupt, Missing
from cython.cimports.analyses.model.tables import ThreadId
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state


class Timers:
    def __init__(self, machine: Machine, origin: int, is_monotonic: bool) -> None:
        """`origin` is time 0 on the trace's clock, which is CLOCK_MONOTONIC if `is_monotonic`."""
        self.machine = machine
        self.origin = origin
        self.is_monotonic = is_monotonic
        self.timers = Rows(state.Timer.width)
        self.slots = IntMap()
        self.batches = Rows(2, Limit.CPUS)  # per CPU: the latest `now`, and when it was first seen

    def start(self, cpu: Cpu, record: Interrupt) -> None:
        slot = self.slots.get(record.timer)
        if not slot:
            self.timers.add()
            slot = self.timers.count
            self.slots.put(record.timer, slot)
        timer = cython.cast(cython.pointer[Timer], self.timers.at(slot - 1))
        is_own = cpu.depth == 0 and record.timer_time != Missing.VALUE
        timer.owner = cpu.current if is_own else ThreadId.UNKNOWN
        timer.started = self.machine.now
        timer.expires = record.timer_time

    def expire(self, frame: Frame, record: Interrupt) -> None:
        """Give the callback's frame the timer's owner and its deadline in trace time."""
        offset = self.clock_offset(record)
        slot = self.slots.get(record.timer)
        if not slot or record.timer_time == Missing.VALUE:
            return
        timer = cython.cast(cython.pointer[Timer], self.timers.at(slot - 1))
        if timer.started > self.machine.lost_until:  # else a later start may have been lost
            frame.timer_owner = timer.owner
            frame.deadline = timer.expires + offset
        timer.owner = ThreadId.UNKNOWN

    def clock_offset(self, record: Interrupt) -> int:
        """What to add to a time on this timer's clock to get trace time.

        The kernel reads `now` once for a batch of timers, so it is freshest at the batch's first expiry.
        """
        batch = self.batches.at(record.cpu)
        if batch[0] != record.timer_time:
            batch[0], batch[1] = record.timer_time, self.machine.now
        age = batch[1] + self.origin - record.timer_time
        if self.is_monotonic and -1_000_000 < age < 100_000_000:  # the timer is on the trace's own clock
            return -self.origin
        return batch[1] - record.timer_time

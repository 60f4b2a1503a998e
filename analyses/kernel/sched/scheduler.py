"""Follows each thread's status through switches, wake-ups and migrations, and times its delays.

A span is output only when it ends. Until then, a later event can still correct or retract it.
"""

import cython
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.sched.askers import Askers
from cython.cimports.analyses.kernel.sched.queues import Queues
from cython.cimports.analyses.kernel.sched.stacks import StackTracker
from cython.cimports.analyses.kernel.state import Grace, Thread, Waker
from cython.cimports.analyses.model.records import Missing
from cython.cimports.analyses.model.tables import (
    Anomaly,
    Change,
    ChangeSpan,
    DelayEnd,
    DelaySpan,
    Flag,
    Reason,
    Status,
    ThreadSpan,
    WakerFlag,
)

from analyses.model import tables


def is_waiting(thread: Thread) -> bool:
    return thread.state in (Status.WOKEN, Status.PREEMPTED)


def is_blocked(thread: Thread) -> bool:
    return thread.state in (Status.SLEEPING, Status.UNINTERRUPTIBLE, Status.KERNEL_IDLE, Status.STOPPED)


def set_waker(thread: Thread, waker: Waker) -> None:
    thread.waker, thread.waker_line, thread.waker_cpu = waker.thread, waker.line, waker.cpu
    thread.reason, thread.subject, thread.waker_flags = waker.reason, waker.subject, waker.flags


def clear_waker(thread: Thread) -> None:
    thread.waker = thread.waker_line = thread.reason = thread.subject = thread.waker_flags = thread.overdue = 0
    thread.waker_cpu = -1
    thread.is_waking = False


def mark_unseen_wait(thread: Thread) -> None:
    thread.flags = Flag.UNSEEN_WAIT
    thread.unseen_waits += 1


class Scheduler:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.queues = Queues()
        self.askers = Askers()
        self.stacks = StackTracker(machine)
        self.spans = Pages(tables.ThreadSpan.width)
        self.delays = Pages(tables.DelaySpan.width)
        self.changes = Pages(tables.ChangeSpan.width)
        self.longest_unchosen = 0  # of the programs' waits that have ended. The flight recorder clears it

    def become(self, thread: Thread, status: int, time: int) -> None:
        """End the open span at `time`, and open one with a new status."""
        if time > thread.begin or thread.flags & (Flag.SWITCHED_IN | Flag.SERVED):  # these count, however short
            span = cython.cast(cython.pointer[ThreadSpan], self.spans.add(thread.thread))
            span[0] = cython.cast(cython.pointer[ThreadSpan], thread)[0]
            span.end = time
        if status in (Status.RUNNING, Status.UNKNOWN, Status.DEAD):
            self.stacks.end_absence(thread, time)
        thread.begin, thread.state, thread.syscall = time, status, thread.mode
        thread.flags = thread.stolen = 0

    def switch_out(self, thread: Thread, cpu: int, status: int, prio: int) -> None:
        if thread.state != Status.RUNNING:
            self.retract(thread)
        elif thread.prio == Missing.VALUE:  # it has run since before the trace began
            thread.prio = prio
        self.become(thread, status, self.machine.now)
        self.set_priority(thread, prio)
        thread.cpu = cpu
        if not thread.is_waking:
            clear_waker(thread)
        if status == Status.PREEMPTED:
            self.queues.move(thread, cpu, self.machine.now)
            if thread.delay_begin < 0:
                thread.delay_begin = self.machine.now
        else:
            self.end_delay(thread, DelayEnd.RAN, self.machine.now)
            self.note_sleep(thread)

    def note_sleep(self, thread: Thread) -> None:
        """Note what led to the span that a switch has just opened."""
        if thread.awaits_kernel_lock and is_blocked(thread):
            thread.flags |= Flag.KERNEL_LOCK
        if thread.state == Status.DEAD:
            thread.died = self.machine.now
        elif thread.state == Status.STOPPED:
            thread.reason, thread.subject = Reason.CONTINUED, self.stopper_of(thread)
        elif thread.state == Status.SLEEPING:
            if thread.has_sent:
                thread.flags |= Flag.SENT
            if thread.takes_lock:
                thread.flags |= Flag.LOCK
            thread.has_sent = thread.was_refused = False

    def stopper_of(self, thread: Thread) -> int:
        """A signal to a process names one of its threads, mostly the leader, and stops them all."""
        if thread.stopper or thread.process <= 0:
            return thread.stopper
        return self.machine.holder(thread.process).stopper

    def switch_in(self, thread: Thread, cpu: int, prio: int, is_recorded: bool) -> None:
        if not is_recorded:
            self.retract(thread)
        elif thread.is_waking and is_blocked(thread) and not self.is_stale(thread):
            self.wake_at_switch_out(thread)
        elif is_waiting(thread) and thread.queue != cpu and not thread.is_waking:
            thread.flags |= Flag.STRAYED
            self.note(thread, Change.STRAY, thread.queue, cpu)
            if self.machine.doubts(thread.begin):
                self.retract(thread)
        if is_waiting(thread) and self.must_have_run(thread):
            self.forget(thread)
        if is_waiting(thread):
            self.check_passed_over(thread)
            thread.flags |= Flag.SERVED
            thread.cpu = cpu
            self.queues.move(thread, -1, self.machine.now)
        self.become(thread, Status.RUNNING, self.machine.now)
        self.set_priority(thread, prio)
        thread.cpu = cpu
        thread.flags = Flag.SWITCHED_IN if is_recorded else 0
        clear_waker(thread)

    def waking(self, thread: Thread, waker: Waker, target: int) -> None:
        """sched_waking: in the waker's context, and before a CPU is chosen."""
        if thread.state == Status.RUNNING:  # either it never sleeps, or the wake-up ends after it has left
            set_waker(thread, waker)
            thread.is_waking = True
            return
        self.check_last_cpu(thread, target)
        if self.wake(thread, waker, target):
            thread.is_waking = True

    def wakeup(self, thread: Thread, waker: Waker, target: int) -> None:
        """sched_wakeup: the thread is now on the run queue of `target`."""
        self.machine.need(target)
        if thread.state == Status.RUNNING:
            clear_waker(thread)
        elif thread.is_waking and thread.state != Status.UNKNOWN and not self.is_stale(thread):
            if thread.state != Status.WOKEN:
                self.wake_at_switch_out(thread)
            self.place(thread, target)
        else:
            self.wake(thread, waker, target)
        thread.is_waking = False

    def wake(self, thread: Thread, waker: Waker, target: int) -> bool:
        """Start a wait for a CPU, unless one is under way. True if it did."""
        now = self.machine.now
        if is_waiting(thread):
            # Preemption can strike just before a sleep, so waking a preempted thread is no contradiction.
            # One that was woken must have run to sleep again, though the CPUs' clocks may differ a little.
            has_slept = thread.state == Status.WOKEN and now - thread.begin >= Grace.WAKE_NS
            has_moved = target != thread.queue and not thread.is_waking
            if not has_slept and not has_moved and not self.machine.doubts(thread.begin):
                return False
            self.retract(thread)
        self.end_sleep(thread, waker)
        is_followed = self.machine.follows(target)
        self.become(thread, Status.WOKEN if is_followed else Status.UNKNOWN, now)
        if is_followed:
            thread.delay_begin = now - thread.overdue
            self.queues.move(thread, target, now)
        elif self.machine.has_switched:
            mark_unseen_wait(thread)
        return is_followed

    def end_sleep(self, thread: Thread, waker: Waker) -> None:
        """Note on the open span why it ends."""
        stopper, now = thread.subject, self.machine.now
        if thread.made_syscall and (
            thread.state in (Status.UNINTERRUPTIBLE, Status.STOPPED) or thread.flags & Flag.LOCK
        ):
            self.longest_unchosen = max(self.longest_unchosen, now - thread.begin)
        clear_waker(thread)
        set_waker(thread, waker)
        if is_blocked(thread) and waker.due >= 0:
            thread.overdue = max(now - max(waker.due, thread.begin), 0)
        source = waker.subject if waker.reason in (Reason.THREAD, Reason.RELAYED) else 0
        if source:
            sender = self.machine.thread(source)
            sender.has_sent, sender.woke = True, sender.woke or thread.thread
            if self.askers.answers(source, thread):
                thread.waker_flags |= WakerFlag.ANSWER
        self.askers.wake(thread, source, now)
        thread.last_waker_line = waker.line
        if thread.state == Status.SLEEPING:
            thread.last_reason = waker.reason
        if thread.state == Status.STOPPED:
            thread.reason, thread.subject, thread.stopper = Reason.CONTINUED, stopper, 0

    def wake_at_switch_out(self, thread: Thread) -> None:
        """The thread was woken before it had left its CPU, so the open span was never a sleep.

        Before Linux 5.18 such a switch could even report the thread as runnable.
        """
        thread.state = Status.WOKEN
        if thread.delay_begin < 0:
            thread.delay_begin = thread.begin

    def is_stale(self, thread: Thread) -> bool:
        """Whether the wake-up under way may have ended unseen, so that an event now belongs to a later one."""
        return self.machine.now - thread.begin >= Grace.WAKE_NS and self.machine.doubts(thread.begin)

    def must_have_run(self, thread: Thread) -> bool:
        """Whether its CPU had room for the waiting thread. If events are missing, they explain that best."""
        if thread.queue < 0 or not self.machine.doubts(thread.begin):
            return False
        return self.machine.cpu(thread.queue).had_room >= thread.begin + Grace.WAKE_NS

    def check_last_cpu(self, thread: Thread, cpu: int) -> None:
        """A sleeper that last ran on another CPU than we saw it on has been awake in between."""
        if thread.cpu >= 0 or thread.flags & Flag.UNSEEN_WAIT:  # else it may have left that CPU before the trace
            self.machine.need(cpu)
        if is_blocked(thread) and thread.cpu >= 0 and thread.cpu != cpu:
            self.machine.follows(cpu)
            if self.machine.doubts(thread.begin):
                self.retract(thread)

    def place(self, thread: Thread, cpu: int) -> None:
        if self.machine.follows(cpu):
            self.queues.move(thread, cpu, self.machine.now)
        else:
            self.lose_sight(thread)
            mark_unseen_wait(thread)

    def migrate(self, thread: Thread, origin: int, target: int) -> None:
        if origin == target:  # old kernels trace every choice of CPU
            return
        is_queued = is_waiting(thread) and not thread.is_waking
        is_wake = is_blocked(thread) or (is_waiting(thread) and thread.is_waking)
        self.note(thread, Change.WAKE_MOVE if is_wake else Change.MOVE, origin, target)
        self.machine.follows(origin)
        self.machine.need(target)
        if not thread.flags & Flag.UNSEEN_WAIT:  # else this may belong to the wake-up that named the origin
            self.check_last_cpu(thread, origin)
        if is_queued and origin != thread.queue:
            self.retract(thread)
        elif is_waiting(thread) and self.must_have_run(thread):
            self.forget(thread)
        elif is_waiting(thread):
            self.check_passed_over(thread)
            if is_queued:
                thread.flags |= Flag.MOVED
            self.place(thread, target)

    def check_passed_over(self, thread: Thread) -> None:
        """A CPU that goes idle while a thread that it preempted still waits is not allowed to run it."""
        if thread.state != Status.PREEMPTED or thread.flags & Flag.MOVED or thread.queue < 0:
            return
        if self.machine.cpu(thread.queue).went_idle >= thread.begin:
            thread.flags |= Flag.PASSED_OVER

    def set_priority(self, thread: Thread, prio: int) -> None:
        if prio != Missing.VALUE and prio != thread.prio:
            if thread.prio != Missing.VALUE:
                self.note(thread, Change.PRIORITY, thread.prio, prio)
            thread.prio = prio

    def note(self, thread: Thread, change: int, old: int, new: int) -> None:
        span = cython.cast(cython.pointer[ChangeSpan], self.changes.add(thread.thread))
        span.thread, span.begin, span.end = thread.thread, self.machine.now, self.machine.now
        span.state, span.old, span.new = change, old, new

    def end_delay(self, thread: Thread, end: int, time: int) -> None:
        if 0 <= thread.delay_begin < time:
            span = cython.cast(cython.pointer[DelaySpan], self.delays.add(thread.thread))
            span.thread, span.begin, span.end = thread.thread, thread.delay_begin, time
            span.state, span.cpu, span.prio = end, thread.cpu, thread.prio
            self.longest_unchosen = max(self.longest_unchosen, time - thread.delay_begin)
        thread.delay_begin = -1

    def retract(self, thread: Thread) -> None:
        """An event shows that the open span cannot have lasted until now. When it ended is unknown."""
        if is_waiting(thread):
            self.machine.report(thread.cpu, Anomaly.MISSED_RUN, thread.tid)
            self.machine.suspect(thread.queue, thread.begin)
        self.forget(thread)

    def forget(self, thread: Thread) -> None:
        """Make the open span unknown, from its beginning."""
        self.queues.move(thread, -1, self.machine.now)
        self.stacks.end_absence(thread, thread.begin)
        thread.flags &= Flag.UNSEEN_WAIT
        if is_waiting(thread):
            mark_unseen_wait(thread)
        thread.state, thread.delay_begin = Status.UNKNOWN, -1
        thread.mode = thread.awaits_kernel_lock = 0
        thread.descriptor = -1
        clear_waker(thread)

    def lose_sight(self, thread: Thread) -> None:
        """What the thread does next will not be in the trace.

        No switch-in will confirm that it was waiting, so a delay counts only while no event is missing.
        """
        known_until = self.machine.now
        if thread.delay_begin >= 0:
            since = max(thread.begin, thread.delay_begin)
            sure_until = self.machine.sure_until(since)
            self.end_delay(thread, DelayEnd.UNSEEN, sure_until if sure_until > since else 0)
            if is_waiting(thread):
                known_until = sure_until if sure_until > since else thread.begin
        self.check_passed_over(thread)
        self.queues.move(thread, -1, self.machine.now)
        thread.mode = thread.awaits_kernel_lock = 0
        thread.descriptor = -1
        self.become(thread, Status.UNKNOWN, known_until)
        clear_waker(thread)

    def kill(self, thread: Thread) -> None:
        """The thread's tid has a new holder, so it must have died unseen."""
        if thread.state != Status.DEAD:
            self.retract(thread)
            self.become(thread, Status.DEAD, self.machine.now)
            thread.died = self.machine.now

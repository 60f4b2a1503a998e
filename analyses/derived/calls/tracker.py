"""Pairs each syscall's entry with its return, and notes its file and how long it waited for input."""

from collections.abc import Callable

import cython
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.model.io.calls import CallSpan, CallState, CallStep, Move, OpenCall
from cython.cimports.analyses.model.io.syscalls import Use
from cython.cimports.analyses.model.records import Missing
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows, prefetch

from analyses.derived.calls.descriptors import CHANGES_DESCRIPTORS, Descriptors, Finished, table_owners
from analyses.model.io import calls
from analyses.model.io.syscalls import Waits, meaning
from analyses.native.arrays import Ints
from analyses.trace import Trace

_FILES_KEPT = 1 << 18
_STEPS_WITH_LOCK = 256  # where steps that need Python come closer than this, giving up the GIL costs more than it gains


def key_of(high: int, low: int) -> int:
    """One number for two that are small, or else -1."""
    return high << 32 | low if low >> 31 == 0 else -1


class CallTracker:
    def __init__(self, trace: Trace, descriptors: Descriptors) -> None:
        self.trace, self.descriptors = trace, descriptors
        self.spans = Pages(calls.CallSpan.width)
        self.open_calls = Rows(calls.OpenCall.width, len(trace.threads))  # by thread
        self.open_calls.count = len(trace.threads)
        self.processes: list[int] = trace.owners.main_threads.tolist()
        self.owners = Rows(1, 1)
        self.owners.load(table_owners(trace).astype("i8").reshape(-1, 1))
        self.syscalls: list[str] = [""]
        self.uses, self.may_idle, self.changes = Rows(1), Rows(1), Rows(1)  # by syscall
        self.uses.count = self.may_idle.count = self.changes.count = 1
        self.endings: dict[int, calls.Ending] = {}
        self.dumped: dict[int, int] = {}  # processes, by the address of their table of descriptors
        self.losses = 0
        self.files = IntMap()  # what `descriptors.file_of` gave; -1 if the descriptor has changed since
        self.numbered = IntMap()  # calls, by their ABI and number

    def add_syscall(self, name: str) -> int:
        self.syscalls.append(name)
        self.uses.add()[0] = meaning(name).use
        self.may_idle.add()[0] = meaning(name).waits != Waits.NOTHING
        self.changes.add()[0] = meaning(name).use in CHANGES_DESCRIPTORS
        return len(self.syscalls) - 1

    def feed(self, batch: Ints, by_time: Ints, call_of: Callable[[int, int], int]) -> None:
        """Rows of CallStep. For an unnamed call, `call_of` gets its step's `call` and `name`."""
        steps, order = Rows(calls.CallStep.width, 1), Rows(1, 1)
        steps.load(batch)
        order.load(by_time.reshape(-1, 1))
        done = cython.cast(cython.longlong, 0)
        while done < order.count:
            end = min(done + cython.cast(cython.longlong, _STEPS_WITH_LOCK), order.count)
            done = self.take_plain(steps, order, done, end)
            if done == end:
                with cython.nogil:
                    done = self.take_plain(steps, order, done, order.count)
            if done < order.count:
                if not 0 <= order.data[done] < steps.count:
                    raise ValueError("no such step")
                step = cython.cast(cython.pointer[CallStep], steps.at(order.data[done]))
                if step.call < 0:
                    key, step.call, step.name = key_of(-step.call, step.name), call_of(step.call, step.name), 0
                    if key >= 0:
                        self.numbered.put(key, step.call)
                self.take(step)
                done += 1

    def take_plain(self, steps: Rows, order: Rows, first: int, end: int) -> int:
        """Takes steps until one needs Python, and gives that one's place. Few do."""
        for place in range(first, end):
            prefetch(steps.at(order.data[min(place + 16, end - 1)]) + 4)
            row = order.data[place]
            if not 0 <= row < steps.count or not self.take_if_plain(
                cython.cast(cython.pointer[CallStep], steps.at(row))
            ):
                return place
        return end

    def take_if_plain(self, step: CallStep) -> bool:
        if step.move == Move.NONE:
            return True
        if step.call < 0 and self.numbered.get(key_of(-step.call, step.name)):
            step.call, step.name = self.numbered.get(key_of(-step.call, step.name)), 0
        if not 0 <= step.thread < self.open_calls.count or not 0 <= step.call < self.uses.count:
            return False
        if step.losses != self.losses:
            return False
        call = cython.cast(cython.pointer[OpenCall], self.open_calls.at(step.thread))
        if step.move == Move.ENTRY:
            self.begin(call, step)
            return self.recall_file(call)
        if step.move == Move.EXIT:
            if self.changes.data[call.call]:
                return False
            if call.call:
                self.end(call, step)
                self.output(call)
        elif step.move == Move.SWITCH:
            call.has_left = True
            if step.first and call.may_idle and call.asleep_since < 0:
                call.asleep_since = step.time
        elif step.move == Move.WAKE:
            self.wake(call, step.time)
        else:
            return False
        return True

    def take(self, step: CallStep) -> None:
        if not 0 <= step.thread < self.open_calls.count or not 0 <= step.call < self.uses.count:
            raise ValueError("no such thread or syscall")
        if step.losses != self.losses:
            self.losses, self.files = step.losses, IntMap()
            self.descriptors.forget()
        if self.take_if_plain(step):
            return
        call = cython.cast(cython.pointer[OpenCall], self.open_calls.at(step.thread))
        if step.move == Move.ENTRY:
            self.enter(call, step)
        elif step.move == Move.EXIT:
            self.leave(call, step)
        else:
            self.note(step)
        while self.descriptors.changed:
            process, descriptor = self.descriptors.changed.pop()
            if self.files.get(key_of(process, descriptor)):
                self.files.put(key_of(process, descriptor), -1)

    def begin(self, call: OpenCall, step: CallStep) -> None:
        call.call, call.begin, call.thread, call.piece, call.row = (
            step.call,
            step.time,
            step.thread,
            step.piece,
            step.row,
        )
        call.first, call.second, call.third, call.name = step.first, step.second, step.third, step.name
        call.use, call.may_idle = self.uses.data[step.call], self.may_idle.data[step.call]
        call.losses, call.own_losses, call.asleep_since = step.losses, step.own_losses, -1
        call.idle = call.file = call.target = call.has_left = 0

    def recall_file(self, call: OpenCall) -> bool:
        """Whether the call has no file, or just one that is already known."""
        if call.use in (Use.TOUCHES, Use.READS, Use.WRITES, Use.SYNCS, Use.COMMANDS, Use.SUBMITS, Use.ACCEPTS):
            call.file = max(self.files.get(key_of(self.owners.data[call.thread], call.first)), 0)
            return call.file > 0
        return call.use in (Use.NONE, Use.FUTEX, Use.YIELDS, Use.FENCES)

    def enter(self, call: OpenCall, step: CallStep) -> None:
        process = self.owners.data[step.thread]
        if call.use == Use.EXITS:
            self.exit(self.processes[step.thread], step)
            call.call = 0
        elif call.use in (Use.NAMES, Use.OPENS, Use.EXECUTES, Use.CHANGES_FOLDER):
            call.file = self.descriptors.path_of(process, step.first, step.name)
        elif call.use not in (Use.MAKES, Use.PAIRS, Use.CLOSES_RANGE):
            call.file = self.descriptors.file_of(process, step.first)
            if self.files.count > _FILES_KEPT:
                self.files = IntMap()
            if call.file and key_of(process, step.first) >= 0:
                self.files.put(key_of(process, step.first), call.file)
            if call.use == Use.SENDS_FILE:
                call.file, call.target = self.descriptors.file_of(process, step.second), call.file
            elif call.use in (Use.TEES, Use.SPLICES):
                call.target = self.descriptors.file_of(process, step.second if call.use == Use.TEES else step.third)
            elif call.use == Use.CLOSES or (call.use == Use.DUPLICATES and self.syscalls[step.call] != "dup"):
                self.descriptors.retire(process, step.first if call.use == Use.CLOSES else step.second)

    def wake(self, call: OpenCall, time: int) -> None:
        if call.asleep_since >= 0:
            call.idle += time - call.asleep_since
            call.asleep_since = -1

    def end(self, call: OpenCall, step: CallStep) -> None:
        """While it stays on one CPU, only that CPU's losses can hide its return."""
        self.wake(call, step.time)
        call.end, call.ret, call.state = step.time, step.first, CallState.DONE
        if call.has_left:
            is_uncertain = step.losses != call.losses or step.losses & 1 != 0
        else:
            is_uncertain = step.own_losses != call.own_losses or step.own_losses & 1 != 0
        if is_uncertain:
            call.state = CallState.UNCERTAIN

    def leave(self, call: OpenCall, step: CallStep) -> None:
        """A call that may change descriptors."""
        self.end(call, step)
        if call.state == CallState.DONE:
            made = self.descriptors.apply(self.finished(call, step))
            call.file = made or call.file
        self.output(call)

    def finished(self, call: OpenCall, step: CallStep) -> Finished:
        is_making = call.use in (Use.MAKES, Use.PAIRS, Use.CONNECTS)
        return Finished(
            call.use,
            self.syscalls[call.call],
            self.owners.data[call.thread],
            self.trace.thread_name(call.thread, step.time) if is_making else "",
            call.first,
            call.second,
            call.third,
            max(call.name, step.name),
            call.ret,
            (step.second, step.third),
        )

    def output(self, call: OpenCall) -> None:
        span = cython.cast(cython.pointer[CallSpan], self.spans.add(call.call))
        span[0] = cython.cast(cython.pointer[CallSpan], call)[0]
        call.call = call.may_idle = 0

    def exit(self, process: int, step: CallStep) -> None:
        is_whole = self.syscalls[step.call] == "exit_group"
        if is_whole:
            self.descriptors.end(self.owners.data[step.thread])
        if (is_whole or process == step.thread) and step.first != Missing.VALUE:
            self.ending(process).code = step.first & 0xFF

    def ending(self, process: int) -> calls.Ending:
        return self.endings.setdefault(process, calls.Ending(process, Missing.VALUE, 0))

    def note(self, step: CallStep) -> None:
        process = self.owners.data[step.thread]
        if step.move == Move.FORK and process == step.thread:
            self.descriptors.fork(self.owners.data[self.trace.threads["parent"][step.thread]], process)
        elif step.move == Move.SIGNAL:
            self.ending(self.processes[step.thread]).signal = step.first
        elif step.move == Move.DUMP_TABLE:
            self.dumped[step.first] = process
        elif step.move == Move.DUMP_DESCRIPTOR and (owner := process or self.dumped.get(step.first)):
            self.descriptors.dump(owner, step.second, step.name, step.third)
        elif step.move == Move.NOTE and step.losses & 1 == 0:
            self.descriptors.dump(process, step.second, step.name, step.third)

    def finish(self, end: int) -> None:
        """Output the calls that living threads are still in."""
        died = self.trace.threads["died"].tolist()
        for thread in range(self.open_calls.count):
            call = cython.cast(cython.pointer[OpenCall], self.open_calls.at(thread))
            if call.call and died[thread] < 0:
                self.wake(call, end)
                call.end, call.ret = max(end, call.begin), 0
                is_sure = call.losses == self.losses and self.losses & 1 == 0
                call.state = CallState.UNFINISHED if is_sure else CallState.UNCERTAIN
                self.output(call)

"""Follows each thread into its syscalls and out again, and notes what their arguments and results tell."""

import cython
from cython.cimports.analyses.kernel.io.channels import Channels
from cython.cimports.analyses.kernel.io.programs import Programs
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.pages import Pages
from cython.cimports.analyses.kernel.sched.cpus import Cpus
from cython.cimports.analyses.kernel.state import Command, Cpu, Errno, Futex, Thread, Writes
from cython.cimports.analyses.model.io.syscalls import Sends, Syscall, Target, Use, Waits
from cython.cimports.analyses.model.lists import Label
from cython.cimports.analyses.model.records import Call, Missing, Return
from cython.cimports.analyses.model.tables import Mark, MarkSpan, Mode, ThreadId
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.model import lists, tables
from analyses.model.recording import Family, Recording
from analyses.sources.tracers.known import tracer_of


def takes_lock(thread: Thread, record: Call) -> bool:
    """Whether a futex call waits for a mutex, and not on a condition variable or a semaphore.

    Rust's mutex waits as its condition variable does, and as glibc's. But those wait on a counter, which is 2 only in
    passing. glibc's also names the wall clock, unless it has a time limit.
    """
    address, operation, value, timeout = record.first, record.second, record.third, record.fourth
    command = operation & Futex.COMMAND_MASK
    if command == Futex.WAIT_BITSET:
        if value != Futex.CONTENDED:
            thread.futex_counter = address
        is_untimed = timeout in (0, Missing.VALUE) and not operation & Futex.WALL_CLOCK
        return is_untimed and address != thread.futex_counter
    return command in (Futex.LOCK_PI, Futex.LOCK_PI2) or (command == Futex.WAIT and value == Futex.CONTENDED)


def locks_file(syscall: Syscall, record: Call) -> bool:
    """Or unlocks one: for fcntl, that lies behind a pointer."""
    if syscall.use != Use.CONTROLS:
        return syscall.use == Use.LOCKS_FILE
    command = record.second << 32 >> 32
    return (
        0 <= command - Command.SET_LOCK <= 1
        or 0 <= command - Command.SET_LOCK_64 <= 1
        or 0 <= command - Command.SET_OPEN_FILE_LOCK <= 1
    )


class Calls:
    def __init__(self, machine: Machine, cpus: Cpus, recording: Recording) -> None:
        self.machine, self.cpus = machine, cpus
        self.marks = Pages(tables.MarkSpan.width)
        self.channels = Channels(machine, recording)
        self.programs = Programs(machine)
        self.labels = Rows(lists.Label.width)
        self.labels.count = Mode.FIRST_SYSCALL
        self.modes, self.names = IntMap(), IntMap()
        sigreturn_number = tracer_of(recording).sigreturn_number
        self.sigreturn_number = -1 if sigreturn_number is None else sigreturn_number
        # With only some syscalls recorded, the time between two of them may be spent in others.
        self.mode_after = Mode.USER if recording.has(Family.SYSCALLS) else Mode.UNKNOWN

    def name(self, abi: int, number: int, name: int) -> None:
        self.names.put(number << 2 | abi, name)

    def enter(self, cpu: Cpu, record: Call) -> None:
        mode = self.mode_of(record, self.programs.enter(self.machine.thread(cpu.current), record))
        self.cpus.set_mode(cpu, mode)
        thread, syscall = self.machine.thread(cpu.current), self.machine.syscall(mode)
        if syscall.use == Use.FUTEX:
            thread.takes_lock = takes_lock(thread, record)
        else:
            thread.takes_lock = syscall.waits == Waits.PAUSE and syscall.use != Use.YIELDS and thread.was_refused
        if syscall.sends == Sends.YES:
            thread.has_sent = True
        thread.locks_file = locks_file(syscall, record)
        if syscall.use == Use.COMMANDS and record.second << 32 >> 32 == Command.THAW:
            self.mark(thread.thread, Mark.THAWED_FILES, 0, 0)
        elif syscall.use == Use.FENCES:
            self.mark(thread.thread, Mark.BARRIER, 0, 0)
        self.channels.enter(thread, syscall, record)

    def leave(self, cpu: Cpu, record: Return) -> None:
        thread = self.machine.thread(cpu.current)
        use = self.machine.syscall(cpu.mode).use
        if record.ret in (Errno.AGAIN, Errno.ACCESS) and use in (Use.CONTROLS, Use.LOCKS_FILE):
            thread.was_refused = True
        if thread.locks_file and record.ret == 0:
            self.mark(thread.thread, Mark.FILE_LOCK, 0, 0)
        thread.takes_lock = thread.locks_file = False
        if use in (Use.WRITES, Use.SENDS_FILE, Use.SPLICES) and record.ret > 0:
            self.count_written(thread, self.machine.syscall(cpu.mode), record.ret)
        if thread.descriptor >= 0:
            self.channels.leave(thread, self.machine.syscall(cpu.mode), record.ret)
        entered = cython.cast(cython.pointer[Label], self.labels.at(cpu.mode)).number
        self.programs.leave(thread, entered if cpu.mode >= Mode.FIRST_SYSCALL else Missing.VALUE, record)
        self.cpus.set_mode(cpu, self.mode_after)

    def count_written(self, thread: Thread, syscall: Syscall, size: int) -> None:
        if syscall.target == Target.SOCKET or (thread.descriptor >= 0 and self.channels.is_in_channel(thread)):
            return
        thread.written += size
        if thread.written >= Writes.NOTED_BYTES:
            self.mark(thread.thread, Mark.WROTE, thread.written, 0)
            thread.written = 0

    def mark(self, thread: int, mark: int, number: int, device: int) -> None:
        if thread >= ThreadId.FIRST:
            span = cython.cast(cython.pointer[MarkSpan], self.marks.add(thread))
            span.thread, span.begin, span.end = thread, self.machine.now, self.machine.now
            span.state, span.number, span.device = mark, number, device

    def mode_of(self, record: Call, abi: int) -> int:
        """A small index for a syscall, which the tracer gives either a name or a number."""
        if 0 <= record.number == self.sigreturn_number:
            return self.mode_after
        key = record.number << 32 ^ record.name ^ abi << 29
        index = self.modes.get(key)
        if not index:
            index = self.labels.count
            label = cython.cast(cython.pointer[Label], self.labels.add())
            label.number = record.number
            label.name = record.name if record.name > 0 else self.names.get(record.number << 2 | abi)
            unnamed = self.machine.mode_meanings.data[Mode.UNKNOWN]
            self.machine.mode_meanings.add()[0] = (
                self.machine.name_meanings.get(label.name) if label.name > 0 else unnamed
            )
            self.modes.put(key, index)
        return index

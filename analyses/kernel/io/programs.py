"""Gathers what shows that a program is 32-bit. Its syscalls have numbers of their own, and no event marks them.

A program is what a process runs from one exec to the next. Its threads and its children share it.
"""

import cython
from cython.cimports.analyses.kernel.machine import Machine
from cython.cimports.analyses.kernel.state import AddressSpace, CallRole, Errno, ProgramSigns, Thread
from cython.cimports.analyses.model.lists import Abi, ProgramRun
from cython.cimports.analyses.model.records import Call, Return
from cython.cimports.analyses.model.tables import ThreadId
from cython.cimports.analyses.native.intmap import IntMap
from cython.cimports.analyses.native.rows import Rows

from analyses.kernel import state
from analyses.model import lists


def weigh(program: ProgramSigns, value: int) -> None:
    """The kernel records all six registers, whatever the call takes, so most calls show some pointer."""
    if value >= AddressSpace.PAST_32_BITS:
        program.has_wide_value = True
    elif AddressSpace.COMPAT_LIBRARIES <= value < AddressSpace.COMPAT_END:
        program.has_compat_address = True


class Programs:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.programs, self.runs = Rows(state.ProgramSigns.width), Rows(lists.ProgramRun.width)
        self.programs.count = 1  # 0 stands for none
        self.roles, self.abis = IntMap(), IntMap()

    def know_call(self, number: int, role: int) -> None:
        self.roles.put(number, role)

    def know_abi(self, program: int, abi: int) -> None:
        """From an earlier pass over the same records."""
        self.abis.put(program, abi)

    def of(self, thread: Thread) -> ProgramSigns:
        if not thread.program:
            self.begin(thread)
        return cython.cast(cython.pointer[ProgramSigns], self.programs.at(thread.program))

    def begin(self, thread: Thread) -> None:
        program = cython.cast(cython.pointer[ProgramSigns], self.programs.add())
        program.abi = self.abis.get(self.programs.count - 1)
        self.run(thread, self.programs.count - 1)

    def run(self, thread: Thread, program: int) -> None:
        row = cython.cast(cython.pointer[ProgramRun], self.runs.add())
        row.thread, row.since, row.program = thread.thread, self.machine.now if thread.program else 0, program
        thread.program, thread.has_execed = program, False

    def fork(self, parent: Thread, child: Thread) -> None:
        if self.roles.count and parent.thread >= ThreadId.FIRST and not parent.has_execed:
            self.of(parent)
            self.run(child, parent.program)

    def enter(self, thread: Thread, record: Call) -> int:
        """Gives the ABI that the call's number belongs to."""
        if not self.roles.count or record.name > 0 or thread.thread < ThreadId.FIRST:
            return Abi.NATIVE
        if thread.has_execed:  # its return was not recorded
            self.begin(thread)
        program = self.of(thread)
        if not program.has_wide_value:
            program.compat_signs += self.roles.get(record.number) == CallRole.COMPAT_ONLY
            weigh(program, record.first)
            weigh(program, record.second)
            weigh(program, record.third)
            weigh(program, record.fourth)
            weigh(program, record.fifth)
            weigh(program, record.sixth)
        return program.abi

    def leave(self, thread: Thread, entered: int, record: Return) -> None:
        """`entered` is the number that the call came in with.

        From Linux 4.12, x86 returns from an exec under the new program's number for it: `set_personality_ia32`.
        """
        if not self.roles.count or thread.thread < ThreadId.FIRST:
            return
        if record.ret == Errno.NO_SUCH_CALL and self.roles.get(entered) == CallRole.COMPAT_ONLY:
            self.of(thread).compat_signs -= 1
        if record.ret and not thread.has_execed:
            return
        role, old = self.roles.get(entered), self.of(thread)
        is_renumbered = role in (CallRole.EXEC, CallRole.COMPAT_EXEC) and record.number != entered
        if thread.has_execed or is_renumbered or (role == CallRole.EXEC and old.has_wide_value):
            old.compat_signs += role == CallRole.COMPAT_EXEC
            self.begin(thread)
            self.of(thread).compat_signs += self.roles.get(record.number) == CallRole.COMPAT_EXEC

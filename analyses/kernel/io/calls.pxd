cimport cython
from analyses.kernel.io.channels cimport Channels
from analyses.kernel.sched.cpus cimport Cpus
from analyses.kernel.machine cimport Machine
from analyses.kernel.pages cimport Pages
from analyses.kernel.io.programs cimport Programs
from analyses.kernel.state cimport Cpu, Thread
from analyses.model.records cimport Call, Return
from analyses.model.io.syscalls cimport Syscall
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

@cython.locals(is_untimed=bint)
cdef bint takes_lock(Thread* thread, Call* record) noexcept nogil
cdef bint locks_file(Syscall* syscall, Call* record) noexcept nogil

@cython.final
cdef class Calls:
    cdef Machine machine
    cdef Cpus cpus
    cdef readonly Pages marks
    cdef readonly Channels channels
    cdef readonly Programs programs
    cdef readonly Rows labels
    cdef IntMap modes, names
    cdef long long mode_after, sigreturn_number

    cdef void enter(self, Cpu* cpu, Call* record) noexcept nogil
    cdef void leave(self, Cpu* cpu, Return* record) noexcept nogil
    cdef void count_written(self, Thread* thread, Syscall* syscall, long long size) noexcept nogil
    cdef void mark(self, long long thread, long long mark, long long number, long long device) noexcept nogil
    cdef long long mode_of(self, Call* record, long long abi) noexcept nogil

cimport cython
from analyses.kernel.machine cimport Machine
from analyses.kernel.state cimport ProgramSigns, Thread
from analyses.model.records cimport Call, Return
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

cdef void weigh(ProgramSigns* program, long long value) noexcept nogil

@cython.final
cdef class Programs:
    cdef Machine machine
    cdef readonly Rows programs, runs
    cdef IntMap roles, abis

    cdef ProgramSigns* of(self, Thread* thread) noexcept nogil
    cdef void begin(self, Thread* thread) noexcept nogil
    cdef void run(self, Thread* thread, long long program) noexcept nogil
    cdef void fork(self, Thread* parent, Thread* child) noexcept nogil
    cdef long long enter(self, Thread* thread, Call* record) noexcept nogil
    @cython.locals(is_renumbered=bint)
    cdef void leave(self, Thread* thread, long long entered, Return* record) noexcept nogil

cimport cython
from analyses.kernel.machine cimport Machine
from analyses.model.records cimport Interrupt
from analyses.kernel.state cimport Cpu, Frame
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

@cython.final
cdef class Timers:
    cdef Machine machine
    cdef Rows timers, batches
    cdef IntMap slots
    cdef long long origin
    cdef bint is_monotonic

    @cython.locals(is_own=bint)
    cdef void start(self, Cpu* cpu, Interrupt* record) noexcept nogil
    cdef void expire(self, Frame* frame, Interrupt* record) noexcept nogil
    cdef long long clock_offset(self, Interrupt* record) noexcept nogil

cimport cython
from analyses.kernel.machine cimport Machine
from analyses.model.records cimport Interrupt
from analyses.kernel.state cimport Cpu, Frame
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows
from analyses.model.lists cimport Line

cdef long long distance(long long first, long long second) noexcept nogil

@cython.final
cdef class Timers:
    cdef Machine machine
    cdef Rows timers, batches, offsets
    cdef IntMap slots
    cdef long long origin, offsets_seen
    cdef bint is_monotonic

    cdef long long slot(self, long long address) noexcept nogil
    @cython.locals(is_own=bint)
    cdef void start(self, Cpu* cpu, Interrupt* record) noexcept nogil
    @cython.locals(is_foreign=bint, may_have_jumped=bint)
    cdef void expire(self, Frame* frame, Line* line, Interrupt* record) noexcept nogil
    cdef long long clock_offset(self, Interrupt* record) noexcept nogil
    cdef long long first_seen(self, long long offset) noexcept nogil
    cdef bint replaces_another(self, long long offset) noexcept nogil

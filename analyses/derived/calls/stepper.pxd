cimport cython
from analyses.model.io.calls cimport CallStep
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows
from analyses.model.records cimport Listed

cdef Rows _rows_of(table)

@cython.final
cdef class Stepper:
    cdef Rows kinds, threads
    cdef IntMap first_holders, sleeps
    cdef long long origin, cpus

    @cython.locals(cpus=cython.p_uchar)
    cpdef survey(self, listed)
    cpdef steps(self, long long piece, listed, cpu_spans)
    cdef long long holder(self, long long tid, long long time) noexcept nogil
    cdef void find_running(self, Rows events, Rows spans, Rows cursors, Rows steps) noexcept nogil
    cdef bint trusts_tids(self, Rows events, Rows steps) noexcept nogil
    cdef inline void fill(self, CallStep* step, Listed* event, bint trusts_tids) noexcept nogil

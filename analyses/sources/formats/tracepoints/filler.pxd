cimport cython
from analyses.sources.formats.interner cimport Interner
from analyses.sources.formats.tracepoints.rows cimport ClassPlan
from analyses.native.rows cimport Rows

cdef class Filler:
    cdef Rows plans, steps, events, records
    cdef Interner interner
    cdef unsigned char* data
    cdef long long size
    cdef bint is_big_endian
    cdef public bint keeps_misfits
    cdef readonly Rows misfits

    @cython.locals(is_inside=bint)
    cdef inline void fill_one(self, long long row) noexcept nogil
    cdef void reset(self, ClassPlan* plan, long long* record) noexcept nogil
    @cython.locals(is_inside=bint)
    cdef bint extract(self, ClassPlan* plan, unsigned char* payload, long long size, long long* record) noexcept nogil

cimport cython
from analyses.sources.formats.tracepoints.filler cimport Filler
from analyses.sources.formats.tracepoints.rows cimport ClassPlan, FieldStep

cdef class MessageFiller(Filler):
    @cython.locals(previous=cython.longlong, repeats=cython.longlong)
    cdef bint extract(self, ClassPlan* plan, unsigned char* payload, long long size, long long* record) noexcept nogil
    @cython.locals(is_wanted=bint)
    cdef inline void read_generic(self, FieldStep* step, unsigned char* pair, long long size, long long* record) noexcept nogil

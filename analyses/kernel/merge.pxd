cimport cython
from analyses.native.rows cimport Rows

@cython.final
cdef class Merger:
    cdef list batches
    cdef Rows tree, cursors
    cdef readonly Rows merged
    cdef long long leaves

    cdef void replay(self, long long stream, long long time) noexcept nogil
    cdef long long copy(self) noexcept nogil

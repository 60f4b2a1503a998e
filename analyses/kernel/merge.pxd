cimport cython
from analyses.native.rows cimport Rows

@cython.final
cdef class Merger:
    cdef list batches
    cdef Rows heap, cursors
    cdef readonly Rows merged

    cdef bint is_before(self, long long first, long long second) noexcept nogil
    cdef void swap(self, long long first, long long second) noexcept nogil
    cdef void sink(self) noexcept nogil
    cdef long long copy(self, long long count) noexcept nogil

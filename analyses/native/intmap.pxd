cimport cython
from analyses.native.rows cimport Rows

@cython.final
cdef class IntMap:
    cdef Rows slots
    cdef long long* data
    cdef long long mask
    cdef long long count

    cdef long long* find(self, long long key) noexcept nogil
    cdef long long get(self, long long key) noexcept nogil
    cdef void put(self, long long key, long long value) noexcept nogil
    cdef void clear(self) noexcept nogil
    cdef void grow(self) noexcept with gil

cimport cython
from analyses.native.rows cimport Rows

@cython.final
cdef class BlockWriter:
    cdef Rows batch, tails, packed
    cdef readonly Rows entries
    cdef long long width, packed_size, written
    cdef readonly long long held
    cdef bint failed

    cdef void add(self, long long* row) noexcept nogil
    cdef void seal(self, long long* tail) noexcept nogil
    cdef void make_room(self) noexcept with gil

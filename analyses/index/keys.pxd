cimport cython
from analyses.native.rows cimport Rows

@cython.final
cdef class BlockKeys:
    cdef readonly object tracks, begins, ends
    cdef long long count

    cpdef find(self, wanted, long long begin, long long end)

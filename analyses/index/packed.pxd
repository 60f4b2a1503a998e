cimport cython
from analyses.index.format cimport PackedColumn
from analyses.native.rows cimport Rows

cpdef bytes pack_array(array)

@cython.final
cdef class PackedArray:
    cdef object content
    cdef Rows columns
    cdef readonly long long count, width

    cpdef add_to(self, sums, places, rows, long long first)

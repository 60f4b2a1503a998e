cimport cython
from analyses.index.blocks cimport value_in
from analyses.index.format cimport Block, PackedColumn
from analyses.native.rows cimport Rows

cpdef bytes pack_array(array)

@cython.final
cdef class PackedArray:
    cdef object content
    cdef Rows columns
    cdef readonly long long count, width

    cpdef add_to(self, sums, places, rows, long long first)

    cdef inline bint add_row(self, long long row, long long first, long long count, long long* sums) noexcept nogil:
        """Add `count` of its columns, which must exist. False if there is no such row."""
        if not 0 <= row < self.count:
            return False
        cdef PackedColumn* columns = <PackedColumn*>self.columns.at(row // Block.ROWS * self.width + first)
        cdef long long column
        for column in range(count):
            sums[column] += value_in(columns + column, row % Block.ROWS)
        return True

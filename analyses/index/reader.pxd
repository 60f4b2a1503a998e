cimport cython
from analyses.index.format cimport Entry, Span, Summary
from analyses.index.packed cimport PackedArray
from analyses.native.rows cimport Rows

cdef void keep_wanted(Rows out, long long count, long long begin, long long end, long long least) noexcept nogil

@cython.final
cdef class BlockReader:
    cdef int descriptor
    cdef PackedArray directory
    cdef Rows entry, packed, columns, blocks, places, edges, spans, cells
    cdef long long width, cells_in_row, first_cell, last_cell

    cdef inline Entry* entry_of(self, long long index, long long columns) noexcept nogil
    cpdef rows(self, blocks, long long begin, long long end, long long least)
    cdef unsigned char* load(self, Entry* entry) noexcept nogil
    cdef bint read(self, Entry* entry, long long* rows) noexcept nogil
    cdef long long cell_at(self, long long time) noexcept nogil
    cdef bint add_block(self, Entry* entry) noexcept nogil
    cdef bint add_spans(self, Entry* entry, long long cell) noexcept nogil
    cdef inline Summary* summary(self, long long cell) noexcept nogil
    cdef void add_span(self, Span span, long long cell) noexcept nogil

cimport cython
from analyses.index.format cimport Entry, Span, Summary
from analyses.native.rows cimport Rows

cdef void keep_wanted(Rows out, long long count, long long begin, long long end, long long least) noexcept nogil

@cython.final
cdef class BlockReader:
    cdef int descriptor
    cdef Rows entries, summed_entries, packed, spans, edges, cells

    cpdef rows(self, entries, long long width, long long begin, long long end, long long least)
    cdef bint read(self, Entry* entry, long long width, long long* rows) noexcept nogil
    cdef long long cell_at(self, long long time) noexcept nogil
    cdef bint add_block(self, Entry* entry) noexcept nogil
    cdef void add_span(self, Span* span, long long cell) noexcept nogil

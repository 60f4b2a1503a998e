from analyses.sources.formats.shapes cimport ClassRow
from analyses.sources.formats.speller cimport Speller
from analyses.sources.formats.tracepoints.rows cimport ShownField

cdef class TracepointSpeller(Speller):
    cdef bint is_big_endian

    cdef bint read(self, long long* event, ClassRow* plan) noexcept nogil
    cdef void add(self, long long value) noexcept nogil
    cdef inline void add_context(self, long long option, long long value) noexcept nogil
    cdef bint read_payload(self, long long at, long long size, ClassRow* plan) noexcept nogil
    cdef inline void add_integer(self, ShownField* field, long long at, long long size) noexcept nogil
    cdef inline void add_array(self, ShownField* field, long long at, long long size) noexcept nogil

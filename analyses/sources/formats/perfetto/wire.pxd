cimport cython
from analyses.sources.formats.perfetto.numbers cimport WireField

cdef void enter(WireField* field, long long start, long long size) noexcept nogil
@cython.locals(value=cython.longlong, shift=cython.longlong)
cdef long long read_varint(unsigned char* data, WireField* field) noexcept nogil
cdef bint next_field(unsigned char* data, WireField* field) noexcept nogil

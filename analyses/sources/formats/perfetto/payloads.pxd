cimport cython
from analyses.native.rows cimport Rows

@cython.final
cdef class PayloadBuffer:
    cdef Rows words
    cdef long long size

    cdef unsigned char* room(self, long long size) noexcept nogil
    cdef void add_bytes(self, unsigned char* source, long long size) noexcept nogil
    @cython.locals(size=cython.longlong)
    cdef void add_varint(self, long long value) noexcept nogil
    cdef void add_number(self, long long field, long long value) noexcept nogil
    cdef void add_text(self, long long field, unsigned char* source, long long size) noexcept nogil

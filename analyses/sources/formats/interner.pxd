cimport cython
from analyses.native.intmap cimport IntMap

@cython.final
cdef class Interner:
    cdef object names
    cdef IntMap numbers

    cdef long long number(self, unsigned char* text, long long length) noexcept nogil
    cdef long long intern(self, unsigned char* text, long long length) noexcept with gil

cimport cython

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil  # a hint: any address will do

@cython.final
cdef class Rows:
    cdef object array
    cdef long long* data
    cdef long long capacity
    cdef bint overflowed
    cdef readonly long long width
    cdef public long long count

    cdef long long* add(self) noexcept nogil
    cdef void append(self, void* row) noexcept nogil
    cdef void grow(self) noexcept with gil

    cdef inline long long* at(self, long long index) noexcept nogil:
        return self.data + index * self.width

cimport cython

cdef extern from *:
    "#define prefetch_to_write(address) __builtin_prefetch(address, 1)"
    void prefetch_to_write(const void* address) noexcept nogil
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil  # a hint: any address will do
    int count_leading_zeros "__builtin_clzll"(unsigned long long value) noexcept nogil
    int count_trailing_zeros "__builtin_ctzll"(unsigned long long value) noexcept nogil

@cython.locals(is_as_declared=bint)
cdef void* items_at(array, long long item_bytes) except? NULL
cdef unsigned char* bytes_at(array) except? NULL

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

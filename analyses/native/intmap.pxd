cimport cython
from analyses.native.rows cimport Rows

@cython.final
cdef class IntMap:
    cdef Rows slots
    cdef long long* data
    cdef long long mask, shift
    cdef long long count

    cdef void put(self, long long key, long long value) noexcept nogil
    cdef void clear(self) noexcept nogil
    cdef void grow(self) noexcept with gil

    cdef inline long long* find(self, long long key) noexcept nogil:
        """Fibonacci hashing: keys that follow one another, such as tids, do not collide."""
        cdef long long index = <unsigned long long>key * 0x9E3779B97F4A7C15ULL >> self.shift
        while self.data[2 * index] != key and self.data[2 * index + 1] != 0:
            index = (index + 1) & self.mask
        return self.data + 2 * index

    cdef inline long long get(self, long long key) noexcept nogil:
        return self.find(key)[1]  # 0 if it has no value

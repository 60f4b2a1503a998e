cimport cython
from analyses.sources.formats.tracepoints.locator cimport Locator
from analyses.sources.formats.tracepoints.rows cimport Located

cdef long long absolute(long long stamp, long long before) noexcept nogil

cdef class PageLocator(Locator):
    cdef long long page_size, long_size, data_offset, depth_at, kernel_at, user_at
    cdef bint is_big_endian

    @cython.locals(start=cython.longlong)
    cdef long long parse(self) noexcept nogil
    cdef inline long long word(self, long long at, long long size) noexcept nogil
    @cython.locals(has_count=bint)
    cdef inline void read_page(self, long long start, long long limit) noexcept nogil
    cdef long long read_events(self, long long at, long long end, long long time) noexcept nogil
    cdef void read_stack(self, Located* event) noexcept nogil

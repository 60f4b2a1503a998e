cimport cython
from analyses.kernel.state cimport Page, Tail
from analyses.native.rows cimport Rows

cdef Page* page_at(long long address) noexcept nogil
cdef long long* rows_of(Page* page) noexcept nogil

@cython.final
cdef class Pages:
    cdef Rows tails, finished, spare
    cdef long long width, unfinished_bytes
    cdef readonly long long finished_bytes
    cdef bint failed

    cdef Tail* tail(self, long long track) noexcept nogil
    @cython.locals(has_room=bint)
    cdef long long* add(self, long long track) noexcept nogil
    cdef bint make_room(self, long long track) noexcept nogil
    cdef void finish(self, Tail* tail) noexcept nogil

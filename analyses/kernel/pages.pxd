cimport cython
from analyses.kernel.state cimport Page, Tail
from analyses.native.rows cimport Rows, prefetch_to_write

cdef Page* page_at(long long address) noexcept nogil
cdef long long* rows_of(Page* page) noexcept nogil

@cython.final
cdef class Pages:
    cdef Rows tails, finished, spare
    cdef long long width, unfinished_bytes
    cdef readonly long long finished_bytes
    cdef bint failed

    cdef long long* add_to_full(self, long long track) noexcept nogil
    cdef bint make_room(self, long long track) noexcept nogil
    cdef void finish(self, Tail* tail) noexcept nogil

    cdef inline Tail* tail(self, long long track) noexcept nogil:
        return <Tail*>self.tails.data + track

    cdef inline long long* add(self, long long track) noexcept nogil:
        """A new span for the caller to fill."""
        if not 0 <= track < self.tails.count or self.tail(track).next == self.tail(track).end:
            return self.add_to_full(track)
        cdef long long* span = <long long*><size_t>self.tail(track).next
        self.tail(track).next += 8 * self.width
        prefetch_to_write(span + 24)  # the CPU's own prefetcher cannot follow so many tracks
        prefetch_to_write(span + 32)
        return span

cimport cython
from analyses.index.format cimport Entry, ThreadSums
from analyses.model.tables cimport ThreadSpan
from analyses.kernel.state cimport Page
from analyses.kernel.pages cimport Pages
from analyses.native.rows cimport Rows

cdef void summarise(long long* rows, long long width, Entry* entry) noexcept nogil
@cython.locals(is_wakeup=cython.longlong)
cdef void sum_thread(ThreadSpan* spans, long long count, ThreadSums* sums) noexcept nogil

@cython.final
cdef class BlockWriter:
    cdef Rows packed, entries
    cdef long long written, sums_at
    cdef readonly long long entry_width

    @cython.locals(done=cython.longlong, total=cython.longlong, full=cython.longlong, size=cython.longlong)
    cpdef void write(self, Pages pages, blocks, directory)
    cdef long long pack_page(self, Page* page, long long width, unsigned char* out) noexcept nogil

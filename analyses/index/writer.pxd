cimport cython
from analyses.index.format cimport Entry
from analyses.kernel.state cimport Page
from analyses.kernel.pages cimport Pages
from analyses.native.rows cimport Rows

cdef void summarise(long long* rows, long long width, Entry* entry) noexcept nogil

@cython.final
cdef class BlockWriter:
    cdef Rows packed, entries
    cdef long long written

    @cython.locals(done=cython.longlong, total=cython.longlong, full=cython.longlong, size=cython.longlong)
    cpdef void write(self, Pages pages, blocks, directory)
    cdef long long pack_page(self, Page* page, long long width, unsigned char* out) noexcept nogil

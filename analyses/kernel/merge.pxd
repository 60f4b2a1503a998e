cimport cython
from analyses.model.records cimport Record
from analyses.native.rows cimport Rows

@cython.final
cdef class Merger:
    cdef list batches
    cdef Rows times, winners, cursors, ends
    cdef long long leaves, width, ahead, next_stream
    cdef readonly long long count
    cdef readonly bint has_records
    cdef public long long exhausted

    cdef Record* take(self) noexcept nogil
    cdef void replay(self, long long stream, long long time) noexcept nogil

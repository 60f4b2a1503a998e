cimport cython
from analyses.model.records cimport Record
from analyses.native.rows cimport Rows

cdef Record* record_at(long long address) noexcept nogil
cdef long long time_of(Record* record) noexcept nogil

@cython.final
cdef class Merger:
    cdef list batches
    cdef Rows times, winners, cursors, ends, run
    cdef long long leaves, width, ahead, next_stream
    cdef readonly long long count
    cdef readonly bint has_records
    cdef public long long exhausted

    cdef long long take(self) noexcept nogil
    cdef inline long long replay(self, long long stream, long long time) noexcept nogil

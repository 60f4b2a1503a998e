cimport cython
from analyses.native.rows cimport Rows
from analyses.sources.formats.tracepoints.rows cimport Located

cdef Located* located(events) except? NULL
cdef long long* integers(array) except? NULL
cdef inline long long* row_of(long long key, Rows table) except NULL
cdef void extend(Rows table, long long key)

@cython.locals(earliest=cython.longlong, latest=cython.longlong)
cpdef tuple time_range(events)
@cython.locals(begin=cython.longlong, end=cython.longlong, number=cython.longlong)
cpdef tuple times_and_blocks(events, rows, long long block_bytes, long long first_block)
@cython.locals(last=cython.longlong)
cpdef bint steps_back(before, times, long long slack) except -1

cimport cython
from analyses.kernel.pages cimport Pages
from analyses.kernel.state cimport Thread
from analyses.native.rows cimport Rows

@cython.final
cdef class Queues:
    cdef readonly Pages spans
    cdef readonly Rows open_spans

    cdef void move(self, Thread* thread, long long cpu, long long now) noexcept nogil
    cdef bint has_waiters(self, long long cpu) noexcept nogil
    cdef void change(self, long long cpu, long long change, long long thread, long long now) noexcept nogil

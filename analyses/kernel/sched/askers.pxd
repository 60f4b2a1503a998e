cimport cython
from analyses.kernel.state cimport Link, Thread
from analyses.native.rows cimport Rows

@cython.final
cdef class Askers:
    cdef Rows chains

    cdef Link* chain(self, long long thread) noexcept nogil
    cdef bint answers(self, long long waker, Thread* thread) noexcept nogil
    cdef void wake(self, Thread* thread, long long waker, long long now) noexcept nogil

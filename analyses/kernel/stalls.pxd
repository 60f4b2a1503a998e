cimport cython
from analyses.kernel.state cimport Thread, Waker
from analyses.native.rows cimport Rows

@cython.final
cdef class Stalls:
    cdef readonly Rows spans
    cdef Rows chains

    @cython.locals(is_uninterruptible=bint)
    cdef void wake(self, Thread* thread, Waker* waker, long long now) noexcept nogil
    cdef bint is_round_trip(self, Thread* thread, long long waker) noexcept nogil

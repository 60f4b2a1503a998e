cimport cython
from analyses.kernel.pages cimport Pages
from analyses.kernel.state cimport Thread, Waker
from analyses.native.rows cimport Rows

cdef long long pass_on_lull(Thread* thread, Thread* source, long long now) noexcept nogil

@cython.final
cdef class Stalls:
    cdef readonly Pages spans
    cdef Rows chains

    @cython.locals(is_uninterruptible=bint)
    cdef void wake(self, Thread* thread, Waker* waker, Thread* source, long long now) noexcept nogil
    cdef bint is_round_trip(self, Thread* thread, long long waker) noexcept nogil

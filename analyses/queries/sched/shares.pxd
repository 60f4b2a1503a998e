cimport cython
from analyses.model.tables cimport CpuSpan
from analyses.native.rows cimport Rows

cdef void charge(Rows times, long long owner, long long share) except *

@cython.final
cdef class Shares:
    cdef readonly Rows by_thread, by_line
    cdef readonly long long counted  # the spans that lie in a stretch
    cdef Rows stretches, spans
    cdef long long first  # the stretches before it end before the next span

    cdef inline long long share_of(self, CpuSpan* span) noexcept

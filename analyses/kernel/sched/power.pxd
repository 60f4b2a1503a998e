cimport cython
from analyses.kernel.pages cimport Pages
from analyses.native.rows cimport Rows

@cython.final
cdef class Levels:
    cdef readonly Pages spans
    cdef readonly Rows open_spans

    cdef void change(self, long long cpu, long long level, long long now) noexcept nogil

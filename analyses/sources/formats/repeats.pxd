cimport cython
from analyses.native.rows cimport Rows

@cython.locals(kept=cython.longlong)
cdef long long drop_repeats(Rows records, Rows last) noexcept nogil

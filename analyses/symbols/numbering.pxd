cimport cython
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

cdef long long _NO_CALL, _USER_CALL, _KERNEL_CALL

@cython.final
cdef class Namer:
    cdef object name
    cdef IntMap plain, after_user, after_kernel

@cython.final
cdef class Numbering:
    cdef readonly list frames
    cdef dict numbers
    cdef Rows kinds

    cdef Py_ssize_t number(self, frame) except -1
    @cython.locals(
        source=Rows, runs=Rows, numbers=Rows, namer=Namer, known=IntMap,
        run=cython.longlong, place=cython.longlong, number=cython.longlong, inner=cython.longlong, kind=cython.longlong,
    )
    cpdef of_runs(self, words, bounds, list namers)

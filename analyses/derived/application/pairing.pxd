cimport cython
from analyses.native.rows cimport Rows

@cython.final
cdef class Opened:
    cdef long long actor, time, name, depth
    cdef object token
    cdef bint is_async

    cdef void fill(self, long long actor, long long time, long long name, long long depth, token) noexcept

@cython.final
cdef class Pairing:
    cdef readonly Rows rows
    cdef dict stacks
    cdef Rows depths

    cdef long long* depth_of(self, long long actor) noexcept
    @cython.locals(stack=list, opened=Opened)
    cdef Opened begin(self, key, long long actor, long long time, long long name, token)
    @cython.locals(stack=list, opened=Opened, place=cython.Py_ssize_t)
    cdef end(self, key, long long actor, long long time, token)
    @cython.locals(opened=Opened)
    cpdef finish(self, last_time)
    cdef void close(self, Opened opened, long long actor, long long time, long long doubts) noexcept

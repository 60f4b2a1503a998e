cimport cython

@cython.final
cdef class Ring:
    cdef object data
    cdef long long* head
    cdef long long* tail

@cython.locals(at=cython.longlong, size=cython.longlong, samples=cython.longlong, lost=cython.longlong, total=cython.longlong)
cpdef tuple sift(bytes records)

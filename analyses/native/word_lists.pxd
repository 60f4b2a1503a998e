cimport cython
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows
from cpython.pythread cimport PyThread_type_lock

ctypedef unsigned long long word

cdef word mixed(word digest, word value) noexcept nogil

@cython.final
cdef class WordLists:
    cdef Rows words, starts
    cdef IntMap numbers
    cdef PyThread_type_lock lock
    cdef long long most_words
    cdef public bint is_full

    @cython.locals(digest=word, number=cython.longlong)
    cdef long long number(self, long long* words, long long count) noexcept nogil
    cdef bint holds(self, long long number, long long* words, long long count) noexcept nogil
    @cython.locals(has_room=bint)
    cdef long long append(self, word digest, long long* words, long long count) noexcept nogil
    cdef bint grow(self, long long count) noexcept with gil
    @cython.locals(rows=Rows, number=cython.longlong)
    cpdef add(self, words)

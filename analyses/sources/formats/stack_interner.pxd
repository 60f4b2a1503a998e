cimport cython
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows
from analyses.native.word_lists cimport WordLists, word

cdef long long _FIRST_MARKER, _KERNEL_MARKER, _USER_MARKER

@cython.final
cdef class StackInterner:
    cdef object stacks, read_text
    cdef WordLists lists
    cdef IntMap numbers
    cdef Rows words, stack

    @cython.locals(digest=word, last=cython.longlong, is_list=bint)
    cdef long long of_addresses(
        self, long long form, long long process, long long beside,
        unsigned char* at, long long count, long long word_bytes, bint is_big_endian,
    ) noexcept nogil
    @cython.locals(digest=word, rest=word)
    cdef long long of_text(self, long long form, unsigned char* text, long long length) noexcept nogil
    cdef long long remember(self, word digest, long long number) noexcept nogil
    cdef long long add_addresses(self, long long form, long long process, long long beside) noexcept nogil
    @cython.locals(side=cython.longlong)
    cdef void add_side(self, long long form, long long wanted, long long beside) noexcept nogil
    cdef void add_known(self, long long stack, long long side) noexcept with gil
    cdef long long add_text(self, long long form, unsigned char* text, long long length) noexcept with gil
    cdef long long add_copy(
        self, long long stack, long long process, long long file, long long offset, long long size, long long class_id,
    ) noexcept with gil

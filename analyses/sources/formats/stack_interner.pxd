cimport cython
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

ctypedef unsigned long long word

cdef word mixed(word digest, word value) noexcept nogil

@cython.final
cdef class StackInterner:
    cdef object stacks, read_text
    cdef IntMap numbers
    cdef Rows words

    @cython.locals(digest=word, last=cython.longlong, is_list=bint)
    cdef long long of_addresses(
        self, long long form, long long process, long long beside,
        unsigned char* at, long long count, long long word_bytes, bint is_big_endian,
    ) noexcept nogil
    @cython.locals(digest=word, rest=word)
    cdef long long of_text(self, long long form, unsigned char* text, long long length) noexcept nogil
    cdef long long remember(self, word digest, long long number) noexcept nogil
    cdef long long add_addresses(self, long long form, long long process, long long beside) noexcept with gil
    cdef long long add_text(self, long long form, unsigned char* text, long long length) noexcept with gil
    cdef long long add_copy(
        self, long long stack, long long process, long long file, long long offset, long long size, long long class_id,
    ) noexcept with gil

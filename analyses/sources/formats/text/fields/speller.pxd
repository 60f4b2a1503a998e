cimport cython
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows
from analyses.sources.formats.interner cimport Interner
from analyses.sources.formats.shapes cimport ClassRow
from analyses.sources.formats.text.fields.atoms cimport Atom
from analyses.sources.formats.tracepoints.speller cimport TracepointSpeller

cdef bint is_digit(long long character) noexcept nogil
cdef bint is_hex(long long character) noexcept nogil
cdef bint is_in_word(long long character) noexcept nogil
cdef bint takes(Atom* atom, long long character) noexcept nogil

cdef class TextSpeller(TracepointSpeller):
    cdef Interner keys
    cdef object key_names, value_shape
    cdef IntMap field_places
    cdef Rows seen
    cdef long long end, text_key, count_place
    cdef bint is_odd

    @cython.locals(is_split=bint)
    cdef bint read_payload(self, long long at, long long size, ClassRow* plan) noexcept nogil
    cdef inline bint has(self, long long at, char* text, long long size) noexcept nogil
    cdef inline long long word_end(self, long long at) noexcept nogil
    cdef inline long long key_end(self, long long at) noexcept nogil
    cdef inline long long key_after(self, long long at) noexcept nogil
    cdef inline bint read_pairs(self, long long at) noexcept nogil
    @cython.locals(is_last=bint)
    cdef inline bint read_arguments(self, long long at) noexcept nogil
    cdef inline bint read_form(self, long long at, ClassRow* plan) noexcept nogil
    @cython.locals(tried=cython.longlong)
    cdef inline bint match(self, Atom* atom, long long at) noexcept nogil
    cdef inline void start_again(self) noexcept nogil
    cdef inline long long key(self, long long first, long long end) noexcept nogil
    @cython.locals(place=cython.longlong)
    cdef inline void add_field(self, long long key, long long first, long long end, long long kind) noexcept nogil
    cdef long long learn_field(self, long long key) noexcept with gil
    cdef inline void add_text(self, long long kind, long long first, long long end) noexcept nogil
    @cython.locals(value=cython.longlong)
    cdef inline bint add_hex(self, long long first, long long end) noexcept nogil
    @cython.locals(is_negative=bint, value=cython.longlong)
    cdef inline bint add_decimal(self, long long first, long long end) noexcept nogil

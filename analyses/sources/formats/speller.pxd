cimport cython
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows, count_leading_zeros
from analyses.sources.formats.shapes cimport ClassRow, ShapeRow

cdef _extend(Rows rows, more)

cdef class Speller:
    cdef object search, plan, window, buffer
    cdef list shows, names
    cdef Rows values, steps, shapes, classes, texts, words, answers, noted
    cdef IntMap class_places, answer_places, call_places
    cdef unsigned char* data
    cdef unsigned char* line
    cdef long long size, length, taken
    cdef long long class_place, abi, number  # of the event that is being written
    cdef bint is_in_doubt

    cdef int may_match(self, long long class_id, long long* event) except -1 nogil
    cdef long long learn(self, long long class_id) except -1 with gil
    cdef inline int write_call(self) except -1 nogil
    cdef long long learn_call(self) except -1 with gil
    cdef bint read(self, long long* event, ClassRow* plan) noexcept nogil
    cdef inline long long take(self) noexcept nogil
    cdef inline int write(self, long long place) except -1 nogil
    cdef inline int write_parts(self, ShapeRow* shape) except -1 nogil
    cdef inline void put(self, unsigned char* text, long long size) noexcept nogil
    cdef inline void put_long(self, unsigned char* text, long long size) noexcept nogil
    cdef inline void put_character(self, long long character) noexcept nogil
    @cython.locals(is_negative=bint, at=cython.p_uchar, digits=cython.longlong, power=cython.ulonglong)
    cdef inline void put_number(self, long long way, long long value, long long bits) noexcept nogil
    @cython.locals(is_quoted=bint, at=cython.p_uchar)
    cdef inline int put_text(self, long long first, long long end) except -1 nogil
    @cython.locals(content=bytes)
    cdef int put_odd_text(self, long long first, long long end) except -1 with gil
    cdef inline int put_answer(self, long long place, long long value) except -1 nogil
    cdef long long ask(self, long long place, long long value) except -1 with gil

cimport cython
from analyses.sources.formats.tracepoints.filler cimport Filler
from analyses.sources.formats.tracepoints.rows cimport ClassPlan, FieldStep

ctypedef long long number

cdef number digit_value(number byte) noexcept nogil
cdef number state_of(number letter) noexcept nogil

cdef class Matcher(Filler):
    cdef unsigned char* text
    cdef number* record
    cdef number end, fuel, value

    cdef bint extract(self, ClassPlan* plan, unsigned char* payload, number size, number* record) noexcept nogil
    cdef inline bint match(self, FieldStep* step, number at) noexcept nogil
    cdef inline bint has_literal(self, FieldStep* step, number at) noexcept nogil
    cdef inline bint match_text(self, FieldStep* step, number start) noexcept nogil
    cdef inline number byte(self, number at) noexcept nogil
    @cython.locals(is_word=bint)
    cdef inline number read_field(self, number op, number at) noexcept nogil
    @cython.locals(value=number, is_negative=bint)
    cdef inline number read_number(self, number at, number base) noexcept nogil
    cdef inline number read_state(self, number at) noexcept nogil
    cdef inline number read_lock_flags(self, number at) noexcept nogil

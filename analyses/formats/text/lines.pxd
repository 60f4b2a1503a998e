cimport cython
from analyses.formats.interner cimport Interner
from analyses.formats.tracepoints.locator cimport Locator
from analyses.formats.tracepoints.rows cimport Located

ctypedef long long number

cdef bint is_digit(unsigned char byte) noexcept nogil
cdef bint is_blank(unsigned char byte) noexcept nogil
cdef number flags_of(unsigned char byte) noexcept nogil

cdef class LineLocator(Locator):
    cdef Interner interner
    cdef number line, at
    cdef number open_line  # where the last event's line starts, while frames may follow it; or -1
    cdef number frames_end
    cdef readonly number perf_lines, frame_lines

    cdef inline number find(self, int byte, number start, number end) noexcept nogil
    @cython.locals(start=number, newline=number)
    cdef number parse(self) noexcept nogil
    cdef inline number without_colours(self, number start, number end) noexcept nogil
    cdef inline number trimmed(self, number start, number end) noexcept nogil
    cdef inline void close_event(self) noexcept nogil
    cdef inline void add_frame(self, number end, bint may_be_cut) noexcept nogil
    @cython.locals(has_arrow=bint)
    cdef inline void read_line(self, number start, number end, bint may_be_cut) noexcept nogil
    cdef inline bint is_frame(self, number at, number end) noexcept nogil
    cdef inline number after_blanks(self, number at, number end) noexcept nogil
    cdef inline bint takes(self, unsigned char byte) noexcept nogil
    cdef inline bint takes_blanks(self) noexcept nogil
    @cython.locals(value=number, scale=number)
    cdef inline number take_number(self) noexcept nogil
    cdef inline number take_time(self) noexcept nogil
    cdef inline bint take_cpu_and_flags(self, Located* event) noexcept nogil
    cdef inline bint read_header(self, number colon, Located* event) noexcept nogil
    cdef inline bint is_perfs_minus(self) noexcept nogil
    @cython.locals(is_period=bint, is_difference=bint, has_arrow=bint)
    cdef inline void read_event(self, number at, number end, Located* event) noexcept nogil

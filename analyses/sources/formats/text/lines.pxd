cimport cython
from analyses.sources.formats.interner cimport Interner
from analyses.sources.formats.tracepoints.locator cimport Locator
from analyses.sources.formats.tracepoints.rows cimport Located
from analyses.native.rows cimport Rows

ctypedef long long number

cdef bint is_digit(unsigned char byte) noexcept nogil
cdef bint is_blank(unsigned char byte) noexcept nogil
cdef bint is_misc(unsigned char byte) noexcept nogil
cdef number flags_of(unsigned char byte) noexcept nogil

cdef class LineLocator(Locator):
    cdef Interner interner
    cdef number line, at
    cdef number open_line  # where the last event's line starts, while frames may follow it; or -1
    cdef bint is_open  # that line gave the last of `events`
    cdef number frames_end
    cdef number instance
    cdef bint takes_exits
    cdef number dropped_line, dropped_instance  # of an instance's report of a loss, until the next event; or -1
    cdef number name_columns  # of the line at hand
    cdef bint is_perf  # the same
    cdef readonly number perf_lines, frame_lines
    cdef readonly number widest  # of the window's lines with a time
    cdef readonly Rows instances

    cdef inline number find(self, int byte, number start, number end) noexcept nogil
    @cython.locals(start=number, newline=number)
    cdef number parse(self) noexcept nogil
    cdef inline number without_colours(self, number start, number end) noexcept nogil
    cdef inline number trimmed(self, number start, number end) noexcept nogil
    cdef inline number held_from(self, number start) noexcept nogil
    cdef inline void close_event(self) noexcept nogil
    cdef inline void add_frame(self, number end, bint may_be_cut) noexcept nogil
    cdef inline void read_line(self, number start, number line_end, bint may_be_cut) noexcept nogil
    cdef inline void read_other_line(self, number start, number end, bint may_be_cut) noexcept nogil
    cdef inline number find_header(self, number end, Located* event) noexcept nogil
    cdef inline number find_instance(self) noexcept nogil
    @cython.locals(digest=number)
    cdef inline number instance_named(self, number end) noexcept nogil
    cdef inline bint has(self, number at, number end, const char* text, number size) noexcept nogil
    cdef inline bint is_frame(self, number at, number end) noexcept nogil
    cdef inline number after_blanks(self, number at, number end) noexcept nogil
    cdef inline bint takes(self, unsigned char byte) noexcept nogil
    cdef inline bint takes_blanks(self) noexcept nogil
    @cython.locals(value=number, scale=number)
    cdef inline number take_number(self) noexcept nogil
    cdef inline number take_time(self) noexcept nogil
    @cython.locals(is_clock=bint)
    cdef inline void skip_perfs_options(self) noexcept nogil
    cdef inline bint take_cpu_and_flags(self, Located* event) noexcept nogil
    @cython.locals(has_flags=bint)
    cdef inline bint read_header(self, number colon, number end, Located* event) noexcept nogil
    cdef inline bint names_a_system(self, number at, number end) noexcept nogil
    cdef inline bint takes_pid(self) noexcept nogil
    cdef inline bint is_perfs_minus(self) noexcept nogil
    cdef number perf_record_class(self, number at, number end) noexcept nogil
    @cython.locals(is_numbered=bint, has_share=bint)
    cdef number report_class(self, number at, number end) noexcept nogil
    cdef inline number after_digits(self, number at, number end) noexcept nogil
    @cython.locals(is_period=bint, is_difference=bint, has_arrow=bint)
    cdef inline void read_event(self, number at, number end, Located* event) noexcept nogil

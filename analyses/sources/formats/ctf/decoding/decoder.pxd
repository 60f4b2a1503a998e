cimport cython
from analyses.sources.formats.ctf.decoding.steps cimport Step
from analyses.sources.formats.interner cimport Interner
from analyses.sources.formats.stack_interner cimport StackInterner
from analyses.native.rows cimport Rows

ctypedef unsigned long long word

@cython.final
cdef class Decoder:
    cdef object window
    cdef Interner interner
    cdef StackInterner stacks
    cdef Rows steps, entries, counts
    cdef readonly Rows records, kept
    cdef unsigned char* data
    cdef word frequency, clock_before, period
    cdef long long limit, origin, fuel, time_before, position_before, class_before, records_before
    cdef long long reordered_before
    cdef word step, step_before
    cdef public bint wary
    cdef public word clock
    cdef public long long position, cpu, latest, first_time, last_time, events, reordered

    @cython.locals(has_plain_header=bint)
    cdef int decode(self) noexcept nogil
    cdef bint has_plain_header(self) noexcept nogil
    cdef void read_plain(self) noexcept nogil
    cdef inline void fill(self, long long* registers, Step* plain, unsigned char* payload) noexcept nogil
    cpdef long long register(self, long long number) except *
    cdef make_room(self)
    cdef inline word integer(self, Step* step, long long position) noexcept nogil
    cdef inline void tick(self, Step* step, long long position) noexcept nogil
    @cython.locals(is_big_endian=bint)
    cdef long long stack(self, Step* step, unsigned char* at, long long count, long long beside) noexcept nogil
    cdef inline long long entry_of(self, long long number) noexcept nogil
    cdef int execute(self, long long entry, long long* registers) noexcept nogil
    cdef inline int accept(self, long long* registers, long long start, word clock) noexcept nogil
    cdef inline bint leaps(self, word step) noexcept nogil
    cdef bint is_zeroed(self, long long start) noexcept nogil

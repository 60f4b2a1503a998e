cimport cython
from analyses.ctf.steps cimport Step
from analyses.native.intmap cimport IntMap
from analyses.native.rows cimport Rows

ctypedef unsigned long long word

cdef word little_endian(unsigned char* at) noexcept nogil
cdef word big_endian(unsigned char* at) noexcept nogil
cdef word read_bits(unsigned char* data, long long position, long long size, long long form) noexcept nogil

@cython.final
cdef class Decoder:
    cdef object names, window
    cdef IntMap numbers
    cdef Rows steps, entries, registers, counts
    cdef readonly Rows records, kept
    cdef unsigned char* data
    cdef word frequency, clock_before, period
    cdef long long limit, origin, fuel, time_before, position_before, class_before, records_before
    cdef long long reordered_before
    cdef word step, step_before
    cdef public bint wary
    cdef public word clock
    cdef public long long position, cpu, latest, first_time, last_time, events, reordered

    cdef int decode(self) noexcept nogil
    cdef int execute(self, long long entry) noexcept nogil
    cdef int accept(self, long long start, word clock) noexcept nogil
    cdef bint leaps(self, word step) noexcept nogil
    cdef bint is_zeroed(self, long long start) noexcept nogil
    cdef long long number(self, unsigned char* text, long long length) noexcept nogil
    cdef long long intern(self, unsigned char* text, long long length) noexcept with gil

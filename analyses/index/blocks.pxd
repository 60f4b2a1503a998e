from analyses.index.format cimport Summary

cdef long long pack(long long* rows, long long count, long long width, unsigned char* out) noexcept nogil
cdef bint unpack(
    unsigned char* data, long long size, long long count, long long width, long long* rows
) noexcept nogil
cdef long long* state_times(Summary* summary) noexcept nogil
cdef void vote(Summary* summary, long long owner, long long weight) noexcept nogil
cdef unsigned long long load(unsigned char* at) noexcept nogil
cdef void store(unsigned char* at, unsigned long long value) noexcept nogil
cdef long long checksum(unsigned char* data, long long size) noexcept nogil

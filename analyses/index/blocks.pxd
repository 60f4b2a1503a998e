from analyses.index.format cimport PackedColumn, Span, Summary
from analyses.native.loads cimport little_endian

cdef long long bit_length(unsigned long long value) noexcept nogil
cdef long long choose_base(long long* values, long long count, long long stride, long long* base) noexcept nogil
cdef void pack_values(
    long long* values, long long count, long long stride, long long base, long long bits, long long at_once,
    unsigned char* out
) noexcept nogil
cdef long long pack_column(long long* values, long long count, long long stride, unsigned char* out) noexcept nogil
cdef long long find_column(unsigned char* data, long long size, long long count, PackedColumn* column) noexcept nogil
cdef long long unpack_column(
    unsigned char* data, long long size, long long count, long long stride, long long* values
) noexcept nogil
cdef long long pack(long long* rows, long long count, long long width, unsigned char* out) noexcept nogil
cdef bint unpack(
    unsigned char* data, long long size, long long count, long long width, long long* rows
) noexcept nogil
cdef long long checksum(unsigned char* data, long long size) noexcept nogil

cdef inline long long value_in(PackedColumn* column, long long index) noexcept nogil:
    cdef long long bit = index * column.bits
    return column.base + (little_endian(<unsigned char*><size_t>column.address + (bit >> 3)) >> (bit & 7) & column.mask)

cdef inline long long* state_times(Summary* summary) noexcept nogil:
    return <long long*>(summary + 1)

cdef inline void vote(Summary* summary, long long owner, long long weight) noexcept nogil:
    """A step of the Boyer-Moore majority vote, weighted by time. Votes can be combined."""
    cdef long long lead = summary.lead + (weight if owner == summary.owner else -weight)
    summary.owner = owner if lead < 0 else summary.owner
    summary.lead = -lead if lead < 0 else lead

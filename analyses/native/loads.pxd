# Each touches eight bytes, whatever the host's byte order. Compilers make that one load.

cdef inline unsigned long long little_endian(unsigned char* at) noexcept nogil:
    cdef unsigned int low = at[0] | at[1] << 8 | at[2] << 16 | at[3] << 24
    cdef unsigned int high = at[4] | at[5] << 8 | at[6] << 16 | at[7] << 24
    return <unsigned long long>high << 32 | low

cdef inline unsigned long long big_endian(unsigned char* at) noexcept nogil:
    cdef unsigned int high = at[3] | at[2] << 8 | at[1] << 16 | at[0] << 24
    cdef unsigned int low = at[7] | at[6] << 8 | at[5] << 16 | at[4] << 24
    return <unsigned long long>high << 32 | low

cdef inline long long unsigned_at(unsigned char* at, long long size, bint is_big) noexcept nogil:
    cdef long long unused = 64 - 8 * size
    return big_endian(at) >> unused if is_big else little_endian(at) << unused >> unused

cdef inline long long signed_at(unsigned char* at, long long size, bint is_big) noexcept nogil:
    cdef long long unused = 64 - 8 * size
    return <long long>(big_endian(at) if is_big else little_endian(at) << unused) >> unused

cdef inline void store(unsigned char* at, unsigned long long value) noexcept nogil:
    cdef int index
    for index in range(8):
        at[index] = value >> 8 * index

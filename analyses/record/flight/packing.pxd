cimport cython

@cython.locals(at=cython.longlong, size=cython.longlong, total=cython.longlong)
cpdef long long cut(bytes records, long long begin, long long least)
@cython.locals(at=cython.longlong, size=cython.longlong, total=cython.longlong, words=cython.longlong, slot=cython.longlong, mixer=cython.ulonglong)
cpdef bytes pack(bytes records)
@cython.locals(first=cython.longlong, index=cython.longlong, mask=cython.longlong, word=cython.ulonglong, skipped=cython.longlong, kept=cython.longlong)
cdef unsigned char* pack_words(
    unsigned char* record, long long words, unsigned char* last, long long last_words, unsigned char* out
) noexcept nogil
@cython.locals(at=cython.longlong, total=cython.longlong, words=cython.longlong, slot=cython.longlong)
cpdef unpack(bytes packed, records)
@cython.locals(first=cython.longlong, mask=cython.longlong, word=cython.ulonglong, kept=cython.longlong)
cdef unsigned char* unpack_words(
    unsigned char* data, long long words, unsigned char* last, long long last_words, unsigned char* record
) noexcept nogil

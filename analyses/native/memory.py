"""Keeps glibc from holding on to freed memory. With another C library, these do nothing."""

import ctypes

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Else each thread that runs a query keeps a heap as large as its largest one needed."""
    if set_option := getattr(_LIBC, "mallopt", None):
        set_option(_M_ARENA_MAX, 1)


def give_memory_back() -> None:
    """What was freed in small pieces is of no use to the large arrays of queries."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)

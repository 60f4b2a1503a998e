"""Tells glibc when to hold on to freed memory. With another C library, these have no effect."""

import ctypes
from functools import cache

_LIBC = ctypes.CDLL(None)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BYTES = 16 << 20


def share_one_heap() -> None:
    """Else each thread that runs a query keeps a heap as large as its largest one needed."""
    if set_option := getattr(_LIBC, "mallopt", None):
        set_option(_M_ARENA_MAX, 1)


@cache  # a second block would come from the heap, and have to be cleared
def reuse_memory() -> None:
    """Else buffers of a megabyte go back to the kernel when freed, and the next ones fault in page by page.

    Freeing one large block raises the limits for that, as mallopt(3) tells under M_MMAP_THRESHOLD. Setting them would
    fix them for the whole process.
    """
    bytes(_LARGE_BYTES)  # its pages are never touched


def give_memory_back() -> None:
    """What was freed in small pieces is of no use to the large arrays of queries."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)


def reuse_memory_for_long() -> None:
    """The limits of `reuse_memory`, fixed. Else they rise, and large tables of zeros then come from the heap."""
    if set_option := getattr(_LIBC, "mallopt", None):
        set_option(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        set_option(_M_TRIM_THRESHOLD, 2 * _LARGE_BYTES)

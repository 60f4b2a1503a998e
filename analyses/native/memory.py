"""Returns freed memory to the system."""

import ctypes


def give_memory_back() -> None:
    """glibc keeps what was freed in small pieces, which the large arrays of queries cannot use."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)

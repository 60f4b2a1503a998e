"""The bundle's Python runs this as it starts. It was built for glibc 2.17, so it lacks a call that 2.28 has."""

import os


def _memfd_create(name: str, flags: int = 1) -> int:  # MFD_CLOEXEC
    import ctypes

    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(os.fsencode(name), flags)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


os.memfd_create = _memfd_create

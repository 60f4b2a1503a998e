"""The bundle's Python runs this as it starts.

It was built for glibc 2.17. So it starts where NumPy would then fail to load, and it lacks a call that 2.28 has.
"""

import os

_GLIBC = os.confstr("CS_GNU_LIBC_VERSION").removeprefix("glibc ")
if [int(number) for number in _GLIBC.split(".")[:2]] < [2, 28]:
    os.write(2, f"lttui: this machine has glibc {_GLIBC}, and lttui needs 2.28 or later\n".encode())
    os._exit(2)


def _memfd_create(name: str, flags: int = 1) -> int:  # MFD_CLOEXEC
    import ctypes

    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(os.fsencode(name), flags)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


os.memfd_create = _memfd_create

"""A disk with no room, as near as a process can arrange that for itself."""

import resource
from contextlib import contextmanager


@contextmanager
def full_disk():
    """Files can be made, but nothing can be written to them."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)

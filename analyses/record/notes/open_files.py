"""The limit on open files. Each event takes a descriptor on each CPU, so 24 CPUs need more than the usual 1,024."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager

from analyses.base.errors import TraceError
from analyses.record.system import System

_SPARE = 64  # for the output, /proc, imports and the pipes to a command


@contextmanager
def room_for(descriptors: int) -> Iterator[None]:
    """Raises this process's limit for as long as they are open. The hard one rises only with CAP_SYS_RESOURCE."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = len(System().numbers_in("proc/self/fd")) + descriptors + _SPARE
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, needed), max(hard, needed)))
    except ValueError:
        raise TraceError(
            f"the events of all CPUs take {needed:,} open files, and the hard limit is {hard:,}; "
            "raise it with `ulimit -Hn` as root, or lower --level"
        ) from None
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def spare_files(wanted: int) -> int:
    """How many of them may be held besides all else. It raises the limit as far as it can, within `room_for`."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    in_use = len(System().numbers_in("proc/self/fd")) + _SPARE
    resource.setrlimit(resource.RLIMIT_NOFILE, (raised := max(soft, min(in_use + wanted, hard)), hard))
    return min(raised - in_use, wanted)

"""The calls into Linux that Python lacks. Their numbers differ between architectures, so they come from C's headers."""

import os

from cython.cimports.analyses.native import linux

ENABLE, DISABLE = linux.PERF_EVENT_IOC_ENABLE, linux.PERF_EVENT_IOC_DISABLE
SET_OUTPUT, SET_FILTER, GET_ID = (
    linux.PERF_EVENT_IOC_SET_OUTPUT,
    linux.PERF_EVENT_IOC_SET_FILTER,
    linux.PERF_EVENT_IOC_ID,
)


def perf_event_open(attribute: bytes, cpu: int, group: int) -> int:
    """For all threads on one CPU; or, unless `group` is -1, for those in the cgroup whose folder is open under it."""
    descriptor = linux.open_on_cpu(attribute, cpu, group)
    if descriptor < 0:
        raise OSError(-descriptor, os.strerror(-descriptor))
    return descriptor


def die_with_parent() -> None:
    linux.end_with_parent()

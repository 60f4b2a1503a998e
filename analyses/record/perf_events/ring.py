"""Takes records out of one CPU's ring buffer. Source: `struct perf_event_mmap_page` in perf_event.h.

It is compiled for the memory barriers, which Python cannot ask for.
"""

import ctypes
import mmap

import cython
from cython.cimports.analyses.native.linux import load_acquire, store_release
from cython.cimports.analyses.sources.formats.perfdata.abi import PerfRecord

HEAD_AT = 1024  # in the first page; the tail follows it


class Ring:
    def __init__(self, memory: mmap.mmap | bytearray) -> None:
        """A page for control, and then the data."""
        self.data = memoryview(memory)[mmap.PAGESIZE :]
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory, HEAD_AT))
        self.head = cython.cast(cython.p_longlong, cython.cast(cython.size_t, address))
        self.tail = self.head + 1

    def written(self) -> int:
        """How far the kernel has got. It writes whole records, and around the end."""
        return load_acquire(self.head)

    def unread(self, head: int) -> tuple[memoryview, memoryview]:
        """All since the last release, up to a place that `written` gave: before the buffer's end, and after it."""
        tail, size = self.tail[0], len(self.data)
        first, length = tail % size, min(head - tail, size)
        return self.data[first : first + length], self.data[: max(first + length - size, 0)]

    def release(self, head: int) -> None:
        """The kernel may write there again."""
        store_release(self.tail, head)


def sift(records: bytes) -> tuple[int, int, list[bytes]]:
    """How many samples there are, how many were lost, and the other records."""
    data, total = cython.cast(cython.p_uchar, records), len(records)
    at, samples, lost, others = 0, 0, 0, []
    while at + PerfRecord.HEADER_BYTES <= total:
        kind, size = cython.cast(cython.p_uint, data + at)[0], cython.cast(cython.p_ushort, data + at)[3]
        if size < PerfRecord.HEADER_BYTES or at + size > total:
            break
        if kind == PerfRecord.SAMPLE:
            samples += 1
        elif kind == PerfRecord.LOST and size >= 24:
            lost += cython.cast(cython.p_longlong, data + at)[2]
        else:
            others.append(records[at : at + size])
        at += size
    return samples, lost, others

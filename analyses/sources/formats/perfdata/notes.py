"""The recorder's notes of disks and descriptors: records that perf passes over, in runs that features point to."""

import struct
from collections.abc import Iterator

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.model.io.descriptors import Descriptor
from analyses.sources.formats.perfdata.abi import PerfRecord
from analyses.sources.formats.perfdata.header import records
from analyses.sources.formats.tracepoints.cursor import Cursor

_DESCRIPTOR = "QQII??"  # and then its texts


def _bodies(run: Cursor) -> Iterator[bytes]:
    return (run.take(size) for kind, size in records(run, run.size) if kind == PerfRecord.EVENT_TYPE)


def read_disks(run: Cursor) -> dict[int, str]:
    """Names, by the kernel's device number."""
    bodies = (body for body in _bodies(run) if len(body) > 4)
    return {int.from_bytes(body[:4], run.order): decode(body[4 : 4 + Limit.NAME_BYTES]) for body in bodies}


def read_descriptors(run: Cursor) -> Iterator[Descriptor]:
    """Their times are on the recording's clock."""
    numbers = struct.Struct(">" + _DESCRIPTOR if run.is_big_endian else "<" + _DESCRIPTOR)
    for body in _bodies(run):
        texts = body[numbers.size :].split(b"\0", 4)[:4]
        time, inode, pid, fd, is_listening, is_accepted = numbers.unpack_from(body.ljust(numbers.size))
        if len(texts) < 4 or time >> 62:
            raise run.broken("a note of a descriptor makes no sense")
        path, protocol, local, peer = map(decode, texts)
        yield Descriptor(time, pid, fd, path, protocol, local, peer, is_listening, is_accepted, inode)

"""The recorder's notes of disks and descriptors: records that perf passes over, in runs that features point to."""

from collections.abc import Iterator

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.model.descriptors import Descriptor
from analyses.sources.formats.perfdata.abi import PerfRecord
from analyses.sources.formats.perfdata.header import records
from analyses.sources.formats.tracepoints.cursor import Cursor


def _bodies(run: Cursor) -> Iterator[Cursor]:
    return (run.part(size) for kind, size in records(run, run.size) if kind == PerfRecord.EVENT_TYPE)


def read_disks(run: Cursor) -> dict[int, str]:
    """Names, by the kernel's device number."""
    disks = {}
    for body in _bodies(run):
        if body.left > 4:
            device = body.number(4)
            disks[device] = decode(body.take(min(body.left, Limit.NAME_BYTES)))
    return disks


def read_descriptors(run: Cursor) -> Iterator[Descriptor]:
    """Their times are on the recording's clock."""
    for body in _bodies(run):
        time, inode, pid, fd, is_listening, is_accepted = body.numbers(8, 8, 4, 4, 1, 1)
        texts = body.take(body.left).split(b"\0", 4)[:4]
        if len(texts) < 4 or time >> 62:
            raise run.broken("a note of a descriptor makes no sense")
        path, protocol, local, peer = map(decode, texts)
        yield Descriptor(time, pid, fd, path, protocol, local, peer, bool(is_listening), bool(is_accepted), inode)

"""Writes a perf.data that is whole after every write. Source: tools/perf/Documentation/perf.data-file-format.txt.

perf puts its features after the data, so a kill loses them. Here they come first, and only their table follows.
"""

import mmap
import os
import struct
import sys
import time
from collections import defaultdict
from collections.abc import Iterable

from analyses import __version__
from analyses.model.io.descriptors import Descriptor
from analyses.record.perf_events.events import ATTRIBUTE_BYTES, EventPlan
from analyses.sources.formats.perfdata.abi import MAGIC, OWN_VERSION, Feature, Misc, Note, Notes, PerfRecord

_HEADER = struct.Struct("=8s8Q4Q")
_SECTION = struct.Struct("=QQ")
_LAST_FEATURES = 4  # build ids, names, and the flight recorder's two, which follow the table


def padded(text: bytes) -> bytes:
    return text + bytes(8 - len(text) % 8)


def record(kind: int, body: bytes, misc: int = 0) -> bytes:
    return struct.pack("=IHH", kind, misc, PerfRecord.HEADER_BYTES + len(body)) + body


def loss_record(event_id: int, cpu: int, time: int) -> bytes:
    """As the kernel's own, but with no count."""
    return record(PerfRecord.LOST, struct.pack("=Q8x8xQI4xQ", event_id, time, cpu, event_id))


def descriptor_record(note: Descriptor) -> bytes:
    numbers = struct.pack("=QQII??", note.time, note.inode, note.pid, note.fd, note.is_listening, note.is_accepted)
    texts = "\0".join([note.path, note.protocol, note.local, note.peer])
    return record(PerfRecord.EVENT_TYPE, padded(numbers + texts.encode()))


def note_record(kind: Note, time: int, numbers: Iterable[int], texts: Iterable[str]) -> bytes:
    """Nothing, if it is too long for a record."""
    values, text = [number % (1 << 64) for number in numbers], os.fsencode("".join(f"{one}\0" for one in texts))
    body = padded(struct.pack(f"=QII{len(values)}Q", time, len(values), len(text), *values) + text)
    return record(PerfRecord.EVENT_TYPE, body, kind) if PerfRecord.HEADER_BYTES + len(body) < 1 << 16 else b""


def _sized(content: bytes, code: str = "I") -> bytes:
    return struct.pack(f"={code}", len(content)) + content


def _tracing_data(plan: EventPlan, kallsyms: bytes) -> bytes:
    """perf once kept kallsyms here too, and still passes over it."""
    systems = defaultdict(list)
    for probe in plan.probes:
        if probe.format:
            systems[probe.name.partition(":")[0]].append(_sized(probe.format, "Q"))
    parts = [b"\x17\x08Dtracing0.6\0", struct.pack("=BBI", sys.byteorder == "big", struct.calcsize("l"), mmap.PAGESIZE)]
    parts += (name.encode() + b"\0" + _sized(text, "Q") for name, text in plan.headers.items())
    parts.append(struct.pack("=II", 0, len(systems)))
    parts += (name.encode() + b"\0" + struct.pack("=I", len(own)) + b"".join(own) for name, own in systems.items())
    return b"".join([*parts, _sized(kallsyms), _sized(b""), _sized(b"", "Q")])


def _features(plan: EventPlan, kallsyms: bytes) -> dict[int, bytes]:
    uname, cpus = os.uname(), len(plan.probes[0].ids)
    texts = {
        Feature.HOSTNAME: uname.nodename,
        Feature.OSRELEASE: uname.release,
        Feature.VERSION: OWN_VERSION + __version__,
        Feature.ARCH: uname.machine,
    }
    described = (
        probe.attribute + struct.pack("=I", len(probe.ids)) + _sized(padded(probe.name.encode())) + _ids(probe.ids)
        for probe in plan.probes
    )
    return {
        Feature.TRACING_DATA: _tracing_data(plan, kallsyms),
        **{feature: _sized(padded(os.fsencode(text))) for feature, text in texts.items()},
        Feature.NRCPUS: struct.pack("=II", max(os.sysconf("SC_NPROCESSORS_CONF"), cpus), cpus),
        Feature.EVENT_DESC: struct.pack("=II", len(plan.probes), ATTRIBUTE_BYTES) + b"".join(described),
        Feature.CLOCK_DATA: struct.pack("=IIQQ", 1, time.CLOCK_MONOTONIC, time.time_ns(), time.monotonic_ns()),
    }


def _ids(ids: list[int]) -> bytes:
    return struct.pack(f"={len(ids)}Q", *ids)


class PerfFile:
    def __init__(self, descriptor: int, plan: EventPlan, kallsyms: bytes = b"") -> None:
        self.descriptor = descriptor
        os.ftruncate(descriptor, 0)
        self._sections: dict[int, tuple[int, int]] = {}
        start, entries = bytearray(_HEADER.size), bytearray()
        for probe in plan.probes:
            entries += probe.attribute + _SECTION.pack(len(start), 8 * len(probe.ids))
            start += _ids(probe.ids)
        self._attributes = len(start), len(entries)
        start += entries
        for feature, content in _features(plan, kallsyms).items():
            self._sections[feature] = len(start), len(content)
            start += content + bytes(-len(content) % 8)
        self._data_at = self._data_end = len(start)
        self._write(0, bytes(start))
        self.add(b"")

    @property
    def size(self) -> int:
        return self._data_end + _SECTION.size * len(self._sections)

    def add(self, records: bytes | memoryview) -> None:
        """What would cover the old table is written last, so that a kill in the long write finds that intact."""
        table, round_end = self._table(), record(PerfRecord.FINISHED_ROUND, b"")
        covered, content = len(table), memoryview(records)
        if len(content) < covered:
            content, ending = memoryview(bytes(content) + round_end + table), b""
        else:
            ending = round_end + table
        self._write(self._data_end + covered, content[covered:])
        self._write(self._data_end + len(content), ending)
        self._write(self._data_end, content[:covered])
        self._data_end += len(records) + len(round_end)
        self._write_header()

    def add_notes(self, feature: Notes, records: Iterable[bytes]) -> None:
        """They take the place of any that this feature had."""
        run, at = b"".join(records), self._data_end
        self.add(run)
        self._sections[feature] = at, len(run)
        self._write(self._data_end, self._table())
        self._write_header()

    def finish(self, build_ids: Iterable[tuple[bytes, bytes]]) -> None:
        entries = b"".join(
            record(0, struct.pack("=i20sB3x", -1, found, min(len(found), 20)) + padded(path), _id_misc(path))
            for path, found in build_ids
        )
        self._last_at = self.size + _LAST_FEATURES * _SECTION.size
        os.ftruncate(self.descriptor, self._last_at)  # an empty feature must still lie inside the file
        self.add_last(Feature.BUILD_ID, entries)

    def add_last(self, feature: int, content: bytes) -> None:
        """Once it is finished."""
        self._write(self._last_at, content)
        self._sections[feature] = self._last_at, len(content)
        self._last_at += len(content)
        self._write(self._data_end, self._table())
        self._write_header()

    def _table(self) -> bytes:
        return b"".join(_SECTION.pack(*self._sections[feature]) for feature in sorted(self._sections))

    def _write_header(self) -> None:
        sizes = _HEADER.size, ATTRIBUTE_BYTES + _SECTION.size
        data, features = (self._data_at, self._data_end - self._data_at), sum(1 << bit for bit in self._sections)
        magic = MAGIC if sys.byteorder == "little" else MAGIC[::-1]
        words = (features >> bit & (1 << 64) - 1 for bit in range(0, 256, 64))
        self._write(0, _HEADER.pack(magic, *sizes, *self._attributes, *data, 0, 0, *words))

    def _write(self, at: int, content: bytes | memoryview) -> None:
        while content:
            written = os.pwrite(self.descriptor, content, at)
            at, content = at + written, content[written:]


def _id_misc(path: bytes) -> int:
    return Misc.HAS_ID_SIZE | (Misc.KERNEL if path.startswith(b"[kernel") else Misc.USER)

"""Reads the records that tell of cgroups and namespaces: the kernel's, and the recorder's notes."""

import struct
from collections.abc import Callable
from contextlib import suppress

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.model.cgroups.log import GroupLog, Hierarchy
from analyses.model.cgroups.names import Label
from analyses.native.arrays import Ints
from analyses.sources.formats.perfdata.abi import Note, PerfRecord

_PID_NAMESPACE_AT = 24 + 3 * 16 + 8  # each has a device and an inode, and PID_NS_INDEX is 3


class GroupReader:
    def __init__(self, log: GroupLog, is_big_endian: bool, time_of: Callable[[bytes], int]) -> None:
        self._time_of = time_of
        self._namespaces: list[tuple[int, int, int]] = []
        self._log, self._order = log, ">" if is_big_endian else "<"

    def read(self, record: bytes) -> None:
        """One that is too short for its fields is passed over."""
        with suppress(struct.error):
            kind, misc = struct.unpack_from(f"{self._order}IH", record)
            if kind == PerfRecord.CGROUP:
                (number,) = struct.unpack_from(f"{self._order}q", record, PerfRecord.HEADER_BYTES)
                self._log.name((Hierarchy.UNIFIED, number), decode(record[16 : 16 + Limit.SYMBOL_BYTES]))
            elif kind == PerfRecord.NAMESPACES:
                (tid,) = struct.unpack_from(f"{self._order}i", record, 12)
                if inode := struct.unpack_from(f"{self._order}q", record, _PID_NAMESPACE_AT)[0]:
                    self._namespaces.append((self._time_of(record), inode, tid))
            elif kind == PerfRecord.EVENT_TYPE:
                time, count, size = struct.unpack_from(f"{self._order}QII", record, PerfRecord.HEADER_BYTES)
                numbers = struct.unpack_from(f"{self._order}{count}q", record, 24)
                self._read_note(misc, time, numbers, record[24 + 8 * count :][:size].split(b"\0")[:-1])

    def _read_note(self, kind: int, time: int, numbers: tuple[int, ...], raw: list[bytes]) -> None:
        log, texts = self._log, [decode(text[: Limit.SYMBOL_BYTES]) for text in raw]
        match kind, numbers, texts:
            case Note.HIERARCHY, [hierarchy], _:
                log.controllers[hierarchy] = texts
            case Note.GROUP, [hierarchy, inode], [path]:
                log.name((hierarchy, inode), path)
            case Note.LABEL, [hierarchy, inode], [container, pod, namespace]:
                log.label((hierarchy, inode), Label(container, pod, namespace))
            case Note.SETTINGS, [hierarchy, inode, since], _:
                contents = (content.decode(errors="replace") for content in raw[1::2])
                log.set((hierarchy, inode), since, time, dict(zip(texts[::2], contents, strict=False)))
            case Note.MEMBERS, [hierarchy, inode, *tids], _:
                log.see(time, (hierarchy, inode), tids)
            case Note.INNER_PID, [pid, inner], _:
                log.see_inner_pid(time, pid, inner)
            case Note.READING, _, [subject, *counters]:
                log.read(time, subject, zip(counters, numbers, strict=False))

    def add_namespaces(self) -> None:
        """At the end, and only if perf ran outside them. Else their records do not have the kernel's tids."""
        for time, inode, tid in self._namespaces:
            self._log.see(time, (Hierarchy.PID_NAMESPACES, inode), [tid])

    def read_samples(self, sightings: Ints) -> None:
        """Rows of a time, a tid and a group's id."""
        for time, tid, group in sightings.tolist():
            self._log.see(time, (Hierarchy.UNIFIED, group), [tid])

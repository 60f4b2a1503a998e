"""Reads the records that say which code lay where. Source: tools/lib/perf/include/perf/event.h in Linux."""

import os
import struct
from collections import defaultdict
from contextlib import suppress

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.model.code import EXEC, KERNEL, Code, CodeFile
from analyses.sources.formats.perfdata.abi import Misc, PerfRecord
from analyses.sources.formats.perfdata.attributes import Attribute

_BUILD_ID_BYTES = 20
_DATA = 1 << 13  # in the `misc` of a mapping that holds no code
_UNREGISTERED = 1  # in the flags of a KSYMBOL


class MappingReader:
    def __init__(self, code: Code, attributes: list[Attribute], is_big_endian: bool) -> None:
        self._code = code
        self._order = ">" if is_big_endian else "<"
        self._build_ids: dict[str, set[str]] = defaultdict(set)
        # Where events differ in what they sample, each record ends with its event's id.
        self._usual_time = attributes[0].time_from_end
        self._other_times = {
            number: one.time_from_end
            for one in attributes
            if one.time_from_end != self._usual_time
            for number in one.ids
        }

    def read(self, record: bytes) -> None:
        """One that is too short for its fields is passed over."""
        with suppress(struct.error):
            kind, misc = self._unpack("IH", record, 0)
            if kind in (PerfRecord.MMAP, PerfRecord.MMAP2) and not misc & _DATA:
                self._read_mapping(misc, record)
            elif kind == PerfRecord.COMM and misc & Misc.IS_EXEC:
                self._code.add_origin(self._unpack("I", record)[0], self.time_of(record), EXEC)
            elif kind == PerfRecord.FORK and not misc & Misc.IS_EXEC:
                process, parent, _, _, time = self._unpack("IIIIQ", record)
                if process != parent:
                    self._code.add_origin(process, time, parent)
            elif kind == PerfRecord.KSYMBOL:
                start, size, _, flags = self._unpack("QIHH", record)
                if not flags & _UNREGISTERED:
                    file = CodeFile("", function=decode(record[24 : 24 + Limit.SYMBOL_BYTES]))
                    self._code.add_mapping(KERNEL, self.time_of(record), start, size, 0, file)
            elif kind == PerfRecord.BUILD_ID:
                self.read_build_id(record)

    def read_build_id(self, record: bytes) -> None:
        """Before Linux 5.10, a short id was filled up with zeros."""
        if len(record) < 36:
            return
        (misc,), build_id = self._unpack("H", record, Misc.AT), record[12 : 12 + _BUILD_ID_BYTES]
        if misc & Misc.HAS_ID_SIZE:
            build_id = build_id[: record[12 + _BUILD_ID_BYTES]]
        while not misc & Misc.HAS_ID_SIZE and build_id.endswith(bytes(4)):
            build_id = build_id[:-4]
        self._build_ids[_path(record[36:])].add(build_id.hex())

    def finish(self) -> None:
        """The header gives build ids by path. Containers, or an upgrade, can put several files at one."""
        inodes: dict[str, set[tuple[int, int]]] = defaultdict(set)
        for file in self._code.files:
            inodes[file.path].add((file.device, file.inode))
        for number, file in enumerate(self._code.files):
            if not file.build_id:
                ids = self._build_ids[file.path]
                if len(ids) > 1 or len(inodes[file.path] - {(0, 0)}) > 1:
                    self._code.files[number] = file._replace(is_ambiguous=True)
                else:
                    self._code.files[number] = file._replace(build_id=min(ids, default=""))

    def _read_mapping(self, misc: int, record: bytes) -> None:
        process, start, size, offset, file = read_mapping(record, self._order)
        if (mode := misc & Misc.MODE_MASK) in (Misc.KERNEL, Misc.USER):  # and not a guest's
            process = KERNEL if mode == Misc.KERNEL else process
            self._code.add_mapping(process, self.time_of(record), start, size, offset, file)

    def time_of(self, record: bytes) -> int:
        """It is 0 for what was there before the recording."""
        from_end = self._other_times.get(self._unpack("q", record, -8)[0], self._usual_time)
        return self._unpack("Q", record, -from_end)[0] if from_end else 0

    def _unpack(self, layout: str, record: bytes, at: int = PerfRecord.HEADER_BYTES) -> tuple[int, ...]:
        return struct.unpack_from(self._order + layout, record, at)


def read_mapping(record: bytes, order: str) -> tuple[int, int, int, int, CodeFile]:
    """An MMAP's or MMAP2's process, start, size, offset and file. Raises struct.error if it is too short."""
    kind, misc, process, start, size, offset = struct.unpack_from(f"{order}IH2xi4xQQQ", record)
    if kind == PerfRecord.MMAP:
        file = CodeFile(_path(record[40:]))
    elif misc & Misc.HAS_BUILD_ID:
        length, build_id = struct.unpack_from("B3x20s", record, 40)
        file = CodeFile(_path(record[72:]), build_id[:length].hex())
    else:
        major, minor, inode = struct.unpack_from(f"{order}IIQ", record, 40)
        file = CodeFile(_path(record[72:]), inode=inode, device=major << 20 | minor)
    return process, start, size, offset, file


def _path(raw: bytes) -> str:
    return os.fsdecode(raw[: Limit.SYMBOL_BYTES].partition(b"\0")[0])

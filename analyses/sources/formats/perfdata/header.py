"""Reads all of a perf.data but its samples.

Sources: tools/perf/Documentation/perf.data-file-format.txt and tools/perf/util/header.c in Linux.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from analyses.base.errors import LimitError
from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.sources.formats.perfdata.abi import MAGIC, Feature, PerfRecord
from analyses.sources.formats.perfdata.attributes import SMALLEST_ATTRIBUTE, Attribute
from analyses.sources.formats.tracepoints.cursor import Cursor
from analyses.sources.formats.tracepoints.tracefs import Tracefs, read_start

_PIPE_HEADER_BYTES = 16
_SECTION_BYTES = 16


_SETTINGS = {
    Feature.HOSTNAME: "host",
    Feature.OSRELEASE: "release",
    Feature.VERSION: "version",
    Feature.ARCH: "machine",
}


def records(cursor: Cursor, end: int) -> Iterator[tuple[int, int]]:
    """Each record's type and the size of its body, with the cursor at that body. Stops at one that is not whole."""
    while cursor.position + PerfRecord.HEADER_BYTES <= end:
        start = cursor.position
        kind, _, size = cursor.numbers(4, 2, 2)
        following = start + size
        if size < PerfRecord.HEADER_BYTES or following > end:
            return
        if kind in (PerfRecord.TRACING_DATA, PerfRecord.AUXTRACE):  # their data lies outside their size
            following += cursor.number(4 if kind == PerfRecord.TRACING_DATA else 8)
            cursor.seek(start + PerfRecord.HEADER_BYTES)
        yield kind, size - PerfRecord.HEADER_BYTES
        cursor.seek(min(following, end))


@dataclass
class PerfHeader:
    cursor: Cursor
    attributes: list[Attribute] = field(default_factory=list)
    tracefs: Tracefs = field(default_factory=Tracefs)
    features: set[int] = field(default_factory=set)
    environment: dict[str, str | int] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)  # of events, by their first id
    build_ids: list[bytes] = field(default_factory=list)  # a record for each file
    sections: dict[int, list[int]] = field(default_factory=dict)  # each whole feature's offset and size
    kallsyms: bytes = b""
    cpu_count: int = 0
    epoch_offset_ns: int = 0
    data_begin: int = _PIPE_HEADER_BYTES
    data_end: int = 0
    is_unfinished: bool = False  # the recorder was killed, or the file is cut short
    lacks_records: bool = False  # and that happened before its last record
    names_cpus: bool = False  # its index of ids gives each buffer a CPU
    _id_bytes: int = 0

    def read(self) -> None:
        cursor = self.cursor
        cursor.is_big_endian = cursor.take(len(MAGIC)) != MAGIC
        self.data_end = cursor.size
        if cursor.number(8) != _PIPE_HEADER_BYTES:
            self._read_file_header()
        self._read_leading_records()
        if not self.attributes:
            raise cursor.broken("it does not say which events were recorded")

    def _read_file_header(self) -> None:
        cursor = self.cursor
        entry_size, first, size, self.data_begin, data_size, _, _ = cursor.numbers(*[8] * 7)
        self._read_feature_bits()
        if entry_size < SMALLEST_ATTRIBUTE + _SECTION_BYTES:
            raise cursor.broken("its events' attributes are too short")
        cursor.seek(first)
        entries = cursor.part(size)
        while entries.left >= entry_size:
            attribute = entries.part(entry_size - _SECTION_BYTES)
            cursor.seek(entries.number(8))
            self._add_attribute(attribute, cursor.part(entries.number(8)))
        cursor.seek(self.data_begin)
        table = self.data_begin + data_size if data_size else self._find_feature_table()
        self.data_end = min(table, cursor.size)
        self.is_unfinished = not self._read_features(table)
        self.lacks_records = table > cursor.size or (not data_size and table == cursor.size)

    def _read_feature_bits(self) -> None:
        """They are longs, whose width matters if the file is big-endian. Every file names its host."""
        bits = self.cursor.take(32)
        for width in (8, 4):
            words = [int.from_bytes(bits[at : at + width], self.cursor.order) for at in range(0, len(bits), width)]
            self.features = {bit for bit in range(256) if words[bit // (8 * width)] >> bit % (8 * width) & 1}
            if Feature.HOSTNAME in self.features:
                return

    def _find_feature_table(self) -> int:
        """perf writes the data's size last. A table of features, if it got so far, spans the rest of the file."""
        cursor = self.cursor
        start = max(self.data_begin, (cursor.size - Limit.METADATA_BYTES // 4) // 8 * 8)
        cursor.seek(start)
        words = np.frombuffer(cursor.take(cursor.left // 8 * 8), ">i8" if cursor.is_big_endian else "<i8")
        places = start + 8 * np.arange(len(words))
        table_words = 2 * len(self.features)
        for first in np.flatnonzero(words == places + 8 * table_words).tolist():
            if words[first + table_words - 2 : first + table_words].sum() == cursor.size:
                return int(places[first])
        return cursor.size

    def _read_features(self, table: int) -> bool:
        """False if the file ends before they do."""
        cursor = self.cursor
        if table + _SECTION_BYTES * max(len(self.features), 1) > cursor.size:
            return not self.features and table <= cursor.size
        cursor.seek(table)
        sections = {feature: cursor.numbers(8, 8) for feature in sorted(self.features)}
        self.sections = whole = {feature: place for feature, place in sections.items() if sum(place) <= cursor.size}
        for feature in whole.keys() & set(Feature):
            offset, size = whole[feature]
            cursor.seek(offset)
            self._read_feature(feature, cursor.part(size))
        return len(whole) == len(sections)

    def _read_leading_records(self) -> None:
        """A pipe has no place for a header, so perf sends its parts ahead of the kernel's records."""
        cursor = self.cursor
        cursor.seek(self.data_begin)
        for kind, size in records(cursor, self.data_end):
            if kind < PerfRecord.ATTR or kind in (PerfRecord.COMPRESSED, PerfRecord.COMPRESSED2):
                return
            body = cursor.part(size)
            if kind == PerfRecord.ATTR:
                _, attribute_size = body.numbers(4, 4)
                body.seek(0)
                self._add_attribute(body.part(attribute_size), body.part(body.left))
            elif kind == PerfRecord.FEATURE:
                feature = body.number(8)
                self.features.add(feature)
                self._read_feature(feature, body)
            elif kind == PerfRecord.ID_INDEX and size >= 32:
                _, _, _, cpu = body.numbers(8, 8, 8, 8)  # their number, and the first's id, buffer and CPU
                self.names_cpus = cpu < Limit.CPUS
            elif kind == PerfRecord.TRACING_DATA:
                self._read_feature(Feature.TRACING_DATA, cursor.part(body.number(4)))

    def _add_attribute(self, attribute: Cursor, ids: Cursor) -> None:
        self._id_bytes += ids.size
        self.cursor.check_limit(self._id_bytes)
        if len(self.attributes) == Limit.EVENT_NAMES:
            raise LimitError(f"{self.cursor.shown} has more than {Limit.EVENT_NAMES:,} events, which is lttui's limit")
        self.attributes.append(Attribute.read(attribute, ids))

    def _read_feature(self, feature: int, section: Cursor) -> None:
        if not section.left:
            return
        if feature == Feature.TRACING_DATA:
            read_start(section)
            self.tracefs.read_headers(section)
            self.tracefs.read_system(section)
            self.tracefs.read_systems(section)
            self.kallsyms = section.take(section.number(4)) if section.left else b""  # perf leaves it empty
        elif feature == Feature.BUILD_ID:
            for _, size in records(section, section.size):
                section.seek(section.position - PerfRecord.HEADER_BYTES)
                self.build_ids.append(section.take(PerfRecord.HEADER_BYTES + size))
        elif feature in _SETTINGS:
            self.environment[_SETTINGS[Feature(feature)]] = _string(section)
        elif feature == Feature.NRCPUS:
            self.cpu_count = section.number(4)
        elif feature == Feature.CLOCK_DATA:
            _, _, wall_ns, clock_ns = section.numbers(4, 4, 8, 8)
            self.epoch_offset_ns = wall_ns - clock_ns
        elif feature == Feature.EVENT_DESC:
            count, attribute_size = section.count(8), section.number(4)
            for _ in range(count):
                section.skip(attribute_size)
                id_count, name = section.number(4), _string(section)
                if (ids := section.part(8 * id_count)).left:
                    self.names[ids.number(8, is_signed=True)] = name


def _string(section: Cursor) -> str:
    return decode(section.take(section.number(4))[: Limit.NAME_BYTES])

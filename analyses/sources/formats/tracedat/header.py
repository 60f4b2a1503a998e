"""Reads all of a trace.dat but its events. Sources: trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5)."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from analyses.base.errors import LimitError, MetadataError, TraceError, check_limit
from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.sources.formats.bounded import CHUNK_METHODS, inflate
from analyses.sources.formats.tracepoints.cursor import Cursor
from analyses.sources.formats.tracepoints.tracefs import Tracefs, read_start

_SMALLEST_PAGE, _LARGEST_PAGE = 64, 16 << 20


class DatOption(IntEnum):
    DONE = 0
    DATE = 1
    CPUSTAT = 2
    BUFFER = 3
    TRACECLOCK = 4
    UNAME = 5
    OFFSET = 7
    VERSION = 9
    TIME_SHIFT = 12
    TSC2NSEC = 14
    HEADER_INFO = 16
    FTRACE_EVENTS = 17
    EVENT_FORMATS = 18
    KALLSYMS = 19
    CMDLINES = 21
    BUFFER_TEXT = 22


class CpuData(NamedTuple):
    cpu: int
    offset: int
    size: int


class Instance(NamedTuple):
    name: str  # empty for the top one
    clock: str
    page_size: int
    is_compressed: bool
    cpus: list[CpuData]


@dataclass
class DatHeader:
    cursor: Cursor
    compression: str = "none"
    tracefs: Tracefs = field(default_factory=Tracefs)
    options: dict[int, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    instances: list[Instance] = field(default_factory=list)
    cmdlines: bytes = b""
    _option_bytes: int = 0
    _kallsyms_at: int = 0  # in version 6

    def texts(self, option: DatOption) -> list[str]:
        return [content.partition(b"\0")[0].decode(errors="replace") for content in self.options[option]]

    def kallsyms(self) -> bytes:
        """It is megabytes long, so `read` passes over it."""
        sections = self._sections(DatOption.KALLSYMS)
        if self._kallsyms_at:
            self.cursor.seek(self._kallsyms_at)
            sections = [self.cursor]
        return b"".join(section.take(section.number(4)) for section in sections)

    def read(self) -> None:
        version, page_size = read_start(self.cursor)
        if version == "6":
            self._read_version_6(page_size)
        elif version == "7":
            self._read_version_7()
        else:
            raise MetadataError(
                f"{self.cursor.shown} is a trace.dat of version {version[:20]}, and lttui reads 6 and 7; "
                "convert it with `trace-cmd convert --file-version 7`"
            )

    def _read_version_6(self, page_size: int) -> None:
        cursor = self.cursor
        self.tracefs.read_headers(cursor)
        self.tracefs.read_system(cursor)
        self.tracefs.read_systems(cursor)
        self._kallsyms_at = cursor.position
        cursor.skip(cursor.number(4))
        cursor.skip(cursor.number(4))  # printk formats
        self.cmdlines = cursor.take(cursor.number(8))
        cpu_count = cursor.number(4)
        self._read_flyrecord("", page_size, cpu_count)
        for content in self.options[DatOption.BUFFER][:]:
            option = cursor.over(content)
            cursor.seek(option.number(8))
            self._read_flyrecord(option.string(), page_size, cpu_count)

    def _read_flyrecord(self, name: str, page_size: int, cpu_count: int) -> None:
        cursor = self.cursor
        tag = cursor.string()
        if tag.startswith("options"):
            while option := cursor.number(2):
                self._keep_option(option, cursor)
            tag = cursor.string()
        if tag.startswith("latency"):
            raise self._holds_text()
        if tag != "flyrecord":
            raise cursor.broken("its header lacks `flyrecord`")
        self._check_cpu(cpu_count - 1)
        cpus = [CpuData(cpu, *cursor.numbers(8, 8)) for cpu in range(cpu_count)]
        clocks = "".join(self.texts(DatOption.TRACECLOCK))
        if self.options[DatOption.TRACECLOCK] and cursor.left >= 8 and 0 < (size := cursor.number(8)) < 4096:
            clocks = decode(cursor.take(size))
        active = re.search(r"\[([\w-]+)\]", clocks)
        self._add(Instance(name, active[1] if active else "local", page_size, False, cpus))

    def _read_version_7(self) -> None:
        cursor = self.cursor
        self.compression, _ = cursor.string(), cursor.string()
        if self.compression != "none" and self.compression not in CHUNK_METHODS:
            raise MetadataError(
                f"{cursor.shown} is compressed with {self.compression[:20]}, which lttui lacks; "
                "convert it with `trace-cmd convert --compression none`"
            )
        self._read_options(cursor.number(8))
        for section in self._sections(DatOption.HEADER_INFO):
            self.tracefs.read_headers(section)
        for section in self._sections(DatOption.FTRACE_EVENTS):
            self.tracefs.read_system(section)
        for section in self._sections(DatOption.EVENT_FORMATS):
            self.tracefs.read_systems(section)
        for section in self._sections(DatOption.CMDLINES):
            self.cmdlines = section.take(section.number(8))
        for content in self.options[DatOption.BUFFER]:
            self._read_buffer(cursor.over(content))
        if not self.instances:
            if self.options[DatOption.BUFFER_TEXT]:
                raise self._holds_text()
            raise cursor.broken("the list of its CPUs' data, which trace-cmd writes last, is missing")

    def _read_options(self, offset: int) -> None:
        seen = set()
        while offset and offset not in seen:
            seen.add(offset)
            section = self._section(offset, DatOption.DONE)
            while option := section.number(2):
                self._keep_option(option, section)
            offset = section.part(section.number(4)).number(8)

    def _keep_option(self, option: int, cursor: Cursor) -> None:
        size = cursor.number(4)
        self.options[option].append(cursor.take(size))
        self._option_bytes += size + 64
        cursor.check_limit(self._option_bytes)

    def _sections(self, option: DatOption) -> list[Cursor]:
        """The section that the last such option points to, if there is one."""
        return [self._section(self.cursor.over(content).number(8), option) for content in self.options[option][-1:]]

    def _enter_section(self, offset: int, wanted: DatOption) -> tuple[bool, int]:
        """Whether it is compressed, and its size."""
        self.cursor.seek(offset)
        found, flags, _, size = self.cursor.numbers(2, 2, 4, 8)
        if found != wanted:
            raise self.cursor.broken(f"the section at byte {offset} is not what its header says")
        if flags & 1 and self.compression == "none":
            raise self.cursor.broken(f"the section at byte {offset} is compressed, and the file is not")
        return bool(flags & 1), size

    def _section(self, offset: int, wanted: DatOption) -> Cursor:
        cursor = self.cursor
        is_compressed, size = self._enter_section(offset, wanted)
        if not is_compressed:
            return cursor.part(size)
        size, plain_size = cursor.numbers(4, 4)
        self._option_bytes += plain_size if wanted == DatOption.DONE else 0
        cursor.check_limit(max(plain_size, self._option_bytes))
        plain = inflate(self.compression, cursor.take(size), plain_size)
        if plain is None:
            raise cursor.broken(f"the section at byte {offset} cannot be unpacked")
        return cursor.over(plain)

    def _read_buffer(self, option: Cursor) -> None:
        offset, name, clock, page_size = option.number(8), option.string(), option.string(), option.number(4)
        cpus = [CpuData(*option.numbers(4, 8, 8)) for _ in range(option.count(20))]
        self._check_cpu(max((data.cpu for data in cpus), default=0))
        is_compressed = bool(cpus) and self._enter_section(offset, DatOption.BUFFER)[0]
        self._add(Instance(name, clock, page_size, is_compressed, cpus))

    def _add(self, instance: Instance) -> None:
        cpus = [data for data in instance.cpus if data.size]
        if cpus and not _SMALLEST_PAGE <= instance.page_size <= _LARGEST_PAGE:
            raise self.cursor.broken(f"its page size is {instance.page_size:,}")
        self.instances.append(instance._replace(cpus=cpus))
        check_limit(self.cursor.shown, len(self.instances), Limit.INSTANCES, "instances")
        # Else a small file could have the same bytes read without end.
        within = (min(data.size, max(self.cursor.size - data.offset, 0)) for one in self.instances for data in one.cpus)
        if sum(within) > 2 * self.cursor.size:
            raise self.cursor.broken("its CPUs' data overlap")

    def _check_cpu(self, cpu: int) -> None:
        if cpu >= Limit.CPUS:
            raise LimitError(f"{self.cursor.shown} has a CPU past lttui's limit of {Limit.CPUS - 1}")

    def _holds_text(self) -> TraceError:
        return TraceError(
            f"{self.cursor.shown} is a trace.dat that holds a latency tracer's text; "
            "open what `trace-cmd report` prints of it"
        )

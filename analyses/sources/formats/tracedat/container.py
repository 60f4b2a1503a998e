"""A trace.dat as a container: each CPU of each instance has its own run of pages, plain or in compressed chunks."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from analyses.base.errors import TraceError
from analyses.base.limits import Limit
from analyses.base.names import decode, printable
from analyses.model.losses import Unread, Where
from analyses.native.arrays import Bytes, Ints
from analyses.sources.formats.tracedat.abi import StackLayout
from analyses.sources.formats.tracedat.clock import DatClock
from analyses.sources.formats.tracedat.header import CpuData, DatHeader, DatOption, Instance
from analyses.sources.formats.tracedat.pages import PageLocator
from analyses.sources.formats.tracepoints.container import DataFile, Decoded, Described, Extent, column_of, piece_bytes
from analyses.sources.formats.tracepoints.cursor import Cursor
from analyses.sources.formats.tracepoints.locator import Locator
from analyses.sources.formats.tracepoints.rows import Notice, Noticed
from analyses.sources.formats.tracepoints.tracefs import BinaryContainer, EventFormat
from analyses.sources.formats.windows import window_of
from analyses.sources.tracers.known import PERF

_CHUNK_HEADER_BYTES = 8
_MEMORY_BYTES, _LARGEST_PIECE = 8 << 20, 256 << 10
# No running system is without these. If one is described and absent, the file describes events that were off.
_NEVER_SILENT = {"sched_waking", "sched_wakeup", "sched_stat_runtime", "softirq_entry", "sys_enter", "kmalloc"}


class DatContainer(BinaryContainer):
    kind = "a trace.dat"
    advice = "record with `trace-cmd record -e sched`, or see `lttui recipe --ftrace`"

    def __init__(self, files: list[DataFile]) -> None:
        super().__init__(files)
        with files[0].path.open("rb") as file:
            self._header = DatHeader(Cursor(file, files[0].shown))
            self._header.read()
        self.is_big_endian = self._header.cursor.is_big_endian
        self._tracefs, self._clock = self._header.tracefs, DatClock(self._header)
        data = self._tracefs.page.get("data")
        self._data_offset = data.offset if data else 0
        smallest_page = min((one.page_size for one in self._header.instances if one.cpus), default=4096)
        if not 8 + self._tracefs.long_size <= self._data_offset < smallest_page:
            raise self._header.cursor.broken("it does not say how a page is laid out")

    def format_of(self, class_id: int) -> EventFormat | None:
        return self._tracefs.formats.get(class_id)

    def event_name(self, class_id: int) -> str:
        format = self.format_of(class_id)
        return format.name if format else f"event_{class_id}"

    def new_locator(self, channel: int) -> Locator:
        page_size = self._header.instances[channel].page_size
        return PageLocator(
            page_size, self._tracefs.long_size, self._data_offset, self.is_big_endian, self._stack_layout
        )

    @cached_property
    def _stack_layout(self) -> StackLayout:
        formats = {format.name: format for format in self._tracefs.formats.values() if format.system == "ftrace"}

        def offset(event: str, name: str) -> int:
            field = formats[event].fields.get(name) if event in formats else None
            return field.offset if field else 0

        return StackLayout(
            offset("kernel_stack", "size"), offset("kernel_stack", "caller"), offset("user_stack", "caller")
        )

    def convert_times(self, extent: Extent, times: Ints) -> None:
        self._clock.convert(extent.cpu, times)

    def sequences(self, decoded: Decoded) -> dict[int, Ints]:
        """A guest's time shift is only a series of measurements, and may step back."""
        return {} if self._clock.is_shifted else {decoded.extent.cpu: np.arange(len(decoded.events))}

    def block_bytes(self, extent: Extent) -> int:
        return self._header.instances[extent.channel].page_size

    def scan(self) -> Iterator[Decoded]:
        self._note_header()
        for channel, instance in self._choose_instances().items():
            yield from self._scan_instance(channel, instance)

    def _scan_instance(self, channel: int, instance: Instance) -> Iterator[Decoded]:
        locator = self.new_locator(channel)
        size = piece_bytes(len(instance.cpus), _MEMORY_BYTES, _LARGEST_PIECE)
        scan = self._scan_chunks if instance.is_compressed else self._scan_pages
        for data in instance.cpus:
            yield from scan(channel, data, size, locator)

    def _has_scheduling(self, channel: int, instance: Instance) -> bool:
        wanted = [number for number, format in self._tracefs.formats.items() if PERF.is_scheduling(format.name)]
        pieces = self._scan_instance(channel, instance)
        return any(np.isin(column_of(decoded.events, "class_id"), wanted).any() for decoded in pieces)

    def enabled(self, occurring: set[str]) -> set[str] | None:
        """`trace-cmd record` stores the formats of the events that it enabled, but `extract` stores them all."""
        described = {format.name for format in self._tracefs.formats.values()}
        return described if described & _NEVER_SILENT <= occurring else None

    def _choose_instances(self) -> dict[int, Instance]:
        """Those on one clock: that of the largest."""
        filled = {channel: one for channel, one in enumerate(self._header.instances) if one.cpus}
        if not filled:
            return {}
        clock = max(filled.values(), key=lambda one: sum(data.size for data in one.cpus)).clock
        if not self._clock.tells_time(clock):
            raise TraceError(
                f"{self.files[0].shown} was recorded on the clock `{clock}`, which does not count nanoseconds; "
                "record with `-C mono`"
            )
        self.findings.clock_name = "monotonic" if clock == "mono" and not self._clock.is_converted else clock
        for channel, one in filled.items():
            if one.clock != clock:
                name = one.name or "top"
                warning = f"skipped: the instance `{name}` is on the clock `{one.clock}`, and the rest on `{clock}`"
                is_loss = self._has_scheduling(channel, one)
                self.findings.warnings.append(Unread(warning, Where.THROUGHOUT) if is_loss else warning)
        chosen = {channel: one for channel, one in filled.items() if one.clock == clock}
        self._note_statistics({one.name for one in chosen.values()})
        return chosen

    def _note_header(self) -> None:
        findings, header = self.findings, self._header
        findings.starts_together, findings.epoch_offset_ns = True, self._clock.epoch_offset_ns
        findings.has_stacks, findings.code.kallsyms = True, self._read_kallsyms()
        findings.environment = {"tracer_name": "trace-cmd", "version": "".join(header.texts(DatOption.VERSION)[:1])}
        for uname in header.texts(DatOption.UNAME)[:1]:
            findings.environment |= zip(("sysname", "host", "release", "machine"), uname.split(), strict=False)
        if "release" not in findings.environment:
            findings.state_encoding = self._tracefs.state_encoding()
        for tid, name in re.findall(rb"(?m)^(\d{1,9}) (.*)$", header.cmdlines):
            findings.threads[int(tid)] = Described(int(tid), decode(name[: Limit.NAME_BYTES]))

    def _read_kallsyms(self) -> bytes:
        """The events can do without it."""
        with self.files[0].path.open("rb") as file:
            try:
                return replace(self._header, cursor=Cursor(file, self.files[0].shown, self.is_big_endian)).kallsyms()
            except TraceError as error:
                self.findings.warnings.append(f"skipped: the kernel's symbols, as {error}")
                return b""

    def _note_statistics(self, instances: set[str]) -> None:
        """An overrun leaves a mark on the next page. Events that a full buffer turns away leave none."""
        name, overrun, dropped = "", Counter[int](), Counter[int]()
        for text in self._header.texts(DatOption.CPUSTAT):
            if buffer := re.search(r"Buffer: (.*)", text):
                name = printable(buffer[1])
            numbers = {key: int(value) for key, value in re.findall(r"(?m)^([A-Za-z ]+): (\d{1,18})$", text)}
            if name in instances and numbers.get("CPU", Limit.CPUS) < Limit.CPUS:
                overrun[numbers["CPU"]] += numbers.get("overrun", 0)
                dropped[numbers["CPU"]] += numbers.get("dropped events", 0) + numbers.get("commit overrun", 0)
        self.findings.lost_totals, self.findings.dropped = +overrun, +dropped

    def _scan_pages(self, channel: int, data: CpuData, size: int, locator: Locator) -> Iterator[Decoded]:
        file_size = self._header.cursor.size
        start = min(data.offset, file_size)
        whole = Extent(0, start, min(data.size, file_size - start), channel, data.cpu)
        yield from self.walk(whole, size, locator)
        if whole.size < data.size:
            yield self._broken_off(whole._replace(offset=file_size), Notice.CUT, locator)

    def _scan_chunks(self, channel: int, data: CpuData, size: int, locator: Locator) -> Iterator[Decoded]:
        """The CPU's size leaves out the count of chunks, which comes first."""
        file_size = self._header.cursor.size
        end = min(data.offset + 4 + data.size, file_size)
        piece, plain_bytes = Extent(0, min(data.offset + 4, file_size), 0, channel, data.cpu, packing=1), 0
        with self.files[0].path.open("rb") as file:
            cursor = Cursor(file, self.files[0].shown, self.is_big_endian)
            cursor.seek(piece.offset)
            while cursor.position + _CHUNK_HEADER_BYTES <= min(end, cursor.size):
                packed, plain = cursor.numbers(4, 4)
                if not 0 < packed <= min(end - cursor.position, Limit.EVENT_BYTES) or plain > Limit.EVENT_BYTES:
                    break
                cursor.skip(packed)
                piece = piece._replace(size=cursor.position - piece.offset)
                plain_bytes += max(plain, packed)
                if plain_bytes >= size:
                    yield self.decode(piece, locator)
                    piece, plain_bytes = piece._replace(offset=cursor.position, size=0), 0
        yield self.decode(piece, locator)
        reached = piece.offset + piece.size
        if reached < data.offset + data.size:
            notice = Notice.CUT if data.offset + data.size > file_size else Notice.DAMAGE
            yield self._broken_off(piece._replace(offset=reached), notice, locator)

    def _broken_off(self, at: Extent, notice: Notice, locator: Locator) -> Decoded:
        nothing = self.decode(at._replace(size=0), locator)
        return nothing._replace(notices=[Noticed(notice, 0, at.cpu, 0, 0)])

    def content(self, extent: Extent) -> tuple[Bytes, int]:
        """A chunk that cannot be unpacked becomes a page of zeros, which the locator takes for damage."""
        window, size = super().content(extent)
        if not extent.packing:
            return window, size
        page_size = self._header.instances[extent.channel].page_size
        chunks, pages = self._header.cursor.over(window[:size].tobytes()), []
        while chunks.left >= _CHUNK_HEADER_BYTES:
            packed, plain_size = chunks.numbers(4, 4)
            plain = self.inflate(self._header.compression, chunks.take(packed), min(plain_size, Limit.EVENT_BYTES))
            pages.append(plain + bytes(-len(plain) % page_size) if plain else bytes(page_size))
        content = b"".join(pages)
        return window_of(content), len(content)

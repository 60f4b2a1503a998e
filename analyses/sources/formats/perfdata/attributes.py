"""One recorded event, as its `perf_event_attr` describes it. Source: include/uapi/linux/perf_event.h in Linux."""

from functools import cached_property

from analyses.base.frozen import frozen
from analyses.model.records import Missing
from analyses.sources.formats.perfdata.abi import PerfRecord, Sampled, SampleLayout
from analyses.sources.formats.tracepoints.cursor import Cursor

SMALLEST_ATTRIBUTE = 64
_TRACEPOINT = 2
_INHERIT, _FREQ, _SAMPLE_ID_ALL, _USE_CLOCKID, _WRITE_BACKWARD = 1, 10, 18, 25, 27  # places in a bit field
_CONTEXT_SWITCH = 26
_USER_REGISTERS_AT, _CLOCKID_AT = 80, 92
_COPY = Sampled.REGS_USER | Sampled.STACK_USER
_SAMPLE_ORDER = [
    *(Sampled.IDENTIFIER, Sampled.IP, Sampled.TID, Sampled.TIME, Sampled.ADDR),
    *(Sampled.ID, Sampled.STREAM_ID, Sampled.CPU, Sampled.PERIOD),
]
_READ_TIMES, _READ_ID, _READ_GROUP, _READ_LOST = 0b11, 1 << 2, 1 << 3, 1 << 4
_USUAL_NAMES = {(0, 0): "cycles", (0, 1): "instructions", (1, 0): "cpu-clock", (1, 1): "task-clock"}


@frozen
class Attribute:
    type: int
    config: int
    period: int
    sample_type: int
    read_format: int
    flags: int
    clock: int | None  # a clockid_t
    ids: list[int]
    user_registers: int = 0  # a bit for each that is sampled

    @classmethod
    def read(cls, attribute: Cursor, ids: Cursor) -> "Attribute":
        """Later kernels only add to its end."""
        type, _, config, period, sample_type, read_format, flags = attribute.numbers(4, 4, 8, 8, 8, 8, 8)
        if attribute.is_big_endian:  # bit fields then start at the top
            flags = int(f"{flags:064b}"[::-1], 2)
        clock = None
        if flags >> _USE_CLOCKID & 1:
            attribute.seek(_CLOCKID_AT)
            clock = attribute.number(4)
        registers = 0
        if sample_type & Sampled.REGS_USER:
            attribute.seek(_USER_REGISTERS_AT)
            registers = attribute.number(8)
        numbers = [ids.number(8, is_signed=True) for _ in range(ids.left // 8)]
        return cls(type, config, period, sample_type, read_format, flags, clock, numbers, registers)

    @property
    def is_tracepoint(self) -> bool:
        return self.type == _TRACEPOINT

    @property
    def skips_events(self) -> bool:
        """A tracepoint at a fixed period gives a sample for each event if samples carry their period."""
        return bool(self.flags >> _FREQ & 1) or (self.period > 1 and not self.sample_type & Sampled.PERIOD)

    @property
    def is_inherited(self) -> bool:
        """The kernel gives such an event no buffer but one for each CPU."""
        return bool(self.flags >> _INHERIT & 1)

    @property
    def writes_backward(self) -> bool:
        return bool(self.flags >> _WRITE_BACKWARD & 1)

    @property
    def has_switches(self) -> bool:
        return bool(self.flags >> _CONTEXT_SWITCH & 1 and self.sample_type & Sampled.TID)

    @property
    def usual_name(self) -> str:
        other = f"tracepoint_{self.config}" if self.is_tracepoint else f"event_{self.type}_{self.config}"
        return _USUAL_NAMES.get((self.type, self.config), other)

    def offset_of(self, part: Sampled) -> int:
        """In a sample; 0 if it is not there."""
        present = [each for each in _SAMPLE_ORDER if self.sample_type & each]
        return PerfRecord.HEADER_BYTES + 8 * present.index(part) if part in present else 0

    @property
    def id_at(self) -> int:
        return self.offset_of(Sampled.IDENTIFIER) or self.offset_of(Sampled.ID)

    @property
    def has_stacks(self) -> bool:
        return bool(self.sample_type & Sampled.CALLCHAIN) or self.has_copy or (self.type, self.config) in _USUAL_NAMES

    @property
    def has_copy(self) -> bool:
        """Of the user stack, directly after its payload or its call chain."""
        others = Sampled.BRANCH_STACK | (0 if self.has_payload else Sampled.RAW)
        return self.sample_type & (_COPY | others) == _COPY

    @property
    def time_from_end(self) -> int:
        """In its records other than samples; 0 if it is not there."""
        last = Sampled.TIME | Sampled.ID | Sampled.STREAM_ID | Sampled.CPU | Sampled.IDENTIFIER
        has_time = self.flags >> _SAMPLE_ID_ALL & 1 and self.sample_type & Sampled.TIME
        return 8 * (self.sample_type & last).bit_count() if has_time else 0

    @cached_property
    def has_payload(self) -> bool:
        return self.is_tracepoint and bool(self.sample_type & Sampled.RAW)

    @property
    def _group_from_end(self) -> int:
        """What comes before it differs in length. So does an AUX, which would follow it."""
        last = self.sample_type & (Sampled.CGROUP | Sampled.DATA_PAGE_SIZE | Sampled.CODE_PAGE_SIZE)
        return 8 * last.bit_count() if last & Sampled.CGROUP and not self.sample_type & Sampled.AUX else 0

    def layout(self) -> SampleLayout:
        fixed_end = PerfRecord.HEADER_BYTES + 8 * sum(bool(self.sample_type & part) for part in _SAMPLE_ORDER)
        group_bytes = member_bytes = cpu_from_end = 0
        if self.sample_type & Sampled.READ:
            times = 8 * (self.read_format & _READ_TIMES).bit_count()
            counter = 8 + 8 * (self.read_format & (_READ_ID | _READ_LOST)).bit_count()
            if self.read_format & _READ_GROUP:
                group_bytes, member_bytes = 8 + times, counter
            else:
                fixed_end += times + counter
        if self.flags >> _SAMPLE_ID_ALL & 1 and self.sample_type & Sampled.CPU:
            cpu_from_end = 16 if self.sample_type & Sampled.IDENTIFIER else 8
        return SampleLayout(
            tid_at=self.offset_of(Sampled.TID),
            time_at=self.offset_of(Sampled.TIME),
            cpu_at=self.offset_of(Sampled.CPU),
            ip_at=self.offset_of(Sampled.IP),
            period_at=self.offset_of(Sampled.PERIOD),
            period=Missing.VALUE if self.flags >> _FREQ & 1 else self.period % (1 << 63),
            fixed_end=fixed_end,
            group_bytes=group_bytes,
            member_bytes=member_bytes,
            has_callchain=bool(self.sample_type & Sampled.CALLCHAIN),
            has_payload=self.has_payload,
            has_copy=self.has_copy,
            group_from_end=self._group_from_end,
            cpu_from_end=cpu_from_end,
            time_from_end=self.time_from_end if self.has_switches and cpu_from_end else 0,
        )

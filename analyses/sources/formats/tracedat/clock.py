"""From the ring buffer's timestamps to nanoseconds, as trace-cmd does it. Source: lib/trace-cmd/trace-input.c there."""

from typing import NamedTuple

import numpy as np

from analyses.native.arrays import Ints
from analyses.sources.formats.tracedat.header import DatHeader, DatOption
from analyses.sources.formats.tracepoints.cursor import Cursor

_NOT_NANOSECONDS = ("counter", "uptime", "x86-tsc", "ppc-tb")
_INTERPOLATES = 1


class Shifts(NamedTuple):
    """One guest CPU's corrections towards its host's clock."""

    times: Ints
    offsets: Ints
    scalings: Ints
    fractions: Ints


class DatClock:
    def __init__(self, header: DatHeader) -> None:
        self.epoch_offset_ns = 1000 * _sum_of(header, DatOption.DATE)
        self._offset = _sum_of(header, DatOption.OFFSET)
        self._multiplier = self._shift = self._flags = 0
        self._shifts: list[Shifts] = []
        for content in header.options[DatOption.TSC2NSEC]:
            self._multiplier, self._shift = header.cursor.over(content).numbers(4, 4)
            if self._shift > 32:
                raise header.cursor.broken("its clock's rate is impossible")
        for content in header.options[DatOption.TIME_SHIFT]:
            self._read_shifts(header.cursor.over(content))
        self.is_shifted = bool(self._shifts)
        self.is_converted = bool(self._offset or self._multiplier or self._shifts)

    def tells_time(self, name: str) -> bool:
        return name not in _NOT_NANOSECONDS or bool(self._multiplier)

    def _read_shifts(self, option: Cursor) -> None:
        def array(count: int) -> Ints:
            return np.frombuffer(option.take(8 * count), ">i8" if option.is_big_endian else "<i8").astype(np.int64)

        _, self._flags = option.numbers(8, 4)
        found = []
        for _ in range(option.count(4)):
            count = option.number(4)
            found.append([array(count) for _ in range(3)])
        has_fractions = bool(option.left)  # a later addition, at the end
        self._shifts = []
        for times, offsets, scalings in found:
            fractions = array(len(times)) if has_fractions else np.zeros_like(times)
            order = np.unique(times, return_index=True)[1]
            self._shifts.append(Shifts(times[order], offsets[order], scalings[order], fractions[order] & 63))

    def convert(self, cpu: int, times: Ints) -> None:
        if cpu < len(self._shifts):
            times[:] = self._on_host(self._shifts[cpu], times)
        if self._multiplier:  # in two halves, since the product needs 96 bits
            low, high = (half.astype(np.uint64) * self._multiplier for half in (times & 0xFFFFFFFF, times >> 32))
            times[:] = (low >> self._shift) + (high << 32 - self._shift)
        if self._offset:
            times += self._offset

    def _on_host(self, shifts: Shifts, times: Ints) -> Ints:
        if len(shifts.times) < 2:
            return times + int(shifts.offsets.sum())
        before = (shifts.times.searchsorted(times, "right") - 1).clip(0, len(shifts.times) - 2)
        offsets = shifts.offsets[before]
        if self._flags & _INTERPOLATES:
            length = np.maximum(shifts.times[before + 1] - shifts.times[before], 1)
            drift = (times - shifts.times[before]) * (shifts.offsets[before + 1] - offsets) + length // 2
            offsets = offsets + np.sign(drift) * (abs(drift) // length)
        scaled = (times * shifts.scalings[before]).view(np.uint64) >> shifts.fractions[before].view(np.uint64)
        converted: Ints = scaled.view(np.int64) + offsets
        return converted


def _sum_of(header: DatHeader, option: DatOption) -> int:
    """Each is text. A negative number may be written in hexadecimal, as 64 bits."""
    try:
        total = sum(int(text, 0) for text in header.texts(option))
    except ValueError:
        raise header.cursor.broken("its clock's offset is no number") from None
    return (total + (1 << 63)) % (1 << 64) - (1 << 63)

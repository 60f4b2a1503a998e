"""The functions that a JIT has written, from either file in which it lists them.

Sources: jit-interface.txt and jitdump-specification.txt in Linux's tools/perf/Documentation.
"""

import codecs
import os
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.native.arrays import Ints

FOREVER = (1 << 63) - 1
# Java pads the size to 16 digits too.
_LINE = re.compile(rb"^(?:0x)?([0-9a-fA-F]{1,16}) +(?:0x)?([0-9a-fA-F]{1,16}) +([^\r\n]+)", re.MULTILINE)
_ORDERS = {b"DTiJ": "<", b"JiTD": ">"}
_HEADER_BYTES, _PREFIX_BYTES, _LOAD_BYTES, _MOVE_BYTES = 40, 16, 40, 48
_LOAD, _MOVE = 0, 1
_ARCH_TIMESTAMP = 1  # in the header's flags: times are the CPU's own counter


class Written(NamedTuple):
    time: int
    start: int
    size: int
    name: bytes  # empty where code has gone


class Held(NamedTuple):
    """An address, by one function, for a time."""

    name: str
    since: int = 0
    until: int = FOREVER


class JitCode:
    def __init__(self, written: list[Written], is_timed: bool) -> None:
        """In the order of their writing. `is_timed` says that their times are on the trace's clock."""
        numbers = np.array([one[:3] for one in written], np.uint64).reshape(-1, 3)
        self._order = numbers[:, 1].argsort(kind="stable")
        self._starts, self._written, self._is_timed = numbers[self._order, 1], written, is_timed
        self._sizes = numbers[self._order, 2]
        self._longest = int(self._sizes.max(initial=0))
        self.changes: Ints = numbers[:, 0].astype(np.int64) if is_timed else np.empty(0, np.int64)

    def _overlapping(self, first: int, last: int) -> list[Written]:
        """In time order."""
        bounds = np.array([max(first - self._longest, 0), first, min(last, (1 << 64) - 1)], np.uint64)
        near = slice(int(self._starts.searchsorted(bounds[0])), int(self._starts.searchsorted(bounds[2], "right")))
        reaches = bounds[1] - np.minimum(self._starts[near], bounds[1]) < self._sizes[near]
        return sorted(
            (self._written[n] for n in np.sort(self._order[near][reaches]).tolist()), key=lambda one: one.time
        )

    def function_at(self, address: int, time: int) -> Held | None:
        """Without times, an address that a JIT has used for two functions could be either."""
        holders = self._overlapping(address, address)
        if not self._is_timed:
            names = {one.name for one in holders} - {b""}
            return Held(decode(names.pop())) if len(names) == 1 else None
        last = next((one for one in reversed(holders) if one.time <= time), None)
        if last is None or not last.name:
            return None
        rivals = self._overlapping(last.start, last.start + last.size - 1)  # to overwrite a part is to end the whole
        after = rivals[next(number for number, one in enumerate(rivals) if one is last) + 1 :]
        until = after[0].time if after else FOREVER
        return Held(decode(last.name), last.time, until) if time < until else None

    def share_in(self, ranges: list[tuple[int, int]]) -> float:
        """Of its functions, those that start in one of these, each a start and a size."""
        is_in = np.zeros(len(self._starts), bool)
        for start, size in ranges:
            first, end = self._starts.searchsorted(np.array([start, min(start + size, (1 << 64) - 1)], np.uint64))
            is_in[first:end] = True
        return float(is_in.mean()) if len(is_in) else 0


def read_map(content: bytes) -> JitCode:
    """A perf-PID.map. Raises OSError if it is too long."""
    if content.count(b"\n") > Limit.JIT_RECORDS:
        raise _too_long()
    lines = (line.groups() for line in _LINE.finditer(content.removeprefix(codecs.BOM_UTF8)))
    written = [Written(0, int(at, 16), int(size, 16), name.strip()[: Limit.SYMBOL_BYTES]) for at, size, name in lines]
    return JitCode(written, False)


def read_dump(file: BinaryIO, is_monotonic: bool) -> JitCode:
    """A jit-PID.dump, which may still be growing. `is_monotonic` is of the trace's clock. Raises OSError."""
    header = file.read(_HEADER_BYTES)
    if len(header) < _HEADER_BYTES or header[:4] not in _ORDERS:
        raise OSError(0, "not a jitdump")
    order = _ORDERS[header[:4]]
    header_bytes, flags = struct.unpack(f"{order}8xI20xQ", header)
    file.seek(header_bytes)
    written: list[Written] = []
    names: dict[int, bytes] = {}  # by the number that the JIT gave the code
    name_bytes = 0
    for kind, time, body in _records(file, order):
        if kind == _LOAD and len(body) > _LOAD_BYTES:
            start, size, number = struct.unpack_from(f"{order}16xQQQ", body)
            names[number] = body[_LOAD_BYTES:].partition(b"\0")[0]
            if (name_bytes := name_bytes + len(names[number])) > Limit.SYMBOL_FILE_BYTES:
                raise OSError(0, f"its names pass lttui's limit of {Limit.SYMBOL_FILE_BYTES >> 20} MiB")
            written.append(Written(time, start, size, names[number]))
        elif kind == _MOVE and len(body) >= _MOVE_BYTES:
            old, new, size, number = struct.unpack_from(f"{order}16xQQQQ", body)
            written += Written(time, old, size, b""), Written(time, new, size, names.get(number, b""))
    return JitCode(written, is_monotonic and not flags & _ARCH_TIMESTAMP)


def _records(file: BinaryIO, order: str) -> Iterator[tuple[int, int, bytes]]:
    """Each with its kind, its time, and the start of its body. The machine code is passed over."""
    for _ in range(Limit.JIT_RECORDS):
        if len(prefix := file.read(_PREFIX_BYTES)) < _PREFIX_BYTES or not any(prefix):
            return
        kind, size, time = struct.unpack(f"{order}IIQ", prefix)
        if size < _PREFIX_BYTES or time > FOREVER:  # what follows may have replaced any function
            raise OSError(0, "damaged")
        wanted = min(size - _PREFIX_BYTES, _LOAD_BYTES + Limit.SYMBOL_BYTES)
        if len(body := file.read(wanted)) < wanted:
            return
        yield kind, time, body
        file.seek(size - _PREFIX_BYTES - wanted, os.SEEK_CUR)
    raise _too_long()


def _too_long() -> OSError:
    return OSError(0, f"longer than lttui's limit of {Limit.JIT_RECORDS:,} records")

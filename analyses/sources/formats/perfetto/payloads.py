"""The payloads of a window's events. Those that Perfetto packs into columns are written out here as usual messages."""

import cython
import numpy as np
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.analyses.native.slack import Slack
from cython.cimports.analyses.sources.formats.perfetto.numbers import WireType
from cython.cimports.libc.string import memcpy

from analyses.native.arrays import Bytes


class PayloadBuffer:
    def __init__(self) -> None:
        self.words = Rows(1, 1024)
        self.size = 0

    def view(self) -> Bytes:
        self.words.count = (self.size + Slack.BYTES + 7) // 8
        return self.words.view().view(np.uint8).reshape(-1)

    def room(self, size: int) -> cython.p_uchar:
        """For so many more bytes, or fewer if memory has run out; then `view` fails."""
        while 8 * self.words.capacity < self.size + size + Slack.BYTES + 8 and not self.words.overflowed:
            self.words.count = self.words.capacity
            self.words.grow()
        if self.words.overflowed:
            self.size = 0
        return cython.cast(cython.p_uchar, self.words.data) + self.size

    def add_bytes(self, source: cython.p_uchar, size: int) -> None:
        target = self.room(size)
        if not self.words.overflowed:
            memcpy(target, source, size)
            self.size += size

    def add_varint(self, value: int) -> None:
        target, size = self.room(10), 0
        rest = cython.cast(cython.ulonglong, value)
        while rest >= 0x80:
            target[size] = rest & 0x7F | 0x80
            rest >>= 7
            size += 1
        target[size] = rest
        self.size += size + 1

    def add_number(self, field: int, value: int) -> None:
        self.add_varint(field << 3 | WireType.VARINT)
        self.add_varint(value)

    def add_text(self, field: int, source: cython.p_uchar, size: int) -> None:
        self.add_varint(field << 3 | WireType.BYTES)
        self.add_varint(size)
        self.add_bytes(source, size)

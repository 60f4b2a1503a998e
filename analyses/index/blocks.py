"""Packs and unpacks blocks of spans, as `analyses.index.format` describes them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import cython
from cython.cimports.analyses.index.format import Block, Span, Summary
from cython.cimports.libc.string import memcpy


def load(at: cython.p_uchar) -> int:
    word = cython.cast(cython.ulonglong, 0)
    memcpy(cython.address(word), at, 8)
    return word


def store(at: cython.p_uchar, value: int) -> None:
    memcpy(at, cython.address(value), 8)


def pack(rows: cython.p_longlong, count: int, width: int, out: cython.p_uchar) -> int:
    """Write every column but the track to `out`, and give the size. This overwrites the rows' times."""
    previous_end = cython.cast(cython.pointer[Span], rows).begin
    for index in range(count):
        span = cython.cast(cython.pointer[Span], rows + index * width)
        span.begin, span.end, previous_end = span.begin - previous_end, span.end - span.begin, span.end
    size = 0
    for column in range(1, width):
        values = rows + column
        low = high = values[0]
        spread = cython.cast(cython.ulonglong, 0)
        for index in range(count):
            if cython.cast(cython.ulonglong, values[index * width] - low) > spread:  # seldom, after the first few
                low, high = min(low, values[index * width]), max(high, values[index * width])
                spread = high - low
        bits = 0
        while bits < 64 and spread >> bits:
            bits += 1
        store(out + size, low)
        out[size + 8] = bits
        size += Block.COLUMN_HEADER_BYTES
        word, used = cython.cast(cython.ulonglong, 0), 0
        for index in range(count if bits else 0):
            value = cython.cast(cython.ulonglong, values[index * width] - low)
            word |= value << used
            used += bits
            if used >= 64:
                store(out + size, word)
                size += 8
                used -= 64
                word = value >> (bits - used) if used else 0
        if used:
            store(out + size, word)
            size += 8
    return size


def unpack(data: cython.p_uchar, size: int, count: int, width: int, rows: cython.p_longlong) -> bool:
    """Fill the first `width` columns. The caller has set the first row's track and begin. False if broken."""
    first = cython.cast(cython.pointer[Span], rows)
    track, end, offset = first.track, first.begin, 0
    for column in range(1, width):
        if offset + Block.COLUMN_HEADER_BYTES > size:
            return False
        low, bits = load(data + offset), cython.cast(cython.longlong, data[offset + 8])
        words = data + offset + Block.COLUMN_HEADER_BYTES
        offset += Block.COLUMN_HEADER_BYTES + (count * bits + 63) // 64 * 8
        if bits > 64 or offset > size:
            return False
        mask = ~cython.cast(cython.ulonglong, 0) >> (64 - bits) if bits else 0
        for index in range(count):
            at, shift = words + (index * bits >> 3), index * bits & 7
            value = load(at) >> shift
            if bits > 56 and shift + bits > 64:
                value |= load(at + 8) << (64 - shift)
            rows[index * width + column] = low + (value & mask)
    for index in range(count):
        span = cython.cast(cython.pointer[Span], rows + index * width)
        span.track = track
        span.begin += end  # it was stored as a gap, and the end as a length
        end = span.begin + span.end
        span.end = end
        if not 0 <= span.state < Block.STATES:
            return False
    return True


if TYPE_CHECKING:  # in the .pxd, so that other modules can inline them
    state_times: Callable[[Summary], cython.p_longlong]
    vote: Callable[[Summary, int, int], None]
    sum_in: Callable[[Summary, Span, int], None]


def checksum(data: cython.p_uchar, size: int) -> int:
    """A Fletcher sum over words: enough to notice a cache that a crash or a bad disk has damaged."""
    low = high = cython.cast(cython.ulonglong, size)
    for offset in range(0, size - 7, 8):
        low += load(data + offset)
        high += low
    for offset in range(size & ~7, size):
        low += data[offset]
        high += low
    return low ^ high * 31

"""Packs and unpacks blocks of spans, as `analyses.index.format` describes them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import cython
from cython.cimports.analyses.index.format import Block, PackedColumn, Span, Summary
from cython.cimports.analyses.native.loads import little_endian, store
from cython.cimports.analyses.native.rows import count_leading_zeros

if TYPE_CHECKING:  # in the .pxd, so that other modules can inline them
    state_times: Callable[[Summary], cython.p_longlong]
    vote: Callable[[Summary, int, int], None]
    value_in: Callable[[PackedColumn, int], int]


def bit_length(value: int) -> int:
    return 64 - count_leading_zeros(value) if value else 0


def choose_base(values: cython.p_longlong, count: int, stride: int, base: cython.p_longlong) -> int:
    """Set a base that no value is below, and give the bits that they take above it."""
    first, varying = values[0], cython.cast(cython.longlong, 0)
    for index in range(count):
        varying |= values[index * stride] ^ first
    if varying >= 0:  # the bits that all share make a base nearly as good as the least value, and with no branch
        bits = bit_length(varying)
        base[0] = first >> bits << bits
    else:
        low = high = first
        for index in range(count):
            low, high = min(low, values[index * stride]), max(high, values[index * stride])
        base[0], bits = low, bit_length(high - low)
    return bits if bits <= Block.WORD_BITS else 64


def pack_values(
    values: cython.p_longlong, count: int, stride: int, base: int, bits: int, at_once: int, out: cython.p_uchar
) -> None:
    """`at_once` values make a word. It is a constant wherever this is inlined, so the inner loop is unrolled."""
    word, used = cython.cast(cython.ulonglong, 0), cython.cast(cython.longlong, 0)
    for _ in range(count // at_once):
        joined = cython.cast(cython.ulonglong, 0)
        for index in range(at_once):
            joined = (joined << bits) + (values[(at_once - 1 - index) * stride] - base)
        word |= joined << used
        store(out, word)
        used += at_once * bits
        values, out, word, used = values + at_once * stride, out + (used >> 3), word >> (used & ~7), used & 7
    for index in range(count % at_once):
        word |= cython.cast(cython.ulonglong, values[index * stride] - base) << used
        used += bits
    store(out, word)


def pack_column(values: cython.p_longlong, count: int, stride: int, out: cython.p_uchar) -> int:
    """Gives the size."""
    base = cython.cast(cython.longlong, 0)
    bits = choose_base(values, count, stride, cython.cast(cython.p_longlong, cython.address(base)))
    base_bytes = bit_length(base ^ base >> 63) // 8 + 1 if base else 0
    out[0], out[1] = bits, base_bytes
    store(out + 2, base)
    out += 2 + base_bytes
    if bits == 64:
        for index in range(count):
            store(out + 8 * index, values[index * stride] - base)
    elif 2 * bits > Block.WORD_BITS:
        pack_values(values, count, stride, base, bits, 1, out)
    elif 4 * bits > Block.WORD_BITS:
        pack_values(values, count, stride, base, bits, 2, out)
    elif bits:
        pack_values(values, count, stride, base, bits, 4, out)
    return 2 + base_bytes + (count * bits + 7) // 8


def find_column(data: cython.p_uchar, size: int, count: int, column: PackedColumn) -> int:
    """Read its header. Gives the column's size, or -1 if it is broken. `data` has slack after `size`."""
    if size < 2:
        return -1
    bits, base_bytes = cython.cast(cython.longlong, data[0]), cython.cast(cython.longlong, data[1])
    taken = 2 + base_bytes + (count * bits + 7) // 8
    if bits > 64 or base_bytes > 8 or taken > size:
        return -1
    unused = 64 - 8 * base_bytes
    column.base = cython.cast(cython.longlong, little_endian(data + 2) << unused) >> unused if base_bytes else 0
    column.address, column.bits = cython.cast(cython.size_t, data + 2 + base_bytes), bits
    column.mask = ~cython.cast(cython.ulonglong, 0) >> (64 - bits) if bits else 0
    return taken


def unpack_column(data: cython.p_uchar, size: int, count: int, stride: int, values: cython.p_longlong) -> int:
    column = cython.declare(PackedColumn)
    taken = find_column(data, size, count, cython.address(column))
    if taken >= 0 and column.bits:
        for index in range(count):
            values[index * stride] = value_in(cython.address(column), index)  # noqa: F821 (in the .pxd)
    elif taken >= 0:
        for index in range(count):
            values[index * stride] = column.base
    return taken


def pack(rows: cython.p_longlong, count: int, width: int, out: cython.p_uchar) -> int:
    """Write every column but the track to `out`, and give the size. The rows' times are gaps and lengths by now."""
    size = cython.cast(cython.longlong, 0)
    for column in range(1, width):
        size += pack_column(rows + column, count, width, out + size)
    return size


def unpack(data: cython.p_uchar, size: int, count: int, width: int, rows: cython.p_longlong) -> bool:
    """Fill the first `width` columns. The caller has set the first row's track and begin. False if broken."""
    first = cython.cast(cython.pointer[Span], rows)
    track, end = first.track, first.begin
    for column in range(1, width):
        taken = unpack_column(data, size, count, width, rows + column)
        if taken < 0:
            return False
        data, size = data + taken, size - taken
    for index in range(count):
        span = cython.cast(cython.pointer[Span], rows + index * width)
        span.track = track
        span.begin += end  # it was stored as a gap, and the end as a length
        end = span.begin + span.end
        span.end = end
        if not 0 <= span.state < Block.STATES:
            return False
    return True


def checksum(data: cython.p_uchar, size: int) -> int:
    """A Fletcher sum over words: enough to notice a cache that a crash or a bad disk has damaged."""
    low = high = cython.cast(cython.ulonglong, size)
    for offset in range(0, size - 7, 8):
        low += little_endian(data + offset)
        high += low
    for offset in range(size & ~7, size):
        low += data[offset]
        high += low
    mixed = low ^ high * 31
    return (mixed ^ mixed >> 32) & ~cython.cast(cython.uint, 0)

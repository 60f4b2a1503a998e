"""Packs perf's records to about a fifth, at several times the speed of zstd, so that memory holds more seconds.

A record is much like the last one of its event on its CPU. So each of its words is XORed with that record's, and only
the bytes that differ are kept:

    record:  its slot (1 byte), its length in words (2 bytes), and its words, eight at a time
    eight:   a bit for each word that differs (1 byte), and those words
    word:    how many of its bytes are kept, and how many low ones are not (4 bits each), and the kept bytes

What is packed never leaves the recorder's memory.
"""

import cython
import numpy as np
from cython.cimports.analyses.native.loads import little_endian, store
from cython.cimports.analyses.native.rows import bytes_at, count_leading_zeros, count_trailing_zeros
from cython.cimports.analyses.sources.formats.perfdata.abi import PerfRecord
from cython.cimports.libc.string import memcpy, memset

from analyses.native.arrays import Bytes

_SLOTS, _MIXER = 256, 0x1E3779B97F4A7C15
_SLACK_BYTES = 16


def cut(records: bytes, begin: int, least: int) -> int:
    """Where a part of at least so many bytes ends. That is after a sample, so a loss stays with the event after it."""
    data, total, at = cython.cast(cython.p_uchar, records), len(records), begin
    while total - begin > 2 * least and at + 8 <= total and (size := cython.cast(cython.p_ushort, data + at)[3]):
        is_sample = cython.cast(cython.p_uint, data + at)[0] == PerfRecord.SAMPLE
        at += size
        if is_sample and at >= begin + least:
            return at
    return total


def pack(records: bytes) -> bytes:
    data, total = cython.cast(cython.p_uchar, records), len(records)
    room, slots = np.empty(2 * total + _SLACK_BYTES, np.uint8), np.zeros(2 * 8 * _SLOTS, np.uint8)
    start = out = bytes_at(room)
    lasts = cython.cast(cython.p_longlong, bytes_at(slots))  # where each slot's last record is, and its words
    at, mixer = 0, _MIXER
    while at < total:
        size = cython.cast(cython.p_ushort, data + at)[3] if at + 8 <= total else 0
        if not size or size % 8 or at + size > total:
            raise ValueError("not a whole record")
        words = size >> 3
        slot = little_endian(data + at + 8) * mixer >> 56 if words > 1 else 0  # by a sample's id
        store(out, slot | words << 8)
        out = pack_words(data + at, words, data + lasts[2 * slot], lasts[2 * slot + 1], out + 3)
        lasts[2 * slot], lasts[2 * slot + 1] = at, words
        at += size
    store(out, 0)
    packed: bytes = start[: out + 8 - start]  # words are loaded whole
    return packed


def pack_words(
    record: cython.p_uchar, words: int, last: cython.p_uchar, last_words: int, out: cython.p_uchar
) -> cython.p_uchar:
    for first in range(0, words, 8):
        mask_at, mask = out, 0
        out += 1
        for index in range(first, min(first + 8, words)):
            word = little_endian(record + 8 * index) ^ (little_endian(last + 8 * index) if index < last_words else 0)
            if word:
                skipped = count_trailing_zeros(word) >> 3
                kept = 8 - (count_leading_zeros(word) >> 3) - skipped
                out[0] = kept << 4 | skipped
                store(out + 1, word >> 8 * skipped)
                out += 1 + kept
                mask |= 1 << index - first
        mask_at[0] = mask
    return out


def unpack(packed: bytes, records: Bytes) -> None:
    """Into an array of the size that the records had."""
    data, start, total = cython.cast(cython.p_uchar, packed), bytes_at(records), len(records)
    slots = np.zeros(2 * 8 * _SLOTS, np.uint8)
    lasts = cython.cast(cython.p_longlong, bytes_at(slots))
    at = 0
    while at < total:
        slot, words = data[0], data[1] | data[2] << 8
        if not words or at + 8 * words > total:
            raise ValueError("not the size that was packed")
        data = unpack_words(data + 3, words, start + lasts[2 * slot], lasts[2 * slot + 1], start + at)
        lasts[2 * slot], lasts[2 * slot + 1] = at, words
        at += 8 * words


def unpack_words(
    data: cython.p_uchar, words: int, last: cython.p_uchar, last_words: int, record: cython.p_uchar
) -> cython.p_uchar:
    memcpy(record, last, 8 * min(words, last_words))
    if words > last_words:
        memset(record + 8 * last_words, 0, 8 * (words - last_words))
    for first in range(0, words, 8):
        mask = data[0]
        data += 1
        while mask:
            at, kept = record + 8 * (first + count_trailing_zeros(mask)), data[0] >> 4
            word = little_endian(data + 1) << 64 - 8 * kept >> 64 - 8 * kept
            store(at, little_endian(at) ^ word << 8 * (data[0] & 15))
            data += 1 + kept
            mask &= mask - 1
    return data

"""Rewrites text that has faults, so that the reader of lines needs to know nothing of them."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import IntFlag
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analyses.base.errors import TraceError
from analyses.native.arrays import Mask
from analyses.sources.formats.text.signs import CPU_AND_TIME, DUMP_START, ENTRIES

Lines = Iterator[bytes]
_STARTS_A_LINE = re.compile(
    rb"\t| => \S|#|(\S+: )?CPU:\d+ \[|PERF_RECORD_|cpus=\d"  # a frame or a remark
    rb"|.*\0|.{0,64}(-\d{1,9} +\[\d+\]| \d{1,9} +\[\d+\] +\d)"  # a damaged event
)
_FRAME = re.compile(rb"\s*=> |\s+[0-9a-f]+( |$)")
_CHUNK_LINES = 4096


class Fault(IntFlag):
    WRAPPED_AT_COLUMN = 1  # as by a terminal
    WRAPPED_AT_WORDS = 2  # as by a mail program
    CUT = 4
    REPEATS = 8


class Faults(NamedTuple):
    kinds: Fault
    width: int

    def packed(self) -> int:
        return self.width << len(Fault) | self.kinds

    @staticmethod
    def unpacked(number: int) -> "Faults":
        width, kinds = divmod(number, 1 << len(Fault))
        return Faults(Fault(kinds), width)


def room_needed(line_width: int, following: bytes) -> int:
    """For the first word of the following line to have stayed on this one, with a blank on each side."""
    return line_width + 2 + len(following.lstrip().partition(b" ")[0])


def mended(read: Callable[[], Lines], faults: Faults, shown: Path) -> Iterator[bytes]:
    def whole_lines() -> Lines:
        if faults.kinds & (Fault.WRAPPED_AT_COLUMN | Fault.WRAPPED_AT_WORDS):
            return unwrapped(read(), faults)
        return _without_cut_words(read(), faults.width) if Fault.CUT in faults.kinds else read()

    lines = whole_lines()
    if Fault.REPEATS in faults.kinds:
        lines = _without_repeats(lines, *_find_repeats(whole_lines()), shown)
    while chunk := b"".join(line + b"\n" for line in islice(lines, _CHUNK_LINES)):
        yield chunk


def _without_cut_words(lines: Lines, width: int) -> Lines:
    """The last word may lack its end. An event that needs it will not be understood, and so is a loss."""
    for line in lines:
        start, _, word = line.rpartition(b" ")
        is_cut = len(line) == width and not word.endswith((b")", b"]")) and CPU_AND_TIME.search(start + b" ")
        yield start + b" ..." if is_cut else line


def unwrapped(lines: Lines, faults: Faults) -> Lines:
    parts: list[bytes] = []
    for line in lines:
        last = parts[-1].expandtabs() if parts else b""
        is_padded = last.endswith(b":")  # trace-cmd and perf align what follows, and the blanks went with the break
        is_full = is_padded or room_needed(len(last), line) > faults.width
        if parts and (not is_full or _STARTS_A_LINE.match(line) or CPU_AND_TIME.search(line)):
            yield from _joined(parts, faults)
            parts = []
        parts.append(line)
    yield from _joined(parts, faults)


def _joined(parts: list[bytes], faults: Faults) -> list[bytes]:
    """Or the parts as they are, if they hold the start of another event."""
    if len(parts) < 2:
        return parts
    at_column = Fault.WRAPPED_AT_COLUMN in faults.kinds
    line = b"".join(
        part if part.endswith(b" ") or (at_column and len(part.expandtabs()) >= faults.width) else part + b" "
        for part in parts
    )
    return [line.rstrip()] if len(CPU_AND_TIME.findall(line)) <= 1 else parts


def _seconds(header: re.Match[bytes]) -> float:
    return float(header["seconds"].replace(b",", b".")) if header["seconds"] else int(header["us"]) / 1e6


def _find_repeats(lines: Lines) -> tuple[Mask, set[int]]:
    """Whether each event came before; and the first event of each dump that overlaps those before it in time."""
    keys = array("q")
    dumps: dict[int, list[float]] = {}  # by first event: its first and last time
    start, now = 0, -1.0
    at_once: Counter[bytes] = Counter()  # one microsecond may well hold the same event twice
    for line in lines:
        if header := CPU_AND_TIME.search(line):
            if now != (now := _seconds(header)):
                at_once.clear()
            event = line[header.start() :].rstrip()  # the name before it may be `<...>` in one copy
            at_once[event] += 1
            keys.append(hash((event, at_once[event])))
            first, last = dumps.get(start, (now, now))
            dumps[start] = [min(first, now), max(last, now)]
        elif _is_header(line):
            start = len(keys)
    is_repeat = np.ones(len(keys), bool)
    is_repeat[np.unique(np.frombuffer(keys, np.int64), return_index=True)[1]] = False
    overlapping, begin, end = set(), 0.0, -1.0
    for start, (first, last) in dumps.items():
        if first <= end and last >= begin:
            overlapping.add(start)
            begin, end = min(begin, first), max(end, last)
        else:
            begin, end = first, last
    return is_repeat, overlapping


def _is_header(line: bytes) -> bool:
    return bool(DUMP_START.match(line) or ENTRIES.search(line))


def _without_repeats(lines: Lines, is_repeat: Mask, overlapping: set[int], shown: Path) -> Lines:
    """A frame goes with the event before it, and any other line with the event after it."""
    told: dict[tuple[bytes, bytes], dict[int, list[float]]] = defaultdict(dict)  # by CPU and event, then by dump
    number = dump = 0
    for line in lines:
        if header := CPU_AND_TIME.search(line):
            if not is_repeat[number]:
                now, dumps = _seconds(header), told[header["cpu"] or header["bare_cpu"], header["event"]]
                first, last = dumps.get(dump, (now, now))
                dumps[dump] = [min(first, now), max(last, now)]
                yield line
            number += 1
        elif _FRAME.match(line):
            if number and not is_repeat[number - 1]:
                yield line
        else:
            dump += _is_header(line)
            is_left_out = number < len(is_repeat) and is_repeat[number]
            if not is_left_out and not (number in overlapping and _is_header(line)):
                yield line
    for dumps in told.values():
        _check_apart(dumps.values(), shown)


def _check_apart(times: Iterable[list[float]], shown: Path) -> None:
    for (_, end), (begin, _) in pairwise(sorted(times)):
        if begin < end:
            raise TraceError(
                f"{shown} holds two dumps that differ about the same time, at {begin:.6f} s, as those of two instances "
                "or two boots do; save each as a file of its own, from its header on"
            )

"""Writes a recording several times in a row: `python -m tests.benchmarks.repeat KERNEL_FOLDER FOLDER TIMES`.

It must be from LTTng 2.8 or later on a little-endian 64-bit machine, with large event headers. Packets follow on
across the seams, as in one long recording. The delays that span a seam mean nothing.
"""

import re
import shutil
import struct
import sys
from pathlib import Path

CONTEXT = struct.Struct("<5Q")  # begin, end, content bits, packet bits, number
CONTEXT_AT = 32
FULL_TIME = re.compile(rb"\xff(?=\xff..\0\0(.{8}))", re.DOTALL)  # an extended header: its mark, id and time
WRAP = 1 << 32  # other headers hold only the time's low bits, which a shift by a multiple of this leaves right


def packets(data):
    offset = 0
    while offset < len(data):
        context = CONTEXT.unpack_from(data, offset + CONTEXT_AT)
        yield context, data[offset : (offset := offset + context[3] // 8)]


def shifted(context, packet, by, number):
    begin, end, *sizes, _ = context
    copy = bytearray(packet)
    for header in FULL_TIME.finditer(packet, CONTEXT_AT + CONTEXT.size):
        if begin <= (time := int.from_bytes(header[1], "little")) <= end:
            struct.pack_into("<Q", copy, header.start(1), time + by)
    CONTEXT.pack_into(copy, CONTEXT_AT, begin + by, end + by, *sizes, number)
    return copy


def repeat(source, target, times):
    streams = {path.name: list(packets(path.read_bytes())) for path in source.glob("*_*")}
    bounds = [time for stream in streams.values() for context, _ in stream for time in context[:2]]
    period = ((max(bounds) - min(bounds)) // WRAP + 1) * WRAP
    target.mkdir(parents=True)
    shutil.copy(source / "metadata", target)
    for name, stream in streams.items():
        with (target / name).open("wb") as file:
            (begin, _, *rest), last = stream[-1]
            joined = [*stream[:-1], ((begin, stream[0][0][0] + period, *rest), last)]
            for turn in range(times):
                for number, (context, packet) in enumerate(joined if turn < times - 1 else stream, turn * len(stream)):
                    file.write(shifted(context, packet, turn * period, number))


if __name__ == "__main__":
    repeat(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))

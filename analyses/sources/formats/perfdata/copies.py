"""A sample's user registers and its copy of the stack. Source: `perf_output_sample_ustack` in kernel/events/core.c."""

import struct

from analyses.model.stacks import StackCopy

_ABI_64 = 2


def read_copy(content: bytes, sampled: int, machine: str, is_big_endian: bool) -> StackCopy | None:
    """`sampled` has a bit for each register. The copy has its full room, and then says how much of that is filled.

    A thread that is ending may have no memory any more, and then no room.
    """
    order, numbers = ">" if is_big_endian else "<", [bit for bit in range(64) if sampled >> bit & 1]
    start = 8 * (len(numbers) + 2)
    if len(content) < start:
        return None
    abi, *values, room = struct.unpack_from(f"{order}{len(numbers) + 2}Q", content)
    if room and start + room + 8 > len(content):
        return None
    filled = min(struct.unpack_from(f"{order}Q", content, start + room)[0], room) if room else 0
    registers, memory = dict(zip(numbers, values, strict=True)), content[start : start + filled]
    return StackCopy(machine, abi == _ABI_64, is_big_endian, registers, memory, 0 < filled == room)

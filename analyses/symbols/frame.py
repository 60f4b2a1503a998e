"""One frame of a stack, as it is shown."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from analyses.base.names import printable


class StackFrame(NamedTuple):
    name: str  # its function, or else its file and offset, or else its address
    is_kernel: bool
    file: str = ""  # the last part of its path
    lack: str = ""  # if it has no function: why, and what to do


UNKNOWN = "[unknown]"
ASTRAY = (
    "some addresses lie in no file, likely as code without frame pointers led the kernel's unwinder astray; "
    "record with `--copy-stacks 16`, or perf's `--call-graph dwarf`"
)
Stack = tuple[StackFrame, ...]  # innermost first


def unnamed(file: str, address: int, is_kernel: bool, lack: str) -> StackFrame:
    """With a file, `address` is an offset in it."""
    return StackFrame(f"{file}+{address:#x}" if file else f"{address:#x}", is_kernel, file, lack)


def better(unwound: Stack, walked: Stack) -> Stack:
    """Of a thread's user frames: those from a copy, unless that ends short of those from frame pointers."""
    known = [frame for frame in unwound if frame.name != UNKNOWN]
    is_start = len(known) < len(walked) and walked[: len(known)] == tuple(known)
    return walked if is_start and (not known or not walked[len(known)].lack) else unwound or walked


@lru_cache(maxsize=4096)
def short_name(path: str) -> str:
    return printable(path.removesuffix(" (deleted)").rpartition("/")[2])


def names_of(stack: Stack) -> list[str]:
    return [frame.name for frame in stack]


def hint(stacks: Iterable[Stack]) -> list[str]:
    """At most one: for the kernel, or else for most of the frames that have no name. A new recording comes last."""
    return hint_for(Counter(frame for stack in stacks for frame in stack if frame.lack))


def hint_for(counts: Mapping[StackFrame, int]) -> list[str]:
    """The same, from how often each frame without a name occurs."""
    lacks: Counter[tuple[bool, str]] = Counter()
    for frame, count in counts.items():
        lacks[frame.is_kernel, frame.lack] += count
    return [max(lacks, key=lambda lack: (lack[0], lack[1] != ASTRAY, lacks[lack]))[1]] if lacks else []

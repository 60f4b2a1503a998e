"""Reads the frames of a stack in text. Sources: kernel/trace/trace_output.c and tools/perf/util/evsel_fprintf.c.

ffffffff8100 schedule+0x33 ([kernel.kallsyms])      perf script
=> schedule+0x33/0x80 [module] <ffffffff8100>       ftrace; all but the name is optional
=> schedule (ffffffff8100)                          trace-cmd
=> /usr/bin/app[+0x1a2b]                            ftrace's user stacks
"""

import re
from functools import lru_cache

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.model.records import StackForm
from analyses.model.stacks import GivenFrame

_PERF = re.compile(r"(?P<address>[0-9a-f]{1,16})(?: +(?P<rest>.*)\))?")
_KERNEL_FILE = re.compile(r"\[(?!unknown|vdso|vsyscall|heap|stack|anon).*\]|.*/vmlinux[^/]*|.*\.ko(\.\w+)?")
_OFFSET = re.compile(r"\+0x[0-9a-f]+(/0x[0-9a-f]+)?$")
_AT_START = re.compile(r"\+0x0(/0x[0-9a-f]+)?$")
_BARE_ADDRESS = re.compile(r"[<(]?(?:0x)?([0-9a-f]{8,16}|(?<=0x)[0-9a-f]{1,7})[>)]?")
_IN_FILE = re.compile(r"(/.*)\[(\+0x[0-9a-f]+)\].*")
_KERNEL_ADDRESSES = 1 << 63
_NO_ADDRESS = (0, (1 << 32) - 1, (1 << 64) - 1)


def read_frames(form: int, text: bytes) -> list[GivenFrame]:
    """Lines that are no frames are passed over."""
    frames = (_read_frame(form, line.strip()[: Limit.SYMBOL_BYTES]) for line in text.splitlines())
    found = [frame for frame in frames if frame]
    for place in range(1, len(found)):  # perf repeats an address for each function that is inlined there
        if found[place].is_at_start and found[place].address == found[place - 1].address != 0:
            found[place] = found[place]._replace(is_at_start=False)
    return found


@lru_cache(maxsize=1 << 14)
def _read_frame(form: int, line: bytes) -> GivenFrame | None:
    text = decode(line)
    if text.startswith("=>"):
        return _from_ftrace(text[2:].strip(), is_kernel=form != StackForm.USER)
    match = _PERF.fullmatch(text)
    return _from_perf(int(match["address"], 16), match["rest"] or "") if match else None


def _from_ftrace(text: str, is_kernel: bool) -> GivenFrame | None:
    if in_file := _IN_FILE.fullmatch(text):  # the offset counts from a mapping that the text does not describe
        return GivenFrame(in_file[1].rpartition("/")[2] + in_file[2], is_kernel, in_file[1])
    word = text.partition(" ")[0]
    if bare := _BARE_ADDRESS.fullmatch(word):
        address = int(bare[1], 16)
        return None if address in _NO_ADDRESS else GivenFrame("", is_kernel, address=address)
    if word in ("", "??", "0"):
        return None
    return GivenFrame(_OFFSET.sub("", word), is_kernel, is_at_start=bool(_AT_START.search(word)))


def _from_perf(address: int, rest: str) -> GivenFrame | None:
    """A function's name may have brackets, and so may a file's: `(deleted)`."""
    name, _, path = f" {rest}".removesuffix(" (deleted)").rpartition(" (")
    name, is_at_start = _OFFSET.sub("", name.strip()), bool(_AT_START.search(name.strip()))
    is_kernel = address >= _KERNEL_ADDRESSES or bool(_KERNEL_FILE.fullmatch(path))
    path = "" if path in ("[unknown]", "inlined") or is_kernel else path
    if name in ("", "[unknown]"):
        return None if address in _NO_ADDRESS else GivenFrame("", is_kernel, path, address)
    return GivenFrame(name, is_kernel, path, address if is_at_start else 0, is_at_start=is_at_start)

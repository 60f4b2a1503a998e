"""The perf-PID.map in which a JIT lists its code. Source: tools/perf/Documentation/jit-interface.txt in Linux."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from analyses.base.limits import Limit
from analyses.base.names import decode
from analyses.symbols.places import Host, Places, open_regular, read_list

_LINE = re.compile(rb"^(?:0x)?([0-9a-fA-F]{1,16}) +(?:0x)?([0-9a-fA-F]{1,8}) +([^\r\n]+)", re.MULTILINE)


class JitMap:
    def __init__(self, content: bytes) -> None:
        lines = _LINE.findall(content.removeprefix(codecs.BOM_UTF8))
        starts = np.array([int(line[0], 16) for line in lines], np.uint64)
        order = starts.argsort()
        self._starts, self._sizes = starts[order], np.array([int(line[1], 16) for line in lines], np.uint64)[order]
        self._names = [lines[index][2] for index in order.tolist()]
        self._longest = int(self._sizes.max(initial=0))

    def function_at(self, address: int) -> str:
        """The map has no times. Where a JIT has used an address for two functions, it could be either."""
        bounds = np.array([max(address - self._longest, 0), address], np.uint64)
        first, end = int(self._starts.searchsorted(bounds[0])), int(self._starts.searchsorted(bounds[1], "right"))
        holding = first + np.flatnonzero(bounds[1] - self._starts[first:end] < self._sizes[first:end])
        names = {self._names[index].strip() for index in holding.tolist()}
        return decode(names.pop()[: Limit.SYMBOL_BYTES]) if len(names) == 1 else ""


def find_jit_map(process: int, places: Places, host: Host) -> JitMap | None:
    name = f"perf-{process}.map"
    here = [Path("/tmp", name)] if host.is_this_boot is not False else []
    for path in (*(root / "tmp" / name for root in places.roots), *places.beside(name), *here):
        with suppress(OSError):
            return JitMap(read_list(open_regular(path)))
    return None

"""The perf-PID.map in which a JIT lists its code. Source: tools/perf/Documentation/jit-interface.txt in Linux."""

import codecs
import os
import re
import stat
from pathlib import Path

import numpy as np

from analyses.base.limits import Limit
from analyses.base.names import decode, printable
from analyses.base.times import GIGA
from analyses.symbols.search_path import Host, SearchPath, booted_ns, open_regular, read_list

LIVE_FOLDER = Path("/tmp")
_CLOCK_SLACK_NS = GIGA  # a file's times are coarse
# Java pads the size to 16 digits too.
_LINE = re.compile(rb"^(?:0x)?([0-9a-fA-F]{1,16}) +(?:0x)?([0-9a-fA-F]{1,16}) +([^\r\n]+)", re.MULTILINE)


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


def find_jit_map(process: int, search_path: SearchPath, host: Host) -> JitMap | str:
    """Or why there is none, and what to do."""
    name, problems = f"perf-{process}.map", []
    is_this_boot = search_path.written_ns >= booted_ns() if host.is_this_boot is None else host.is_this_boot
    here = [LIVE_FOLDER / name] if is_this_boot else []
    for path in (*(root / "tmp" / name for root in search_path.roots), *search_path.beside(name), *here):
        try:
            is_live = path.parent.resolve() == LIVE_FOLDER.resolve()
            doubt = _doubt(path.lstat(), process, search_path, host) if is_live else ""
            if not doubt:
                return JitMap(read_list(open_regular(path)))
            problems.append(f"{path} {doubt}; if it is the right one, copy it to symfs/tmp beside the trace")
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            problems.append(f"{path} cannot be read ({error.strerror})")
    missing = f"its map was not found; have it write /tmp/{name}, and put that beside the trace"
    return printable(problems[0]) if problems else missing


def _doubt(status: os.stat_result, process: int, search_path: SearchPath, host: Host) -> str:
    """Anyone can write in /tmp, and a map outlives its process, whose id is then used again."""
    if not stat.S_ISREG(status.st_mode):
        return "is not a regular file"
    if status.st_mtime_ns < booted_ns():
        return "is from before this boot"
    owners = search_path.trusted_users
    if host.is_this_one and (running := _running(process)):
        owner, started_ns = running
        if started_ns <= max(host.recorded_ns or 0, search_path.written_ns):
            owners.add(owner)
            if status.st_mtime_ns < started_ns - _CLOCK_SLACK_NS:
                return "is from an earlier process with that id"
        elif search_path.written_ns and status.st_mtime_ns > started_ns:
            return "is from a later process with that id"
    return "" if status.st_uid in owners else "belongs to another user"


def _running(process: int) -> tuple[int, int] | None:
    """The owner of the process that has this id now, and when it started. Source: proc_pid_stat(5)."""
    try:
        file = Path(f"/proc/{process}/stat")
        ticks = int(file.read_bytes().rpartition(b")")[2].split()[19])
        return file.stat().st_uid, booted_ns() + ticks * GIGA // os.sysconf("SC_CLK_TCK")
    except OSError:
        return None

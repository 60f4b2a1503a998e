"""The processes of this machine, as /proc shows them. Sources: proc_pid_stat(5) and proc_pid_status(5)."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from analyses.base.times import GIGA
from analyses.symbols.places import Source
from analyses.symbols.search_path import booted_ns

PROC = Path("/proc")
_PIDS = re.compile(rb"(?m)^NSpid:.*\b(\d+)$")


class Running(NamedTuple):
    owner: int
    started_ns: int  # from the Unix epoch
    inner_pid: int  # in its own PID namespace
    root: Path
    maps: tuple[Source, ...] = ()  # other ways to its JIT's map


def running(process: int, proc: Path = PROC) -> Running | None:
    """The one that has this id now."""
    folder = proc / str(process)
    try:
        ticks = int((folder / "stat").read_bytes().rpartition(b")")[2].split()[19])
        started_ns = booted_ns() + ticks * GIGA // os.sysconf("SC_CLK_TCK")
        inner = int(found[1]) if (found := _PIDS.search((folder / "status").read_bytes())) else process
        return Running((folder / "stat").stat().st_uid, started_ns, inner, folder / "root")
    except OSError:
        return None

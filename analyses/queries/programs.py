"""What a program is called by those who run it."""

import re

import numpy as np

from analyses.model.threads.runtimes import LAUNCHER
from analyses.native.arrays import Ints
from analyses.trace import Trace


def units_of(trace: Trace, threads: Ints) -> list[str]:
    """The service or container that each thread's process ran in last, or "". A template's instances count as one."""
    if not trace.facts.has_groups:
        return [""] * len(threads)
    _, firsts, which = np.unique(trace.owners.eldest[threads], return_index=True, return_inverse=True)
    groups = (trace.owners.group_of(thread, trace.whole.end) for thread in threads[firsts].tolist())
    names = [group.name if group and not group.is_root else "" for group in groups]
    units = ["" if name.endswith((".scope", ".slice")) else re.sub(r"(@.*)?\.service$", "", name) for name in names]
    return [units[number] for number in which.tolist()]


def telling_name(program: str, unit: str) -> str:
    """A unit or a container says more than "java" does. Its pod's name is long, and is left out."""
    return unit.rpartition("/")[2] if unit and re.fullmatch(LAUNCHER, program) else program


def program_of(trace: Trace, thread: int) -> str:
    threads = np.array([thread])
    return telling_name(*trace.process_names(threads), *units_of(trace, threads))

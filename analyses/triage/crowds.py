"""Many threads at once: pools of namesakes, and a crowd that shares a CPU."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from analyses.native.arrays import Ints
from analyses.trace import Trace

_FEWEST_THREADS = 3


@dataclass(frozen=True)
class CrowdPart:
    """The threads of all processes with one name. Where a thread's process is not known, its own name stands in."""

    comm: str
    pid: int | None  # if there is just one process
    processes: int | None
    threads: int
    duration_ns: int


@dataclass(frozen=True)
class Crowd:
    parts: list[CrowdPart]  # largest first
    leader: int  # the thread of the first part that ran longest

    @property
    def threads(self) -> int:
        return sum(part.threads for part in self.parts)

    @property
    def duration_ns(self) -> int:
        return sum(part.duration_ns for part in self.parts)


def namesakes(trace: Trace) -> Ints:
    """A number for each thread, shared by those whose names differ only in digits, as in a pool of workers."""
    used, places = np.unique(trace.threads["name"], return_inverse=True)
    stems: dict[str, int] = {}
    lines = "\n".join(trace.facts.names[name] for name in used.tolist())  # names are printable, and there may be many
    numbers = [stems.setdefault(stem, len(stems)) for stem in re.sub(r"\d+", "", lines).split("\n")]
    return np.array(numbers, np.int64)[places]


def find_crowd(trace: Trace, held: dict[int, int], time: int) -> Crowd | None:
    """`held` has the time for which each thread held the CPU. They are a crowd if none took half of it."""
    if len(held) < _FEWEST_THREADS or 2 * max(held.values()) >= sum(held.values()):
        return None
    threads = np.array(list(held))
    members: dict[str, list[int]] = defaultdict(list)
    process_of = dict(zip(held, trace.threads["process"][threads].tolist(), strict=True))
    for thread, name in zip(held, trace.thread_names(trace.main_threads[threads], time), strict=True):
        members[name].append(thread)
    parts = []
    for name, own in members.items():
        pids = {process_of[thread] for thread in own}
        processes = len(pids) if min(pids) > 0 else None
        pid = pids.pop() if processes == 1 else None
        parts.append(CrowdPart(name, pid, processes, len(own), sum(held[thread] for thread in own)))
    parts.sort(key=lambda part: -part.duration_ns)
    return Crowd(parts, max(members[parts[0].comm], key=held.__getitem__))

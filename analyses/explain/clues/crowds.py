"""Many threads that share a CPU, of which none is to blame."""

from collections import defaultdict

import numpy as np

from analyses.describe.explanation import Crowd, CrowdPart
from analyses.model.thresholds import MAJORITY
from analyses.trace import Trace


def find_crowd(trace: Trace, held: dict[int, int], time: int) -> Crowd | None:
    """`held` has the time for which each thread held the CPU. They are a crowd if none took half of it."""
    if max(held.values()) >= MAJORITY * sum(held.values()):
        return None
    threads = np.array(list(held))
    members: dict[str, list[int]] = defaultdict(list)
    process_of = dict(zip(held, trace.threads["process"][threads].tolist(), strict=True))
    for thread, name in zip(held, trace.thread_names(trace.owners.main_threads[threads], time), strict=True):
        members[name].append(thread)
    parts = []
    for name, own in members.items():
        pids = {process_of[thread] for thread in own}
        processes = len(pids) if min(pids) > 0 else None
        pid = pids.pop() if processes == 1 else None
        parts.append(CrowdPart(name, pid, processes, len(own), sum(held[thread] for thread in own)))
    parts.sort(key=lambda part: -part.duration_ns)
    return Crowd(parts, max(members[parts[0].comm], key=held.__getitem__))
